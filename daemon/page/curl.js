// Writes a call as a command for a POSIX shell.

/** @param {string} word */
const quote = (word) => (/^[\w@=./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * Keeps a file's name from being read as a flag, or as standard input.
 * @param {string} name
 */
const local = (name) => (name.startsWith("-") ? `./${name}` : name);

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
 * What to call the result of rewriting a model, less its ending.
 * @param {string} name
 */
export const resultName = (name) => `${name.replace(/(\.(pb|pbtxt|meta|tar|tgz|zip|gz))+$/i, "")}.quant`;

/**
 * The token appears as a variable, so the command is safe to share.
 * @param {Call} call
 * @param {boolean} hasToken
 */
export function curlCommand({ model, ranges, query }, hasToken) {
  const name = model?.name ?? "model.pb";
  const source = model?.members ? "-" : local(name);
  const lines = [
    model?.members && `tar -cf - ${model.members.map(local).map(quote).join(" ")} |`,
    "curl --fail-with-body",
    hasToken && '-H "Authorization: Bearer $QUANTD_TOKEN"',
    ranges ? formPart("model", source) : `--data-binary ${quote(`@${source}`)}`,
    ranges && formPart("ranges", local(ranges.name)),
    quote(new URL(`v1/rewrite?${query}`, document.baseURI).href),
    `-o ${quote(local(resultName(name)))}`,
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}
