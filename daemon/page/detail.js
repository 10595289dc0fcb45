// Says what became of the selected entry, and why.

import { breakable, button, count, decibels, html } from "./dom.js";
import { LABELS } from "./entries.js";
import { exclude } from "./form.js";

const MOST_ITEMS = 24;

/**
 * A term and its values; nothing, if it has none.
 * @template T
 * @param {string} term
 * @param {T[]} values
 * @param {(value: T) => import("./dom.js").Child | import("./dom.js").Child[]} show
 */
export function facts(term, values, show = String) {
  const present = values.filter(Boolean);
  const items = present.slice(0, MOST_ITEMS).map((value) => html("dd", {}, show(value)));
  if (present.length > MOST_ITEMS)
    items.push(html("dd", {}, `and ${count(present.length - MOST_ITEMS)} more`));
  return items.length ? html("div", {}, html("dt", {}, term), items) : null;
}

/** @param {string} name */
export const nodeName = (name) => html("span", { class: "name" }, breakable(name));

/** @param {Quantizer} quantizer */
function describe({ name, role, bits, per_channel, range }) {
  const ends = range?.map((end) => Number(end.toPrecision(4))).join(" to ");
  const traits = [role, `${bits} bits`, per_channel && "per channel", ends].filter(Boolean).join(", ");
  return [html("div", {}, traits), html("div", { class: "name quiet" }, breakable(name))];
}

/**
 * @param {QuantReport} report
 * @param {(entry: Entry) => void} choose
 * @returns {View}
 */
export function detailView(report, choose) {
  const quantizers = new Map(report.quantizers.map((quantizer) => [quantizer.name, quantizer]));
  const element = html(
    "aside",
    { id: "detail", class: "card", "aria-label": "Selection", "aria-live": "polite", tabindex: -1 },
    html(
      "p",
      { class: "quiet" },
      "Select a layer to see what became of it, and why. In the graph, the arrow keys move.",
    ),
  );

  /** @param {Entry} source */
  function follow(source) {
    choose(source);
    element.focus();
  }

  /** @param {Entry} entry */
  function select({ name, op, state, note, detail, snr, match, after }) {
    element.replaceChildren(
      html("span", { class: `badge ${state}` }, LABELS[state]),
      html("h3", { class: "name" }, breakable(name)),
      detail ? html("p", { class: `callout ${state}` }, detail) : "",
      html(
        "dl",
        {},
        facts("Op", [op]),
        facts(match ? "Pattern" : "Reason", [note]),
        facts("Weights", match?.weights ? [match.weights] : [], ({ source, kind }) => [
          nodeName(source),
          ` (${kind})`,
        ]),
        facts("Signal to noise", [decibels(snr)]),
        facts(
          "Quantizers",
          (match?.quantizers ?? []).flatMap((each) => quantizers.get(each) ?? []),
          describe,
        ),
        facts("Fed by", after, (source) =>
          button(breakable(source.name), () => follow(source), { class: "link name" }),
        ),
      ),
      match ? button("Exclude this layer", () => exclude(name), { class: "small" }) : "",
    );
  }

  return { element, select };
}
