// A question that waits for a person.

import { diffView, isDiff, parseDiff } from "./diff.js";
import { h } from "./dom.js";
import { printable } from "./format.js";
import { block } from "./tools.js";

export function confirmCard({ seq, text, detail, always }, answer) {
  const button = (kind, value, label) => h(`button${kind}`, { onclick: () => answer(value) }, label);
  return h(
    "section.confirm",
    { role: "group", "aria-label": "Question", "data-seq": seq },
    h("p", printable(text)),
    detail && (isDiff(detail) ? diffView(parseDiff(detail)) : block(detail)),
    h(
      "div.actions",
      button(".primary", "yes", "Allow"),
      always && button("", "always", "Always"),
      button("", "no", "Decline"),
      always && h("span.hint", `Always covers ${printable(always)}`),
    ),
  );
}
