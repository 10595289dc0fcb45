// The form: the files, the mode and the options of the next call.

import { describeOptions, pageFile, token } from "../api.js";
import { curlCommand } from "./curl.js";
import { byId, size } from "../dom.js";
import { modeChoices, optionField, setField } from "./fields.js";
import { fromDrop, fromFiles, sortFiles } from "./files.js";
import { fittingMode, modeOf, unreadParts } from "../modes.js";

const SLOTS = /** @type {const} */ (["model", "samples", "validation", "ranges"]);

/** Sends the event "model" when the user chooses another model, or removes it. */
export const form = byId("request", HTMLFormElement);
const more = byId("more", HTMLDetailsElement);
const notice = byId("notice", HTMLElement);
/** @type {Files} */
let files = {};
/** @type {Member | undefined} The samples that came with the page, which fit no other model. */
let shipped;
/** Whether the user chose the mode. If not, it follows the files. */
let isModeChosen = false;
/** @type {Call} What the form holds. A change to the form makes a new call, with a new key. */
let call = { action: "rewrite", query: new URLSearchParams() };

const modes = () => /** @type {RadioNodeList} */ (form.elements.namedItem("mode"));

/** @param {Action} action */
export function readCall(action) {
  if (action !== call.action) call = { ...call, action };
  draw();
  return call;
}

function update() {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form))
    if (String(value).trim()) query.set(name, String(value).trim());
  call = { ...files, action: call.action, query, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  draw();
}

/** @param {typeof SLOTS[number]} slot */
function drawSlot(slot) {
  const held = files[slot];
  const [name, body] = !held ? [] : "body" in held ? [held.name, held.body] : [held.path, held.file];
  const row = byId(`${slot}-slot`, HTMLElement);
  const label = byId(`${slot}-name`, HTMLElement);
  row.classList.toggle("filled", Boolean(held));
  label.textContent = label.title = name ?? "";
  byId(`${slot}-size`, HTMLElement).textContent = body ? size(body.size) : "";
}

/** Brings all that follows from the call up to date. */
export function draw() {
  const mode = call.query.get("mode");
  const changed = [...call.query.keys()].filter((name) => name !== "mode");
  const unread = unreadParts(call);
  const unmeasured = modeOf(mode).reads && files.model && !files.samples && !files.ranges;
  SLOTS.forEach(drawSlot);
  byId("hint", HTMLElement).textContent = unread.length
    ? `The mode ${mode} reads no ${unread.join(" or ")}.`
    : unmeasured
      ? "Now add samples: about a hundred typical inputs, saved with numpy.save. A model that was trained with quantizers needs none."
      : "";
  byId("changed", HTMLElement).textContent = changed.join(", ");
  byId("reset", HTMLElement).hidden = changed.length === 0;
  byId("rewrite", HTMLElement).textContent = mode === "tflite" ? "Make .tflite" : "Rewrite";
  byId("curl", HTMLElement).textContent = curlCommand(call, token.get() !== "");
  byId("copy", HTMLElement).textContent = "Copy";
}

/** @param {URLSearchParams} query */
function setOptions(query) {
  for (const control of more.querySelectorAll("input")) setField(control, query.get(control.name) ?? "");
  for (const control of more.querySelectorAll("select")) setField(control, query.get(control.name) ?? "");
  update();
}

/**
 * Makes the form hold an earlier call, with some options changed.
 * @param {Call} earlier
 * @param {Record<string, string>} changes
 * @param {string} [message]
 */
export function loadCall({ model, samples, validation, ranges, query }, changes, message = "") {
  const merged = new URLSearchParams({ ...Object.fromEntries(query), ...changes });
  files = { model, samples, validation, ranges };
  notice.textContent = message;
  modes().value = merged.get("mode") ?? "training";
  isModeChosen = !model; // The files that are still to come must not change it.
  setOptions(merged);
}

/** Whether the call can be sent. If not, points at what is wrong. */
export function check() {
  byId("model", HTMLInputElement).setCustomValidity(files.model ? "" : "Choose a model first.");
  if (more.querySelector(":invalid")) more.open = true;
  return form.reportValidity();
}

/**
 * @param {Files} changes
 * @param {string} [message]
 */
function take(changes, message = "") {
  if (changes.model && files.samples === shipped) files.samples = undefined;
  files = { ...files, ...changes };
  notice.textContent = message;
  if (unreadParts({ ...changes, query: call.query }).length) isModeChosen = false;
  if (!isModeChosen) modes().value = fittingMode(files);
  call = { ...call, action: "rewrite" };
  update();
  if ("model" in changes) form.dispatchEvent(new Event("model"));
}

/** @param {Member[]} members */
function takeAny(members) {
  const sorted = sortFiles(members, files.model);
  take(sorted.files, sorted.notice);
}

/** Fills the form with the trained model and the samples that come with the daemon. */
export async function loadSample() {
  const members = fromFiles(await Promise.all(["sample.pb", "sample.npy"].map(pageFile)));
  const sample = sortFiles(members).files;
  shipped = sample.samples;
  loadCall({ ...sample, action: "rewrite", query: new URLSearchParams() }, { mode: "tflite" });
}

async function copyCommand() {
  const command = byId("curl", HTMLElement);
  try {
    await navigator.clipboard.writeText(command.textContent ?? "");
    byId("copy", HTMLElement).textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that come over plain HTTP from another machine.
    getSelection()?.selectAllChildren(command);
    byId("copy", HTMLElement).textContent = "Selected: press Ctrl+C";
  }
}

/** @param {DragEvent} event */
function onDrag(event) {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop")
    fromDrop(event.dataTransfer).then(takeAny, (error) =>
      take({}, `The folder cannot be read: ${error.message}`),
    );
}

/**
 * @param {string} id
 * @param {(members: Member[]) => void} use
 */
function onPick(id, use) {
  const picker = byId(id, HTMLInputElement);
  picker.addEventListener("change", () => {
    if (picker.files?.length) use(fromFiles(picker.files));
    picker.value = ""; // Or the same file, exported anew, could not be chosen again.
  });
}

export async function startForm() {
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) addEventListener(type, onDrag);
  onPick("model", takeAny);
  onPick("folder", takeAny);
  onPick("samples", ([samples]) => take({ samples }));
  onPick("validation", ([validation]) => take({ validation }));
  onPick("ranges", ([ranges]) => take({ ranges }));
  for (const slot of SLOTS)
    byId(`${slot}-remove`, HTMLElement).addEventListener("click", () => take({ [slot]: undefined }));
  byId("modes", HTMLElement).append(...modeChoices());
  byId("modes", HTMLElement).addEventListener("click", () => (isModeChosen = true));
  form.addEventListener("input", update);
  form.addEventListener("change", update);
  byId("reset", HTMLElement).addEventListener("click", () => setOptions(new URLSearchParams()));
  byId("copy", HTMLElement).addEventListener("click", copyCommand);
  update();
  const options = (await describeOptions()).filter(({ name }) => name !== "mode");
  byId("options", HTMLElement).append(...options.map(optionField));
}
