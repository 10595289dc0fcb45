// The scales on which a model may take pixels. Only its training tells which, so there is no default.

/** @type {Record<string, string | undefined>} */
export const PIXEL_SCALES = {
  "0..1": "divided by 255",
  "-1..1": "centred on zero",
  "0..255": "as they are stored",
  imagenet: "as torchvision does",
};

/**
 * A remedy for each scale, if the problem asks for one.
 * @param {Problem} problem
 * @returns {Remedy[]}
 */
export function scaleRemedies({ code, remedy }) {
  if (code !== "invalid_samples" || remedy?.options || !remedy?.text.includes('"pixels"')) return [];
  return Object.entries(PIXEL_SCALES).map(([pixels, meaning]) => ({
    text: `${pixels}: ${meaning}`,
    options: { pixels },
  }));
}
