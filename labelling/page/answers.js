// Giving answers, and taking them back.

import { state, update } from "./api.js";
import * as batches from "./batches.js";
import { buttonFor, counted, toast } from "./dom.js";
import * as grid from "./grid.js";
import { keep, recall } from "./kept.js";
import * as outbox from "./outbox.js";

const MOST_UNDONE = 100;

const said = ({ label, unsure, rechecked }) => ({ label, unsure, rechecked });

function answer(cards, answerFor) {
  if (!cards.length) return;
  const undoing = cards.map((card) => {
    const before = said(card);
    Object.assign(card, { label: "", unsure: false, rechecked: card.came }, answerFor(card));
    return { id: card.id, ...before, only_if: said(card) };
  });
  outbox.post(cards.map((card) => ({ id: card.id, ...said(card) })));
  remember({ changes: undoing, batch: grid.batch });
  grid.advance();
}

const guessed = ({ guess }) => ({ label: guess });

export const label = (name) => answer(grid.targets(), () => ({ label: name }));
export const unsure = () => answer(grid.targets(), () => ({ unsure: true }));
export const clear = () => answer(grid.targets(), () => ({}));
export const accept = () => answer(grid.targets().filter(grid.isPending), guessed);

export function acceptAll() {
  if (grid.batch.kind !== "suspects") answer(grid.batch.cards.filter(grid.isPending), guessed);
}

export function confirm() {
  const labelled = grid.targets().filter((card) => card.label);
  answer(labelled, (card) => ({ label: card.label, rechecked: true }));
}

/** Make a change that the command may refuse, and note the request that reverses it. */
export async function request(route, body, reverse) {
  await outbox.flush();
  await update(route, body);
  remember({ route, body: reverse });
}

function remember(step) {
  const batch = step.batch && { ...step.batch, wish: { ...step.batch.wish, skipped: [] } };
  keep("history", [...recall("history", []), { ...step, batch }].slice(-MOST_UNDONE));
  drawUndo();
}

export function drawUndo() {
  buttonFor("undo").disabled = !recall("history", []).length;
}

/** Go back to the batch in which it happened, so that it is plain what was undone. */
export async function undo() {
  const history = recall("history", []);
  const step = history.pop();
  if (!step) return;
  keep("history", history);
  drawUndo();
  if (step.route) {
    await outbox.flush();
    await update(step.route, step.body);
    return toast("Undone.");
  }
  const placeOf = (id) => grid.batch.cards.findIndex((card) => card.id === id);
  if (step.changes.some(({ id }) => placeOf(id) < 0)) batches.present(step.batch);
  for (const change of step.changes) Object.assign(grid.batch.cards[placeOf(change.id)], said(change));
  outbox.post(step.changes);
  grid.moveTo(placeOf(step.changes[0].id));
  toast(`Undone for ${counted(step.changes.length, state.noun)}.`);
}
