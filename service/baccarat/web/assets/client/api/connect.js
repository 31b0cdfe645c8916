/** Calls to the service in Connect's JSON, which needs nothing but `fetch`. */

import { ApiError } from "./errors.js";

/**
 * @typedef {import("./messages.js").Calls} Calls
 * @typedef {string | ((state: {expired: boolean}) => string | undefined | Promise<string | undefined>)} Token
 *   A function is asked before each call, and once more with `expired` if the service says that.
 */

const TIMEOUT_MS = 10_000;
const MAX_ATTEMPTS = 5;
const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 5000;

export class Connection {
  #token;
  #fetch;

  /**
   * @param {string | URL} url In a page, it may be relative.
   * @param {Token} [token] A player token or an API key.
   * @param {typeof fetch} [send]
   */
  constructor(url, token, send = (...request) => fetch(...request)) {
    this.url = baseOf(url);
    this.#token = token;
    this.#fetch = send;
  }

  /**
   * @template {keyof Calls} Name
   * @param {Name} name
   * @param {Calls[Name][0]} request
   * @returns {Promise<Calls[Name][1]>}
   */
  async call(name, request) {
    // Anyone may have the keys, and a round must still be checked after its token has expired.
    const sent = name === "AuditService/ListKeys" ? undefined : await this.#credential(false);
    try {
      return await this.fetchJson(`baccarat.v1.${name}`, request, sent);
    } catch (error) {
      if (!(error instanceof ApiError && error.reason === "TOKEN_EXPIRED")) throw error;
      const renewed = await this.#credential(true);
      if (renewed === sent) throw error;
      return this.fetchJson(`baccarat.v1.${name}`, request, renewed);
    }
  }

  /**
   * @param {string} path
   * @param {object} [message] With one, the request is a POST.
   * @param {string} [credential]
   * @returns {Promise<any>}
   */
  async fetchJson(path, message, credential) {
    const headers = {
      "content-type": "application/json",
      "connect-protocol-version": "1",
      ...(credential && { authorization: `Bearer ${credential}` }),
    };
    const post = message && { method: "POST", headers, body: JSON.stringify(message) };
    const send = this.#fetch;
    let response, body;
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      response = await send(new URL(path, this.url).href, { ...post, cache: "no-store", signal });
      body = await response.json();
    } catch (cause) {
      const message = `${this.url.href} answered with HTTP status ${response?.status} and no JSON`;
      // That is how Connect says that there is no such call.
      const code = response?.status === 404 ? "unimplemented" : undefined;
      throw new ApiError(response ? { code, message } : null, cause);
    }
    if (!response.ok || !body) throw new ApiError(body);
    return body;
  }

  /** @param {boolean} expired */
  async #credential(expired) {
    const token = this.#token;
    try {
      return typeof token === "function" ? await token({ expired }) : token;
    } catch (cause) {
      throw cause instanceof ApiError ? cause : new ApiError({ message: `the token function failed: ${cause}` }, cause);
    }
  }
}

/**
 * Make a call until it is answered or the attempts run out.
 * @template Reply
 * @param {() => Promise<Reply>} send
 * @param {() => void} [onRetry]
 * @returns {Promise<{answer: Reply | ApiError, wentUnanswered: boolean}>}
 */
export async function persist(send, onRetry) {
  let wentUnanswered = false;
  for (let attempt = 1; ; attempt++) {
    try {
      return { answer: await send(), wentUnanswered };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      wentUnanswered ||= error.isUnanswered;
      if (!isTransient(error) || attempt === MAX_ATTEMPTS) return { answer: error, wentUnanswered };
      onRetry?.();
      // Jitter keeps the players of a service that has just come back from all calling at once.
      const backoffMs = FIRST_BACKOFF_MS * 2 ** (attempt - 1) * (0.5 + Math.random() / 2);
      const waitMs = Math.min(Math.max(backoffMs, error.retryAfterMs), MAX_BACKOFF_MS);
      await new Promise((resolve) => setTimeout(resolve, waitMs));
    }
  }
}

/** @param {ApiError} error */
export function isTransient(error) {
  return error.isUnanswered || ["OVERLOADED", "NOT_SEALED_YET", "WAGER_OPEN"].includes(error.reason);
}

/** @param {string | URL} url */
function baseOf(url) {
  let base;
  try {
    base = url ? new URL(url, globalThis.location?.href) : undefined;
  } catch {
    // The message below says more than "Invalid URL".
  }
  if (!base || !/^https?:$/.test(base.protocol)) {
    throw new TypeError("url must be the service's HTTP address, such as http://127.0.0.1:8080");
  }
  return new URL(base.origin + base.pathname.replace(/\/?$/, "/"));
}
