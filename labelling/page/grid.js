// The cards of the batch, the cursor and the selection.

import { state } from "./api.js";
import { $, buttonFor, coloured, element, number } from "./dom.js";
import { keep } from "./kept.js";

export let batch = { cards: [] };
let cursor = 0;
const selected = new Set();
const listeners = [];

export const onDraw = (listener) => listeners.push(listener);
export const current = () => batch.cards[cursor];

/** What a key acts on: the selection, or else the card under the cursor. */
export const targets = () =>
  batch.cards.filter((_, place) => (selected.size ? selected.has(place) : place === cursor));

export const isDone = (card) =>
  batch.kind === "suspects" ? card.rechecked : Boolean(card.label || card.unsure);

export const isPending = (card) => Boolean(card.guess) && !isDone(card);

export function setBatch(shown) {
  batch = shown;
  $("#grid").replaceChildren(...batch.cards.map(made));
  selected.clear();
  cursor = Math.max(batch.cards.findIndex((card) => !isDone(card)), 0);
  draw();
  scrollTo(0, 0);
  $("main").scrollTo(0, 0);
  focus({ preventScroll: true });
}

function made(card, place) {
  const picture = element("img", { src: `api/thumbnails/${card.id}`, alt: card.title, draggable: false });
  const cell = element("div", { role: "option", title: card.title }, picture, element("div"));
  picture.onerror = picture.onload = () => cell.classList.toggle("broken", !picture.naturalWidth);
  cell.classList.add("card");
  cell.dataset.id = card.id;
  cell.onclick = (event) => (event.shiftKey ? moveTo(place, true) : toggle(place));
  return cell;
}

/** A solid chip for the label, and a dashed one for a guess that still waits for an answer. */
export function chips(card) {
  const chip = (name, kind, text) => {
    const place = state.classes.findIndex((own) => own.name === name);
    const key = kind === "guess" && keyOf(place) && element("kbd", {}, keyOf(place));
    const inner = element("span", {}, text);
    return coloured(element("span", { className: `chip ${kind}` }, key, inner), state.classes[place]?.colour);
  };
  return [
    card.label && chip(card.label, "label", card.label),
    card.unsure && chip(null, "unsure", "unsure"),
    isPending(card) && chip(card.guess, "guess", `${card.guess}?`),
    isPending(card) && card.warning && element("span", { className: "novel" }, card.warning),
  ].filter(Boolean);
}

export const keyOf = (place) => "1234567890"[place];

export function draw() {
  const { cards } = batch;
  cards.forEach((card, place) => {
    const cell = $("#grid").children[place];
    cell.ariaSelected = selected.has(place);
    cell.tabIndex = place === cursor ? 0 : -1;
    cell.classList.toggle("cursor", place === cursor);
    cell.classList.toggle("done", isDone(card));
    coloured(cell, state.classes.find((own) => own.name === card.label)?.colour);
    cell.lastChild.replaceChildren(...chips(card));
  });
  const [done, pending] = [isDone, isPending].map((test) => cards.filter(test).length);
  const progress = batch.isList ? "" : `${done} of ${cards.length} done`;
  $("#done").textContent = selected.size ? `${selected.size} selected` : cards.length ? progress : "";
  buttonFor("next").classList.toggle("primary", done === cards.length);
  buttonFor("accept").disabled = !targets().some(isPending);
  buttonFor("keep").hidden = batch.kind !== "suspects";
  buttonFor("acceptAll").hidden = !pending || batch.kind === "suspects";
  buttonFor("acceptAll").firstChild.textContent =
    pending === 1 ? "Accept the last guess" : `Accept all ${number(pending)} guesses`;
  keep("batch", batch);
  for (const listener of listeners) listener();
}

export function focus(options) {
  if (!$("dialog[open]")) $("#grid").children[cursor]?.focus(options);
}

export function moveTo(place, extend) {
  if (!batch.cards[place]) return;
  for (let n = Math.min(place, cursor); extend && n <= Math.max(place, cursor); n++) selected.add(n);
  cursor = place;
  draw();
  focus();
}

export function move(across, down, extend) {
  const columns = getComputedStyle($("#grid")).gridTemplateColumns.split(" ").length;
  moveTo(Math.min(cursor + across + down * columns, batch.cards.length - 1), extend);
}

export function toggle(place = cursor) {
  if (!selected.delete(place) && batch.cards[place]) selected.add(place);
  moveTo(place);
}

export function select(test) {
  selected.clear();
  batch.cards.forEach((card, place) => test(card) && selected.add(place));
  draw();
}

/** Go on to the next card that waits for an answer. */
export function advance() {
  const { cards } = batch;
  const places = cards.map((_, step) => (cursor + step) % cards.length);
  selected.clear();
  moveTo(places.find((place) => !isDone(cards[place])) ?? Math.min(cursor + batch.isList, cards.length - 1));
}

/** Ask again for the pictures that failed, as they do while the command is stopped. */
export function reloadBroken() {
  for (const picture of document.querySelectorAll(".broken img")) picture.src += "";
}
