// The legend and the search box, which filter a report's views.

import { button, count, html } from "../dom.js";
import { LABELS, searchText } from "./entries.js";

/** @type {State[]} */
const STATES = ["quantized", "folded", "float", "unchanged"];

/** @type {{tone: string, label: string, has: (entry: Entry) => boolean}[]} */
const KINDS = [
  ...STATES.map((state) => ({
    tone: state,
    label: LABELS[state],
    has: (/** @type {Entry} */ entry) => entry.state === state,
  })),
  { tone: "noisy", label: "Adds the most error", has: (entry) => Boolean(entry.noisy) },
];

/**
 * A bar of the states' shares, and under it the legend and the search box.
 * @param {Entry[]} entries
 * @param {(keeps: (entry: Entry) => boolean, narrows: boolean) => void} filter `narrows` is false if it keeps all.
 */
export function filterControls(entries, filter) {
  const kinds = KINDS.map((kind) => ({ ...kind, share: entries.filter(kind.has).length })).filter(
    ({ share }) => share,
  );
  const texts = new Map(entries.map((entry) => [entry, searchText(entry)]));
  const search = html("input", {
    id: "search",
    type: "search",
    placeholder: "Search names, ops, reasons",
    "aria-label": "Search the layers",
    input: apply,
  });
  /** @type {typeof kinds[number] | undefined} */
  let only;

  function apply() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    keys.forEach((key, i) => (key.ariaPressed = String(kinds[i] === only)));
    filter(
      (entry) => (!only || only.has(entry)) && words.every((word) => texts.get(entry)?.includes(word)),
      Boolean(only || words.length),
    );
  }

  const keys = kinds.map((kind) =>
    button(
      `${kind.label}: ${count(kind.share)}`,
      () => {
        only = only === kind ? undefined : kind;
        apply();
      },
      { class: `key small ${kind.tone}`, "aria-pressed": "false" },
    ),
  );
  const parts = kinds
    .filter(({ tone }) => tone !== "noisy")
    .map(({ tone, share }) => {
      const part = html("span", { class: tone });
      part.style.flexGrow = String(share);
      return part;
    });
  return [html("div", { class: "coverage" }, parts), html("div", { class: "row" }, keys, search)];
}
