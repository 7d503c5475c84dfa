// Labels on their way to the table. They wait here, in order, for as long as it cannot be written.

import { Refusal, state, update } from "./api.js";
import { $, counted, toast } from "./dom.js";
import { keep, recall } from "./kept.js";

const waiting = () => recall("outbox", []);
let sending;

export const isEmpty = () => !waiting().length;

export function post(changes) {
  keep("outbox", [...waiting(), changes]);
  flush().catch(() => {}); // The alert says why, and each poll tries again.
}

/** Settles once all has been saved, or fails if that cannot be done now. */
export function flush() {
  sending ??= send().finally(() => (sending = null));
  return sending;
}

async function send() {
  try {
    while (!isEmpty()) {
      report();
      await update("labels", { changes: waiting()[0] }).catch((error) => {
        if (!(error instanceof Refusal)) throw error;
        toast(`Not saved. ${error.message}`);
      });
      keep("outbox", waiting().slice(1));
    }
  } finally {
    report(true);
  }
}

function report(stuck) {
  const count = waiting().flat().length;
  const unsaved = stuck ? `${counted(count, "label")} not saved yet` : "Saving…";
  $("#saved").textContent = count ? unsaved : "All saved";
  $("#saved").className = count && stuck ? "warning" : "soft";
}

addEventListener("beforeunload", (event) => state && !isEmpty() && event.preventDefault());
