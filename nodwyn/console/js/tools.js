// A tool call and its result, as one line that unfolds.

import { diffStat, diffView, parseDiff } from "./diff.js";
import { fill, fold, h } from "./dom.js";
import { firstLine, plural, printable } from "./format.js";
import { labels } from "./labels.js";

const OPEN_DIFF_LINES = 24; // a longer diff starts folded
const RUNNING_LINES = 12;
const LEFT_RUNNING = "It was left running. Background jobs, in the ⋯ menu, lists and ends it.";

export const block = (text, kind = "output") => h(`pre.${kind}`, { tabindex: 0 }, printable(text));

export class ToolRow {
  started = false;
  result = null;
  changesShown = false; // by a row of their own, file by file
  inFull = false; // its output is what a person asked to see
  #printed = ""; // the end of what it has printed, while it runs
  #shown = undefined;
  #opened = false; // to show what it prints
  #state;

  constructor(call, span, byStrategy = false) {
    this.call = call;
    this.span = span; // the one that it is shown in, if any
    this.byStrategy = byStrategy;
  }

  /** What a strategy read of the project, put as a call and its result. */
  static observed({ shown: [name, subject], value, error }) {
    const row = new ToolRow({ name, args: subject }, null, true);
    const files = Array.isArray(value) && [plural(value.length, "file"), ...value].join("\n");
    row.finish({ text: files || String(value), status: error ? "error" : "ok" });
    return row;
  }

  start() {
    this.started = true;
  }

  print(text) {
    this.#printed = (this.#printed + text).split("\n").slice(-RUNNING_LINES - 1).join("\n");
  }

  finish(result) {
    this.result = result;
  }

  build() {
    const args = parse(this.call.args);
    const { name } = this.call;
    const label = Object.hasOwn(labels.tools, name) ? labels.tools[name] : { verb: name };
    const given = Object.keys(args ?? {});
    const keys = label.subject ?? (given.length === 1 ? given : []);
    const told = keys.map((key) => args?.[key]).filter((value) => typeof value === "string");
    const subject = told.join("  ") || this.call.args;
    this.#state = h("span.state");
    const summary = [
      this.byStrategy && h("span.chip", "strategy"),
      h("b", label.verb),
      h("code.subject", printable(firstLine(subject))),
      this.#state,
    ];
    return fold("tool", summary, () => this.#body(args, keys));
  }

  update() {
    const { result } = this;
    if (!result) {
      if (this.#printed) {
        this.#opened ||= this.node.open = true; // once, so that a person can fold it again
        this.node.refresh();
      }
      const spinner = this.started && h("i.spinner", { title: "Running" });
      return fill(this.#state, spinner, h("span.unknown.unfinished", "interrupted"));
    }
    if (this.#shown === result) return;
    this.#shown = result;
    this.diff = !this.changesShown && result.diff ? parseDiff(result.diff) : null;
    const status = result.exit ? `exit ${result.exit}` : labels.statuses[result.status];
    fill(
      this.#state,
      this.diff && diffStat(this.diff),
      status && h(`span.${result.status}`, status),
      this.#wasLeftRunning && "in the background",
    );
    if (this.inFull || this.diff?.length <= OPEN_DIFF_LINES) this.node.open = true;
    else if (this.#opened) this.node.open = false;
    this.node.refresh();
  }

  /** Its result then only tells the model how to read and end it. */
  get #wasLeftRunning() {
    const { call, result } = this;
    const isOpenEnded = result && (result.status ?? "ok") === "ok" && result.exit === undefined;
    return call.name === "shell-exec" && isOpenEnded && parse(call.args)?.background;
  }

  #body(args, keys) {
    if (this.diff && !this.result.trailer) return diffView(this.diff);
    const isBrief = ([key, value]) => keys.includes(key) && /^.{0,60}$/.test(value);
    const rest = Object.entries(args ?? { arguments: this.call.args }).filter((a) => !isBrief(a));
    const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    const output = this.result ? this.result.text || "(no output)" : this.#printed;
    const remark = this.#wasLeftRunning ? LEFT_RUNNING : !output && "No result yet.";
    return [
      rest.length > 0 &&
        block(rest.map(([key, value]) => `${key}: ${text(value)}`).join("\n"), "arguments"),
      remark ? h("p.hint", remark) : block(output),
      this.diff && diffView(this.diff),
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
