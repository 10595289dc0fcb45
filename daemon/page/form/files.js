// Sorts what was dropped or chosen into a model, its samples and its ranges. A model that is a
// folder, or several files, is packed as tar.

const BLOCK = 512;
/** Samples may also lie in the model's folder, but not deeper, where its assets are. */
const SAMPLES = /^([^/]+\/)?[^/]+\.np[yz]$/i;
const VALIDATION = /^([^/]+\/)?validation\.np[yz]$/i;
const RANGES = /^[^/]+\.json$/i;
const WEIGHTS = /(\.index|\.data-\d+-of-\d+)$/;

/**
 * @param {string} name
 * @param {string} kind
 * @param {Blob} content
 * @returns {BlobPart[]}
 */
function record(name, kind, content) {
  const header = new Uint8Array(BLOCK);
  /** @type {(offset: number, text: string) => unknown} */
  const put = (offset, text) => new TextEncoder().encodeInto(text, header.subarray(offset));
  put(0, name);
  put(100, "0000644");
  put(124, content.size.toString(8).padStart(11, "0"));
  put(148, `        ${kind}`); // The checksum counts its own field as spaces.
  put(257, "ustar  ");
  put(
    148,
    `${header
      .reduce((sum, byte) => sum + byte, 0)
      .toString(8)
      .padStart(6, "0")}\0`,
  );
  return [header, content, new Uint8Array(-content.size & (BLOCK - 1))];
}

/**
 * Each file follows a GNU long-name record, which takes a path of any length.
 * @param {Member[]} members
 */
function tar(members) {
  const records = members.flatMap(({ path, file }) => [
    ...record("././@LongLink", "L", new Blob([path, "\0"])),
    ...record("file", "0", file),
  ]);
  return new Blob([...records, new Uint8Array(2 * BLOCK)]);
}

/**
 * Files that are chosen one by one lose their folders, and a SavedModel needs `variables/`.
 * @param {Member} member
 */
function placeVariables({ path, file }) {
  return { path: /^variables\.[^/]+$/.test(path) && WEIGHTS.test(path) ? `variables/${path}` : path, file };
}

/**
 * @param {Member[]} members At least one.
 * @returns {Model}
 */
function pack(members) {
  const [first] = members;
  if (members.length === 1 && !first.path.includes("/"))
    return { name: first.path, body: first.file, files: members };
  const files = members.some(({ path }) => path.startsWith("saved_model.pb"))
    ? members.map(placeVariables)
    : members;
  const tops = [...new Set(files.map(({ path }) => path.split("/")[0]))];
  const name = tops.find((top) => /\.meta$|^saved_model\.pb/.test(top)) ?? tops[0];
  return { name, body: tar(files), files, tops };
}

/**
 * Weights that come alone belong to the graph that is already there; anything else is a new model.
 * @param {Member[]} members
 * @param {Model} [present]
 */
function modelOf(members, present) {
  const joins = members.every(({ path }) => WEIGHTS.test(path));
  const isReplaced = (/** @type {Member} */ old) => members.some(({ file }) => file.name === old.file.name);
  return pack([...((joins && present?.files.filter((old) => !isReplaced(old))) || []), ...members]);
}

/**
 * Gives the files that the members add or replace, and a notice if some could not be taken.
 * @param {Member[]} members
 * @param {Model} [present] The model that the form holds.
 */
export function sortFiles(members, present) {
  /** @type {Files} */
  const files = {};
  const [arrays, validation, ranges] = [SAMPLES, VALIDATION, RANGES].map((kind) =>
    members.filter(({ path }) => kind.test(path)),
  );
  const samples = arrays.filter((member) => !validation.includes(member));
  const rest = members.filter(({ path }) => !SAMPLES.test(path) && !RANGES.test(path));
  if (rest.length) files.model = modelOf(rest, present);
  if (samples.length === 1) files.samples = samples[0];
  if (validation.length === 1) files.validation = validation[0];
  if (ranges.length === 1) files.ranges = ranges[0];
  const notices = [
    members.length === 0 && "There is no file in that folder.",
    samples.length > 1 &&
      "Several files could be the samples. Choose one; a model with several inputs takes one .npz with an array for each.",
    validation.length > 1 && "Several files could be the validation samples. Choose one.",
    ranges.length > 1 && "Several files could be the ranges. Choose one.",
  ];
  return { files, notice: notices.filter(Boolean).join(" ") };
}

/**
 * @param {Iterable<File>} files
 * @returns {Member[]}
 */
export const fromFiles = (files) =>
  [...files]
    .map((file) => ({ path: file.webkitRelativePath || file.name, file }))
    .filter(({ path }) => !path.includes("/."));

/** @param {DataTransfer} transfer */
export async function fromDrop(transfer) {
  const pending = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!pending.some((entry) => entry.isDirectory)) return fromFiles(transfer.files);
  const members = [];
  for (const entry of pending) {
    if (entry.name.startsWith(".")) continue;
    if (entry.isDirectory) {
      pending.push(...(await list(/** @type {FileSystemDirectoryEntry} */ (entry))));
    } else {
      const leaf = /** @type {FileSystemFileEntry} */ (entry);
      const file = await new Promise((resolve, reject) => leaf.file(resolve, reject));
      members.push({ path: entry.fullPath.slice(1), file });
    }
  }
  return members;
}

/** @param {FileSystemDirectoryEntry} folder */
async function list(folder) {
  const reader = folder.createReader();
  const entries = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return entries;
    entries.push(...batch);
  }
}
