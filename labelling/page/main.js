// Joins buttons and keys to actions, and keeps the page in step with the command.

import * as answers from "./answers.js";
import { Refusal, onState, state, update } from "./api.js";
import * as batches from "./batches.js";
import { drawClasses, labelByName, rename } from "./classes.js";
import { $, toast } from "./dom.js";
import * as grid from "./grid.js";
import { keep, recall } from "./kept.js";
import { listen } from "./keys.js";
import * as outbox from "./outbox.js";
import { drawAmounts, refreshOutlook } from "./outlook.js";
import * as viewer from "./viewer.js";

const POLL_MS = 1500;
const NAMES_SHOWN = 8;

const inViewer = (action) => () => viewer.isOpen() && action();
const move = (across, down) => ({ extend }) => grid.move(across, down, extend && !viewer.isOpen());

const ACTIONS = {
  labelByKey({ digit }) {
    const own = state.classes.find((_, place) => grid.keyOf(place) === digit);
    return own ? answers.label(own.name) : toast(`There is no class ${digit} yet. Press C to add one.`);
  },
  labelByName,
  accept: answers.accept,
  acceptAll: () => viewer.isOpen() || answers.acceptAll(),
  unsure: answers.unsure,
  keep: answers.confirm,
  clear: answers.clear,
  undo: answers.undo,
  left: move(-1, 0),
  right: move(1, 0),
  up: move(0, -1),
  down: move(0, 1),
  toggle: () => viewer.isOpen() || grid.toggle(),
  selectAll: () => viewer.isOpen() || grid.select((card) => grid.batch.isList || !grid.isDone(card)),
  selectNone: () => grid.select(() => false),
  toGrid: () => grid.focus(),
  next: batches.next,
  learn: batches.learn,
  similar: batches.similar,
  check: batches.check,
  browse: ({ choice }) => batches.browse(choice),
  newClass: () => (viewer.isOpen() ? labelByName() : $("#new-class input").focus()),
  rename: () => rename(grid.current()?.label || grid.current()?.guess),
  view: viewer.toggle,
  channel: inViewer(viewer.nextChannel),
  brighter: inViewer(() => viewer.brighten(20)),
  darker: inViewer(() => viewer.brighten(-20)),
  surroundings: inViewer(viewer.toggleSurroundings),
  resetView: viewer.reset,
  help: () => ($("#keys").open ? $("#keys").close() : $("#keys").showModal()),
  async takeOffer() {
    await answers.request("offer", { take: true }, { take: false });
    await batches.check();
  },
  declineOffer() {
    keep("declined", true);
    drawOffer();
  },
};

async function run(action, details = {}) {
  // While a batch is on its way, a key would act on pictures that are about to go.
  if (!state || $("#grid").ariaBusy === "true") return;
  await reporting(async () => ACTIONS[action](details));
}

/** Other failures have raised the alert already. */
const reporting = (work) =>
  work().catch((error) => (error instanceof Refusal ? toast(error.message) : console.warn(error)));

function drawOffer() {
  $("#offer").hidden = !state.offer || recall("declined", false);
  if (!state.offer) return;
  const { source, classes } = state.offer;
  const names = classes.slice(0, NAMES_SHOWN).join(", ") + (classes[NAMES_SHOWN] ? ", …" : "");
  $("#offer p").textContent = `Are these images labelled already, by ${source}? ${names}`;
}

onState((before) => {
  drawAmounts();
  drawClasses(before);
  drawOffer();
  const names = (some) => JSON.stringify(some?.classes.map(({ name }) => name));
  if (before && names(before) !== names(state)) reporting(batches.refresh);
});
grid.onDraw(viewer.draw);
batches.onBatch(() => reporting(refreshOutlook));

listen(run);
addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.dataset.do) run(button.dataset.do);
  // After a click, Enter is for the guess and not for that button again.
  if (button && event.detail && !button.form) viewer.isOpen() ? $("#viewer").focus() : grid.focus({ preventScroll: true });
});
$("#grid").ondblclick = (event) => event.target.closest(".card") && run("view");
$("#filter").onchange = async ({ target }) => {
  await run("browse", { choice: target.value });
  if (target.matches(":not(:hover)")) target.focus(); // The arrow keys go on through its list.
};
for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = () => grid.focus();

async function start() {
  const shown = recall("batch");
  answers.drawUndo();
  if (!shown) await batches.learn();
  else {
    batches.present(shown);
    await batches.refresh();
  }
  if (!state.classes.length && $("#offer").hidden && matchMedia("(pointer: fine)").matches) {
    $("#new-class input").focus();
  }
}

let seen = {};

async function poll() {
  const wasStopped = !$("#alert").hidden;
  await update();
  await outbox.flush();
  const { revision, prepared, total } = state;
  if (!grid.batch.kind) await start();
  else if (revision !== seen.revision || prepared !== seen.prepared) {
    const waitsForMore = grid.batch.kind === "suspects" && !grid.batch.cards.length;
    await (waitsForMore ? batches.check() : batches.refresh());
    // Not after every label, so that the cores are free when the next batch is asked for.
    if (prepared !== seen.prepared && (prepared === total || $("#accuracy.unknown"))) reporting(refreshOutlook);
    else if (grid.batch.kind === "random" && grid.batch.cards.every(grid.isDone)) reporting(refreshOutlook);
  }
  if (wasStopped) grid.reloadBroken();
  seen = { revision, prepared };
}

while (true) {
  await reporting(poll);
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
