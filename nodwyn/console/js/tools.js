// A tool call and its result, as one line that unfolds.

import { diffStat, diffView, parseDiff } from "./diff.js";
import { fill, fold, h } from "./dom.js";
import { firstLine, printable } from "./format.js";

const OPEN_DIFF_LINES = 24; // a longer diff starts folded

// For each tool: its verb, and the arguments that the one line shows.
const KNOWN = new Map([
  ["fs-read", ["Read", "path"]],
  ["fs-write", ["Write", "path"]],
  ["fs-edit", ["Edit", "path"]],
  ["fs-search", ["Search", "pattern", "glob"]],
  ["shell-exec", ["Run", "command"]],
  ["delegate", ["Delegate", "task"]],
]);

const STATUS = {
  error: "failed",
  declined: "declined",
  skipped: "not run",
  unknown: "outcome unknown",
};

export const block = (text, kind = "output") => h(`pre.${kind}`, { tabindex: 0 }, printable(text));

export class ToolRow {
  started = false;
  result = null;
  #shown = undefined;
  #state;

  constructor(call, span) {
    this.call = call;
    this.span = span; // the one that it is shown in, if any
  }

  asks(task) {
    return Object.values(parse(this.call.args) ?? {}).includes(task);
  }

  start() {
    this.started = true;
  }

  finish(result) {
    this.result = result;
  }

  build() {
    const args = parse(this.call.args);
    const [verb, ...keys] = KNOWN.get(this.call.name) ?? [this.call.name];
    const told = keys.map((key) => args?.[key]).filter((value) => typeof value === "string");
    const subject = told.join("  ") || this.call.args;
    this.#state = h("span.state");
    const summary = [h("b", verb), h("code.subject", printable(firstLine(subject))), this.#state];
    return fold("tool", summary, () => this.#body(args, keys));
  }

  update() {
    const { result } = this;
    if (!result) return fill(this.#state, this.started && h("i.spinner", { title: "Running" }));
    if (this.#shown === result) return;
    this.#shown = result;
    this.diff = result.diff && parseDiff(result.diff);
    const status = STATUS[result.status];
    fill(
      this.#state,
      this.diff && diffStat(this.diff),
      status && h(`span.${result.status}`, status),
    );
    if (this.diff?.length <= OPEN_DIFF_LINES) this.node.open = true;
    this.node.refresh();
  }

  #body(args, keys) {
    if (this.diff) return diffView(this.diff);
    const isBrief = ([key, value]) => keys.includes(key) && /^.{0,60}$/.test(value);
    const rest = Object.entries(args ?? { arguments: this.call.args }).filter((a) => !isBrief(a));
    const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    return [
      rest.length > 0 &&
        block(rest.map(([key, value]) => `${key}: ${text(value)}`).join("\n"), "arguments"),
      this.result ? block(this.result.text || "(no output)") : h("p.hint", "No result yet."),
    ];
  }
}

function parse(text) {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" ? value : null;
  } catch {
    return null;
  }
}
