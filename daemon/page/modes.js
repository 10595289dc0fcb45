// What the page says of each mode, and which mode fits the files at hand.

/**
 * @typedef {object} Mode
 * @property {string} purpose
 * @property {string} file What its result is.
 * @property {string} next What to do with that result.
 * @property {Remedy} [offer] The call that usually follows.
 * @property {boolean} [frozen] It takes a trained model.
 * @property {Part[]} [reads] The files that it reads beside the model.
 */

/** @type {Part[]} */
const PARTS = ["samples", "validation", "ranges"];

/** @type {Remedy} */
const TO_TFLITE = { text: "Make a .tflite from samples instead", options: { mode: "tflite" } };

/** @type {Record<string, Mode>} In the order in which the form lists them. */
export const MODES = {
  tflite: {
    purpose: "An int8 file for a device, from samples",
    file: "The file is a TensorFlow Lite model.",
    next: "Load it with LiteRT's interpreter, and check your own metric on it before you ship it.",
    frozen: true,
    reads: PARTS,
  },
  weights: {
    purpose: "A quarter of the size, with no data",
    file: "The file is a TensorFlow graph that stores its weights as integers and still computes in float.",
    next: "Load it as you did the original; of a SavedModel, it has the one signature and the endpoint that this calls, such as serve. A device that computes in int8 needs a .tflite file.",
    offer: TO_TFLITE,
    frozen: true,
  },
  observe: {
    purpose: "Measure the ranges yourself",
    file: "The file is your model in float, with two more outputs: quantd/names and quantd/ranges.",
    next:
      'Run it on typical inputs, save the least and greatest value for each name as ranges.json, in the form {"name": [min, max]}, ' +
      "and drop that file on this page.",
    offer: TO_TFLITE,
    frozen: true,
  },
  convert: {
    purpose: "Freeze it for TensorFlow's converter",
    file: "The file is a frozen TensorFlow graph with fixed quantizers.",
    next: "Give it to TensorFlow's converter, with the settings at the end of this report.",
    offer: { text: "Make the .tflite here instead", options: { mode: "tflite" } },
    frozen: true,
    reads: ["samples", "ranges"],
  },
  training: {
    purpose: "Learn ranges while you train",
    file: "The file is a graph for training, with quantizers that learn their ranges.",
    next: "Import it, add your optimizer and train. Then rewrite your inference graph in the mode eval.",
  },
  eval: {
    purpose: "Use the ranges that were learned",
    file: "The file is an inference graph whose quantizers read the ranges that training learned.",
    next: "Restore your training checkpoint into it to evaluate it. For a .tflite, drop both on this page.",
  },
  "qdq-training": {
    purpose: "For a graph with an optimizer",
    file: "The file is your training graph, with a quantizer on each input of each forward layer.",
    next: "Import it in place of the original, and go on training.",
  },
};

/**
 * What a file of the mode tflite is for, where that depends on its device and its container.
 * @param {QuantReport["options"]} options
 * @returns {Partial<Mode>}
 */
export function deviceStep({ device = "litert", container }) {
  if (container === "header")
    return {
      file: "The file is a C header with the model, its operators, the arena's size and a test vector.",
      next: "Include it in your firmware. Its opening comment shows the calls of TensorFlow Lite Micro.",
      offer: { text: "Make the .tflite instead", options: { container: "", device } },
    };
  if (device.startsWith("ethos")) return { next: `Compile it with Vela for the ${device}.` };
  const options = { container: "header", device: "micro" };
  return device === "micro"
    ? {
        next: "Load it in TensorFlow Lite Micro, with an arena of the size above.",
        offer: { text: "Make a C header of it", options },
      }
    : { offer: { text: "Make a C header for a microcontroller", options } };
}

/** @param {string | null} name */
export const modeOf = (name) => MODES[name ?? "training"];

/**
 * The files that a call sends: those that its mode reads.
 * @param {Files & {query: URLSearchParams}} call
 * @returns {Omit<Files, "model">}
 */
export const partsOf = (call) =>
  Object.fromEntries((modeOf(call.query.get("mode")).reads ?? []).map((part) => [part, call[part]]));

/** @param {Files & {query: URLSearchParams}} call */
export const unreadParts = (call) =>
  PARTS.filter((part) => call[part] && !modeOf(call.query.get("mode")).reads?.includes(part));

/**
 * Ranges come from `observe`, whose users go on to `convert`. A .meta file alone has no weights.
 * Only `tflite` reads ONNX and .tflite files.
 * @param {Files} files
 */
export function fittingMode({ model, samples, validation, ranges }) {
  if (model?.files.some(({ path }) => /\.(onnx|tflite)$/i.test(path))) return "tflite";
  if (model && !model.tops && /\.meta(\.|$)/.test(model.name)) return "training";
  return ranges && !samples && !validation ? "convert" : "tflite";
}
