// Shows a refusal: its cause, its nodes, and where the page can take it, the next step.

import { facts, nodeName } from "./detail.js";
import { button, byId, html } from "./dom.js";
import { form, setOption } from "./form.js";

/** @type {(name: string, value: string) => () => void} */
const retryWith = (name, value) => () => {
  setOption(name, value);
  form.requestSubmit();
};

/** @type {Record<string, [label: string, act: () => void] | undefined>} */
const REMEDIES = {
  training_ops_found: ["Rewrite it as qdq-training", retryWith("mode", "qdq-training")],
  not_fully_quantized: ["Rewrite it without strict", retryWith("strict", "")],
  missing_ranges: ["Rewrite it as observe, to measure them", retryWith("mode", "observe")],
  unauthorized: ["Enter a token", () => byId("open-token", HTMLElement).click()],
};

/** @param {Problem} problem */
export function problemElement({ code, detail, nodes = [] }) {
  const remedy = REMEDIES[code];
  return html(
    "section",
    { class: "card problem", role: "alert" },
    html("h2", {}, code.replaceAll("_", " ")),
    html("p", {}, detail),
    nodes.length > 0 &&
      html(
        "dl",
        {},
        facts("Nodes", nodes, ({ name, op }) => [nodeName(name), " ", html("span", { class: "quiet" }, op)]),
      ),
    remedy && button(...remedy),
  );
}
