// Requests to the public API, which is all that the dashboard uses.
import { queryOf } from "./router.js";
import { needsSignIn, token } from "./session.js";
import { signal } from "./signal.js";

const TIMEOUT_MS = 30_000;

/** When the service stopped answering, in Unix seconds; null while it answers. */
export const lostAt = signal(null);
/** Grows when something is known to have changed, so that views need not wait for their next poll. */
export const revision = signal(0);
export const noteChange = () => revision.set(revision.get() + 1);

let clockOffset = 0;
/** The service's time, so that "last seen" is right on a phone whose clock is not. */
export const now = () => Date.now() / 1000 + clockOffset;

export class ApiError extends Error {
  constructor(status, problem = {}) {
    super(problem.detail ?? (status ? `The service answered ${status}.` : "The service did not answer."));
    Object.assign(this, { status, problem });
  }

  get isOutage() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

export const streamPath = (name) => `v1/streams/${encodeURIComponent(name)}`;
export const incidentPath = (id) => `v1/incidents/${encodeURIComponent(id)}`;
export const groupPath = (name) => `v1/groups/${encodeURIComponent(name)}`;

export async function request(path, { params = {}, secret = token.get(), ...options } = {}) {
  const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
  const response = await fetch(path + queryOf(params), { cache: "no-store", headers, ...options }).catch(
    unanswered,
  );
  setClock(response.headers.get("date"));
  if (response.ok) return response;
  if (response.status === 401 && secret === token.get()) needsSignIn.set(true);
  throw new ApiError(response.status, await response.json().catch(() => ({})));
}

export async function get(path, params, timeoutMs = TIMEOUT_MS) {
  const response = await request(path, { params, signal: AbortSignal.timeout(timeoutMs) });
  return response.json().catch(unanswered);
}

/** A request that changes something. The body is a file, or a value to send as JSON. */
export async function send(method, path, body) {
  const response = await request(path, { method, body: body instanceof Blob ? body : JSON.stringify(body) });
  noteChange();
  return response;
}

/** A plain link could not carry the token. */
export async function download(path, params, fileName) {
  const response = await request(path, { params });
  const href = URL.createObjectURL(await response.blob());
  fileName ??= decodeURIComponent(response.headers.get("content-disposition").split("UTF-8''")[1]);
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), TIMEOUT_MS);
}

function unanswered() {
  throw new ApiError(0);
}

function setClock(header) {
  const offset = (Date.parse(header) - Date.now()) / 1000;
  if (header) clockOffset = Math.abs(offset) > 5 ? offset : 0; // the header has whole seconds, and lags
}
