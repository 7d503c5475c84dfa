// The list of classes, and making, renaming and removing them.

import * as answers from "./answers.js";
import { state } from "./api.js";
import { $, coloured, element, number, toast } from "./dom.js";
import * as grid from "./grid.js";

const change = (old, name) => answers.request("classes", { old, new: name }, { old: name, new: old });
const exists = (name) => state.classes.some((own) => own.name === name);
const tidy = (name) => name.normalize("NFC").trim().replace(/\s+/g, " ");

export function classButton({ name, colour, count }, place) {
  const button = element(
    "button",
    { className: "class", title: name, onclick: () => answers.label(name) },
    element("kbd", {}, grid.keyOf(place) ?? "·"),
    element("span", { className: "name" }, name),
    element("span", { className: "count" }, number(count)),
  );
  return coloured(button, colour);
}

export function drawClasses(before) {
  if (JSON.stringify(before?.classes) === JSON.stringify(state.classes)) return;
  const rows = state.classes.map((own, place) => {
    const pencil = element("button", { className: "quiet rename", onclick: () => rename(own.name) }, "✎");
    pencil.title = pencil.ariaLabel = `Rename ${own.name}`;
    return element("li", {}, classButton(own, place), pencil);
  });
  $("#classes ol").replaceChildren(...rows);
}

let adding = Promise.resolve(); // One after another, so that their numbers follow the typing.

/** The field stays open for the next name, until Enter finds it empty. */
$("#new-class").onsubmit = (event) => {
  event.preventDefault();
  const field = $("#new-class input");
  const name = tidy(field.value);
  field.value = "";
  if (!name) return grid.focus();
  if (exists(name)) return toast(`There is a class “${name}” already.`);
  adding = adding.then(() => change(null, name)).catch((error) => toast(error.message));
};

/** Ask for a name until `use` takes it. */
function ask(question, value, use, remove) {
  const [dialog, field, fault] = ["", " input", " .warning"].map((part) => $(`#asking${part}`));
  const attempt = (work) => work().then(() => dialog.close(), (error) => (fault.textContent = error.message));
  $("#question").textContent = question;
  $("#names").replaceChildren(...(value ? [] : state.classes).map(({ name }) => new Option(name)));
  Object.assign($("#remove"), { hidden: !remove, onclick: () => attempt(remove) });
  $("#cancel").onclick = () => dialog.close();
  $("#asking form").onsubmit = (event) => {
    event.preventDefault();
    attempt(() => use(tidy(field.value)));
  };
  [field.value, fault.textContent] = [value, ""];
  dialog.showModal();
  field.select();
}

export function rename(old) {
  if (!exists(old)) return toast("Move to a picture of that class first, or use the pencil beside it.");
  const isEmpty = !state.classes.find((own) => own.name === old).count;
  const use = async (name) => name === old || change(old, name);
  ask(`Rename “${old}”`, old, use, isEmpty && (() => change(old, null)));
}

/** For classes past the tenth, which have no key, and for new ones. */
export function labelByName() {
  ask("Label as", "", async (name) => {
    if (!exists(name)) await change(null, name);
    answers.label(name);
  });
}
