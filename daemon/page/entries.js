// Turns a report's matches, skips and joins into one ordered list, linked by what feeds what.

/** @type {Record<State, string>} */
export const LABELS = {
  quantized: "Quantized",
  folded: "Quantized, batch norm folded",
  float: "Float",
  unchanged: "Left as it is",
  join: "Paths meet",
};

/** @param {QuantReport} report */
export function readEntries(report) {
  /** @type {(Omit<Entry, "after" | "index"> & {after: string[]})[]} */
  const found = [
    ...report.matches.map((match) => ({
      name: match.layer,
      op: match.op,
      state: /** @type {State} */ (match.folded ? "folded" : "quantized"),
      note: match.pattern,
      snr: match.snr_db ?? undefined,
      after: match.after,
      match,
    })),
    ...report.skipped.map(({ node, op, float, reason, detail, after }) => ({
      name: node,
      op,
      state: /** @type {State} */ (float ? "float" : "unchanged"),
      note: reason,
      detail,
      after,
    })),
    ...report.joins.map(({ node, op, after }) => ({
      name: node,
      op,
      state: /** @type {State} */ ("join"),
      note: "",
      after,
    })),
  ];
  /** @type {Entry[]} */
  const entries = found.map((entry) => ({ ...entry, after: [], index: -1 }));
  // Under rules=contrib a layer can be both matched and skipped. The links mean the match.
  const named = new Map(entries.toReversed().map((entry) => [entry.name, entry]));
  entries.forEach((entry, i) => (entry.after = found[i].after.flatMap((name) => named.get(name) ?? [])));
  return sort(entries);
}

/**
 * Puts each entry after those that feed it, except along a loop's edge back, and numbers them.
 * @param {Entry[]} entries
 */
function sort(entries) {
  /** @type {Entry[]} */
  const sorted = [];
  const seen = new Set();
  const stack = [{ owner: /** @type {Entry | null} */ (null), rest: entries.values() }];
  while (stack.length) {
    const { owner, rest } = stack[stack.length - 1];
    const next = rest.next().value;
    if (!next) {
      stack.pop();
      if (owner) owner.index = sorted.push(owner) - 1;
    } else if (!seen.has(next)) {
      seen.add(next);
      stack.push({ owner: next, rest: next.after.values() });
    }
  }
  return sorted;
}
