// Calls to the command, and the state that it last reported.

import { show } from "./dom.js";

const STOPPED =
  "The label command is not answering. If it has stopped, start it again: this tab keeps your work and goes on by itself.";

/** The request was understood, and will never be granted. */
export class Refusal extends Error {}

export let state;
const listeners = [];
let asked = 0;
let shown = 0;

export const onState = (listener) => listeners.push(listener);

export async function call(route, body) {
  // The table's id keeps labels out of another table that is served here later.
  const headers = { "Content-Type": "application/json", ...(state && { "X-Table": state.table_id }) };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const reply = await fetch(`api/${route}`, options).catch(() => null);
  const content = await reply?.json().catch(() => null);
  if (reply?.ok && content) return content;
  if (reply?.status === 400) throw new Refusal(content.detail);
  show("#alert", content?.detail ?? STOPPED);
  throw new Error(content?.detail ?? STOPPED);
}

/** Call a route that answers with the state. A slow answer never replaces a newer one. */
export async function update(route = "state", body) {
  const turn = ++asked;
  const answer = await call(route, body);
  show("#alert", null);
  if (turn < shown) return;
  const before = state;
  [state, shown] = [answer, turn];
  for (const listener of listeners) listener(before);
}
