// Calls one of the services in Connect's JSON form, which needs no library.

const TIMEOUT_MS = 5000;

/** An answer with a reason, from the service or from this backend. */
export class Refusal extends Error {
  /** @param {string} reason @param {string} message @param {Record<string, string>} [metadata] */
  constructor(reason, message, metadata = {}) {
    super(message);
    this.reason = reason;
    this.metadata = metadata;
  }

  toJSON() {
    return { reason: this.reason, message: this.message, metadata: this.metadata };
  }
}

/** @typedef {(method: string, request: object) => Promise<any>} Call */

/** @type {(baseUrl: string, apiKey: string, service?: string) => Call} */
export const connect = (baseUrl, apiKey, service = "GameService") => async (method, request) => {
  const response = await fetch(`${baseUrl}/baccarat.v1.${service}/${method}`, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${apiKey}` },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const reply = await response.json();
  if (response.ok) return reply;
  const info = reply.details?.find((/** @type {any} */ detail) => detail.type === "google.rpc.ErrorInfo");
  if (!info) throw new Error(`HTTP ${response.status}`);
  // An ErrorInfo has its reason in field 1, and each key and value of its metadata in a field 3.
  const fields = readFields(Buffer.from(info.value, "base64"));
  const entries = (fields[3] ?? []).map(readFields).map((entry) => [String(entry[1]), String(entry[2] ?? "")]);
  throw new Refusal(String(fields[1]), reply.message, Object.fromEntries(entries));
};

/**
 * A protobuf message's values by field number. Each field must be text or a message, as an ErrorInfo's are.
 * @param {Buffer} bytes
 */
function readFields(bytes) {
  /** @type {Record<number, Buffer[]>} */
  const fields = {};
  let at = 0;
  /** @type {() => number} */
  const varint = () => {
    const byte = bytes.readUInt8(at++);
    return byte < 128 ? byte : byte - 128 + 128 * varint();
  };
  while (at < bytes.length) {
    const [tag, size] = [varint(), varint()];
    (fields[tag >> 3] ??= []).push(bytes.subarray(at, (at += size)));
  }
  return fields;
}
