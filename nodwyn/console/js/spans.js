// The folded stretches of a transcript: a sub-agent's work, or a compaction.

import { fill, fold, h } from "./dom.js";
import { firstLine, sentence } from "./format.js";
import { labels } from "./labels.js";
import { Tally } from "./reply.js";
import { Rows } from "./rows.js";

export class SpanRow {
  rows = new Rows();
  tally = new Tally();
  subject = "";
  working = true;
  context = null; // set if the context's own events are shown inside
  call = null; // the tool call that it answers, if that is known
  lastReply = null; // which is not shown twice if it is also the answer
  #parts = null;

  constructor(title, outer) {
    this.title = title;
    this.outer = outer;
  }

  build() {
    this.#parts = { subject: h("span.subject"), state: h("span.state") };
    const summary = [h("b", sentence(this.title)), Object.values(this.#parts)];
    return fold("span", summary, () => {
      this.rows.show(false);
      return this.rows.node;
    });
  }

  update() {
    this.#parts.subject.textContent = firstLine(this.subject);
    const problem = labels.statuses[this.call?.result?.status];
    const used = this.tally.toString(true);
    const told = `${used}${this.working}${problem}`;
    if (told !== this.told) {
      const mark = this.working ? h("i.spinner") : problem && h("span.error", problem);
      fill(this.#parts.state, used, mark);
    }
    this.told = told;
    if (this.node.open) this.rows.show(false);
  }
}
