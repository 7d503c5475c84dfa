// The keys, and the sheet that lists them.

import { $, element } from "./dom.js";

/** Each row has its keys with their actions, how they are shown, and what they do. */
const KEYS = [
  [{}, "1 … 9, 0", "Give that class to the selection, or else to the outlined picture"],
  [{ l: "labelByName" }, "L", "Give a class by its name"],
  [{ Enter: "accept" }, "Enter", "Accept the guess"],
  [{ "Shift+Enter": "acceptAll" }, "⇧ Enter", "Accept all the guesses that are left"],
  [{ u: "unsure" }, "U", "Unsure: it is not trained on, and not asked again"],
  [{ k: "keep" }, "K", "Keep a label that was doubted"],
  [{ Backspace: "clear", Delete: "clear" }, "Delete", "Take the label off"],
  [{ z: "undo", "Control+z": "undo" }, "Z", "Undo"],
  [
    { ArrowLeft: "left", ArrowRight: "right", ArrowUp: "up", ArrowDown: "down" },
    "← → ↑ ↓",
    "Move. With ⇧, select on the way",
  ],
  [{ " ": "toggle" }, "Space", "Select or deselect"],
  [{ a: "selectAll", Escape: "selectNone" }, "A, Esc", "Select all that are left, or none"],
  [{ n: "next" }, "N", "Next batch"],
  [{ m: "similar" }, "M", "More like this"],
  [{ x: "check", b: "browse", g: "learn" }, "X, B, G", "Likely mistakes; browse the labelled; go on labelling"],
  [{ c: "newClass", r: "rename" }, "C, R", "New class; rename this picture’s class"],
  [{ v: "view" }, "V", "Larger view"],
  [
    { h: "channel", "+": "brighter", "=": "brighter", "-": "darker", s: "surroundings" },
    "H, +, −, S",
    "In the larger view: channel, brighter, darker, surroundings",
  ],
  [{ "?": "help" }, "?", "This list"],
];
const ACTIONS = Object.assign({}, ...KEYS.map(([actions]) => actions));
const REPEATING = new Set(["left", "right", "up", "down", "brighter", "darker"]);

$("#keys dl").append(...KEYS.flatMap(([, keys, meaning]) => [element("dt", {}, keys), element("dd", {}, meaning)]));

export function listen(run) {
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && event.target.matches("#new-class input, #filter")) return run("toGrid");
    if (isForTheBrowser(event)) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const control = event.ctrlKey || event.metaKey;
    // By position, since French keyboards have their digits under Shift.
    const digit = /^\d$/.test(key) ? key : event.code.match(/^Digit(\d)$/)?.[1];
    const plain = (event.shiftKey && ACTIONS[`Shift+${key}`]) || ACTIONS[key] || (digit && "labelByKey");
    const action = control ? ACTIONS[`Control+${key}`] : plain;
    if (!action) return;
    event.preventDefault();
    // A key that is held down must not label what nobody has looked at.
    if (!event.repeat || REPEATING.has(action)) run(action, { digit, extend: event.shiftKey });
  });
}

function isForTheBrowser({ target, key, altKey }) {
  if (altKey || $("#asking").open || ($("#keys").open && key !== "?")) return true;
  if (key === "Escape") return Boolean($("dialog[open]"));
  if (target.matches("[type=range]")) return key.startsWith("Arrow");
  if (target.matches("button, summary, [type=checkbox]")) return key === "Enter" || key === " ";
  return target.matches("input, select");
}
