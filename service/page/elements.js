// Names and labels are the user's, so they only ever reach the page as text nodes.

export const byId = (id) => document.getElementById(id);
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const copyOf = (template) => document.importNode(byId(template).content.firstElementChild, true);
export const percent = (fraction) => `${(100 * fraction).toFixed(1)}\u00a0%`;
export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;

export function addRow(table, title, ...cells) {
  const row = table.insertRow();
  row.append(element("th", { scope: "row", textContent: title }));
  for (const content of cells) row.insertCell().append(content);
  return row;
}

// A screen reader speaks a live region each time that it is written to.
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}
