// Ties the page together: sends the form's call, shows what comes back, and follows the address.

import { get, isPending, jobModel, jobPath, post, problemOf, token } from "./api.js";
import { resultName } from "./curl.js";
import { byId, download, html, size } from "./dom.js";
import { check, form, readCall, refresh, startForm } from "./form.js";
import { watchJobs } from "./jobs.js";
import { problemElement } from "./problem.js";
import { reportElement } from "./report.js";

/** A larger model goes through a job: its result would not fit a browser's strings as base64. */
const LARGEST_INLINE = 64e6;

const output = byId("report", HTMLElement);
const status = byId("status", HTMLElement);
const bar = byId("sent", HTMLProgressElement);
let work = new AbortController();

/** @param {HTMLElement} element */
function show(element) {
  output.replaceChildren(element);
  output.focus();
}

/** @param {unknown} error */
function showProblem(error) {
  const problem = problemOf(error);
  const report = problem.report && reportElement(problem.report, "refused");
  show(html("div", { class: "stack" }, problemElement(problem), report));
}

/**
 * Does one piece of work at a time: a new one cancels the last.
 * @param {(signal: AbortSignal) => Promise<unknown>} task
 */
async function run(task) {
  work.abort();
  const { signal } = (work = new AbortController());
  bar.removeAttribute("value");
  byId("progress", HTMLElement).hidden = false;
  try {
    await task(signal);
  } catch (error) {
    if (!signal.aborted) showProblem(error);
  }
  if (signal !== work.signal) return;
  byId("progress", HTMLElement).hidden = true;
  status.textContent = signal.aborted ? "Cancelled." : "";
}

/**
 * @param {number} sent
 * @param {number} total
 */
function progress(sent, total) {
  status.textContent = sent < total ? `Uploading: ${size(sent)} of ${size(total)}` : "Working…";
  if (sent < total) bar.value = sent / total;
  else bar.removeAttribute("value");
}

/** @param {string} text */
function decode(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Blob([bytes]);
}

/**
 * @param {string} action The route that the button names.
 * @param {AbortSignal} signal
 */
async function submit(action, signal) {
  const call = readCall();
  const { model } = call;
  if (!model) return;
  const route = action === "rewrite" && model.body.size > LARGEST_INLINE ? "jobs" : action;
  history.replaceState(null, "", "#report");
  follow();
  const { json, suffix } = await post(route, model, call, { signal, progress });
  if (route === "jobs") location.hash = action === "jobs" ? "#jobs" : `#job/${json.id}`;
  else if (route === "inspect") show(reportElement(json, model.name));
  else
    show(
      reportElement(json.report, model.name, () =>
        download(decode(json.model), resultName(model.name) + suffix),
      ),
    );
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function openJob(id, signal) {
  output.replaceChildren();
  status.textContent = "Waiting for the job…";
  while (isPending(await get(`${jobPath(id)}?wait=20`, { signal })));
  const save = () => run(() => jobModel(id).then(({ content, suffix }) => download(content, id + suffix)));
  show(reportElement(await get(`${jobPath(id)}/report`, { signal }), id, save));
}

/** Shows the view that the address names: #report, #jobs or #job/ID. */
function follow() {
  const [view, id] = location.hash.slice(1).split("/");
  const listing = view === "jobs";
  output.hidden = listing;
  byId("jobs", HTMLElement).hidden = !listing;
  byId("to-jobs", HTMLElement).ariaCurrent = String(listing);
  byId("to-report", HTMLElement).ariaCurrent = String(!listing);
  watchJobs(listing);
  if (view === "job" && id) void run((signal) => openJob(id, signal));
}

function startTokenDialog() {
  const dialog = byId("token-dialog", HTMLDialogElement);
  const field = byId("token", HTMLInputElement);
  byId("open-token", HTMLElement).addEventListener("click", () => {
    field.value = token.get();
    dialog.showModal();
  });
  byId("close-token", HTMLElement).addEventListener("click", () => dialog.close());
  byId("token-form", HTMLElement).addEventListener("submit", () => {
    token.set(field.value);
    refresh();
    follow();
  });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const action = event.submitter?.getAttribute("value") ?? "rewrite";
  if (check()) void run((signal) => submit(action, signal));
});
byId("cancel", HTMLElement).addEventListener("click", () => work.abort());
addEventListener("hashchange", follow);
startTokenDialog();
follow();
startForm().catch(showProblem);
