// Says how two calls differ.

import { partsOf } from "./modes.js";

/**
 * A model stays the same one when its weights join it.
 * @param {Upload} [a]
 * @param {Upload} [b]
 */
export const isSameModel = (a, b) =>
  Boolean(a && b) &&
  a?.name === b?.name &&
  a?.files.some(({ file }) => b?.files.some((each) => each.file === file));

/**
 * The names of the options that differ, and of the files, if both calls have theirs.
 * @param {Call} a
 * @param {Call} b
 */
export function differences(a, b) {
  /** @type {Record<string, Upload | undefined>[]} */
  const [first, second] = [a, b].map((call) => ({ model: call.model, ...partsOf(call) }));
  const parts = a.model && b.model ? Object.keys({ ...first, ...second }) : [];
  const options = new Set([...a.query.keys(), ...b.query.keys()]);
  return [
    ...parts.filter((part) => first[part] !== second[part]),
    ...[...options].filter((name) => a.query.get(name) !== b.query.get(name)),
  ];
}
