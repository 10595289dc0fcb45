// The keys that move the selection, alike in the graph, the chart and the table.

/** @type {Record<string, number | undefined>} */
const STEPS = {
  ArrowRight: 1,
  ArrowDown: 1,
  ArrowLeft: -1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

/**
 * The entry that a key leads to. If there is one, the key does nothing else.
 * @param {KeyboardEvent} event
 * @param {Entry[]} entries
 * @param {Entry | undefined} from
 */
export function entryForKey(event, entries, from) {
  const step = STEPS[event.key];
  if (!step || !entries.length || event.altKey) return undefined;
  event.preventDefault();
  const at = from ? entries.indexOf(from) : -1;
  return entries[Math.max(Math.min(at + step, entries.length - 1), 0)];
}
