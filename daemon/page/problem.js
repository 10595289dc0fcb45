// Shows a refusal: its cause, its nodes, and what the user can do about it.

import { facts, nodeName } from "./report/detail.js";
import { button, html } from "./dom.js";
import { scaleRemedies } from "./pixels.js";
import { remedyElement } from "./remedy.js";
import { askForToken } from "./token.js";

/** @type {Record<string, Remedy | undefined>} Ways on that the page offers beside the daemon's remedy. */
const ALTERNATIVES = {
  not_fully_quantized: { text: "Rewrite it without strict", options: { strict: "" } },
  missing_ranges: { text: "Store its weights as int8, which needs no samples", options: { mode: "weights" } },
  missing_variables: { text: "Prepare the graph for training", options: { mode: "training" } },
  no_answer: { text: "Try again", options: {} },
  file_changed: { text: "Try again", options: {} },
};

/**
 * @param {Problem} problem
 * @param {{title: string, retry: Retry}} [source] The result that it is, if a call was refused.
 */
export function problemElement(problem, source) {
  const { code, detail, nodes = [], remedy } = problem;
  const isInDetail = remedy && !remedy.options && detail.includes(remedy.text);
  return html(
    "section",
    { class: "card problem", role: "alert" },
    html(
      "div",
      {},
      html("h2", {}, code.replaceAll("_", " ")),
      source && html("div", { class: "quiet" }, source.title),
    ),
    html("p", {}, detail),
    nodes.length > 0 &&
      html(
        "dl",
        {},
        facts("Nodes", nodes, ({ name, op }) => [nodeName(name), " ", html("span", { class: "quiet" }, op)]),
      ),
    html(
      "div",
      { class: "row" },
      !isInDetail && remedyElement(remedy, source?.retry),
      source && scaleRemedies(problem).map((each) => remedyElement(each, source.retry)),
      source && remedyElement(ALTERNATIVES[code], source.retry),
      code === "unauthorized" && button("Enter a token", askForToken),
    ),
  );
}
