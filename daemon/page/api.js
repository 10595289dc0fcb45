// Calls the daemon. Paths are relative, so the page also works behind a proxy's prefix.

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
 * @property {Blob | FormData} [body]
 * @property {AbortSignal} [signal]
 * @property {(sent: number, total: number) => void} [progress]
 */

/**
 * Gives the finished request, whose response is a Blob, or throws a Refusal. It is not `fetch`,
 * which cannot tell how far an upload has come.
 * @param {string} method
 * @param {string} path
 * @param {Extras} extras
 */
async function send(method, path, { body, signal, progress } = {}) {
  const request = new XMLHttpRequest();
  request.open(method, path);
  request.responseType = "blob";
  request.setRequestHeader("Accept", "application/json, */*");
  if (token.get()) request.setRequestHeader("Authorization", `Bearer ${token.get()}`);
  request.upload.onprogress = (event) => progress?.(event.loaded, event.total);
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
    : "The daemon did not answer. Is it running? If the file has changed, choose it again.";
  throw new Refusal({ code: "no_answer", detail });
}

/** @param {XMLHttpRequest} request */
const parse = async (request) => JSON.parse(await request.response.text());

/**
 * The file name ending that the daemon gives a model.
 * @param {XMLHttpRequest} request
 */
const suffixOf = (request) =>
  /filename="[^".]*([\w.]*)"/.exec(request.getResponseHeader("Content-Disposition") ?? "")?.[1] ?? "";

/**
 * @param {string} route "rewrite", "inspect" or "jobs"
 * @param {Model} model
 * @param {Call} call
 * @param {Extras} extras
 */
export async function post(route, model, { ranges, query }, extras) {
  /** @type {Blob | FormData} */
  let body = model.body;
  if (ranges) {
    body = new FormData();
    body.append("ranges", ranges);
    body.append("model", model.body);
  }
  const request = await send("POST", `v1/${route}?${query}`, { ...extras, body });
  return { json: await parse(request), suffix: suffixOf(request) };
}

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

/** @param {string} id */
export async function jobModel(id) {
  const request = await send("GET", `${jobPath(id)}/model`);
  return { content: /** @type {Blob} */ (request.response), suffix: suffixOf(request) };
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
