// What the graph and the chart share: an SVG whose marks stand for entries. It is one tab stop and
// acts as a list box, and it keeps its selection and its filter when it is drawn again.

import { decibels, svg } from "../dom.js";
import { LABELS } from "./entries.js";
import { entryForKey } from "./keys.js";

/** Beyond this many marks a picture is slow to draw, and says nothing. */
export const MOST_MARKS = 3000;

export class Picture {
  /** @type {Map<Entry, SVGElement>} */
  #marks = new Map();
  /** @type {Entry | undefined} */
  #selected;
  /** @type {(entry: Entry) => boolean} */
  #keeps = () => true;
  #choose;

  /**
   * @param {string} id
   * @param {string} label
   * @param {(entry: Entry) => void} choose
   */
  constructor(id, label, choose) {
    this.#choose = choose;
    this.root = svg("svg", { id, role: "listbox", tabindex: 0, "aria-label": label });
    this.root.addEventListener("keydown", (event) => this.#move(event));
  }

  /**
   * @param {number} width
   * @param {number} height
   * @param {SVGElement} backdrop
   * @param {[Entry, SVGElement[]][]} shapes
   */
  draw(width, height, backdrop, shapes) {
    this.#marks = new Map(shapes.map(([entry, parts]) => [entry, this.#mark(entry, parts)]));
    this.root.setAttribute("width", String(width));
    this.root.setAttribute("height", String(height));
    backdrop.setAttribute("aria-hidden", "true");
    this.root.replaceChildren(backdrop, ...this.#marks.values());
    this.filter(this.#keeps);
    if (this.#selected) this.select(this.#selected);
  }

  /** @param {Entry} entry */
  select(entry) {
    if (this.#selected) this.#marks.get(this.#selected)?.setAttribute("aria-selected", "false");
    this.#selected = entry;
    this.#marks.get(entry)?.setAttribute("aria-selected", "true");
    this.root.setAttribute("aria-activedescendant", this.#marks.get(entry)?.id ?? "");
  }

  /** @param {(entry: Entry) => boolean} keeps */
  filter(keeps) {
    this.#keeps = keeps;
    for (const [entry, mark] of this.#marks) mark.classList.toggle("faded", !keeps(entry));
  }

  /**
   * @param {Entry} entry
   * @param {SVGElement[]} parts
   */
  #mark(entry, parts) {
    const attributes = {
      id: `${this.root.id}-${entry.index}`,
      class: `mark ${entry.state}${entry.noisy ? " noisy" : ""}`,
      role: "option",
    };
    const title = svg(
      "title",
      {},
      `${entry.name}\n${entry.op}: ${LABELS[entry.state]}\n${decibels(entry.snr)}`,
    );
    return svg("g", { ...attributes, click: () => this.#pick(entry) }, title, parts);
  }

  selectedMark() {
    return this.#selected && this.#marks.get(this.#selected);
  }

  /** The mark of the first entry that the filter keeps. */
  firstKept() {
    return [...this.#marks].find(([entry]) => this.#keeps(entry))?.[1];
  }

  /** @param {Entry} entry */
  #pick(entry) {
    this.#choose(entry);
    this.#marks.get(entry)?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const entry = entryForKey(event, [...this.#marks.keys()].filter(this.#keeps), this.#selected);
    if (entry) this.#pick(entry);
  }
}
