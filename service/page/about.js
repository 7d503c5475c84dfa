// The top of the page: what the model is, and how well it did.

import { addRow, byId, counted, element, percent } from "./elements.js";

const TILES_ONLY =
  "This model answers for a whole patient or slide, but this page scores each tile alone, and a tile's label is no " +
  "diagnosis. For that answer use bioensemble predict, or send all the tiles in one request to /predict.";

const range = (span) => (span ? ` (95\u00a0% interval: ${span.map(percent).join(" to ")})` : "");

const split = ({ groups, grouping }) =>
  groups ? `Groups were kept apart: ${groups}, from ${grouping}.` : "No groups were kept apart.";

function screening({ positive, measure, target }, sides) {
  const measured = Object.entries(sides).map(([name, side]) => `${name} was ${percent(side.recall)}`);
  return (
    `It screens for ${positive.join(" or ")}, with a cut-off that was set for a ${measure} of ${percent(target)}, ` +
    `so a label need not be the likeliest class.${measured.length ? ` Its ${measured.join(", and its ")}.` : ""}`
  );
}

export function describe(model) {
  const verdict = model.held_out.truth === "teacher" ? "in agreement with its teacher" : "right";
  const unit = (byId("unit").textContent = model.bags ? "groups" : "images");
  byId("about").textContent =
    `Model ${model.model}: ${model.classes.length} classes, ${counted(model.members.length, "member")}. It was ` +
    `${percent(model.accuracy)} ${verdict}${range(model.interval)} on ${model.held_out.images} held-out ${unit}.`;
  if (model.cutoff && !model.bags) byId("about").append(` ${screening(model.cutoff, model.held_out.sides ?? {})}`);
  // As `info` gives them. A model of format 2 has none, and records only its groups.
  const caveats = model.warnings.length ? model.warnings : [split(model)];
  const warnings = model.bags ? [TILES_ONLY, ...caveats] : caveats;
  byId("warnings").replaceChildren(...warnings.map((textContent) => element("li", { textContent })));

  const judged = model.classes.filter((name) => Object.hasOwn(model.per_class, name));
  byId("classes").hidden = !judged.length;
  byId("recalls").replaceChildren();
  for (const name of judged) {
    const { images, recall, recall_interval } = model.per_class[name];
    const found = `${Math.round(recall * images)} of ${images} found, ${percent(recall)}`;
    addRow(byId("recalls"), name, images ? found + range(recall_interval) : "not judged");
  }
}
