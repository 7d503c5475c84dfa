// The results as small tiles, and the filters over them.

import { showCard } from "./card.js";
import { DO_NOT_TRUST } from "./constants.js";
import { byId, copyOf, counted, percent } from "./elements.js";
import { count, leading, MARKS, release, resultsOf } from "./results.js";

const filters = byId("filters").elements;
const byJob = new Map(); // In the jobs' order.
let opened = null;

const results = () => [...byJob.values()].flat();
export const entries = () => results().flatMap((result) => result.entries);

export function draw(job) {
  const [old, fresh] = [byJob.get(job) ?? [], resultsOf(job)];
  for (const result of fresh) result.tile = tileOf(result);
  const tiles = fresh.map(({ tile }) => tile);
  const hadFocus = old.some(({ tile }) => tile === document.activeElement);
  if (old.length) old[0].tile.before(...tiles);
  else byId("results").append(...tiles);
  byJob.set(job, fresh);
  old.forEach(discard);
  if (hadFocus) tiles[0].focus();
  if (byId("detail").open && old.includes(opened)) open(fresh[0]);
}

export function empty() {
  results().forEach(discard);
  byJob.clear();
  byId("filters").reset();
}

export function offerClasses(classes) {
  filters.label.replaceChildren(filters.label.options[0], ...classes.map((name) => new Option(name, name)));
}

export function filter() {
  const [mark, label, text] = [filters.mark.value, filters.label.value, filters.text.value.trim().toLowerCase()];
  const fits = (entry) => (!mark || MARKS[mark](entry)) && (!label || entry.label === label);
  const all = results();
  let shown = 0;
  for (const { tile, title, entries } of all) {
    const fitting = title.toLowerCase().includes(text) && entries.some(fits);
    tile.toggleAttribute("hidden", !fitting);
    shown += fitting;
  }
  byId("shown").textContent = shown < all.length ? `${shown} of ${all.length} shown` : "";
}

function discard(result) {
  result.tile.remove();
  release(result);
}

function tileOf(result) {
  const tile = copyOf("tile");
  const part = (name) => tile.querySelector(name);
  const [kind, headline, remark] = result.colours ? aboutField(result.entries) : aboutImage(leading(result.entries));
  tile.classList.add(kind);
  tile.title = [result.title, headline, remark].join("\n");
  part(".headline").textContent = headline;
  part(".remark").textContent = remark;
  part(".name bdi").textContent = result.title.split("/").at(-1);
  if (result.preview) Object.assign(part("img"), { src: result.preview, hidden: false });
  tile.addEventListener("click", () => open(result));
  return tile;
}

function aboutImage(entry) {
  if (entry.waiting) return ["waiting", "Waiting", ""];
  if (entry.error) return ["failed", "Failed", entry.error];
  if (entry.novel) return ["novel", DO_NOT_TRUST, entry.label];
  if (entry.review) return ["review", entry.label, `Review: ${percent(entry.confidence)}`];
  return ["sure", entry.label, percent(entry.confidence)];
}

function aboutField(entries) {
  const [objects, novel] = [counted(entries.length, "object"), count(entries, "novel")];
  if (2 * novel >= entries.length) return ["novel", DO_NOT_TRUST, `${novel} of ${objects}`];
  const doubtful = entries.filter((entry) => entry.review || entry.novel).length;
  return doubtful ? ["review", objects, `${doubtful} to look at`] : ["sure", objects, ""];
}

function open(result) {
  opened = result;
  showCard(result, [...filters.label.options].slice(1).map(({ value }) => value));
  if (!byId("detail").open) byId("detail").showModal();
}

function step(by) {
  const shown = results().filter((result) => result === opened || !result.tile.hidden);
  open(shown.at((shown.indexOf(opened) + by) % shown.length));
}

filters.mark.querySelector("[value=novel]").text = `Novel: ${DO_NOT_TRUST}`;
for (const type of ["input", "change"]) byId("filters").addEventListener(type, filter);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
byId("detail").addEventListener("keydown", ({ key }) => {
  if (key === "ArrowLeft" || key === "ArrowRight") step(key === "ArrowLeft" ? -1 : 1);
});
byId("detail").addEventListener("close", () => opened.tile.focus());
