// Turns a report's matches, skips and joins into one ordered list, linked by what feeds what.
// A quantizer that belongs to none of them, as on an input or a pool, gets an entry after those.

/** @type {Record<State, string>} */
export const LABELS = {
  quantized: "Quantized",
  folded: "Quantized, batch norm folded",
  float: "Float",
  unchanged: "Left as it is",
  join: "Paths meet",
  tensor: "Quantized tensor",
};

/**
 * Joins and lone tensors are in the table only when a search finds them.
 * @param {Entry} entry
 */
export const isListed = ({ state }) => state !== "join" && state !== "tensor";

/** An entry is noisy if it adds at least half as much error as the worst. */
const NOISY_WITHIN_DB = 3;

/** @param {QuantReport} report */
export function readEntries(report) {
  /** @type {(Omit<Entry, "after" | "index" | "quantizers"> & {after: string[]})[]} */
  const found = [
    ...report.matches.map((match) => ({
      name: match.layer,
      op: match.op,
      state: /** @type {State} */ (match.folded ? "folded" : "quantized"),
      note: match.pattern,
      snr: (report.accuracy ? match.result_snr_db : match.snr_db) ?? undefined,
      after: match.after,
      match,
    })),
    ...report.skipped.map(({ node, op, float, reason, detail, remedy, after }) => ({
      name: node,
      op,
      state: /** @type {State} */ (float ? "float" : "unchanged"),
      note: reason,
      detail,
      remedy,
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
  const entries = found.map((entry) => ({ ...entry, after: [], quantizers: [], index: -1 }));
  // Under rules=contrib a layer can be both matched and skipped. The links mean the match.
  const named = new Map(entries.toReversed().map((entry) => [entry.name, entry]));
  entries.forEach((entry, i) => (entry.after = found[i].after.flatMap((name) => named.get(name) ?? [])));
  const sorted = sort(entries);
  attachTensors(report, sorted);
  return sorted;
}

/**
 * Gives each quantizer, and each tensor that harms the outputs, to the entry that computes it.
 * @param {QuantReport} report
 * @param {Entry[]} entries Gains one for each tensor that has none.
 */
function attachTensors({ quantizers, accuracy }, entries) {
  /** @type {Map<string, Entry>} */
  const owners = new Map();
  for (const entry of entries.toReversed())
    for (const name of [entry.name, ...(entry.match?.nodes ?? []), ...(entry.match?.quantizers ?? [])])
      owners.set(name, entry);

  /** @param {string} tensor */
  function ownerOf(tensor) {
    const name = tensor.replace(/:\d+$/, "");
    let owner = owners.get(name);
    if (!owner) {
      owner = { name, op: "", state: "tensor", note: "", after: [], quantizers: [], index: entries.length };
      owners.set(name, owner);
      entries.push(owner);
    }
    return owner;
  }

  for (const each of quantizers) (owners.get(each.name) ?? ownerOf(each.tensor)).quantizers.push(each);
  const worst = accuracy?.worst ?? [];
  for (const harm of worst) {
    const owner = ownerOf(harm.node);
    owner.harm ??= harm;
    owner.noisy ||= (harm.snr_db ?? Infinity) < (worst[0].snr_db ?? -Infinity) + NOISY_WITHIN_DB;
  }
}

/**
 * All that a search looks through, in lower case.
 * @param {Entry} entry
 */
export function searchText({ name, op, state, note, detail, match, quantizers }) {
  const names = [match?.weights?.source, match?.nodes, quantizers.map((each) => [each.name, each.tensor])];
  return [name, op, state, LABELS[state], note, detail, names].flat(3).join(" ").toLowerCase();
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
