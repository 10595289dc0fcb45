// Draws the entries as a graph, coloured by what became of them.

import { card, count, decibels, html, onWidth, scrollWithin, svg } from "../dom.js";
import { place, wrap } from "./layout.js";
import { MOST_MARKS, Picture } from "./picture.js";

const NAMED = { width: 116, height: 36, stepX: 138, stepY: 44 };
const COMPACT = { width: 16, height: 14, stepX: 25, stepY: 18 };
const MOST_NAMED = 32;
const LONGEST_NAME = 16;

/**
 * The last scopes of a name that fit a box, without the parts that only say which op it is.
 * @param {Entry} entry
 */
function shortName({ name, op }) {
  const parts = name.split("/");
  const opNames = [op, "MatMul", "Tensordot", "convolution", "depthwise"];
  const last = () => parts[parts.length - 1];
  while (parts.length > 1 && opNames.includes(last().replace(/_\d+$/, ""))) parts.pop();
  while (parts.length > 1 && parts.join("/").length > LONGEST_NAME) parts.shift();
  const text = parts.join("/");
  return text.length > LONGEST_NAME ? `${text.slice(0, LONGEST_NAME - 6)}…${text.slice(-5)}` : text;
}

/**
 * @param {{entry: Entry, x: number, y: number}} node
 * @param {typeof NAMED} cell
 */
function shape({ entry, x, y }, cell) {
  if (entry.state === "join") return [svg("circle", { cx: x, cy: y, r: cell === NAMED ? 6 : 4 })];
  const { width, height } = cell;
  const rx = entry.state === "float" ? height / 2 : height / 6;
  const box = svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx });
  if (cell === COMPACT) return [box];
  const ratio = entry.snr === undefined ? "" : ` · ${decibels(entry.snr)}`;
  const room = 19 - ratio.length;
  const op = (entry.op.length > room ? `${entry.op.slice(0, room - 1)}…` : entry.op) + ratio;
  return [
    box,
    svg("text", { x, y: y - 2 }, shortName(entry)),
    svg("text", { x, y: y + 11, class: "op" }, op),
  ];
}

/**
 * @param {Entry[]} entries
 * @param {(entry: Entry) => void} choose
 * @param {HTMLElement[]} controls Stand above the picture.
 * @returns {View}
 */
export function graphView(entries, choose, controls) {
  const picture = new Picture("graph", "The layers, from the inputs to the outputs", choose);
  const places = place(entries.slice(0, MOST_MARKS));
  const frame = html("div", { class: "frame" }, picture.root);
  const names = html("input", { type: "checkbox", checked: entries.length <= MOST_NAMED, change: draw });

  function draw() {
    const cell = names.checked ? NAMED : COMPACT;
    const { nodes, edges, height } = wrap(places, frame.clientWidth, cell);
    picture.root.classList.toggle("named", names.checked);
    picture.draw(
      frame.clientWidth,
      height,
      svg("path", { class: "edges", d: edges }),
      nodes.map((node) => [node.entry, shape(node, cell)]),
    );
    scrollWithin(frame, picture.selectedMark());
  }

  onWidth(frame, draw);
  const cut =
    entries.length > MOST_MARKS &&
    html("p", { class: "quiet" }, `The first ${count(MOST_MARKS)} are drawn. The table has them all.`);
  return {
    element: card("Graph", html("label", { class: "row quiet" }, names, "Names"), controls, frame, cut),
    select(entry) {
      picture.select(entry);
      scrollWithin(frame, picture.selectedMark());
    },
    filter(keeps) {
      picture.filter(keeps);
      const first = picture.firstKept()?.getBoundingClientRect();
      if (!first) return;
      frame.scrollTop += first.top - frame.getBoundingClientRect().top - first.height;
      frame.scrollIntoView({ block: "nearest" });
    },
  };
}
