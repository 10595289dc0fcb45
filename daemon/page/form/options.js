// The values in the form's controls. A remedy's are for one model: they are lent to the form, and
// what the user had set comes back with the next model.

import { byId } from "../dom.js";

export const form = byId("request", HTMLFormElement);
/** @type {Map<string, string>} What the user had in each control that now shows a lent value. */
const own = new Map();

/** @param {string} name */
const controlOf = (name) =>
  /** @type {HTMLInputElement | HTMLSelectElement | RadioNodeList | null} */ (form.elements.namedItem(name));

/** The names of all options but the mode. */
export const optionNames = () =>
  [...form.querySelectorAll(".field [name]")].map((control) => control.getAttribute("name") ?? "");

/**
 * A list has the default as its first, empty choice.
 * @param {string} name
 * @param {string} value
 */
export function setOption(name, value) {
  const control = controlOf(name);
  if (control) control.value = value;
  if (control instanceof HTMLSelectElement && control.selectedIndex < 0) control.selectedIndex = 0;
  own.delete(name);
}

/** @param {Record<string, string>} options */
export function lend(options) {
  for (const [name, value] of Object.entries(options)) {
    const before = own.get(name) ?? controlOf(name)?.value ?? "";
    setOption(name, value);
    own.set(name, before);
  }
}

/** @param {string} name */
export const isLent = (name) => own.has(name);

export function dropLent() {
  for (const [name, value] of own) setOption(name, value);
}

/** An empty or disabled control is not sent, so the daemon's default applies. */
export function readQuery() {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form))
    if (String(value).trim()) query.set(name, String(value).trim());
  return query;
}

form.addEventListener("input", ({ target }) => own.delete(/** @type {HTMLInputElement} */ (target).name));
