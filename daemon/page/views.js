// Shows what the address names, so that each view is an entry of the browser's history:
//
//     #report        the welcome
//     #result/KEY    a call of this page, while it runs and after it
//     #job/ID        a job, also after a reload
//     #jobs          the list of jobs

import { problemOf } from "./api.js";
import { jobResult } from "./calls.js";
import { byId, html } from "./dom.js";
import { watchJobs } from "./jobs.js";
import { problemElement } from "./problem.js";
import { waitingView } from "./waiting.js";

const output = byId("report", HTMLElement);
const [toReport, toJobs] = [byId("to-report", HTMLAnchorElement), byId("to-jobs", HTMLAnchorElement)];

/** @type {Map<string, () => HTMLElement>} The views of this page's own calls, by address. */
export const views = new Map();
/** Aborted when the user turns to something else. */
let attention = new AbortController();
/** @type {(result: Result, address: string) => HTMLElement} */
let resultView;

/** @param {HTMLElement} [element] Without one, the page shows its welcome. */
function display(element) {
  output.replaceChildren(element ?? "");
  if (!element) return;
  output.focus({ preventScroll: true });
  output.scrollIntoView({ block: "start" });
}

/** @param {unknown} error Of the page itself, and not of a call. */
export const showFailure = (error) => display(problemElement(problemOf(error)));

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function openJob(id, signal) {
  const { element, ...watcher } = waitingView(id);
  display(element);
  try {
    display(resultView(await jobResult(id, { ...watcher, signal }), location.hash));
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  }
}

const lostResult = () =>
  html(
    "p",
    { class: "card" },
    "This page no longer has that result: it was cancelled, or the page was loaded anew. Results that were made with samples are kept under ",
    html("a", { href: "#jobs" }, "Jobs"),
    ".",
  );

/** Shows the view that the address names. */
export function follow() {
  attention.abort();
  attention = new AbortController();
  const { hash } = location;
  const [kind, id] = hash.slice(1).split("/");
  const isList = kind === "jobs";
  output.hidden = isList;
  byId("jobs", HTMLElement).hidden = !isList;
  toJobs.ariaCurrent = String(isList);
  toReport.ariaCurrent = String(!isList);
  if (!isList) toReport.hash = hash || "#report";
  watchJobs(isList);
  const view = views.get(hash);
  if (view) display(view());
  else if (kind === "job" && id) void openJob(id, attention.signal);
  else display(kind === "result" ? lostResult() : undefined);
}

/** @param {string} address */
export function go(address) {
  if (address !== (location.hash || "#report")) history.pushState(null, "", address);
  follow();
}

/**
 * Gives a view a second address, which takes the place of the first where that is shown.
 * @param {string} old
 * @param {string} address
 */
export function rename(old, address) {
  const view = views.get(old);
  if (view) views.set(address, view);
  if (toReport.hash === old) toReport.hash = address;
  if (location.hash === old) history.replaceState(null, "", address);
}

/** @param {typeof resultView} view Shows a job's result. */
export function startViews(view) {
  resultView = view;
  addEventListener("hashchange", follow);
  follow();
}
