// The top of the page: what the model is, and how well it did.

import { addRow, byId, counted, element, percent } from "./elements.js";

const range = (span) => (span ? ` (95\u00a0% interval: ${span.map(percent).join(" to ")})` : "");

export function describe(model) {
  const split = model.groups
    ? `${model.groups} groups were kept apart, from ${model.grouping}`
    : "No groups were kept apart";
  const verdict = model.held_out.truth === "teacher" ? "in agreement with its teacher" : "right";
  byId("about").textContent =
    `Model ${model.model}: ${model.classes.length} classes, ${counted(model.members.length, "member")}. It was ` +
    `${percent(model.accuracy)} ${verdict}${range(model.interval)} on ${model.held_out.images} held-out images. ${split}.`;
  byId("warnings").replaceChildren(...model.warnings.map((textContent) => element("li", { textContent })));

  const judged = model.classes.filter((name) => Object.hasOwn(model.per_class, name));
  byId("classes").hidden = !judged.length;
  byId("recalls").replaceChildren();
  for (const name of judged) {
    const { images, recall, recall_interval } = model.per_class[name];
    const found = `${Math.round(recall * images)} of ${images} found, ${percent(recall)}`;
    addRow(byId("recalls"), name, images ? found + range(recall_interval) : "not judged");
  }
}
