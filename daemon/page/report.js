// Shows a report: the verdict and the counts, then views of its entries that share a selection.

import { chartView } from "./chart.js";
import { detailView, facts, nodeName } from "./detail.js";
import { button, count, counted, download, html, size } from "./dom.js";
import { LABELS, readEntries } from "./entries.js";
import { graphView } from "./graph.js";
import { tableView } from "./table.js";

/** @type {State[]} */
const STATES = ["quantized", "folded", "float", "unchanged"];

/**
 * Only a mode that feeds the converter can promise int8 throughout.
 * @param {Summary} summary
 */
function verdict({ fully_quantized, float_ops, layers, layers_quantized }) {
  if (fully_quantized) return { tone: "good", text: "Fully quantized" };
  if (float_ops) return { tone: "float", text: `${counted(float_ops, "op")} left in float` };
  return { tone: "", text: `${count(layers_quantized)} of ${counted(layers, "layer")} quantized` };
}

/** @param {Summary} summary */
function figures(summary) {
  const pairs = [
    ["Layers quantized", `${count(summary.layers_quantized)} of ${count(summary.layers)}`],
    ["Batch norms folded", count(summary.batch_norms_folded)],
    ["Quantizers", count(summary.quantizers)],
    ["Float ops", count(summary.float_ops)],
    ["Size", summary.bytes_after ? `${size(summary.bytes_before)} → ${size(summary.bytes_after)}` : ""],
  ];
  return html(
    "dl",
    { class: "figures" },
    pairs.map(([term, value]) => facts(term, [value])),
  );
}

/**
 * A bar of the states' shares, and under it a legend and a search box, which filter the views.
 * @param {Entry[]} entries
 * @param {View[]} views
 */
function coverage(entries, views) {
  const groups = STATES.map((state) => ({
    state,
    share: entries.filter((entry) => entry.state === state).length,
  })).filter(({ share }) => share);
  const search = html("input", {
    id: "search",
    type: "search",
    placeholder: "Search names, ops, reasons",
    "aria-label": "Search the layers",
    input: apply,
  });
  /** @type {State | undefined} */
  let only;

  function apply() {
    const words = search.value.toLowerCase().split(/\s+/);
    /** @param {Entry} entry */
    const keeps = ({ name, op, state, note, detail }) => {
      const text = `${name} ${op} ${state} ${note} ${detail ?? ""}`.toLowerCase();
      return (!only || state === only) && words.every((word) => text.includes(word));
    };
    keys.forEach((key, i) => (key.ariaPressed = String(groups[i].state === only)));
    for (const view of views) view.filter?.(keeps);
  }

  const keys = groups.map(({ state, share }) =>
    button(
      `${LABELS[state]}: ${count(share)}`,
      () => {
        only = only === state ? undefined : state;
        apply();
      },
      { class: `key small ${state}`, "aria-pressed": "false" },
    ),
  );
  const parts = groups.map(({ state, share }) => {
    const part = html("span", { class: state });
    part.style.flexGrow = String(share);
    return part;
  });
  return [html("div", { class: "coverage" }, parts), html("div", { class: "row" }, keys, search)];
}

/** @param {QuantReport} report */
function warnings({ warnings: all }) {
  return (
    all.length > 0 &&
    html(
      "details",
      { id: "warnings", class: "card", open: all.length <= 3 },
      html("summary", {}, counted(all.length, "warning")),
      all
        .slice(0, 200)
        .map(({ code, detail }) =>
          html("p", { class: "callout float" }, html("code", {}, code), " ", detail),
        ),
    )
  );
}

/** @param {QuantReport} report */
function terminals({ inputs, outputs, converter }) {
  return html(
    "details",
    { class: "card" },
    html("summary", {}, "Inputs, outputs and converter settings"),
    html("dl", {}, facts("Inputs", inputs, nodeName), facts("Outputs", outputs, nodeName)),
    converter && html("pre", {}, JSON.stringify(converter, null, 2)),
  );
}

/**
 * @param {QuantReport} report
 * @param {string} title
 * @param {() => unknown} [saveModel]
 */
export function reportElement(report, title, saveModel) {
  const entries = readEntries(report);
  const listed = entries.filter((entry) => entry.state !== "join");
  const rated = listed.filter((entry) => entry.snr !== undefined);
  const choose = (/** @type {Entry} */ entry) => [detail, ...views].forEach((view) => view.select(entry));
  const detail = detailView(report, choose);
  const views = [
    graphView(entries, choose),
    ...(rated.length ? [chartView(rated, choose)] : []),
    tableView(listed, choose),
  ];
  const firstFloat = listed.find((entry) => entry.state === "float");
  if (firstFloat) choose(firstFloat);

  const { tone, text } = verdict(report.summary);
  const saveReport = () => download(new Blob([JSON.stringify(report, null, 2)]), `${title}.report.json`);
  const head = html(
    "section",
    { class: "card" },
    html(
      "div",
      { class: "row spread" },
      html(
        "div",
        {},
        html("h2", { id: "verdict", class: tone }, text),
        html("p", { class: "quiet" }, `${title} · ${report.mode}`),
      ),
      html(
        "div",
        { class: "row" },
        button("Download report", saveReport),
        saveModel && button("Download model", saveModel, { class: "primary" }),
      ),
    ),
    figures(report.summary),
    listed.length > 0 && coverage(listed, views),
  );
  const body = listed.length
    ? html(
        "div",
        { class: "views" },
        html(
          "div",
          { class: "stack" },
          views.map((view) => view.element),
        ),
        detail.element,
      )
    : html("p", { class: "card quiet" }, "No layer lies between these inputs and outputs.");
  return html("div", { class: "stack" }, head, warnings(report), body, terminals(report));
}
