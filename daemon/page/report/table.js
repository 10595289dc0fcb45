// Lists the entries in a table that sorts by any column, a page of rows at a time. Its rows are one
// tab stop, within which the arrow keys move.

import { breakable, button, card, counted, decibels, html, scrollWithin } from "../dom.js";
import { isListed } from "./entries.js";
import { entryForKey } from "./keys.js";

const PAGE = 250;
const collator = new Intl.Collator("en", { numeric: true });

/** @typedef {{title: string, text: (entry: Entry) => string, key?: (entry: Entry) => number, cell?: (entry: Entry) => HTMLElement}} Column */

/** @type {Column[]} */
const COLUMNS = [
  { title: "#", text: (entry) => String(entry.index + 1), key: (entry) => entry.index },
  {
    title: "Name",
    text: (entry) => entry.name,
    cell: (entry) =>
      html("button", { type: "button", class: "link name", tabindex: -1 }, breakable(entry.name)),
  },
  { title: "SNR", text: (entry) => decibels(entry.snr), key: (entry) => entry.snr ?? Number.MAX_VALUE },
  { title: "Op", text: (entry) => entry.op },
  {
    title: "State",
    text: (entry) => entry.state,
    cell: ({ state }) => html("span", { class: `badge ${state}` }, state),
  },
  { title: "Pattern or reason", text: (entry) => entry.note },
];

/**
 * @param {Entry[]} entries
 * @param {(entry: Entry) => void} choose
 * @returns {View}
 */
export function tableView(entries, choose) {
  const isRated = entries.some((entry) => entry.snr !== undefined);
  const columns = COLUMNS.filter(({ title }) => isRated || title !== "SNR");
  const headers = columns.map((column, i) =>
    html(
      "th",
      { scope: "col" },
      button(column.title, () => sortBy(i)),
    ),
  );
  const body = html("tbody");
  const total = html("span", { class: "quiet", role: "status" });
  const more = button("Show more", () => draw(rows.size + PAGE));
  /** @type {Map<Entry, HTMLElement>} */
  let rows = new Map();
  /** @type {Entry | undefined} */
  let selected;
  /** @type {(entry: Entry) => boolean} */
  let keeps = isListed;
  let sorted = entries;

  /** @param {Entry} entry */
  function row(entry) {
    return html(
      "tr",
      { click: () => pick(entry), "aria-current": entry === selected },
      columns.map(({ text, cell, key }) =>
        html(
          "td",
          { class: key && "number" },
          cell?.(entry) ?? breakable(text(entry), /(?<=[+_])|(?<=[a-z])(?=[A-Z][a-z])/),
        ),
      ),
    );
  }

  /** @param {Entry} entry */
  function pick(entry) {
    choose(entry);
    rows.get(entry)?.querySelector("button")?.focus({ preventScroll: true });
    rows.get(entry)?.scrollIntoView({ block: "nearest" });
  }

  function placeTabStop() {
    body.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    ((selected && rows.get(selected)) ?? body).querySelector("button")?.setAttribute("tabindex", "0");
  }

  function draw(limit = PAGE) {
    const kept = sorted.filter(keeps);
    rows = new Map(kept.slice(0, limit).map((entry) => [entry, rows.get(entry) ?? row(entry)]));
    body.replaceChildren(...rows.values());
    total.textContent = kept.length ? counted(kept.length, "row") : "Nothing matches";
    more.hidden = kept.length <= limit;
    placeTabStop();
  }

  /** @param {number} index */
  function sortBy(index) {
    const { key, text } = columns[index];
    const sign = headers[index].ariaSort === "ascending" ? -1 : 1;
    headers.forEach((header) => (header.ariaSort = null));
    headers[index].ariaSort = sign > 0 ? "ascending" : "descending";
    sorted = entries.toSorted((a, b) => sign * (key ? key(a) - key(b) : collator.compare(text(a), text(b))));
    draw();
  }

  body.addEventListener("keydown", (event) => {
    const focused = [...rows].find(([, element]) => element.contains(document.activeElement))?.[0];
    const entry = entryForKey(event, [...rows.keys()], focused);
    if (entry) pick(entry);
  });
  sortBy(0);
  const head = html("thead", {}, html("tr", {}, headers));
  const frame = html("div", { class: "frame" }, html("table", { id: "layers" }, head, body));
  return {
    element: card("Layers and ops", total, frame, more),
    select(entry) {
      if (selected) rows.get(selected)?.removeAttribute("aria-current");
      rows.get((selected = entry))?.setAttribute("aria-current", "true");
      const position = rows.has(entry) ? -1 : sorted.filter(keeps).indexOf(entry);
      if (position >= 0) draw(PAGE * Math.ceil((position + 1) / PAGE));
      placeTabStop();
      scrollWithin(frame, rows.get(entry), head.offsetHeight);
    },
    filter(test) {
      keeps = test;
      draw();
    },
  };
}
