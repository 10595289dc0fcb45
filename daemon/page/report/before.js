// Sets a result beside the one before it, so that a change that does harm is seen.

import { differences } from "../compare.js";
import { button, card, count, decibels, html, size } from "../dom.js";
import { METRICS } from "./task.js";

/**
 * @typedef {object} Figure
 * @property {string} title
 * @property {(summary: Summary) => number | null | undefined} value
 * @property {(value: number) => string} text
 * @property {number} sign 1 if more is better, and -1 if less is.
 */

/** @type {Figure[]} */
const FIGURES = [
  { title: "From float", value: ({ snr_db }) => snr_db, text: decibels, sign: 1 },
  ...Object.entries(METRICS).map(([metric, figure]) => ({
    ...figure,
    value: (/** @type {Summary} */ { task }) => (task?.metric === metric ? task.file : undefined),
  })),
  { title: "Layers quantized", value: ({ layers_quantized }) => layers_quantized, text: count, sign: 1 },
  { title: "Float ops", value: ({ float_ops }) => float_ops, text: count, sign: -1 },
  { title: "Size", value: ({ bytes_after }) => bytes_after || undefined, text: size, sign: -1 },
];

/**
 * @param {Figure} figure
 * @param {Summary[]} summaries The old one and the new one.
 */
function change({ title, value, text, sign }, summaries) {
  const [old, now] = summaries.map(value);
  if (typeof old !== "number" || typeof now !== "number" || text(old) === text(now)) return null;
  const isWorse = sign * (now - old) < 0;
  return html(
    "div",
    { class: isWorse ? "failed" : "good" },
    html("dt", {}, `${title}: ${isWorse ? "worse" : "better"}`),
    html("dd", {}, `${text(old)} → ${text(now)}`),
  );
}

/**
 * @param {Result} result
 * @param {(earlier: Result) => void} returnTo
 */
export function beforeElement({ call, report, before }, returnTo) {
  const names = before ? differences(before.call, call) : [];
  if (!report || !before?.report || names.length === 0) return null;
  const summaries = [before.report.summary, report.summary];
  const figures = FIGURES.flatMap((figure) => change(figure, summaries) ?? []);
  const changes = names.map((name) =>
    call.query.has(name)
      ? `${name}=${call.query.get(name)}`
      : before.call.query.has(name)
        ? `no ${name}`
        : `other ${name}`,
  );
  const element = card(
    "Against the result before",
    button("Go back to it", () => returnTo(before), { class: "small" }),
    html("p", { class: "quiet" }, "This one has ", html("code", {}, changes.join(", ")), "."),
    figures.length
      ? html("dl", { class: "figures" }, figures)
      : html("p", {}, "The main figures are the same."),
  );
  element.id = "before";
  return element;
}
