// How far the work has come: counts, preparation, accuracy, and whether to stop.

import { call, state } from "./api.js";
import { $, counted, number, show } from "./dom.js";

const percent = (share) => Math.round(100 * share);

export function drawAmounts() {
  const { total, prepared, labelled, unsure, unusable, noun, trouble } = state;
  document.title = `Label · ${state.table}`;
  $("#table").textContent = state.table;
  const doubts = unsure ? `, ${number(unsure)}\u00a0unsure` : "";
  $("#counts").textContent = `${number(labelled)} of ${counted(total, noun)} labelled${doubts}`;
  $("#preparing").hidden = prepared === total || Boolean(trouble);
  $("#preparing span").textContent = prepared
    ? `${number(prepared)} prepared. No need to wait.`
    : "Preparing guesses. You can start.";
  if (prepared) $("#preparing progress").value = prepared / total;
  const faults = unusable && `${number(unusable)} cannot be used. ${state.first_fault}`;
  show("#faults", trouble ? `Preparing has stopped, so guesses are lacking. ${trouble}` : faults);
  show("#warning", state.warning);
  $("#train").hidden = state.classes.filter(({ count }) => count).length < 2;
  if ($("#train code").textContent !== state.command) $("#train code").textContent = state.command;
}

let fetching = false;
let stale = false;

/** It takes several fits, so only one request is under way at a time. */
export async function refreshOutlook() {
  stale = true;
  if (fetching) return;
  fetching = true;
  try {
    while (stale) {
      stale = false;
      draw(await call("outlook"));
    }
  } finally {
    fetching = false;
  }
}

function draw({ advice, accuracy: { value, interval, notes } }) {
  if (advice.stage === "stop" && $("#advice").className !== "stop") $("#train").open = true;
  $("#advice").className = advice.stage;
  $("#advice h2").textContent = advice.headline;
  $("#advice p").textContent = advice.reason;
  $("#accuracy").className = value === null ? "unknown" : "";
  $("#accuracy strong").textContent = value === null ? "" : `${percent(value)} %`;
  $("#basis").textContent = notes.join(" ");
  $("#gauge").hidden = !interval;
  const [low, high] = interval ?? [];
  show("#interval", interval && `95 % interval: ${Math.floor(100 * low)} to ${Math.ceil(100 * high)} %`);
  for (const [name, share] of Object.entries({ low, high, value })) {
    $("#gauge").style.setProperty(`--${name}`, `${100 * share}%`);
  }
}
