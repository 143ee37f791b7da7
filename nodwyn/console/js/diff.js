// Unified diffs, with line numbers.

import { h } from "./dom.js";
import { plural, printable } from "./format.js";

// Limit on a diff that the console shows at once: a button shows more.
export const MAX_DIFF_LINES = 1000;

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;

export const isDiff = (text) => /^--- .*\n\+\+\+ .*\n@@ /.test(text);

/** Hunks are counted out, since a removed line "-- x" looks like a file's heading. */
export function parseDiff(text) {
  const lines = [];
  let [before, after, beforeLeft, afterLeft] = [0, 0, 0, 0];
  for (const line of printable(text).replace(/\n$/, "").split("\n")) {
    const hunk = HUNK.exec(line);
    if (hunk) {
      [before, beforeLeft, after, afterLeft] = hunk.slice(1).map((count) => Number(count ?? 1));
      if (lines.at(-1)?.number !== undefined) lines.push({ kind: "gap", text: "⋯" });
    } else if (beforeLeft + afterLeft > 0 && /^[-+ ]/.test(line)) {
      const kind = { "+": "added", "-": "removed", " ": "same" }[line[0]];
      lines.push({ kind, number: kind === "removed" ? before : after, text: line });
      if (kind !== "added") [before, beforeLeft] = [before + 1, beforeLeft - 1];
      if (kind !== "removed") [after, afterLeft] = [after + 1, afterLeft - 1];
    } else if (lines.length || !/^(---|\+\+\+) /.test(line)) {
      lines.push({ kind: "gap", text: line });
    }
  }
  // Where a long diff was cut short, its last hunk's heading still says how long that was.
  const exact = beforeLeft + afterLeft <= 0 || !before || !after;
  return Object.assign(lines, { unseen: afterLeft - beforeLeft, exact });
}

export const stat = (added, removed) =>
  h("span.stat", h("ins", `+${added}`), " ", h("del", `−${removed}`));

export function diffStat(lines) {
  const count = (kind) => lines.filter((line) => line.kind === kind).length;
  const [grown, shrunk] = [Math.max(lines.unseen, 0), Math.max(-lines.unseen, 0)];
  return [!lines.exact && "at least", stat(count("added") + grown, count("removed") + shrunk)];
}

export const diffView = (lines) => h("div.diff", { tabindex: 0 }, h("div", page(lines)));

function page(lines) {
  const rest = lines.slice(MAX_DIFF_LINES);
  const more = h("button.plain.small", `Show more of the ${plural(rest.length, "line")} left`);
  more.onclick = () => more.replaceWith(...page(rest));
  const shown = lines
    .slice(0, MAX_DIFF_LINES)
    .map((line) => h(`div.${line.kind}`, { "data-number": line.number ?? "" }, line.text));
  return rest.length ? [...shown, more] : shown;
}
