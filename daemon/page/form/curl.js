// Writes a call as a command for a POSIX shell.

import { partsOf } from "../modes.js";
import { resultName, suffixOf } from "../names.js";

/** @param {string} word */
const quote = (word) => (/^[\w@=./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * Keeps a file's name from being read as a flag, or as standard input.
 * @param {string} name
 */
const local = (name) => (name.startsWith("-") ? `./${name}` : name);

/**
 * @param {string} archive
 * @param {string[]} tops
 */
const tarCommand = (archive, tops) => `tar -cf ${archive} ${tops.map(local).map(quote).join(" ")}`;

/**
 * Standard input is for the model, so a folder of samples goes through a file.
 * @param {string} part
 */
const packedName = (part) => `quantd-${part}.tar`;

/**
 * Within -F, a semicolon or a comma would end the file's name.
 * @param {string} part
 * @param {string} path
 */
function formPart(part, path) {
  const file = /[;,"\\ ]/.test(path) ? `"${path.replace(/["\\]/g, "\\$&")}"` : path;
  return `-F ${quote(`${part}=@${file}`)}`;
}

/**
 * curl writes a refusal where it would write the model, so the file gets its name only on success.
 * @param {string} name
 */
function saveAs(name) {
  const [whole, partial] = [name, `${name}.part`].map((each) => quote(local(each)));
  return `-o ${partial} &&\n  mv ${partial} ${whole} ||\n  { cat ${partial}; false; }`;
}

/**
 * The token appears as a variable, so the command is safe to share.
 * @param {Call} call
 * @param {boolean} hasToken
 */
export function curlCommand(call, hasToken) {
  const { action, model, query } = call;
  const name = model?.name ?? "model.pb";
  const address = new URL(`v1/${action}?${query}`, document.baseURI);
  if (action === "jobs") address.searchParams.set("name", name);
  const parts = Object.entries(partsOf(call));
  const lines = [
    ...parts.map(([part, upload]) => upload?.tops && `${tarCommand(packedName(part), upload.tops)} &&`),
    model?.tops && `${tarCommand("-", model.tops)} |`,
    "curl --fail-with-body",
    hasToken && '-H "Authorization: Bearer $QUANTD_TOKEN"',
    formPart("model", model?.tops ? "-" : local(name)),
    ...parts.map(
      ([part, upload]) => upload && formPart(part, upload.tops ? packedName(part) : local(upload.name)),
    ),
    quote(address.href),
    action === "rewrite" && saveAs(resultName(name, suffixOf(call))),
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}
