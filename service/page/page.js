// Joins the controls to the queue, and keeps the bar at the top true.

import { describe } from "./about.js";
import { byId, counted, say } from "./elements.js";
import { dropped, imagesAmong, uploadOf } from "./files.js";
import * as grid from "./grid.js";
import { Queue } from "./queue.js";
import { count } from "./results.js";
import { useKey } from "./service.js";
import { download } from "./table.js";

let described = null;
let reporting = false;
let adding = Promise.resolve();

const queue = new Queue((job) => {
  if (job) grid.draw(job);
  if (!reporting) setTimeout(report); // Once for the thousand files of a folder.
  reporting = true;
});

function report() {
  reporting = false;
  const { jobs, model } = queue;
  const waiting = jobs.filter((job) => !job.reply).length;
  reportHindrance(queue.hindrance, waiting);
  const isStarting = jobs.length && (byId("run").hidden || model !== described);
  if (model !== described) {
    describe(model);
    grid.offerClasses(model.classes);
    if (!described && !jobs.length) byId("pick").focus();
    described = model;
  }
  const entries = grid.entries();
  const [scored, review, novel, failed] = ["scored", "review", "novel", "failed"].map((mark) => count(entries, mark));
  const counts = [`${scored} scored`, `${review} to review`, `${novel} novel`, `${failed} failed`];
  if (waiting) counts.push(`${waiting} to go`);
  say("status", counts.map((text) => text.replaceAll(" ", "\u00a0")).join(", "));
  Object.assign(byId("progress"), { max: jobs.length || 1, value: jobs.length - waiting, hidden: !waiting });
  document.title = waiting ? `${queue.hindrance ? "Stopped, " : ""}${waiting} to go · bioensemble` : "bioensemble";
  byId("run").hidden = byId("filters").hidden = !jobs.length;
  byId("retry-failed").hidden = !jobs.some((job) => job.reply?.error);
  grid.filter();
  // On a phone, what stands above them fills the screen.
  if (isStarting) byId("results").firstElementChild.scrollIntoView({ block: "nearest" });
}

function reportHindrance(hindrance, waiting) {
  const { text = "", needs } = hindrance ?? {};
  const asksAnew = needs === "key" && (byId("hindrance").hidden || byId("sign-in").hidden);
  const kept = waiting ? ` The ${waiting === 1 ? "waiting file is" : `${waiting} waiting files are`} kept.` : "";
  say("notice", text && text + kept + (needs ? "" : " This page keeps trying."));
  byId("hindrance").hidden = !hindrance;
  byId("sign-in").hidden = needs !== "key";
  byId("rescore").hidden = needs !== "start";
  byId("retry").hidden = Boolean(needs);
  if (asksAnew) byId("key").focus();
}

// One addition follows another, so that each knows of the files before it.
function add(listing) {
  adding = adding.then(async () => {
    const { jobs, skipped = 0 } = await listing;
    let known = 0;
    for (const job of jobs) known += !(await queue.add(job));
    const notes = [known && `${counted(known, "file")} already here`, skipped && counted(skipped, "other file")];
    const leftOut = notes.filter(Boolean).join(" and ");
    say("left-out", (jobs.length ? "" : "No image was found. ") + (leftOut && `Left out: ${leftOut}.`));
    if (jobs.length) byId("classes").open = false;
  });
}

async function eachAlone(uploads) {
  const { images, skipped } = await imagesAmong(await uploads);
  return { jobs: images.map((image) => ({ files: [image] })), skipped };
}

const on = (id, type, listener) => byId(id).addEventListener(type, listener);
const agreed = (question) => confirm(`${question} The results stay only in a CSV that you have downloaded.`);

for (const [button, input] of [["pick", "files"], ["pick-folder", "folder"]]) {
  on(button, "click", () => byId(input).click());
  on(input, "change", ({ target }) => {
    add(eachAlone([...target.files].map(uploadOf)));
    target.value = "";
  });
}
on("field", "submit", (event) => {
  event.preventDefault();
  const [files, [marks]] = ["channels", "objects"].map((id) => [...byId(id).files].map(uploadOf));
  add({ jobs: [{ files, marks }] });
  event.target.reset();
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    const isOurs = event.target.type !== "file" && event.dataTransfer.types.includes("Files");
    document.body.classList.toggle("dragging", isOurs && type === "dragover");
    if (!isOurs) return;
    event.preventDefault();
    if (type === "drop") add(eachAlone(dropped(event.dataTransfer)));
  });
}

on("sign-in", "submit", (event) => {
  event.preventDefault();
  useKey(byId("key").value);
  event.target.reset();
  queue.retry();
});
on("retry", "click", () => queue.retry());
on("retry-failed", "click", () => queue.retryFailed());
on("rescore", "click", () => agreed("Replace every result with the new model's?") && queue.startAgain());
on("download", "click", () => download(grid.entries(), queue.model?.classes ?? []));
on("clear", "click", () => {
  if (!agreed(`Remove ${counted(queue.jobs.length, "file")} from this page?`)) return;
  grid.empty();
  queue.clear();
  say("left-out", "");
  byId("pick").focus();
});
addEventListener("beforeunload", (event) => queue.jobs.length && event.preventDefault());

queue.run();
