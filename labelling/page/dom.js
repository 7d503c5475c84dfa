// Small helpers for the document. Text is only ever set as text.

export const $ = (selector) => document.querySelector(selector);
export const buttonFor = (action) => $(`[data-do="${action}"]`);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function coloured(made, colour) {
  made.style.setProperty("--class", colour ?? "");
  return made;
}

/** Show some text in an element, or hide it if there is none. */
export function show(selector, text) {
  Object.assign($(selector), { textContent: text ?? "", hidden: !text });
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

let fading;

export function toast(message) {
  // An open dialog covers everything else.
  ($("dialog[open]") ?? document.body).append($("#toast"));
  $("#toast").textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => ($("#toast").textContent = ""), 2000 + 50 * message.length);
}
