// Shows a report: its summary and advice, then views of its entries that share a selection.

import { chartView } from "./chart.js";
import { detailView, facts, nodeName } from "./detail.js";
import { breakable, button, counted, decibels, html } from "../dom.js";
import { isListed, readEntries } from "./entries.js";
import { filterControls } from "./filter.js";
import { graphView } from "./graph.js";
import { remedyElement } from "../remedy.js";
import { summaryElement } from "./summary.js";
import { tableView } from "./table.js";

const MOST_NOTES = 200;

/**
 * A card of notes with their remedies, which starts closed if there are many.
 * @param {string} id
 * @param {string} title
 * @param {{label: string, detail: string, remedy?: Remedy}[]} all
 * @param {Retry} retry
 */
function notes(id, title, all, retry) {
  return (
    all.length > 0 &&
    html(
      "details",
      { id, class: "card", open: all.length <= 4 },
      html("summary", {}, title),
      all
        .slice(0, MOST_NOTES)
        .map(({ label, detail, remedy }) =>
          html(
            "div",
            { class: "callout float" },
            html("p", {}, html("code", {}, label), " ", detail),
            remedyElement(remedy, retry),
          ),
        ),
    )
  );
}

/**
 * One note for each remedy of the skipped ops, since many of them share one.
 * @param {QuantReport} report
 */
function skipNotes({ skipped }) {
  /** @type {Map<string, {first: QuantReport["skipped"][number], others: number}>} */
  const groups = new Map();
  for (const skip of skipped.filter(({ remedy }) => remedy)) {
    const key = JSON.stringify(skip.remedy);
    const group = groups.get(key);
    if (group) group.others++;
    else groups.set(key, { first: skip, others: 0 });
  }
  return [...groups.values()].map(({ first: { node, detail, remedy }, others }) => ({
    label: others ? `${node} and ${counted(others, "other")}` : node,
    detail,
    remedy,
  }));
}

/**
 * @param {Accuracy} accuracy
 * @param {Entry[]} entries
 * @param {(entry: Entry) => void} choose
 * @param {Retry} retry
 */
function harmTable({ worst }, entries, choose, retry) {
  const rows = worst.map(({ node, tensor, snr_db, remedy }) => {
    const entry = entries.find(({ harm }) => harm?.node === node);
    const name = button(breakable(tensor), () => entry && choose(entry), {
      class: "link name",
      tabindex: -1,
    });
    return html(
      "tr",
      { class: entry?.noisy && "noisy" },
      html("td", {}, name),
      html("td", { class: "number" }, decibels(snr_db)),
      html("td", {}, remedyElement(remedy, retry)),
    );
  });
  const titles = ["Tensor", "Outputs, if it alone is quantized", "Remedy"].map((title) =>
    html("th", { scope: "col" }, title),
  );
  const table = html(
    "table",
    { id: "worst" },
    html("thead", {}, html("tr", {}, titles)),
    html("tbody", {}, rows),
  );
  return html("div", { class: "frame", hidden: rows.length === 0 }, table);
}

/** @param {LiteTensor} tensor */
function describePort({ name, index, dtype, shape, scale, zero_point }) {
  const grid = typeof scale === "number" ? `, scale ${scale}, zero point ${zero_point}` : "";
  return [index !== undefined && `${index}: `, nodeName(name), ` ${dtype} [${shape.join(", ")}]${grid}`];
}

/** @param {QuantReport} report */
function terminals({ inputs, outputs, converter, tflite, precision }) {
  const list = tflite
    ? [
        facts("Inputs", tflite.inputs, describePort),
        facts("Outputs", tflite.outputs, describePort),
        facts("States", tflite.states ?? [], ({ name, output }) =>
          output
            ? ["Feed ", nodeName(output), " back to ", nodeName(name), ", which starts as its zero point."]
            : ["The file keeps ", nodeName(name), " in a variable."],
        ),
        facts("A real value is", ["scale × (stored value − zero point)"]),
        facts("Operators", [
          Object.entries(tflite.operators)
            .map(([name, uses]) => `${uses} ${name}`)
            .join(", "),
        ]),
        facts("Operators that stay on the CPU", [tflite.cpu_operators?.join(", ")]),
        facts("The arena of TensorFlow Lite Micro", [
          tflite.arena_bytes && counted(tflite.arena_bytes, "byte"),
        ]),
        facts("The oldest TensorFlow Lite that runs it", [tflite.min_runtime_version]),
        facts("The option precision that repeats this choice", [precision]),
      ]
    : [facts("Inputs", inputs, nodeName), facts("Outputs", outputs, nodeName)];
  return html(
    "details",
    { id: "terminals", class: "card", open: Boolean(tflite) },
    html("summary", {}, tflite ? "How to call the file" : "Inputs, outputs and converter settings"),
    html("dl", {}, list),
    converter && html("pre", {}, JSON.stringify(converter, null, 2)),
  );
}

/**
 * @param {QuantReport} report
 * @param {Entry[]} entries
 * @param {Retry} retry
 */
function viewsElement(report, entries, retry) {
  const choose = (/** @type {Entry} */ entry) =>
    [detail, table, ...pictures].forEach((view) => view.select(entry));
  /** For links, which have no arrow keys to move on with. */
  const open = (/** @type {Entry} */ entry) => {
    choose(entry);
    detail.element.focus();
  };
  const detail = detailView(report, choose, retry);
  const table = tableView(entries, choose);
  const controls = filterControls(entries, (keeps, narrows) => {
    table.filter?.(narrows ? keeps : isListed);
    for (const picture of pictures) picture.filter?.(keeps);
  });
  const rated = entries.filter((entry) => entry.snr !== undefined);
  const drawn = entries.filter((entry) => entry.state !== "tensor");
  const harms = report.accuracy ? harmTable(report.accuracy, entries, open, retry) : null;
  /** @type {View[]} */
  const pictures = [
    graphView(drawn, choose, controls),
    ...(rated.length ? [chartView(rated, choose, harms)] : []),
  ];
  const stack = html(
    "div",
    { class: "stack" },
    pictures.map((view) => view.element),
    rated.length === 0 && harms && html("div", { class: "card" }, harms),
    table.element,
  );
  stack.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (key === "Escape") detail.close();
    if (key !== "Enter" || !(target instanceof Element) || !target.matches("svg, #layers td button")) return;
    event.preventDefault();
    target.closest("tr")?.click();
    detail.element.focus();
  });
  const first =
    entries.find((entry) => entry.state === "float") ??
    entries.find((entry) => entry.harm && entry.harm === report.accuracy?.worst[0]);
  // Where the selection would lie over the views, it opens only when the user asks for it.
  if (first && matchMedia("(min-width: 1151px)").matches) choose(first);
  return html("div", { class: "views" }, stack, detail.element);
}

/**
 * @param {QuantReport} report
 * @param {Result} result
 * @param {Retry} retry
 * @param {HTMLElement | null} before Compares it with the result before.
 */
export function reportElement(report, result, retry, before) {
  const entries = readEntries(report);
  const warnings = report.warnings.map((warning) => ({ ...warning, label: warning.code }));
  return html(
    "div",
    { class: "stack" },
    summaryElement(report, result, retry),
    before,
    notes("warnings", counted(warnings.length, "warning"), warnings, retry),
    notes("skips", "What was left out, and what to do about it", skipNotes(report), retry),
    entries.some(isListed) || report.accuracy
      ? viewsElement(report, entries, retry)
      : html("p", { class: "card quiet" }, "No layer lies between these inputs and outputs."),
    terminals(report),
  );
}
