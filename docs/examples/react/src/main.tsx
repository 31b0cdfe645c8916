// Add ?table=three-card&outcome=three_faces to the page's address to choose a table and ask for an outcome.
// In the environment, BACCARAT_URL is the service (http://127.0.0.1:8080), and VITE_BACCARAT_KEYS the keys to trust
// (the service's own). CHROMIUM and PORT are the tests' browser and port (Playwright's own, and 4173).

import { takeSeat } from "baccarat-client";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

import { Table } from "./Table";

const url = "/baccarat/";
const query = new URLSearchParams(location.search);

/**
 * Plays as a guest of the demo, whose id is random. In your product, your backend gives the token and the player's
 * id: a random one that it keeps beside the user, never a name or an address.
 */
async function signIn(): Promise<{ playerId: string; token: string }> {
  const secret = (localStorage.guestSecret ??= (crypto.randomUUID() + crypto.randomUUID()).replaceAll("-", ""));
  const reply = await fetch(`${url}demo/guest`, { method: "POST", body: JSON.stringify({ secret }) });
  if (!reply.ok) throw new Error("Start the service with `baccarat serve --rehearsal`.");
  return reply.json();
}

async function open() {
  let { playerId, token } = await signIn();
  const seat = takeSeat({
    url,
    playerId,
    tableId: query.get("table") ?? "punto-banco",
    token: async ({ expired }) => (expired ? (token = (await signIn()).token) : token),
    keys: import.meta.env.VITE_BACCARAT_KEYS,
  });
  return <Table seat={seat} outcome={query.get("outcome") ?? undefined} />;
}

const page = await open().catch((error: Error) => <p role="alert">{error.message}</p>);
createRoot(document.getElementById("root")!).render(<StrictMode>{page}</StrictMode>);
