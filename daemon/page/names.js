// Names jobs, and the file that a call gives.

import { modeOf } from "./modes.js";

const ENDINGS = {
  graphdef: [".pb", ".pbtxt"],
  metagraph: [".meta", ".meta.pbtxt"],
  savedmodel: [".tar.gz", ".tar.gz"],
};

/** @param {Pick<Job, "name" | "id">} job */
export const nameOf = ({ name, id }) => name ?? `job-${id.slice(0, 8)}`;

/**
 * @param {string} name The model's.
 * @param {string} suffix
 */
export function resultName(name, suffix) {
  const stem = name.replace(/(\.(pb|pbtxt|meta|onnx|tflite|tar|tgz|zip|gz))+$/i, "");
  const isNewKind = [".tflite", ".h"].includes(suffix) && !name.toLowerCase().endsWith(suffix);
  return isNewKind ? stem + suffix : `${stem}.quant${suffix}`;
}

/**
 * @param {Upload | undefined} model
 * @param {boolean} frozen Whether the mode freezes the model.
 */
function usualContainer(model, frozen) {
  const paths = model?.files.map(({ path }) => path) ?? [];
  const has = (/** @type {RegExp} */ pattern) => paths.some((path) => pattern.test(path));
  const whole = has(/\.(tar|tar\.gz|tgz|zip)$/i) || (model?.tops && has(/saved_model\.pb(txt)?$/));
  if (whole) return frozen ? "savedmodel" : "metagraph";
  return has(/\.meta(\.|$)/) && !(frozen && has(/\.index$/)) ? "metagraph" : "graphdef";
}

/**
 * The ending that the daemon gave the call's result. Until it has, the files' names suggest one.
 * @param {Call} call
 */
export function suffixOf({ model, query, suffix }) {
  if (suffix) return suffix;
  if (query.get("container") === "header") return ".h";
  if (query.get("mode") === "tflite") return ".tflite";
  const asked = /** @type {keyof ENDINGS | null} */ (query.get("container"));
  const container = asked ?? usualContainer(model, Boolean(modeOf(query.get("mode")).frozen));
  const encoding = query.get("encoding") ?? (/\.pbtxt(\.gz)?$/.test(model?.name ?? "") ? "text" : "binary");
  return ENDINGS[container][Number(encoding === "text")];
}
