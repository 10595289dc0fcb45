// Lists the jobs, newest first, and keeps the list fresh while it is on screen.

import { get, isPending, problemOf, removeJob } from "./api.js";
import { button, byId, count, counted, decibels, html, size } from "./dom.js";
import { nameOf } from "./names.js";
import { problemElement } from "./problem.js";
import { scoresOf } from "./report/task.js";

const [PAGE, BUSY_PAUSE, IDLE_PAUSE] = [25, 1000, 5000];
const list = byId("job-list", HTMLElement);
const stateFilter = byId("job-state", HTMLSelectElement);
/** @type {string[]} The cursor of each page that led to this one. */
let cursors = [];
let drawn = "";
let watch = new AbortController();

/** @param {string[]} next */
function turnTo(next) {
  cursors = next;
  watchJobs(true);
}

/**
 * Deletes a job if the user agrees, and says whether it did.
 * @param {string} id
 * @param {string} question
 */
export async function deleteJob(id, question) {
  if (!confirm(question)) return false;
  await removeJob(id);
  return true;
}

/** @param {Job} job */
async function remove(job) {
  try {
    if (await deleteJob(job.id, `Delete the job ${nameOf(job)} and its files?`)) watchJobs(true);
  } catch (error) {
    list.prepend(problemElement(problemOf(error)));
    drawn = ""; // So the next answer takes the problem away.
  }
}

/** @param {Summary} summary */
function figures({ snr_db, task, bytes_after, layers_quantized, layers, float_ops }) {
  const scores = task && scoresOf(task);
  const parts = [
    decibels(snr_db),
    size(bytes_after),
    scores && `${scores.title} ${scores.file}`,
    `${count(layers_quantized)} of ${counted(layers, "layer")}`,
    float_ops > 0 && counted(float_ops, "float op"),
  ];
  // Lines break between the figures, and not within one.
  return parts.flatMap((part) => (part ? part.replaceAll(" ", "\u00a0") : [])).join(", ");
}

/** @param {Job} job */
function row(job) {
  const { id, state, options, summary, error, progress } = job;
  const outcome = summary
    ? figures(summary)
    : (error?.code ?? (progress && `${progress.stage}, ${Math.floor(100 * progress.fraction)}%`));
  const cells = [
    html("a", { id: `open-${id}`, class: "name", href: `#job/${id}` }, nameOf(job)),
    html("span", { class: `badge ${state}` }, state),
    Object.entries(options)
      .map(([name, value]) => `${name}=${value}`)
      .join(" "),
    new Date(job.created_at).toLocaleString([], { dateStyle: "short", timeStyle: "short" }),
    outcome,
    button("Delete", () => remove(job), {
      id: `delete-${id}`,
      class: "small",
      "aria-label": `Delete the job ${nameOf(job)}`,
    }),
  ];
  return html(
    "tr",
    {},
    cells.map((cell) => html("td", {}, cell)),
  );
}

/** @param {{jobs: Job[], next?: string | null}} page */
function draw({ jobs, next }) {
  const focused = document.activeElement?.id ?? "";
  const titles = ["Job", "State", "Options", "Submitted", "Result", ""].map((title) =>
    html("th", { scope: "col" }, title),
  );
  const table = html(
    "table",
    {},
    html("thead", {}, html("tr", {}, titles)),
    html("tbody", {}, jobs.map(row)),
  );
  const empty = stateFilter.value
    ? `There is no ${stateFilter.value} job. Choose "Any state" to see the others.`
    : "No jobs. Queue makes one.";
  list.replaceChildren(
    jobs.length ? html("div", { class: "frame" }, table) : html("p", { class: "quiet" }, empty),
    html(
      "div",
      { class: "row" },
      cursors.length > 0 && button("Newer", () => turnTo(cursors.slice(0, -1)), { id: "newer" }),
      next && button("Older", () => turnTo([...cursors, next]), { id: "older" }),
    ),
  );
  document.getElementById(focused)?.focus();
}

/** @param {AbortSignal} signal */
async function poll(signal) {
  const wanted = { limit: String(PAGE), state: stateFilter.value, after: cursors.at(-1) ?? "" };
  const query = new URLSearchParams(Object.entries(wanted).filter(([, value]) => value));
  const page = await get(`v1/jobs?${query}`, { signal }).catch((error) => ({ problem: problemOf(error) }));
  if (signal.aborted) return;
  const seen = JSON.stringify([wanted, page]);
  if (seen !== drawn) {
    drawn = seen;
    if (page.problem) list.replaceChildren(problemElement(page.problem));
    else draw(page);
  }
  setTimeout(() => void poll(signal), page.jobs?.some(isPending) ? BUSY_PAUSE : IDLE_PAUSE);
}

/** @param {boolean} visible */
export function watchJobs(visible) {
  watch.abort();
  watch = new AbortController();
  if (visible) void poll(watch.signal);
}

stateFilter.addEventListener("change", () => turnTo([]));
