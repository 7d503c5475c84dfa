// Names and labels are the user's, so they only ever reach the page as text nodes.

const BARS_SHOWN = 10;
const byId = (id) => document.getElementById(id);
const percent = (fraction) => `${(100 * fraction).toFixed(1)} %`;

let key = ""; // Never stored: a lab's computers are shared.
let modelId = "";
let classes = [];
let waiting = [];
let finished = [];
let working = false;

async function ask(route, options = {}) {
  for (;;) {
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    const reply = await fetch(route, { ...options, headers });
    if (reply.status !== 429) return { status: reply.status, body: await reply.json() };
    await new Promise((wake) => setTimeout(wake, 1000 * (reply.headers.get("Retry-After") ?? 2)));
  }
}

async function connect() {
  try {
    const { status, body } = await ask("model");
    byId("sign-in").hidden = status !== 401;
    byId("drop").hidden = byId("together").hidden = status !== 200;
    if (status === 200) {
      describe(body);
      byId("status").textContent = "";
      byId("pick").focus();
    } else if (status === 401) {
      byId("status").textContent = key ? "That key is wrong." : "This service needs an API key.";
      byId("key").select();
    } else {
      byId("status").textContent = body.error;
    }
  } catch {
    byId("status").textContent = key ? "That key cannot be sent." : "The service does not answer.";
  }
}

function describe(model) {
  [modelId, classes] = [model.model, model.classes];
  const range = (span) => (span ? ` (95 % interval: ${span.map(percent).join(" to ")})` : "");
  byId("recalls").replaceChildren();
  for (const name of classes.filter((name) => Object.hasOwn(model.per_class, name))) {
    const { images, recall, recall_interval } = model.per_class[name];
    const found = `${Math.round(recall * images)} of ${images} found, ${percent(recall)}`;
    addRow(byId("recalls"), name, images ? found + range(recall_interval) : "not judged");
  }
  const item = (textContent) => Object.assign(document.createElement("li"), { textContent });
  byId("warnings").replaceChildren(...model.warnings.map(item));
  const split = model.groups
    ? `${model.groups} groups were kept apart, from ${model.grouping}`
    : "No groups were kept apart";
  const verdict = model.held_out.truth === "teacher" ? "in agreement with its teacher" : "right";
  byId("about").textContent =
    `Model ${model.model}: ${classes.length} classes, ${model.members.length} members. It was ` +
    `${percent(model.accuracy)} ${verdict}${range(model.interval)} on ${model.held_out.images} ` +
    `held-out images. ${split}.`;
}

function newCard(title) {
  const card = byId("card").content.firstElementChild.cloneNode(true);
  card.querySelector(".name").textContent = title;
  return card;
}

// A job is one request: the files of an image, and perhaps one that marks its objects.
function add(jobs) {
  if (byId("drop").hidden) return;
  for (const { files, marks } of jobs) {
    const card = newCard(files.map((file) => file.name).join(", "));
    byId("results").append(card);
    waiting.push({ files, marks, card });
  }
  if (!working) work();
}

const addEach = (files) => add([...files].map((file) => ({ files: [file] })));

async function work() {
  working = true;
  while (waiting.length) {
    report();
    const job = waiting[0];
    const { predictions, fields = [] } = await score(job);
    if (waiting[0] !== job) continue; // It was cleared meanwhile.
    waiting.shift();
    finished.push(...predictions);
    const title = job.card.querySelector(".name").textContent;
    const cards = [...new Set(predictions.map((entry) => entry.scene))].map((scene) => {
      const card = newCard(scene === undefined ? title : `${title}: ${scene}`);
      const entries = predictions.filter((entry) => entry.scene === scene);
      const field = fields.find((field) => (field.scene ?? undefined) === scene);
      if (field) showField(card, field, entries);
      else show(card, entries.find((entry) => entry.error) ?? entries[0]);
      return card;
    });
    job.card.replaceWith(...cards);
  }
  working = false;
  report();
}

async function score({ files, marks }) {
  const failure = (error) => ({
    predictions: [{ name: files[0].name, error, review: true, novel: false, probabilities: {} }],
  });
  const form = new FormData();
  for (const file of files) form.append(files.length > 1 ? "channels" : "images", file);
  if (marks) form.append(/\.(csv|tsv|txt)$/i.test(marks.name) ? "boxes" : "masks", marks);
  try {
    const { status, body } = await ask("explain", { method: "POST", body: form });
    if (status === 401 || body.model !== modelId) {
      return failure("The service now has another model or key. Download what you need, then reload.");
    }
    if (status !== 200) return failure(body.error);
    // A browser escapes quotation marks in the name that it sends.
    if (files.length === 1) for (const entry of body.predictions) entry.name = files[0].name;
    return body;
  } catch {
    return failure("It could not be sent. Zip a Zarr folder first, and see that the service still runs.");
  }
}

