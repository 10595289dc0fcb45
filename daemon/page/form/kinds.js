// Tells what a dropped file or folder is for. The daemon tells formats by their content; the page
// only has to choose a part of the form, and reads a file only where its name leaves that open.

/**
 * "weights" belong to a TensorFlow graph, and "other" may be an ONNX model's external data.
 * @typedef {"model" | "weights" | "arrays" | "pictures" | "ranges" | "other"} Kind
 */

/** @typedef {{name: string, members: Member[], kind: Kind}} Item A file or a whole folder. */

export const ARRAYS = /\.np[yz]$/i;
export const CHECKPOINT = /(\.index|\.data-\d+-of-\d+)$/;
const MODEL = /\.(pb|pbtxt|meta|onnx|tflite|keras|h5|hdf5|pt|pth|pt2|safetensors)(\.gz)?$/i;
const BESIDE_GRAPH = /^(checkpoint|fingerprint\.pb|keras_metadata\.pb|variables|assets|assets\.extra)$/;
const PICTURE = /\.(png|jpe?g|gif|webp|bmp|heic|tiff?)$/i;
const ARCHIVE = /\.(zip|tar|tgz|tar\.gz)$/i;
const [GLIMPSE, MOST_READ] = [1 << 16, 1 << 27];

/**
 * The part of an archive that has some of its files' names: the end of a zip, and the start of a tar.
 * @param {File} file
 */
async function glimpse(file) {
  if (/\.zip$/i.test(file.name)) return file.slice(-GLIMPSE).text();
  if (/\.tar$/i.test(file.name)) return file.slice(0, GLIMPSE).text();
  const reader = file.stream().pipeThrough(new DecompressionStream("gzip")).getReader();
  let text = "";
  while (text.length < GLIMPSE) {
    const { value } = await reader.read();
    if (!value) return text;
    text += new TextDecoder().decode(value);
  }
  await reader.cancel();
  return text;
}

/** @param {File} archive */
async function holdsPictures(archive) {
  const names = await glimpse(archive).catch(() => ""); // The daemon says what is wrong with it.
  return /\.(png|jpe?g)/i.test(names) && !/\w{3}\.pb|\.(onnx|meta|tflite|index)|assets\//.test(names);
}

/**
 * A file that is not even JSON counts, since the daemon says where it is broken.
 * @param {File} file
 */
async function holdsRanges(file) {
  try {
    return Object.values(JSON.parse(await file.text())).every(Array.isArray);
  } catch {
    return true;
  }
}

/**
 * @param {string} name
 * @param {Member[]} members
 * @returns {Promise<Kind>}
 */
async function kindOf(name, members) {
  const has = (/** @type {RegExp} */ pattern) => members.some(({ path }) => pattern.test(path));
  const [{ path, file }] = members;
  if (BESIDE_GRAPH.test(name)) return has(/\.meta$/) ? "model" : "weights";
  if (has(MODEL)) return "model";
  if (has(CHECKPOINT)) return "weights";
  if (has(PICTURE)) return "pictures";
  if (path !== name) return "other";
  if (has(ARCHIVE)) return (await holdsPictures(file)) ? "pictures" : "model";
  return has(/\.json$/i) && (await holdsRanges(file)) ? "ranges" : "other";
}

/** @param {Member} member */
export const topOf = ({ path }) => path.split("/")[0];

/**
 * Samples may also lie in the model's folder, but not deeper, where its assets are.
 * @param {Member} member
 */
const isArrays = ({ path }) => ARRAYS.test(path) && path.split("/").length <= 2;

/**
 * @param {Member[]} members
 * @returns {Promise<Item[]>}
 */
export async function itemsOf(members) {
  /** @type {Map<string, Member[]>} */
  const groups = new Map();
  /** @type {Item[]} */
  const items = [];
  for (const member of members) {
    const top = topOf(member);
    if (isArrays(member)) items.push({ name: member.path, members: [member], kind: "arrays" });
    else if (!groups.get(top)?.push(member)) groups.set(top, [member]);
  }
  for (const [name, group] of groups) items.push({ name, members: group, kind: await kindOf(name, group) });
  return items;
}

/**
 * Gives a test of whether an item is a part of this model. An ONNX file names its external data.
 * @param {Item} model
 * @returns {Promise<(item: Item) => boolean>}
 */
export async function partTest({ name, members: [{ path, file }] }) {
  if (!/\.onnx$/i.test(name)) return ({ kind }) => kind === "weights" && !/\.tflite$/i.test(name);
  const text = path === name && file.size < MOST_READ ? await file.text() : undefined;
  return ({ kind, members }) =>
    kind === "other" && members.some((member) => text?.includes(member.file.name) ?? true);
}
