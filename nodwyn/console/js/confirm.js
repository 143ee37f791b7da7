// A question that waits for a person.

import { diffView, isDiff, parseDiff } from "./diff.js";
import { h } from "./dom.js";
import { printable } from "./format.js";
import { input } from "./forms.js";
import { block } from "./tools.js";

const PLAINLY_VISIBLE_LINES = 8;

/** `answer` is given the answer, and with a no the reason, if one was typed. */
export function confirmCard({ seq, topic, text, detail, always, everywhere }, answer) {
  const why = "Why not? The model is told.";
  const reason = input("", { placeholder: why, "aria-label": "Reason for declining" });
  const give = (value) => answer(value, (value === "no" && reason.value.trim()) || undefined);
  reason.onkeydown = ({ key, isComposing }) =>
    key === "Enter" && !isComposing && reason.value.trim() && give("no");
  // The second half of a double click must not answer the next question, in the same place.
  const button = (kind, value, label) =>
    h(`button${kind}`, { value, onclick: (click) => click.detail < 2 && give(value) }, label);
  const covered =
    always && (always === detail ? "just this command" : h("code", printable(always)));
  const lines = detail?.trimEnd().split("\n").length;
  const yes = topic === "strategy" ? "Yes" : everywhere ? "This task" : "Allow";
  return h(
    "section.confirm",
    { role: "group", "aria-label": "Question", "data-seq": seq },
    h(text.includes("\n") ? "p.long" : "p", printable(text)),
    detail && (isDiff(detail) ? diffView(parseDiff(detail)) : block(detail)),
    lines > PLAINLY_VISIBLE_LINES && h("p.hint", `${lines} lines. Scroll to read them all.`),
    always && !everywhere && h("p.hint", "Always covers ", covered, ", in this project."),
    h(
      "div.actions",
      button(".primary", "yes", yes),
      always && button("", "always", everywhere ? "This project" : "Always"),
      everywhere && button("", "everywhere", "Always"),
      button("", "no", topic === "strategy" ? "No" : "Decline"),
      !["attach", "model"].includes(topic) && reason,
    ),
  );
}
