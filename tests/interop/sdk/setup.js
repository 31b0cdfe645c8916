// What test_sdk.py hands the tests beside this file, which it copies into a project that has only the tarball.

import { connect } from "baccarat-client";

export const given = JSON.parse(process.env.GIVEN ?? "{}");
export const { url, keys } = given;

export async function post(name, request, credential = given.adminKey) {
  const headers = { "content-type": "application/json", ...(credential && { authorization: `Bearer ${credential}` }) };
  return (await fetch(`${url}/baccarat.v1.${name}`, { method: "POST", headers, body: JSON.stringify(request) })).json();
}

export function memoryStorage() {
  const items = new Map();
  return {
    get length() {
      return items.size;
    },
    key: (index) => [...items.keys()][index] ?? null,
    getItem: (key) => items.get(key) ?? null,
    setItem: (key, value) => items.set(key, value),
    removeItem: (key) => items.delete(key),
  };
}

/**
 * A new player at a page. `reload` gives a new client on the same storage. `network` may hold a function for a
 * method, which gets the real call to make or not, and the request. `sent` lists the methods that were called.
 */
export async function visit() {
  const playerId = `player-${crypto.randomUUID()}`;
  const buyIn = { playerId, requestId: "buy-in", kind: "TRANSFER_KIND_BUY_IN", amount: 100_000 };
  await post("AdminService/TransferCredits", buyIn);
  const { token } = await post("AdminService/IssuePlayerToken", { playerId });
  const [storage, network, sent] = [memoryStorage(), {}, []];
  const route = async (address, options) => {
    const method = address.split("/").at(-1);
    const deliver = async () => (await fetch(address, options)).json();
    sent.push(method);
    const answer = await network[method]?.(deliver, JSON.parse(options.body));
    if (answer instanceof Response) return answer;
    return answer ? Response.json(answer, { status: answer.code ? 400 : 200 }) : fetch(address, options);
  };
  const reload = (options) => connect({ url, token, keys, storage, fetch: route, ...options });
  return { playerId, token, network, sent, reload, house: reload() };
}

export function refusal(code, reason) {
  const value = btoa(String.fromCharCode(10, reason.length) + reason);
  return { code, message: reason, details: [{ type: "google.rpc.ErrorInfo", value }] };
}
