// What parallel branches did in workspaces of their own, side by side: diff, check and cost.

import { diffStat, diffView, parseDiff } from "./diff.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";

const GIT_HEADING = /^diff --git .* b\/(.*)\n(?:(?!@@ |diff --git ).*\n)*/gm;

export class Attempts {
  #made = [];

  /** An `observed` event. Gives a row once one of the workspaces is kept. */
  observe({ key, value, error, branch }) {
    const [primitive, workspace] = key.split(" ");
    const attempt = this.#in(branch);
    if (error) return null;
    if (primitive === "keep-workspace") return this.row(Number(workspace));
    if (primitive === "new-workspace" && branch) this.#made.push({ workspace: value, branch });
    else if (primitive === "changes" && attempt) attempt.diff = value;
    else if (primitive === "check-until" && attempt) attempt.passed = value.passed;
    return null;
  }

  /** A helper has begun in this branch. */
  helped(branch, span) {
    const attempt = this.#in(branch);
    if (attempt) attempt.span ??= span;
  }

  /** Of the attempts since the last such row, if there are several. */
  row(kept) {
    const made = this.#made.splice(0).sort((a, b) => a.workspace - b.workspace);
    const cards = () => made.map((attempt) => card(attempt, attempt.workspace === kept));
    return made.length > 1 && { build: () => h("div.attempts", cards()) };
  }

  #in(branch) {
    return this.#made.findLast((attempt) => attempt.branch === branch);
  }
}

function card({ workspace, span, diff, passed }, isKept) {
  const lines = diff && parseDiff(diff.replace(GIT_HEADING, "$1\n"));
  const check = passed ? h("ins", "check passed") : passed === false && h("del", "check failed");
  const title = sentence(span?.title ?? `workspace ${workspace}`);
  return h(
    isKept ? "section.attempt.kept" : "section.attempt",
    h("div.named", h("b", title), isKept && h("span.chip.accent", "kept")),
    h("p.state", check && h("span.stat", check), lines && diffStat(lines)),
    span && h("p.hint", String(span.tally)),
    lines ? diffView(lines) : diff === "" && h("p.hint", "It changed nothing."),
  );
}
