// Lists the files that were chosen or dropped, with their paths, and without hidden ones.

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
