// Sends calls and shows their results. A result keeps the call that made it: the page marks it once
// the form holds another, and sets the next result beside it.

import { perform } from "./calls.js";
import { differences, isSameModel } from "./compare.js";
import { button, html } from "./dom.js";
import { awaitModel, changeOptions, check, draw, heldCall, loadCall, readCall } from "./form/form.js";
import { problemElement } from "./problem.js";
import { beforeElement } from "./report/before.js";
import { reportElement } from "./report/report.js";
import { Task } from "./tasks.js";
import { follow, go, rename, views } from "./views.js";

/** @type {Map<Call, {address: string}>} */
const underWay = new Map();
/** @type {Map<string, Result>} By title, the last result that was shown with a report. */
const latest = new Map();
/** @type {{result: Result, mark: HTMLElement} | undefined} */
let last;

export const shownResult = () => (last?.mark.isConnected ? last.result : undefined);

/**
 * Whether the form holds a result's model. Of a job from elsewhere, only the name is known.
 * @param {Result} result
 */
export function isInForm({ call, title }) {
  const { model } = heldCall();
  return call.model ? isSameModel(call.model, model) : model?.name === title;
}

/**
 * A remedy changes the present call, with whatever the user has added since. If the form has gone
 * on to another model, it is left as it is.
 * @param {Result} result
 * @param {Record<string, string>} changes
 */
export function retry(result, changes) {
  const { call, title, job } = result;
  const action = job ? "rewrite" : call.action;
  const options = { ...Object.fromEntries(call.query), ...changes };
  if (isInForm(result)) {
    changeOptions(call.model ? changes : options);
    if (check()) void start(readCall(action));
    return;
  }
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value));
  if (call.model) void start({ ...call, action, query, suffix: undefined });
  else awaitModel(title, query);
}

/** Says so if the result on screen is not that of the call in the form. */
export function markResult() {
  if (!last) return;
  const { result, mark } = last;
  const names = isInForm(result) ? differences(result.call, heldCall()).join(", ") : undefined;
  const text =
    names === undefined
      ? result.call.model && `This is an earlier result. The form no longer holds ${result.title}.`
      : names && `The form has changed since this result: ${names}.`;
  const restore = button("Put its call back in the form", () => loadCall(result.call), { class: "small" });
  mark.hidden = !text;
  mark.replaceChildren(...(text ? [html("span", {}, text), restore] : []));
}

/** @param {Result} earlier */
function returnTo({ call, address = "#report" }) {
  if (isSameModel(call.model, heldCall().model)) loadCall(call);
  go(address);
}

/**
 * @param {Result} result
 * @param {string} address
 */
export function resultView(result, address) {
  const { problem, report = problem?.report } = result;
  const mark = html("div", { id: "outdated", class: "callout float row spread", role: "status" });
  /** @type {Retry} */
  const again = (changes) => retry(result, changes);
  last = { result, mark };
  if (report) latest.set(result.title, { ...result, report, address, before: undefined });
  markResult();
  draw();
  return html(
    "div",
    { class: "stack" },
    mark,
    problem && problemElement(problem, { title: result.title, retry: again }),
    report && reportElement(report, result, again, beforeElement({ ...result, report }, returnTo)),
  );
}

/**
 * @param {Call} call
 * @param {Task} task
 */
async function queue(call, task) {
  const from = location.hash;
  const refused = await perform(call, task, () => {});
  const address = refused ? newAddress() : "#jobs";
  if (refused) views.set(address, () => resultView(refused, address));
  if (location.hash !== from) return task.leave(refused ? "Refused." : "Queued.", () => go(address));
  task.remove();
  go(address);
}

const newAddress = () => `#result/${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;

/**
 * Takes a new place in the history at once, and the job's address as soon as there is a job.
 * @param {Call} call
 * @param {Task} task
 * @param {{address: string}} place
 */
async function run(call, task, place) {
  const title = call.model?.name ?? "";
  const addresses = [place.address];
  const before = latest.get(title);
  /** @type {Result | undefined} */
  let result;
  views.set(place.address, () => {
    if (!result)
      return html("p", { id: "working", class: "card" }, `Working on ${title}. Its result will be here.`);
    task.remove();
    return resultView({ ...result, before }, place.address);
  });
  go(place.address);
  try {
    result = await perform(call, task, (job) => {
      rename(place.address, `#job/${job}`);
      addresses.push((place.address = `#job/${job}`));
    });
  } catch (error) {
    for (const address of addresses) views.delete(address);
    if (addresses.includes(location.hash)) history.back();
    throw error;
  }
  if (addresses.includes(location.hash)) follow();
  else task.leave(result?.problem ? "Refused." : "Done.", () => go(place.address));
}

/** @param {Call} call */
export async function start(call) {
  for (const [other, { address }] of underWay)
    if (other.action === call.action && differences(other, call).length === 0)
      return call.action === "jobs" ? undefined : go(address);
  const place = { address: newAddress() };
  const task = new Task(call.model?.name ?? "");
  underWay.set(call, place);
  try {
    await (call.action === "jobs" ? queue(call, task) : run(call, task, place));
  } catch (error) {
    task.fail(error);
  } finally {
    underWay.delete(call);
  }
}
