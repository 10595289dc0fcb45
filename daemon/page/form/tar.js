// Packs files as tar, without reading them.

const BLOCK = 512;
const encoder = new TextEncoder();

/**
 * @param {string} name
 * @param {string} kind
 * @param {BlobPart} content
 * @param {number} size
 * @returns {BlobPart[]}
 */
function record(name, kind, content, size) {
  const header = new Uint8Array(BLOCK);
  /** @type {(offset: number, text: string) => unknown} */
  const put = (offset, text) => encoder.encodeInto(text, header.subarray(offset));
  put(0, name);
  put(100, "0000644");
  put(124, size.toString(8).padStart(11, "0"));
  put(148, `        ${kind}`); // The checksum counts its own field as spaces.
  put(257, "ustar  ");
  const checksum = header.reduce((sum, byte) => sum + byte, 0);
  put(148, `${checksum.toString(8).padStart(6, "0")}\0`);
  return [header, content, new Uint8Array(-size & (BLOCK - 1))];
}

/**
 * Each file follows a GNU long-name record, which takes a path of any length.
 * @param {Member[]} members
 */
export function tar(members) {
  const records = members.flatMap(({ path, file }) => {
    const name = encoder.encode(`${path}\0`);
    return [...record("././@LongLink", "L", name, name.length), ...record("file", "0", file, file.size)];
  });
  return new Blob([...records, new Uint8Array(2 * BLOCK)]);
}
