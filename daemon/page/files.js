// Makes one model of what was dropped or chosen. A folder, or several files, are packed as tar.

/** @typedef {{path: string, file: File}} Member */

const BLOCK = 512;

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
 * @param {Member[]} members
 * @returns {Model | undefined}
 */
function pack(members) {
  if (!members.length) return undefined;
  const [{ path, file }] = members;
  if (members.length === 1 && !path.includes("/")) return { name: path, body: file };
  const tops = [...new Set(members.map((member) => member.path.split("/")[0]))];
  return { name: tops.find((top) => top.endsWith(".meta")) ?? tops[0], body: tar(members), members: tops };
}

/** @param {FileList} files */
export const fromFiles = (files) => pack([...files].map((file) => ({ path: file.name, file })));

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
  return pack(members);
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
