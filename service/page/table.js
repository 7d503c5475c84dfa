// The table is written here, so that it can be saved after the service has stopped. A test holds it
// to the bytes of `predict`'s, whose escape keeps a spreadsheet from running a cell as a formula.

import { element } from "./elements.js";

const FORMULA = /(?:^|(?<=[;\t\r\n]))(?=['" ]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?='*\s)/g;

function cell(value) {
  if (typeof value === "number") return String(value);
  const text = String(value ?? "").replace(FORMULA, "'");
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function download(entries, classes) {
  const header = ["path", "label", "confidence", "review", "novel", "error"];
  const places = ["scene", "object", "xmin", "ymin", "xmax", "ymax"].filter((name) => entries.some((e) => name in e));
  const channels = [...new Set(entries.flatMap((e) => Object.keys(e.channels ?? {})))];
  const rows = entries.map((e) => [
    ...[e.name, e.label, e.confidence?.toFixed(6), e.review, e.novel, e.error],
    ...classes.map((name) => (e.error ? "" : e.probabilities[name]?.toFixed(6))),
    ...places.map((name) => e[name]),
    ...channels.map((name) => e.channels?.[name]),
  ]);
  header.push(...classes.map((name) => `p_${name}`), ...places, ...channels.map((name) => `path_${name}`));
  const lines = [header, ...rows];
  const text = lines.map((line) => `${line.map(cell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  element("a", { href, download: "scores.csv" }).click();
  URL.revokeObjectURL(href);
}
