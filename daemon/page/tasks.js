// The work in progress: uploads, jobs that are waited for, and downloads. Each task has a row of
// its own that stays on screen, with its progress and a button that cancels it and nothing else.

import { problemOf } from "./api.js";
import { button, byId, html, setProgress, size } from "./dom.js";

const list = byId("tasks", HTMLElement);

/** Removes the rows of cancelled and failed work, which say nothing of what comes next. */
export function clearEnded() {
  for (const row of list.querySelectorAll(".cancelled, .failed")) row.remove();
}

export class Task {
  #abort = new AbortController();
  #bar = html("progress");
  #status = html("span", { class: "status quiet", role: "status" });
  #actions = html("span", { class: "row" });
  #row;

  /** @param {string} title */
  constructor(title) {
    this.#bar.ariaLabel = title;
    this.#actions.append(button("Cancel", () => this.#abort.abort(), { class: "small" }));
    const name = html("strong", { title }, title);
    this.#row = html("div", { class: "task" }, name, this.#bar, this.#status, this.#actions);
    clearEnded();
    list.append(this.#row);
  }

  get signal() {
    return this.#abort.signal;
  }

  /**
   * @param {string} text
   * @param {number} [fraction] Left out if it is not known.
   */
  report(text, fraction) {
    if (this.#status.textContent !== text) this.#status.textContent = text;
    setProgress(this.#bar, fraction);
  }

  /**
   * Gives a listener for the progress of a transfer.
   * @param {string} verb
   * @returns {(done: number, total: number) => void}
   */
  transfer(verb) {
    return (done, total) =>
      done < total
        ? this.report(`${verb}: ${size(done)} of ${size(total)}`, done / total)
        : this.report("Working…");
  }

  remove() {
    this.#row.remove();
  }

  /**
   * Keeps the row, with a last word, until the user has dealt with it.
   * @param {string} text
   * @param {() => unknown} [show] Shows the outcome.
   */
  leave(text, show) {
    /** @type {(label: string, act?: () => unknown) => HTMLElement} */
    const closing = (label, act) =>
      button(
        label,
        () => {
          this.remove();
          act?.();
        },
        { class: "small" },
      );
    this.report(text);
    this.#bar.remove();
    this.#actions.replaceChildren(show ? closing("Show", show) : "", closing("Dismiss"));
  }

  /** @param {unknown} error What ended the work: this task's cancellation, or a failure. */
  fail(error) {
    const cancelled = this.signal.aborted && error === this.signal.reason;
    this.#row.classList.add(cancelled ? "cancelled" : "failed");
    this.leave(cancelled ? "Cancelled." : problemOf(error).detail);
  }
}
