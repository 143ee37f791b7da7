// Choosing a task's helpers, with the sentence on what that lets leave this computer.

import { h } from "./dom.js";
import { chips, tick } from "./forms.js";

export function helpersField(models, ticked) {
  // In a task, `control` means the task's own model, so the default helps only by another name.
  const boxes = models
    .filter((model) => model.name !== "control")
    .map((model) => ({
      model,
      box: h("input", { type: "checkbox", checked: ticked.includes(model.name) }),
    }));
  const node = h(
    "fieldset",
    h("legend", "Helpers"),
    h(
      "p.hint",
      boxes.length
        ? "The task's model may hand work to a ticked model. The task, and whatever that helper reads, may then reach the helper's provider."
        : "Add a named model in Settings, and a task's model can hand work to it.",
    ),
    boxes.map(({ model, box }) =>
      tick(box, model.name, chips(model.labels), h("span.hint", model.host)),
    ),
  );
  node.chosen = () => boxes.filter(({ box }) => box.checked).map(({ model }) => model.name);
  return node;
}
