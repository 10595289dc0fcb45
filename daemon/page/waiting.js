// The view of a job that was opened before its end.

import { problemOf } from "./api.js";
import { button, html, setProgress } from "./dom.js";
import { deleteJob } from "./jobs.js";
import { nameOf } from "./names.js";

/**
 * @param {string} id
 * @returns {Omit<Watcher, "signal"> & {element: HTMLElement}}
 */
export function waitingView(id) {
  let name = nameOf({ id, name: null });
  const title = html("h2", {}, name);
  const status = html("p", { role: "status" }, "Asking for the job…");
  const bar = html("progress", { "aria-label": "The job's progress" });
  const cancel = () =>
    deleteJob(id, `Cancel the job ${name}, and delete its files?`).then(
      (isDeleted) => isDeleted && (location.hash = "#jobs"),
      (error) => (status.textContent = problemOf(error).detail),
    );
  const controls = html("div", { class: "row" }, bar, button("Cancel the job", cancel));
  return {
    element: html("section", { id: "waiting", class: "card" }, title, status, controls),
    found: (job) => (title.textContent = name = nameOf(job)),
    report(text, fraction) {
      status.textContent = text;
      setProgress(bar, fraction);
    },
  };
}
