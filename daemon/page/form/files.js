// Sorts what was dropped or chosen into a model, its samples and its ranges. What is a folder, or
// several files, is packed as tar.

import { counted } from "../dom.js";
import { CHECKPOINT, itemsOf, partTest, topOf } from "./kinds.js";
import { tar } from "./tar.js";

/** @typedef {import("./kinds.js").Item} Item */

const VALIDATION = /(^|\/)validation(\.[\w.]+)?$/i;
/** Such a file is not taken for a model, even if there is no other. */
const DOCUMENT = /\.(csv|tsv|xlsx?|json|md|pdf|py|ipynb|ya?ml|log)$/i;
const MOST_NAMED = 4;

/**
 * @param {Member[]} members At least one.
 * @param {string} [name]
 * @returns {Upload}
 */
export function pack(members, name) {
  const [first] = members;
  if (members.length === 1 && !first.path.includes("/"))
    return { name: first.path, body: first.file, files: members };
  const tops = [...new Set(members.map(topOf))];
  name ??= tops.length === 1 ? tops[0] : counted(members.length, "file");
  return { name, body: tar(members), files: members, tops };
}

/**
 * Files that are chosen one by one lose their folders, and a SavedModel needs `variables/`.
 * @param {Member} member
 */
function placeVariables({ path, file }) {
  const isLoose = /^variables\.[^/]+$/.test(path) && CHECKPOINT.test(path);
  return { path: isLoose ? `variables/${path}` : path, file };
}

/** @param {Item[]} items */
function namesOf(items) {
  const names = items.slice(0, MOST_NAMED).map(({ name }) => name);
  return names.join(", ") + (items.length > MOST_NAMED ? ` and ${items.length - MOST_NAMED} more` : "");
}

/**
 * The items that are models. Of the graphs beside a checkpoint, the daemon chooses one.
 * @param {Item[]} items
 * @returns {Item[]}
 */
function modelsAmong(items) {
  const models = items.filter(({ kind }) => kind === "model");
  const graphs = models.filter(({ name }) => /\.(meta|pbtxt)(\.gz)?$/.test(name));
  if (graphs.length < 2 || !items.some(({ kind }) => kind === "weights")) return models;
  const first = graphs.find(({ name }) => name.includes(".meta")) ?? graphs[0];
  const joined = { ...first, members: graphs.flatMap(({ members }) => members) };
  return [joined, ...models.filter((model) => !graphs.includes(model))];
}

/**
 * The new model, and the items that it is made of. Weights join the graph that came before them or
 * comes after them, but a new graph never gets the weights of an old one.
 * @param {Item[]} items With at most one model.
 * @param {Upload} [present]
 */
async function findModel(items, present) {
  const held = await itemsOf(present?.files ?? []);
  const [[fresh], [old]] = [modelsAmong(items), modelsAmong(held)];
  const graph = fresh ?? old;
  const isPart = graph ? await partTest(graph) : (/** @type {Item} */ { kind }) => kind === "weights";
  let taken = items.filter((item) => item.kind === "model" || isPart(item));
  if (!taken.length && !present) {
    const unknown = items.filter(({ kind, name }) => kind === "other" && !DOCUMENT.test(name));
    if (unknown.length === 1) taken = unknown;
  }
  if (!taken.length) return { taken };
  const added = taken.flatMap(({ members }) => members);
  const kept = (fresh ? held.filter((item) => !old && isPart(item)) : held)
    .flatMap(({ members }) => members)
    .filter((member) => !added.some(({ file }) => file.name === member.file.name));
  const members = [...kept, ...added];
  const { name } = graph ?? taken[0];
  return {
    taken,
    model: pack(name.startsWith("saved_model.pb") ? members.map(placeVariables) : members, name),
  };
}

/**
 * What could be one part of the form. Pictures and their folders are one set together.
 * @param {Item[]} items
 * @returns {Upload[]}
 */
function candidates(items) {
  const isWhole = (/** @type {Item} */ { name, kind }) =>
    kind !== "pictures" || /\.(zip|tar|t?gz)$/i.test(name);
  const pictures = items.filter((item) => !isWhole(item)).flatMap(({ members }) => members);
  const files = items
    .filter(isWhole)
    .map(({ name, members }) => ({ name, body: members[0].file, files: members }));
  return pictures.length ? [...files, pack(pictures)] : files;
}

/**
 * Gives the files that the members add or replace, and a notice if some could not be taken.
 * @param {Member[]} members
 * @param {Upload} [present] The model that the form holds.
 */
export async function sortFiles(members, present) {
  const items = await itemsOf(members);
  const models = modelsAmong(items);
  const { model, taken } =
    models.length > 1 ? { model: undefined, taken: items } : await findModel(items, present);
  const data = items.filter(({ kind }) => kind === "arrays" || kind === "pictures");
  const found = {
    samples: candidates(data.filter(({ name }) => !VALIDATION.test(name))),
    validation: candidates(data.filter(({ name }) => VALIDATION.test(name))),
    ranges: candidates(items.filter(({ kind }) => kind === "ranges")),
  };
  const strays = items.filter((item) => ["weights", "other"].includes(item.kind) && !taken.includes(item));
  /** @type {Files} */
  const files = model ? { model } : {};
  for (const part of /** @type {const} */ (["samples", "validation", "ranges"]))
    if (found[part].length === 1) files[part] = found[part][0];
  const notices = [
    members.length === 0 && "There is no file in that folder.",
    models.length > 1 && `Several files could be the model: ${namesOf(models)}. Choose one.`,
    found.samples.length > 1 &&
      "Several files could be the samples. Choose one; a model with several inputs takes one .npz with an array for each.",
    found.validation.length > 1 && "Several files could be the validation samples. Choose one.",
    found.ranges.length > 1 && "Several files could be the ranges. Choose one.",
    strays.length > 0 &&
      `Left out: ${namesOf(strays)}. For samples of another kind, choose the file beside Samples.` +
        (present ? " For a model with an unusual name, remove the present one first." : ""),
  ];
  return { files, notice: notices.filter(Boolean).join(" ") };
}
