// Says what became of the selected entry, and why.

import { breakable, button, count, decibels, html } from "../dom.js";
import { LABELS } from "./entries.js";
import { remedyElement } from "../remedy.js";

const MOST_ITEMS = 24;

/**
 * A term and its values; nothing, if it has none.
 * @template T
 * @param {string} term
 * @param {T[]} values
 * @param {(value: T) => import("../dom.js").Child | import("../dom.js").Child[]} show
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
 * The remedy that adds a layer to `exclude`. A comma would end the glob, so `?` stands for it.
 * @param {QuantReport} report
 * @param {string} name
 * @returns {Remedy}
 */
function exclusion({ options }, name) {
  const globs = [options.exclude ?? [], name.replace(/[,*]/g, "?")].flat();
  return { text: "Exclude this layer", options: { exclude: globs.join(",") } };
}

/**
 * @param {QuantReport} report
 * @param {(entry: Entry) => void} choose
 * @param {Retry} retry
 * @returns {View & {close(): void}}
 */
export function detailView(report, choose, retry) {
  const hint = html(
    "p",
    { class: "quiet" },
    "Select a layer to see what became of it, and why. The arrow keys move, Enter comes here, and Escape goes back.",
  );
  const element = html(
    "aside",
    { id: "detail", class: "card", "aria-label": "Selection", "aria-live": "polite", tabindex: -1 },
    hint,
  );
  /** @type {HTMLElement | SVGElement | undefined} Where the focus came from. */
  let origin;

  function close() {
    const hasFocus = element.contains(document.activeElement);
    element.replaceChildren(hint);
    if (hasFocus) (origin?.isConnected ? origin : element).focus({ preventScroll: true });
  }

  element.addEventListener("focusin", ({ relatedTarget: from }) => {
    if ((from instanceof HTMLElement || from instanceof SVGElement) && !element.contains(from)) origin = from;
  });
  element.addEventListener("keydown", ({ key }) => key === "Escape" && close());

  /** @param {Entry} entry */
  function select({ name, op, state, note, detail, remedy, harm, match, quantizers, after }) {
    // The button that has the focus is about to go.
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
    element.scrollTop = 0;
    element.replaceChildren(
      html(
        "div",
        { class: "title" },
        html("span", { class: `badge ${state}` }, LABELS[state]),
        button("✕", close, { class: "link", "aria-label": "Close" }),
      ),
      html("h3", { class: "name" }, breakable(name)),
      detail ? html("p", { class: `callout ${state}` }, detail) : "",
      remedyElement(remedy, retry) ?? "",
      html(
        "dl",
        {},
        facts("Op", [op]),
        facts(match ? "Pattern" : "Reason", [note]),
        facts("Weights", match?.weights ? [match.weights] : [], ({ source, kind }) => [
          nodeName(source),
          ` (${kind})`,
        ]),
        facts("Its weights against float", [decibels(match?.snr_db)]),
        facts("Its result against float", [decibels(match?.result_snr_db)]),
        facts("The outputs, if only this is quantized", [decibels(harm?.snr_db)]),
        facts("Quantizers", quantizers, describe),
        facts("Also covers", match?.nodes.filter((node) => node !== name) ?? [], nodeName),
        facts("Fed by", after, (source) =>
          button(breakable(source.name), () => choose(source), { class: "link name" }),
        ),
      ),
      html(
        "div",
        { class: "row" },
        remedyElement(harm?.remedy, retry),
        match && remedyElement(exclusion(report, name), retry),
      ),
    );
  }

  return { element, select, close };
}
