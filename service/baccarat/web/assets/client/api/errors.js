/** How a call can fail. */

import { Message } from "./protobuf.js";

/** @typedef {{code?: string, message?: string, details?: {type: string, value?: string}[]}} ErrorBody */

const CODES_WITHOUT_OUTCOME = ["unavailable", "deadline_exceeded", "canceled", "internal", "unknown", "data_loss"];

/** The service refused a call, or did not answer it. `OutcomeUnknown` is one too, so test for that first. */
export class ApiError extends Error {
  name = "ApiError";

  /**
   * @param {ErrorBody | null} body
   * @param {unknown} [cause]
   */
  constructor(body, cause) {
    super(body?.message ?? "the service did not answer", cause === undefined ? {} : { cause });
    // The field numbers are those of google/rpc/error_details.proto.
    const [info, badRequest, retry] = ["ErrorInfo", "BadRequest", "RetryInfo"].map((type) =>
      Message.fromBase64(body?.details?.find((each) => each.type === `google.rpc.${type}`)?.value),
    );
    const [[violation], [delay]] = [badRequest.messages(1), retry.messages(1)];
    this.code = body?.code ?? "unavailable";
    /** What to branch on. The message is for people, and may change. */
    this.reason = info.text(1);
    /** @type {Record<string, string>} */
    this.metadata = Object.fromEntries(info.messages(3).map((entry) => [entry.text(1), entry.text(2)]));
    /** The part of the request that is at fault, such as `bets[0].stake`. */
    this.field = violation?.text(1) ?? "";
    this.retryAfterMs = delay ? delay.number(1) * 1000 + delay.number(2) / 1e6 : 0;
    /** That of the slip, if one was sent. */
    this.requestId = "";
  }

  /** The call may have taken effect. An error without a reason comes from a proxy, which cannot know. */
  get isUnanswered() {
    return !this.reason || CODES_WITHOUT_OUTCOME.includes(this.code);
  }
}

/** The slip may have played. It stays stored until `resume` or `cancel` finds out. */
export class OutcomeUnknown extends ApiError {
  name = "OutcomeUnknown";

  /** @param {ApiError} last What the last attempt got. */
  constructor(last) {
    super({ code: last.code, message: last.message }, last);
    Object.assign(this, { reason: last.reason, metadata: last.metadata, retryAfterMs: last.retryAfterMs });
  }
}

/** `play` sent nothing, because the player's last slip has no answer yet. */
export class SlipPending extends Error {
  name = "SlipPending";

  constructor() {
    super("the player's last slip has no answer yet; wait for it, or call resume or cancel");
  }
}

/**
 * The refusal that the service would give, where the client knows it without sending a client seed.
 * @param {string} code
 * @param {string} reason
 * @param {string} message
 */
export function refusal(code, reason, message) {
  return Object.assign(new ApiError({ code, message }), { reason });
}
