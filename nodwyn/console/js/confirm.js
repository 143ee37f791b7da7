// A question that waits for a person.

import { diffView, isDiff, parseDiff } from "./diff.js";
import { h } from "./dom.js";
import { printable } from "./format.js";
import { block } from "./tools.js";

const PLAINLY_VISIBLE_LINES = 8;

export function confirmCard({ seq, topic, text, detail, always }, answer) {
  // The second half of a double click must not answer the next question, in the same place.
  const button = (kind, value, label) =>
    h(`button${kind}`, { value, onclick: (click) => click.detail < 2 && answer(value) }, label);
  const covered =
    always && (always === detail ? "just this command" : h("code", printable(always)));
  const lines = detail?.trimEnd().split("\n").length;
  return h(
    "section.confirm",
    { role: "group", "aria-label": "Question", "data-seq": seq },
    h(text.includes("\n") ? "p.long" : "p", printable(text)),
    detail && (isDiff(detail) ? diffView(parseDiff(detail)) : block(detail)),
    lines > PLAINLY_VISIBLE_LINES && h("p.hint", `${lines} lines. Scroll to read them all.`),
    h(
      "div.actions",
      button(".primary", "yes", topic === "strategy" ? "Yes" : "Allow"),
      always && button("", "always", "Always"),
      button("", "no", topic === "strategy" ? "No" : "Decline"),
      always && h("span.hint", "Always covers ", covered),
    ),
  );
}
