// Builds the form's controls from the daemon's description of its options.

import { html } from "../dom.js";
import { MODES } from "../modes.js";
import { PIXEL_SCALES } from "../pixels.js";

/**
 * A field left empty is not sent, so the daemon's default applies.
 * @param {Parameter} parameter
 */
export function optionField({ name, description, schema }) {
  const fallback = String(schema.default ?? "Choose…");
  const meanings = name === "pixels" ? PIXEL_SCALES : {};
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
        choices
          .filter((choice) => choice !== fallback)
          .map((choice) =>
            html("option", { value: choice }, [choice, meanings[choice]].filter(Boolean).join(": ")),
          ),
      )
    : html("input", {
        ...shared,
        ...(schema.type === "integer" || schema.type === "number" ? numeric : { spellcheck: "false" }),
        placeholder: String(schema.default ?? (name.startsWith("max_") ? "bytes" : "")),
      });
  return html(
    "div",
    { class: "field", title: description },
    html("label", { for: shared.id }, html("code", {}, name)),
    control,
    html("small", { id: `help-${name}` }, description),
  );
}

export const modeChoices = () =>
  Object.entries(MODES).map(([value, { purpose }], i) =>
    html(
      "label",
      {},
      html("input", { type: "radio", name: "mode", value, checked: i === 0 }),
      html("strong", {}, value),
      html("small", {}, purpose),
    ),
  );
