// The form: the files, the mode and the options of the next call.

import { describeOptions, pageFile, token } from "../api.js";
import { isSameModel } from "../compare.js";
import { curlCommand } from "./curl.js";
import { byId, size } from "../dom.js";
import { modeChoices, optionField } from "./fields.js";
import { pack, sortFiles } from "./files.js";
import { ARRAYS } from "./kinds.js";
import { fromDrop, fromFiles } from "./members.js";
import { fittingMode, modeOf, partsOf, unreadParts } from "../modes.js";
import { dropLent, form, isLent, lend, optionNames, readQuery, setOption } from "./options.js";

const SLOTS = /** @type {const} */ (["model", "samples", "validation", "ranges"]);
/** @type {Record<string, string | undefined>} The options that have a place of their own, outside the list of all. */
const PLACES = { pixels: "pictures", device: "target", max_flash: "target", max_ram: "target" };

const more = byId("more", HTMLDetailsElement);
const notice = byId("notice", HTMLElement);
/** @type {Files} */
let files = {};
/** @type {Upload | undefined} The samples that came with the page, which fit no other model. */
let shipped;
/** Whether the user chose the mode. If not, it follows the files. */
let isModeChosen = false;
/** @type {{name?: string, query: URLSearchParams} | undefined} A job's options, for its model when that comes. */
let awaited;
/** @type {Call} What the form holds. A change to the form makes a new call, with a new key. */
let call = { action: "rewrite", query: new URLSearchParams() };

export const heldCall = () => call;

/** @param {Action} action */
export function readCall(action) {
  if (action !== call.action) call = { ...call, action };
  draw();
  return call;
}

/** Shows the options that have a place of their own where they apply. Elsewhere they are not sent. */
function placeOptions() {
  const query = readQuery();
  const { samples, validation } = partsOf({ ...files, query });
  const pictures = [samples, validation].filter((part) => part && !ARRAYS.test(part.name));
  const applies = { pictures: pictures.length > 0, target: query.get("mode") === "tflite" };
  for (const [id, isShown] of Object.entries(applies)) {
    const place = byId(id, HTMLFieldSetElement);
    place.disabled = place.hidden = !isShown;
  }
  // Only the daemon knows what a single file holds.
  const isKnown = pictures.some((part) => part?.tops);
  form.querySelector("[name=pixels]")?.toggleAttribute("required", isKnown);
}

/** The form sends the event "call" after each change, and "model" once it has lost or changed its model. */
function update() {
  placeOptions();
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  call = { ...files, action: call.action, query: readQuery(), key };
  draw();
  form.dispatchEvent(new Event("call"));
}

/** @param {typeof SLOTS[number]} slot */
function drawSlot(slot) {
  const held = files[slot];
  const label = byId(`${slot}-name`, HTMLElement);
  byId(`${slot}-slot`, HTMLElement).classList.toggle("filled", Boolean(held));
  label.textContent = label.title = held?.name ?? "";
  const bytes = held?.files.reduce((sum, { file }) => sum + file.size, 0);
  const others = slot === "model" && held?.tops && held.tops.length > 1 ? `+${held.files.length - 1}, ` : "";
  byId(`${slot}-size`, HTMLElement).textContent = bytes === undefined ? "" : others + size(bytes);
}

/** Brings all that follows from the call up to date. */
export function draw() {
  const mode = call.query.get("mode");
  const changed = [...call.query.keys()].filter((name) => name !== "mode" && !PLACES[name]);
  const unread = unreadParts(call);
  const unmeasured = modeOf(mode).reads && files.model && !files.samples && !files.ranges;
  const file = call.query.get("container") === "header" ? ".h" : ".tflite";
  SLOTS.forEach(drawSlot);
  byId("hint", HTMLElement).textContent = unread.length
    ? `The mode ${mode} reads no ${unread.join(" or ")}.`
    : unmeasured
      ? "Now add samples: about a hundred typical inputs, as a folder of pictures or saved with numpy.save. A model that was trained with quantizers needs none."
      : "";
  byId("changed", HTMLElement).textContent = changed.join(", ");
  byId("reset", HTMLElement).hidden = changed.length === 0;
  byId("rewrite", HTMLElement).textContent = mode === "tflite" ? `Make ${file}` : "Rewrite";
  byId("curl", HTMLElement).textContent = curlCommand(call, token.get() !== "");
  byId("copy", HTMLElement).textContent = "Copy";
}

/**
 * Changes some options, for as long as the form holds its model.
 * @param {Record<string, string>} changes
 */
export function changeOptions(changes) {
  lend(changes);
  update();
}

