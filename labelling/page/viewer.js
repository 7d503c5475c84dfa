// The larger view of the card under the cursor, with channels and contrast.

import * as answers from "./answers.js";
import { state } from "./api.js";
import { classButton } from "./classes.js";
import { $, element } from "./dom.js";
import * as grid from "./grid.js";

const picture = $("#stage img");
const boxes = () => [...document.querySelectorAll("#channels input")];

export const isOpen = () => $("#viewer").open;

export function toggle() {
  if (isOpen()) return $("#viewer").close();
  if (!grid.current()) return;
  if (!boxes().length) {
    const box = (name) => element("label", {}, element("input", { type: "checkbox", checked: true }), ` ${name}`);
    $("#channels").append(...state.channels.map(box));
  }
  $("#channels").hidden = state.channels.length < 2;
  $("#around").hidden = !state.has_surroundings;
  grid.select(() => false); // Keys act on what is seen.
  picture.removeAttribute("src");
  $("#viewer").showModal();
  $("#viewer").focus();
  draw();
}

export function draw() {
  const card = grid.current();
  if (!isOpen()) return;
  if (!card) return $("#viewer").close();
  $("#viewed").textContent = picture.alt = card.title;
  $("#verdict").replaceChildren(...grid.chips(card));
  const unsure = element("button", { onclick: answers.unsure }, "Unsure");
  $("#choices").replaceChildren(...state.classes.map(classButton), unsure);
  const query = new URLSearchParams({
    black: $("#black").value,
    white: $("#white").value,
    surroundings: $("#around input").checked,
  });
  boxes().forEach((box, channel) => box.checked && query.append("channel", channel));
  const address = `api/pictures/${card.id}?${query}`;
  // A slider's next picture waits for the last. Another card's never does, and hides the old one.
  const sameCard = picture.getAttribute("src")?.includes(card.id);
  if (picture.getAttribute("src") === address || (sameCard && !picture.complete)) return;
  picture.classList.toggle("loading", !sameCard);
  picture.src = address;
}

picture.onload = picture.onerror = () => {
  picture.classList.remove("loading");
  draw();
};
$("#controls").oninput = draw;

/** Show each channel alone in turn, and then all of them. */
export function nextChannel() {
  const lit = boxes().filter((box) => box.checked);
  const alone = lit.length === 1 ? boxes().indexOf(lit[0]) + 1 : 0;
  boxes().forEach((box, channel) => (box.checked = channel === alone || alone === boxes().length));
  draw();
}

export function brighten(step) {
  $("#white").stepDown(step);
  draw();
}

export function toggleSurroundings() {
  $("#around input").click();
}

export function reset() {
  for (const input of document.querySelectorAll("#controls [type=range]")) input.value = input.defaultValue;
  for (const box of boxes()) box.checked = true;
  draw();
}
