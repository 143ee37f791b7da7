// A question that waits for a person.

import { diffView, isDiff, parseDiff } from "./diff.js";
import { fold, h } from "./dom.js";
import { printable } from "./format.js";
import { input } from "./forms.js";
import { block } from "./tools.js";

const PLAINLY_VISIBLE_LINES = 8;

/** `answer` is given the answer, and the reason for a no or the plan as it was edited. */
export function confirmCard({ seq, topic, text, detail, always, everywhere }, helper, answer) {
  const isPlan = topic === "plan";
  const why = isPlan ? "Or say what to change" : "Why not? The model is told.";
  const reason = input("", { placeholder: why, "aria-label": "Reason for declining" });
  const plan = isPlan && h("textarea", { rows: 8, "aria-label": "Plan" }, detail);
  const edited = () => plan && plan.value.trim() !== detail.trim() && plan.value;
  const give = (value) =>
    answer(value, (value === "no" ? reason.value.trim() : edited()) || undefined);
  reason.onkeydown = ({ key, isComposing }) =>
    key === "Enter" && !isComposing && reason.value.trim() && give("no");
  // The second half of a double click must not answer the next question, in the same place.
  const button = (kind, value, label) =>
    h(`button${kind}`, { value, onclick: (click) => click.detail < 2 && give(value) }, label);
  const covered =
    always && (always === detail ? "just this command" : h("code", printable(always)));
  const lines = !isPlan && detail?.trimEnd().split("\n").length;
  const isQuestion = isPlan || topic === "strategy";
  const yes = isQuestion ? "Yes" : everywhere ? "This task" : "Allow";
  return h(
    "section.confirm",
    { role: "group", "aria-label": "Question", "data-seq": seq },
    h(text.includes("\n") ? "p.long" : "p", printable(text)),
    helper && h("p.hint.clip", `A helper asks: ${printable(helper)}`),
    isPlan && fold("edit", "Edit the plan", () => plan),
    !isPlan && detail && (isDiff(detail) ? diffView(parseDiff(detail)) : block(detail)),
    lines > PLAINLY_VISIBLE_LINES && h("p.hint", `${lines} lines. Scroll to read them all.`),
    always && !everywhere && h("p.hint", "Always covers ", covered, ", in this project."),
    h(
      "div.actions",
      button(".primary", "yes", yes),
      always && button("", "always", everywhere ? "This project" : "Always"),
      everywhere && button("", "everywhere", "Every project"),
      button("", "no", isQuestion ? "No" : "Decline"),
      !["attach", "model"].includes(topic) && reason,
    ),
  );
}
