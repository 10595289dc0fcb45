// Carries out a call, from the upload to its result.

import { get, jobModel, jobPath, patiently, post, problemOf, removeJob, waitForJob } from "./api.js";
import { download } from "./dom.js";
import { partsOf } from "./modes.js";
import { nameOf, resultName } from "./names.js";
import { Task } from "./tasks.js";

/** A larger model goes through a job: its result would not fit a browser's strings as base64. */
const LARGEST_INLINE = 64e6;

/** @type {Map<string, Call>} The daemon does not give a job's files back, so this page keeps those that it sent. */
const callsOfJobs = new Map();

/** @param {string} text */
function decode(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Blob([bytes]);
}

/**
 * @param {Job} job
 * @param {string} title
 * @param {Call} call
 */
async function downloadJob(job, title, call) {
  const task = new Task(title);
  try {
    task.report("Downloading…");
    const { content, suffix } = await jobModel(job.id, {
      signal: task.signal,
      received: task.transfer("Downloading"),
    });
    download(content, resultName(title, (call.suffix = suffix)));
    task.remove();
  } catch (error) {
    task.fail(error);
  }
}

/**
 * Waits for a job to end, also through a restart of the daemon.
 * @param {string} id
 * @param {Watcher} watcher
 * @returns {Promise<Result>}
 */
export async function jobResult(id, watcher) {
  const job = await waitForJob(id, watcher);
  const call = callsOfJobs.get(id) ?? { action: "rewrite", query: new URLSearchParams(job.options) };
  const title = call.model?.name ?? nameOf(job);
  const outcome = await patiently(
    () => get(`${jobPath(id)}/report`, { signal: watcher.signal }),
    watcher,
  ).then(
    (report) => ({ report, save: () => downloadJob(job, title, call) }),
    (error) => ({ problem: problemOf(error) }),
  );
  watcher.signal.throwIfAborted();
  return { title, call, job: id, ...outcome };
}

/**
 * Gives the new job's id. Once the upload is complete the job may exist, so a cancellation then
 * waits for the id, which the caller needs to delete it.
 * @param {Call} call
 * @param {Task} task
 * @returns {Promise<string>}
 */
async function submitJob(call, task) {
  const upload = new AbortController();
  const report = task.transfer("Uploading");
  let complete = false;
  task.signal.addEventListener("abort", () => complete || upload.abort(task.signal.reason));
  const { json } = await post("jobs", call, {
    signal: upload.signal,
    key: call.action === "jobs" ? call.key : undefined,
    sent(done, total) {
      complete = done === total;
      report(done, total);
    },
  });
  callsOfJobs.set(json.id, call);
  return json.id;
}

/**
 * Only a job tells how far it has come, and running a model on samples takes a while.
 * @param {Call} call
 */
const needsJob = (call) =>
  call.action === "jobs" ||
  (call.action === "rewrite" && (partsOf(call).samples || (call.model?.body.size ?? 0) > LARGEST_INLINE));

/**
 * Gives the call's result, or nothing for a call that only queues a job. If the task is cancelled,
 * it deletes the job that it made, and throws.
 * @param {Call} call
 * @param {Task} task
 * @param {(job: string) => void} submitted Hears of the job, if the call goes through one.
 * @returns {Promise<Result | undefined>}
 */
export async function perform(call, task, submitted) {
  const { signal } = task;
  const title = call.model?.name ?? "";
  /** @type {string | undefined} */
  let job;
  try {
    if (needsJob(call)) {
      job = await submitJob(call, task);
      signal.throwIfAborted();
      submitted(job);
      return call.action === "jobs" ? undefined : await jobResult(job, task);
    }
    const { json, suffix } = await post(call.action, call, { signal, sent: task.transfer("Uploading") });
    if (call.action === "inspect") return { title, call, report: json };
    call.suffix = suffix;
    const content = decode(json.model);
    return {
      title,
      call,
      report: json.report,
      save: () => download(content, resultName(title, suffix)),
    };
  } catch (error) {
    if (!signal.aborted) return { title, call, job, problem: problemOf(error) };
    if (job) await removeJob(job);
    throw error;
  }
}
