// Builds elements and formats values. A string given as a child is always text, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | (() => unknown)>} Attributes */

/**
 * A function listens for the event of its name; false and undefined leave an attribute out.
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * A name whose lines break between its scopes, where they can.
 * @param {string} name
 */
export function breakable(name, separator = /(?<=\/)/) {
  return name.split(separator).flatMap((part, i) => (i ? [html("wbr"), part] : [part]));
}

/**
 * @param {string | Child[]} label
 * @param {() => unknown} click
 * @param {Attributes} attributes
 */
export function button(label, click, attributes = {}) {
  return html("button", { type: "button", click, ...attributes }, label);
}

/**
 * @param {string} title
 * @param {Child} aside Stands at the other end of the title's line.
 * @param {(Child | Child[])[]} children
 */
export function card(title, aside, ...children) {
  const head = html("div", { class: "row spread" }, html("h2", {}, title), aside);
  return html("section", { class: "card" }, head, ...children);
}

/**
 * An element of index.html.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Calls `draw` once the element has a width, and whenever that changes.
 * @param {HTMLElement} element
 * @param {(width: number) => void} draw
 */
export function onWidth(element, draw) {
  let drawn = 0;
  new ResizeObserver(() =>
    requestAnimationFrame(() => {
      const width = element.clientWidth;
      if (width && width !== drawn) draw((drawn = width));
    }),
  ).observe(element);
}

/**
 * Scrolls a frame, and nothing around it, so that it shows an element.
 * @param {HTMLElement} frame
 * @param {Element | undefined} element
 * @param {number} [covered] The height of what lies over the top of the frame.
 */
export function scrollWithin(frame, element, covered = 0) {
  if (!element) return;
  const [outer, inner] = [frame, element].map((each) => each.getBoundingClientRect());
  if (inner.top < outer.top + covered || inner.bottom > outer.bottom)
    frame.scrollTop += (inner.top + inner.bottom - outer.top - outer.bottom) / 2;
}

/**
 * @param {HTMLProgressElement} bar
 * @param {number} [fraction] Left out if it is not known.
 */
export function setProgress(bar, fraction) {
  if (fraction === undefined) bar.removeAttribute("value");
  else bar.value = fraction;
}

/**
 * @param {Blob} content
 * @param {string} name
 */
export function download(content, name) {
  const href = URL.createObjectURL(content);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB"][power]}`;
}

/** @param {number | null | undefined} ratio */
export const decibels = (ratio) => (typeof ratio !== "number" ? "" : `${ratio.toFixed(1)} dB`);
