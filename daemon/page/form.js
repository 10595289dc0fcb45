// The request: its model, its mode, and a field for each option that the daemon describes.

import { describeOptions, token } from "./api.js";
import { curlCommand } from "./curl.js";
import { breakable, byId, html, size } from "./dom.js";
import { fromDrop, fromFiles } from "./files.js";

/** @type {Record<string, string | undefined>} */
const PURPOSES = {
  training: "Learn ranges while you train",
  eval: "Use the ranges that were learned",
  "qdq-training": "For a graph with an optimizer",
  observe: "Measure a trained model's ranges",
  convert: "Freeze it for an int8 converter",
  weights: "A quarter of the size, with no data",
};

export const form = byId("request", HTMLFormElement);
const picker = byId("model", HTMLInputElement);
const more = byId("more", HTMLDetailsElement);
/** @type {Model | undefined} */
let model;

/** @returns {Call} */
export function readCall() {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form))
    if (String(value).trim()) query.set(name, String(value).trim());
  const ranges = query.get("mode") === "convert" ? byId("ranges", HTMLInputElement).files?.[0] : undefined;
  return { model, ranges, query };
}

export function refresh() {
  const call = readCall();
  const changed = [...call.query.keys()].filter((name) => name !== "mode");
  byId("changed", HTMLElement).textContent = changed.join(", ");
  byId("ranges-field", HTMLElement).hidden = call.query.get("mode") !== "convert";
  byId("curl", HTMLElement).textContent = curlCommand(call, token.get() !== "");
  byId("copy", HTMLElement).textContent = "Copy";
}

/**
 * @param {string} name
 * @param {string} value
 */
export function setOption(name, value) {
  const field = form.elements.namedItem(name);
  if (field && "value" in field) field.value = value;
  refresh();
}

/**
 * Adds a node to `exclude`, and shows the field. A comma would end the glob, so `?` stands for it.
 * @param {string} name
 */
export function exclude(name) {
  const globs = readCall().query.get("exclude")?.split(",") ?? [];
  setOption("exclude", [...new Set([...globs, name.replace(/[,*]/g, "?")])].join(","));
  more.open = true;
  byId("option-exclude", HTMLElement).focus();
}

/** Whether the call can be sent. If not, points at what is wrong. */
export function check() {
  picker.setCustomValidity(model ? "" : "Choose a model first.");
  if (more.querySelector(":invalid")) more.open = true;
  return form.reportValidity();
}

/**
 * A field left empty is not sent, so the daemon's default applies.
 * @param {Parameter} parameter
 */
function optionField({ name, description, schema }) {
  const fallback = String(schema.default ?? "auto");
  const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
  const shared = { name, id: `option-${name}`, "aria-describedby": `help-${name}` };
  const numeric = {
    type: "number",
    min: schema.minimum,
    max: schema.maximum,
    step: schema.type === "number" && "any",
  };
  const control = choices
    ? html(
        "select",
        shared,
        html("option", { value: "" }, fallback),
        choices.filter((choice) => choice !== fallback).map((choice) => html("option", {}, choice)),
      )
    : html("input", {
        ...shared,
        ...(schema.type === "string" ? { spellcheck: "false" } : numeric),
        placeholder: String(schema.default ?? ""),
      });
  return html(
    "div",
    { class: "field" },
    html("label", { for: shared.id }, html("code", {}, name)),
    control,
    html("small", { id: `help-${name}` }, description),
  );
}

/** @param {Parameter} parameter */
function modeChoices({ name, schema }) {
  return (schema.enum ?? []).map((value) =>
    html(
      "label",
      {},
      html("input", { type: "radio", name, value, checked: value === schema.default }),
      html("strong", {}, value),
      html("small", {}, PURPOSES[value]),
    ),
  );
}

/** @param {Model | undefined} chosen */
function choose(chosen) {
  if (!chosen) return;
  model = chosen;
  byId("drop", HTMLElement).classList.add("filled");
  byId("model-name", HTMLElement).replaceChildren(...breakable(model.name, /(?=[._])/));
  byId("model-note", HTMLElement).textContent =
    size(model.body.size) + (model.members ? ", packed as tar" : "");
  refresh();
}

async function copyCommand() {
  const command = byId("curl", HTMLElement);
  try {
    await navigator.clipboard.writeText(command.textContent ?? "");
    byId("copy", HTMLElement).textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that come over plain HTTP from another machine.
    getSelection()?.selectAllChildren(command);
    byId("copy", HTMLElement).textContent = "Selected: press Ctrl+C";
  }
}

/** @param {DragEvent} event */
function onDrag(event) {
  if (!event.dataTransfer?.types.includes("Files") || event.target === byId("ranges", HTMLElement)) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") void fromDrop(event.dataTransfer).then(choose);
}

export async function startForm() {
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) addEventListener(type, onDrag);
  picker.addEventListener("change", () => {
    if (picker.files) choose(fromFiles(picker.files));
    picker.value = ""; // Or the same file, exported anew, could not be chosen again.
  });
  form.addEventListener("input", refresh);
  form.addEventListener("change", refresh);
  byId("copy", HTMLElement).addEventListener("click", copyCommand);
  for (const parameter of await describeOptions()) {
    if (parameter.name === "mode") byId("modes", HTMLElement).append(...modeChoices(parameter));
    else byId("options", HTMLElement).append(optionField(parameter));
  }
  refresh();
}
