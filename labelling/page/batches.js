// Fetching batches, and saying what each is for.

import { Refusal, call, state } from "./api.js";
import { $, buttonFor, counted, element, show } from "./dom.js";
import * as grid from "./grid.js";
import { keep, recall } from "./kept.js";
import * as outbox from "./outbox.js";

const MOST_SKIPPED = 5000;
const UNSURE = " unsure"; // No class begins with a space.

const KINDS = {
  varied: {
    title: "A varied sample",
    hint: "Select pictures, then press a class or its number.",
  },
  doubtful: {
    title: "The ones that teach most",
    hint: "Dashed names are guesses, and these are hard cases. Correct the wrong ones, and accept the rest.",
  },
  random: {
    title: "A random sample",
    hint: "These measure the accuracy, so no guess is shown. Answer every one.",
    empty: "Nothing is left to label.",
  },
  similar: {
    title: "More like this",
    hint: "The most alike come first.",
    empty: "Nothing is left to label.",
    early: "This picture is still being prepared. Try again in a moment.",
  },
  suspects: {
    tab: "check",
    title: "Likely mistakes",
    hint: "Each looks more like the dashed class than like its label. Hard cases do too, so keep or correct each.",
    empty: "No further label looks wrong.",
    early: "The images are still being prepared. Labels that look wrong will appear here.",
  },
  labelled: {
    tab: "browse",
    title: "Labelled",
    hint: "The latest come first. Select any to change its label.",
    empty: "There are no more.",
  },
  unsure: {
    tab: "browse",
    title: "Unsure",
    hint: "These are not trained on until you give them a class.",
    empty: "There are no more.",
  },
};

let latest = 0;
const listeners = [];

export const onBatch = (listener) => listeners.push(listener);

export function present(batch) {
  const { tab = "learn", title, hint, empty, early = empty } = KINDS[batch.kind];
  $("#title").textContent = batch.total ? `${title}: ${counted(batch.total, state.noun)}` : title;
  $("#hint").textContent = batch.cards.length ? hint : "";
  show("#empty", !batch.cards.length && (state.prepared < state.total ? early : empty));
  for (const button of document.querySelectorAll("nav button")) {
    button.ariaCurrent = button === buttonFor(tab) ? "page" : null;
  }
  const option = (value, text = value) => element("option", { value }, text);
  const classes = state.classes.map(({ name }) => option(name));
  $("#filter").replaceChildren(option("", "All classes"), ...classes, option(UNSURE, "Unsure"));
  $("#filter").value = batch.kind === "unsure" ? UNSURE : (batch.wish.label ?? "");
  $("#filter").hidden = tab !== "browse";
  grid.setBatch(batch);
  for (const listener of listeners) listener();
}

async function load(wish) {
  const turn = ++latest;
  $("#grid").ariaBusy = true;
  try {
    await outbox.flush();
    const batch = await call("batch", wish);
    // An answer on a card that came with a label is a second look at it.
    for (const card of batch.cards) card.came = Boolean(card.label);
    if (turn === latest) present({ ...batch, wish, isList: KINDS[batch.kind].tab === "browse" });
  } finally {
    if (turn === latest) $("#grid").ariaBusy = false;
  }
}

const ids = (cards) => cards.map((card) => card.id);

export function learn() {
  const passed = grid.batch.kind === "similar" ? [] : grid.batch.cards;
  const skipped = [...recall("skipped", []), ...ids(passed.filter((card) => !card.label && !card.unsure))];
  keep("skipped", skipped.slice(-MOST_SKIPPED));
  return load({ kind: "next", skipped: recall("skipped") });
}

/** A list goes on where it was. After its end, and after any other batch, comes a new choice. */
export function next() {
  const { wish, total, cards } = grid.batch;
  if (!(total > cards.length)) return learn();
  return load({ ...wish, skipped: [...(wish.skipped ?? []), ...ids(cards)] });
}

export const check = () => load({ kind: "suspects" });
export const similar = () => grid.current() && load({ kind: "similar", ids: ids(grid.targets()) });

export function browse(choice = "") {
  return load(choice === UNSURE ? { kind: "unsure" } : { kind: "labelled", label: choice || null });
}

/** Take in what other tabs have said, and late guesses. A guess that is on show stays. */
export async function refresh() {
  const { batch } = grid;
  const before = JSON.stringify(batch.cards);
  const { cards } = await call("batch", { kind: "these", ids: ids(batch.cards) }).catch((error) => {
    if (!(error instanceof Refusal)) throw error;
    return {};
  });
  if (!cards) return load({ kind: "next" }); // The command was started again with other images.
  if (batch !== grid.batch || JSON.stringify(batch.cards) !== before || !outbox.isEmpty()) return;
  cards.forEach(({ guess, warning, ...answer }, place) => {
    const card = Object.assign(batch.cards[place], answer);
    if (!state.classes.some(({ name }) => name === card.guess)) {
      Object.assign(card, batch.kind === "suspects" ? { guess: null } : { guess, warning });
    }
  });
  grid.draw();
}