function report() {
  const count = (test) => finished.filter(test).length;
  const counts =
    `${count((e) => !e.error)} scored, ${count((e) => e.review && !e.error)} to review, ` +
    `${count((e) => e.novel)} novel, ${count((e) => e.error)} failed`;
  const any = finished.length + waiting.length > 0;
  byId("status").textContent = !any ? "" : waiting.length ? `${counts}, ${waiting.length} to go` : counts;
  byId("download").hidden = !finished.length;
  byId("clear").hidden = !any;
}

function show(card, entry) {
  const part = (name) => card.querySelector(name);
  card.classList.toggle("failed", Boolean(entry.error));
  part(".message").textContent = entry.error ?? "";
  if (entry.error) return;
  part(".answer").hidden = false;
  if (entry.preview) part(".preview").src = entry.preview;
  if (entry.heat_map) part(".heat").src = entry.heat_map;
  else part(".heat").parentElement.remove();
  part(".label").textContent = entry.label;
  part(".review").hidden = !entry.review;
  part(".novel").hidden = !entry.novel;

  const ranked = Object.entries(entry.probabilities).sort((a, b) => b[1] - a[1]);
  for (const [name, value] of ranked.slice(0, BARS_SHOWN)) {
    const bar = Object.assign(document.createElement("progress"), { value, ariaHidden: "true" });
    addRow(part(".probabilities"), name, bar, percent(value));
  }
  const votes = Object.entries(entry.members);
  const agreeing = votes.filter(([, vote]) => vote.label === entry.label).length;
  part("summary").textContent = `${agreeing} of ${votes.length} members agree`;
  part("details").open = entry.review;
  for (const [name, vote] of votes) {
    addRow(part(".votes"), name, vote.label).classList.toggle("dissent", vote.label !== entry.label);
  }
}

function showField(card, field, entries) {
  const part = (name) => card.querySelector(name);
  const count = (test) => entries.filter(test).length;
  const failed = entries.filter((entry) => entry.error);
  part(".message").textContent = failed.length ? `${failed.length} could not be scored. ${failed[0].error}` : "";
  part(".answer").remove();
  part(".field").hidden = false;
  part(".outlined").src = field.preview;
  for (const name of classes) {
    const swatch = Object.assign(document.createElement("span"), { className: "swatch" });
    swatch.style.background = field.colours[name];
    addRow(part(".counts"), name, count((entry) => entry.label === name)).cells[0].prepend(swatch);
  }
  part(".flags").textContent = `${count((e) => e.review && !e.error)} to review, ${count((e) => e.novel)} novel`;
}

function addRow(table, title, ...cells) {
  const row = table.insertRow();
  row.append(Object.assign(document.createElement("th"), { scope: "row", textContent: title }));
  for (const content of cells) row.insertCell().append(content);
  return row;
}

// The table is written here, so that it can be saved after the service has stopped. A test holds it
// to the bytes of `predict`'s, whose escape keeps a spreadsheet from running a cell as a formula.
const FORMULA = /(?:^|(?<=[;\t\r\n]))(?=['" ]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?='*\s)/g;

function cell(value) {
  if (typeof value === "number") return String(value);
  const text = String(value ?? "").replace(FORMULA, "'");
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function download() {
  const header = ["path", "label", "confidence", "review", "novel", "error"];
  const places = ["scene", "object", "xmin", "ymin", "xmax", "ymax"].filter((name) => finished.some((e) => name in e));
  const channels = [...new Set(finished.flatMap((e) => Object.keys(e.channels ?? {})))];
  const rows = finished.map((e) => [
    ...[e.name, e.label, e.confidence?.toFixed(6), e.review, e.novel, e.error],
    ...classes.map((name) => (e.error ? "" : e.probabilities[name]?.toFixed(6))),
    ...places.map((name) => e[name]),
    ...channels.map((name) => e.channels?.[name]),
  ]);
  header.push(...classes.map((name) => `p_${name}`), ...places, ...channels.map((name) => `path_${name}`));
  const lines = [header, ...rows];
  const text = lines.map((line) => `${line.map(cell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "scores.csv" }).click();
  URL.revokeObjectURL(href);
}

function clear() {
  [waiting, finished] = [[], []];
  byId("results").replaceChildren();
  report();
  byId("pick").focus();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  key = byId("key").value.trim();
  connect();
});
byId("pick").addEventListener("click", () => byId("files").click());
byId("files").addEventListener("change", ({ target }) => {
  addEach(target.files);
  target.value = "";
});
byId("field").addEventListener("submit", (event) => {
  event.preventDefault();
  add([{ files: [...byId("channels").files], marks: byId("objects").files[0] }]);
  event.target.reset();
});
byId("download").addEventListener("click", download);
byId("clear").addEventListener("click", clear);
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (event.target.type === "file") return document.body.classList.remove("dragging"); // It takes them itself.
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") addEach(event.dataTransfer.files);
  });
}
connect();
