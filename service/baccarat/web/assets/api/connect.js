/** Calls to the service in Connect's JSON, which needs nothing but `fetch`. URLs are relative to the page. */

/**
 * @typedef {import("./messages.js").Calls} Calls
 * @typedef {{reason?: string, metadata?: Record<string, string>, retryDelay?: string}} Detail
 * @typedef {{code?: string, message?: string, details?: {type: string, debug?: Detail}[]}} ErrorBody
 * @typedef {{demo: boolean, open: boolean, origins?: string[]}} Config
 */

const TIMEOUT_MS = 10_000;
const CODES_WITHOUT_OUTCOME = ["unavailable", "deadline_exceeded", "canceled", "internal", "unknown", "data_loss"];

export class ApiError extends Error {
  /** @param {ErrorBody | null} body */
  constructor(body) {
    super(body?.message ?? "the service did not answer");
    /** @param {string} type */
    const detail = (type) => body?.details?.find((each) => each.type === `google.rpc.${type}`)?.debug;
    this.code = body?.code ?? "unavailable";
    /** What to branch on. The message is for people, and may change. */
    this.reason = detail("ErrorInfo")?.reason ?? "";
    this.metadata = detail("ErrorInfo")?.metadata ?? {};
    this.retryAfterMs = parseFloat(detail("RetryInfo")?.retryDelay ?? "0s") * 1000;
  }

  /** The call may have taken effect. An error without a reason comes from a proxy, which cannot know. */
  get isUnanswered() {
    return !this.reason || CODES_WITHOUT_OUTCOME.includes(this.code);
  }
}

/**
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {Calls[Name][0]} request
 * @param {string} [credential] A player token or an API key.
 * @returns {Promise<Calls[Name][1]>}
 */
export function call(name, request, credential) {
  return fetchJson(`baccarat.v1.${name}`, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      "connect-protocol-version": "1",
      ...(credential && { authorization: `Bearer ${credential}` }),
    },
    body: JSON.stringify(request),
  });
}

/** @returns {Promise<Config>} */
export function fetchConfig() {
  return fetchJson("config.json", {});
}

/**
 * @param {string} secret The same secret always gives the same guest.
 * @returns {Promise<{playerId: string, token: string}>}
 */
export function fetchGuest(secret) {
  const headers = { "content-type": "application/json" };
  return fetchJson("demo/guest", { method: "POST", headers, body: JSON.stringify({ secret }) });
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function fetchJson(path, options) {
  let response, body;
  try {
    response = await fetch(path, { ...options, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
    body = await response.json();
  } catch {
    throw new ApiError(null);
  }
  if (!response.ok) throw new ApiError(body);
  return body;
}