/**
 * Makes the form hold an earlier call. One that has no files gets those of the form.
 * @param {Omit<Call, "action">} earlier
 */
export function loadCall({ model, samples, validation, ranges, query }) {
  if (model) files = { model, samples, validation, ranges };
  notice.textContent = "";
  const cleared = Object.fromEntries(optionNames().map((name) => [name, ""]));
  changeOptions({ ...cleared, mode: "training", ...Object.fromEntries(query) });
}

/**
 * Asks for the model of a job whose files this page never had, and keeps the options for it.
 * @param {string} name
 * @param {URLSearchParams} query
 */
export function awaitModel(name, query) {
  const options = [...query].map((option) => option.join("=")).join(", ");
  awaited = { name: files.model && name, query };
  notice.textContent = `This page does not have the files of ${name}. Add them, and it sets ${options}.`;
  notice.scrollIntoView({ block: "nearest" });
  byId("model", HTMLElement).focus();
}

/** Whether the call can be sent. If not, points at what is wrong. */
export function check() {
  byId("model", HTMLInputElement).setCustomValidity(files.model ? "" : "Choose a model first.");
  if (more.querySelector(":invalid")) more.open = true;
  return form.reportValidity();
}

/** @param {Upload} [model] It takes the place of the present one. */
function leaveModel(model) {
  if (model && files.samples === shipped) files.samples = undefined;
  dropLent();
  if (!model || !awaited || (awaited.name ?? model.name) !== model.name) return;
  lend(Object.fromEntries(awaited.query));
  awaited = undefined;
}

/**
 * @param {Files} changes
 * @param {string} [message]
 */
function take(changes, message = "") {
  const isOtherModel = "model" in changes && !isSameModel(changes.model, files.model);
  if (isOtherModel) leaveModel(changes.model);
  files = { ...files, ...changes };
  notice.textContent = message;
  const isUnread = unreadParts({ ...changes, query: readQuery() }).length > 0;
  if (isUnread) isModeChosen = false;
  if (isUnread || !(isModeChosen || isLent("mode"))) setOption("mode", fittingMode(files));
  call = { ...call, action: "rewrite" };
  update();
  if (isOtherModel) form.dispatchEvent(new Event("model"));
}

/** @param {Member[] | Promise<Member[]>} members */
async function takeAny(members) {
  try {
    const sorted = await sortFiles(await members, files.model);
    take(sorted.files, sorted.notice);
  } catch (error) {
    take({}, `The files cannot be read: ${error instanceof Error ? error.message : error}`);
  }
}

/** Fills the form with the trained model and the samples that come with the daemon. */
export async function loadSample() {
  const members = fromFiles(await Promise.all(["sample.pb", "sample.npy"].map(pageFile)));
  const [model, samples] = members.map((member) => pack([member]));
  shipped = samples;
  loadCall({ model, samples, query: new URLSearchParams({ mode: "tflite" }) });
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
  if (event.type === "drop") void takeAny(fromDrop(event.dataTransfer));
}

/**
 * @param {string} id
 * @param {(members: Member[]) => unknown} use
 */
function onPick(id, use) {
  const picker = byId(id, HTMLInputElement);
  picker.addEventListener("change", () => {
    const members = fromFiles(picker.files ?? []);
    if (members.length) use(members);
    picker.value = ""; // Or the same file, exported anew, could not be chosen again.
  });
}

function chooseMode() {
  const query = readQuery();
  isModeChosen = true;
  if (query.get("mode") !== "tflite" && query.get("container") === "header") setOption("container", "");
}

function clearOptions() {
  for (const name of optionNames()) if (!PLACES[name]) setOption(name, "");
  update();
}

export async function startForm() {
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) addEventListener(type, onDrag);
  onPick("model", takeAny);
  onPick("folder", takeAny);
  onPick("samples-folder", (members) => take({ samples: pack(members) }));
  for (const part of SLOTS.slice(1)) onPick(part, (members) => take({ [part]: pack(members) }));
  for (const slot of SLOTS)
    byId(`${slot}-remove`, HTMLElement).addEventListener("click", () => take({ [slot]: undefined }));
  byId("modes", HTMLElement).append(...modeChoices());
  byId("modes", HTMLElement).addEventListener("click", chooseMode);
  form.addEventListener("input", update);
  form.addEventListener("change", update);
  byId("reset", HTMLElement).addEventListener("click", clearOptions);
  byId("copy", HTMLElement).addEventListener("click", copyCommand);
  update();
  const options = (await describeOptions()).filter(({ name }) => name !== "mode");
  for (const option of options)
    byId(PLACES[option.name] ?? "options", HTMLElement).append(optionField(option));
  update();
}
