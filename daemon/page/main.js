// Ties the page together: sends the form's call, shows results, and follows the address.

import { problemOf, removeJob } from "./api.js";
import { jobResult, perform } from "./calls.js";
import { button, byId, html, setProgress } from "./dom.js";
import { check, draw, form, loadCall, loadSample, readCall, startForm } from "./form/form.js";
import { watchJobs } from "./jobs.js";
import { problemElement } from "./problem.js";
import { reportElement } from "./report/report.js";
import { Task } from "./tasks.js";
import { startTokenDialog } from "./token.js";

const output = byId("report", HTMLElement);
/** @type {Set<Call>} */
const underWay = new Set();
/** @type {Result | undefined} */
let shown;
/** Aborted when the user turns to something else. Work that ends after that must not take the view. */
let attention = new AbortController();

/**
 * @param {string} hash
 * @returns {AbortSignal} Aborted at the next turn.
 */
function turnTo(hash) {
  attention.abort();
  attention = new AbortController();
  if (hash !== location.hash) history.replaceState(null, "", hash);
  const listing = hash === "#jobs";
  output.hidden = listing;
  byId("jobs", HTMLElement).hidden = !listing;
  byId("to-jobs", HTMLElement).ariaCurrent = String(listing);
  byId("to-report", HTMLElement).ariaCurrent = String(!listing);
  watchJobs(listing);
  return attention.signal;
}

/** @param {HTMLElement} [element] Without one, the page shows its welcome. */
function display(element) {
  shown = undefined;
  output.replaceChildren(element ?? "");
  if (!element) return;
  output.focus({ preventScroll: true });
  output.scrollIntoView({ block: "start" });
}

/** @param {Result} result */
function show(result) {
  const { problem, report = problem?.report } = result;
  /** @type {Retry} */
  const retry = (changes) => repeat(result, changes);
  turnTo(result.job ? `#job/${result.job}` : "#report");
  display(
    html(
      "div",
      { class: "stack" },
      problem && problemElement(problem, { ...result, retry }),
      report && reportElement(report, result, retry),
    ),
  );
  shown = result;
  draw();
}

/** @param {unknown} error Of the page itself, and not of a call. */
const showFailure = (error) => display(problemElement(problemOf(error)));

/** @param {Call} call */
async function start(call) {
  if (underWay.has(call)) return;
  underWay.add(call);
  const turned = turnTo("#report");
  const task = new Task(call.model?.name ?? "");
  try {
    const result = await perform(call, task);
    const reveal = () => (result ? show(result) : (location.hash = "#jobs"));
    if (turned.aborted)
      return task.leave(!result ? "Queued." : result.problem ? "Refused." : "Done.", reveal);
    task.remove();
    reveal();
  } catch (error) {
    task.fail(error);
  } finally {
    underWay.delete(call);
  }
}

/**
 * Puts a result's own call in the form, with other options, and sends it if its files are here.
 * @param {Result} result
 * @param {Record<string, string>} changes
 */
function repeat({ call, title, job }, changes) {
  const missing = `This page does not have the files of ${title}. Its options are now set: add its files, and send it.`;
  loadCall(call, changes, call.model ? "" : missing);
  if (call.model) void start(readCall(job ? "rewrite" : call.action));
  else byId("model", HTMLElement).focus();
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function openJob(id, signal) {
  const status = html("p", { role: "status" }, "Asking for the job…");
  const bar = html("progress", { "aria-label": "The job's progress" });
  const cancel = () =>
    removeJob(id).then(
      () => (location.hash = "#jobs"),
      (error) => (status.textContent = problemOf(error).detail),
    );
  display(
    html(
      "section",
      { id: "waiting", class: "card" },
      status,
      html("div", { class: "row" }, bar, button("Cancel the job", cancel)),
    ),
  );
  /** @type {Watcher["report"]} */
  const report = (text, fraction) => {
    status.textContent = text;
    setProgress(bar, fraction);
  };
  try {
    show(await jobResult(id, { signal, report }));
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  }
}

/** Shows the view that the address names: #report, #jobs or #job/ID. */
function follow() {
  const [view, id] = location.hash.slice(1).split("/");
  const signal = turnTo(location.hash);
  if (view === "job" && id) void openJob(id, signal);
  else if (!shown) display();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const action = /** @type {Action} */ (event.submitter?.getAttribute("value") ?? "rewrite");
  if (check()) void start(readCall(action));
});
form.addEventListener("model", () => {
  turnTo("#report");
  display();
});
byId("try", HTMLElement).addEventListener("click", () =>
  loadSample().then(() => start(readCall("rewrite")), showFailure),
);
addEventListener("hashchange", follow);
startTokenDialog(() => {
  draw();
  if (shown?.problem?.code === "unauthorized" && shown.call.model) void start(shown.call);
  else if (!shown) follow();
  else watchJobs(location.hash === "#jobs");
});
follow();
startForm().catch(showFailure);
