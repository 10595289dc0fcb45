// Shows what the user can do about a refusal, a warning or a layer.

import { button, html } from "./dom.js";

/**
 * A remedy with options is a button, which repeats the result's call with them.
 * @param {Remedy | undefined} remedy
 * @param {Retry} [retry]
 */
export function remedyElement(remedy, retry) {
  if (!remedy) return null;
  const { text, options } = remedy;
  if (!options || !retry) return html("p", { class: "remedy" }, `${text}.`);
  const title = Object.entries(options)
    .map(([name, value]) => (value ? `${name}=${value}` : `without ${name}`))
    .join(", ");
  return button(text, () => retry(options), { class: "remedy small", title });
}
