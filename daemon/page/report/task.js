// How the float model and the file do on the user's task, where the samples have labels.

/** @type {Record<string, {title: string, text: (value: number) => string, sign: number}>} `sign` is 1 if more is better. */
export const METRICS = {
  accuracy: { title: "Accuracy", text: (value) => `${(100 * value).toFixed(1)}%`, sign: 1 },
  rmse: { title: "RMSE", text: (value) => String(Number(value.toPrecision(4))), sign: -1 },
};

/** @param {TaskScore} task */
export function scoresOf({ metric, float, file }) {
  const { title, text } = METRICS[metric];
  return { title, float: text(float), file: file === null ? "not a number" : text(file) };
}
