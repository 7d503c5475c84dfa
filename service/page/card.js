// One result in full: its pictures, probabilities and votes, or a field's objects.

import { DO_NOT_TRUST } from "./constants.js";
import { addRow, byId, copyOf, counted, element, percent } from "./elements.js";
import { count, leading } from "./results.js";

const BARS_SHOWN = 10;

export function showCard(result, classes) {
  const card = copyOf("card");
  const part = (name) => card.querySelector(name);
  part("h2").textContent = result.title;
  if (result.colours) showField(part, result, classes);
  else showImage(part, result, leading(result.entries));
  byId("detail").querySelector("article").replaceWith(card);
}

function distrust(part, why) {
  part(".distrust").hidden = false;
  part(".distrust strong").textContent = `${DO_NOT_TRUST}.`;
  part(".distrust span").textContent = why;
}

function showImage(part, { preview, heat }, entry) {
  part(".message").textContent = entry.error ?? "";
  if (entry.error) return;
  part(".answer").hidden = false;
  part(".answer").classList.toggle("doubted", entry.novel);
  if (entry.novel) distrust(part, "The image is unlike the training images, so even a high probability means nothing.");
  if (preview) part(".preview").src = preview;
  if (heat) part(".heat").src = heat;
  else part(".heat").parentElement.remove();
  part(".label").textContent = entry.label;
  part(".flag").hidden = !entry.review || entry.novel;

  const ranked = Object.entries(entry.probabilities).sort((a, b) => b[1] - a[1]);
  for (const [name, value] of ranked.slice(0, BARS_SHOWN)) {
    addRow(part(".probabilities"), name, element("progress", { value, ariaHidden: "true" }), percent(value));
  }
  const votes = Object.entries(entry.members);
  const agreeing = votes.filter(([, vote]) => vote.label === entry.label).length;
  part("summary").textContent = `${agreeing} of ${votes.length} members agree`;
  part("details").hidden = votes.length < 2;
  part("details").open = entry.review;
  for (const [name, vote] of votes) {
    addRow(part(".votes"), name, vote.label).classList.toggle("dissent", vote.label !== entry.label);
  }
}

function showField(part, { entries, preview, colours }, classes) {
  const [failed, novel] = [count(entries, "failed"), count(entries, "novel")];
  part(".message").textContent = failed ? `${failed} could not be scored. ${leading(entries).error}` : "";
  if (novel) distrust(part, `That goes for ${counted(novel, "object")} unlike the training images. The CSV says which.`);
  part(".field").hidden = false;
  part(".outlined").src = preview;
  for (const name of classes) {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = colours[name];
    addRow(part(".counts"), name, entries.filter((entry) => entry.label === name).length).cells[0].prepend(swatch);
  }
  part(".flags").textContent = `${count(entries, "review")} to review, ${novel} novel`;
}
