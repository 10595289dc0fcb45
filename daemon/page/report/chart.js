// Charts the signal-to-noise ratio of each layer: of its result where that was measured, and of its
// weights otherwise.

import { button, card, decibels, html, onWidth, svg } from "../dom.js";
import { MOST_MARKS, Picture } from "./picture.js";

const [LEFT, TOP, BOTTOM, HEIGHT] = [44, 8, 118, 126];

/** @param {Entry} entry */
const ratio = (entry) => entry.snr ?? 0;

/**
 * @param {Entry[]} entries At least one, each with a ratio.
 * @param {(entry: Entry) => void} choose
 * @param {HTMLElement | null} harms The tensors that harm the outputs most, if the results were measured.
 * @returns {View}
 */
export function chartView(entries, choose, harms) {
  const worst = entries.toSorted((a, b) => ratio(a) - ratio(b)).slice(0, MOST_MARKS);
  const shown = worst.toSorted((a, b) => a.index - b.index);
  const tick = 10 * Math.max(Math.ceil(ratio(worst[worst.length - 1]) / 50), 1);
  const ticks = Math.max(Math.ceil(ratio(worst[worst.length - 1]) / tick), 1);
  const y = (/** @type {number} */ value) => BOTTOM - (Math.max(value, 0) / (tick * ticks)) * (BOTTOM - TOP);
  const picture = new Picture("chart", "Signal-to-noise ratio of each layer", choose);
  const frame = html("div", {}, picture.root);

  onWidth(frame, (width) => {
    const step = Math.min((width - LEFT) / shown.length, 56);
    const grid = Array.from({ length: ticks + 1 }, (_, i) => [
      svg("path", { d: `M${LEFT} ${y(i * tick)}H${width}` }),
      svg("text", { x: LEFT - 8, y: y(i * tick) + 4 }, `${i * tick} dB`),
    ]);
    picture.draw(
      width,
      HEIGHT,
      svg("g", { class: "grid" }, grid.flat()),
      shown.map((entry, i) => {
        const top = Math.min(y(ratio(entry)), BOTTOM - 2);
        const bar = { x: LEFT + (i + 0.15) * step, y: top, width: 0.7 * step, height: BOTTOM - top };
        return [entry, [svg("rect", { ...bar, rx: Math.min(step / 8, 2) })]];
      }),
    );
  });

  const lowest = html(
    "p",
    { class: "quiet" },
    `Lowest, at ${decibels(ratio(worst[0]))}: `,
    button(worst[0].name, () => choose(worst[0]), { class: "link name" }),
  );
  const caption = html(
    "p",
    { class: "quiet" },
    "Each bar is a layer's result against the float model's, from input to output. Error arises where the bars drop, and later layers may damp it. Logits that a softmax would ignore are clipped on purpose, so their bar may be low. The table says how much of the error reaches the outputs.",
  );
  return {
    element: harms
      ? card("Where the error arises", null, caption, frame, harms)
      : card("Signal-to-noise ratio of the weights", null, frame, lowest),
    select: (entry) => picture.select(entry),
    filter: (keeps) => picture.filter(keeps),
  };
}
