// Lists the entries in a table that sorts by any column, a page of rows at a time.

import { breakable, button, card, count, decibels, html } from "./dom.js";

const PAGE = 250;
const collator = new Intl.Collator("en", { numeric: true });

/** @typedef {{title: string, text: (entry: Entry) => string, key?: (entry: Entry) => number}} Column */

/** @type {Column[]} */
const COLUMNS = [
  { title: "#", text: () => "", key: (entry) => entry.index },
  { title: "Name", text: (entry) => entry.name },
  { title: "Op", text: (entry) => entry.op },
  { title: "State", text: (entry) => entry.state },
  { title: "Pattern or reason", text: (entry) => entry.note },
  { title: "SNR", text: (entry) => decibels(entry.snr), key: (entry) => entry.snr ?? Number.MAX_VALUE },
];

/**
 * @param {Entry[]} entries
 * @param {(entry: Entry) => void} choose
 * @returns {View}
 */
export function tableView(entries, choose) {
  const columns = entries.some((entry) => entry.snr !== undefined) ? COLUMNS : COLUMNS.slice(0, -1);
  const numbers = new Map(entries.map((entry, i) => [entry, i + 1]));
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
  let keeps = () => true;
  let sorted = entries;

  /** @param {Entry} entry */
  function row(entry) {
    const [, name, op, state, note, snr] = columns.map((column) => column.text(entry));
    const cells = [
      String(numbers.get(entry)),
      html("button", { type: "button", class: "link name" }, breakable(name)),
      op,
      html("span", { class: `badge ${entry.state}` }, state),
      note,
      snr,
    ];
    return html(
      "tr",
      { click: () => choose(entry), "aria-current": entry === selected },
      cells.slice(0, columns.length).map((cell) => html("td", {}, cell)),
    );
  }

  function draw(limit = PAGE) {
    const kept = sorted.filter(keeps);
    rows = new Map(kept.slice(0, limit).map((entry) => [entry, rows.get(entry) ?? row(entry)]));
    body.replaceChildren(...rows.values());
    total.textContent = kept.length ? `${count(kept.length)} of ${count(entries.length)}` : "Nothing matches";
    more.hidden = kept.length <= limit;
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

  sortBy(0);
  const table = html("table", { id: "layers" }, html("thead", {}, html("tr", {}, headers)), body);
  return {
    element: card("Layers and ops", total, html("div", { class: "frame" }, table), more),
    select(entry) {
      if (selected) rows.get(selected)?.removeAttribute("aria-current");
      rows.get((selected = entry))?.setAttribute("aria-current", "true");
    },
    filter(test) {
      keeps = test;
      draw();
    },
  };
}
