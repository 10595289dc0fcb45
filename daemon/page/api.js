// Calls the daemon. Paths are relative, so the page also works behind a proxy's prefix.

import { partsOf } from "./modes.js";

const RETRY_PAUSE = 1000;

export class Refusal extends Error {
  /** @param {Problem} problem */
  constructor(problem) {
    super(problem.detail);
    this.problem = problem;
  }
}

/** @param {unknown} error */
export const problemOf = (error) =>
  error instanceof Refusal ? error.problem : { code: "error", detail: String(error) };

export const token = {
  get: () => sessionStorage.getItem("quantd-token") ?? "",
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("quantd-token", value.trim()),
};

/**
 * @typedef {object} Extras
 * @property {FormData} [body]
 * @property {AbortSignal} [signal]
 * @property {string} [key] Makes a repeated submission give the first one's job.
 * @property {string} [bearer] A token to try, in place of the one that is kept.
 * @property {(done: number, total: number) => void} [sent]
 * @property {(done: number, total: number) => void} [received]
 */

/**
 * Gives the finished request, whose response is a Blob, or throws a Refusal. It is not `fetch`,
 * which cannot tell how far an upload has come.
 * @param {string} method
 * @param {string} path
 * @param {Extras} extras
 */
async function send(method, path, { body, signal, key, bearer = token.get(), sent, received } = {}) {
  const request = new XMLHttpRequest();
  request.open(method, path);
  request.responseType = "blob";
  request.setRequestHeader("Accept", "application/json, */*");
  if (bearer) request.setRequestHeader("Authorization", `Bearer ${bearer}`);
  if (key) request.setRequestHeader("Idempotency-Key", key);
  request.upload.onprogress = (event) => sent?.(event.loaded, event.total);
  request.onprogress = (event) => received?.(event.loaded, event.total);
  signal?.throwIfAborted();
  signal?.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(body);
  });
  signal?.throwIfAborted();
  if (request.status >= 200 && request.status < 300) return request;
  if (request.getResponseHeader("Content-Type")?.includes("problem+json"))
    throw new Refusal(await parse(request));
  const detail = request.status
    ? `Something other than quantd answered, with status ${request.status}.`
    : "The daemon did not answer. Is it running?";
  throw new Refusal({ code: "no_answer", detail });
}

/** @param {XMLHttpRequest} request */
const parse = async (request) => JSON.parse(await request.response.text());

/**
 * The file name ending that the daemon gives a model.
 * @param {XMLHttpRequest} request
 */
const servedSuffix = (request) =>
  /filename="[^".]*([\w.]*)"/.exec(request.getResponseHeader("Content-Disposition") ?? "")?.[1] ?? "";

/**
 * A browser does not send a file that has changed since it was chosen, and gives no reason.
 * @param {Member} member
 */
async function checkReadable({ path, file }) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    const detail = `The file ${path} has changed or gone since it was chosen. Choose it again.`;
    throw new Refusal({ code: "file_changed", detail });
  }
}

/**
 * @param {Action} route
 * @param {Call} call
 * @param {Extras} extras
 */
export async function post(route, call, extras) {
  const body = new FormData();
  const uploads = Object.entries({ model: call.model, ...partsOf(call) });
  for (const [part, upload] of uploads) if (upload) body.append(part, upload.body, upload.name);
  const request = await send("POST", `v1/${route}?${call.query}`, { ...extras, body }).catch(
    async (error) => {
      if (problemOf(error).code === "no_answer")
        for (const [, upload] of uploads) await Promise.all(upload?.files.map(checkReadable) ?? []);
      throw error;
    },
  );
  return { json: await parse(request), suffix: servedSuffix(request) };
}

/** @param {string} name One of the files that come with the page. */
export const pageFile = async (name) => new File([(await send("GET", `page/${name}`)).response], name);

/**
 * @param {string} path
 * @param {Extras} [extras]
 */
export const get = async (path, extras) => parse(await send("GET", path, extras));

/** @param {string} id */
export const jobPath = (id) => `v1/jobs/${encodeURIComponent(id)}`;

/** @param {Job} job */
export const isPending = (job) => job.state === "queued" || job.state === "running";

/** @param {string} id */
export const removeJob = (id) => send("DELETE", jobPath(id));

/**
 * Asks again for as long as the daemon is away.
 * @template T
 * @param {() => Promise<T>} ask
 * @param {Watcher} watcher
 */
export async function patiently(ask, watcher) {
  for (;;) {
    try {
      return await ask();
    } catch (error) {
      if (!["no_answer", "unavailable"].includes(problemOf(error).code)) throw error;
    }
    watcher.report("The daemon does not answer. Trying again…");
    await new Promise((resolve) => setTimeout(resolve, RETRY_PAUSE));
  }
}

/**
 * Gives the job once it has ended, and reports its progress until then.
 * @param {string} id
 * @param {Watcher} watcher
 * @returns {Promise<Job>}
 */
export async function waitForJob(id, watcher) {
  for (;;) {
    /** @type {Job} */
    const job = await patiently(() => get(`${jobPath(id)}?wait=0.4`, { signal: watcher.signal }), watcher);
    if (!isPending(job)) return job;
    watcher.found?.(job);
    const stage = job.progress ? `Running: ${job.progress.stage}` : "Waiting for its turn";
    watcher.report(job.last_error?.detail ?? stage, job.progress?.fraction);
  }
}

/**
 * @param {string} id
 * @param {Extras} extras
 */
export async function jobModel(id, extras) {
  const request = await send("GET", `${jobPath(id)}/model`, extras);
  return { content: /** @type {Blob} */ (request.response), suffix: servedSuffix(request) };
}

/** @returns {Promise<Parameter[]>} The options of a rewrite, as the daemon describes them. */
export async function describeOptions() {
  const api = await get("v1/openapi.json");
  /** @param {{$ref?: string}} item */
  const resolve = (item) =>
    item.$ref
      ?.split("/")
      .slice(1)
      .reduce((parent, key) => parent[key], api) ?? item;
  const path = api.paths["/v1/rewrite"];
  return [...(path.parameters ?? []), ...(path.post.parameters ?? [])]
    .map(resolve)
    .filter((parameter) => parameter.in === "query")
    .map((parameter) => ({ ...parameter, schema: resolve(parameter.schema) }));
}
