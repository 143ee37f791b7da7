// The folded stretches of a transcript: a sub-agent's work, or a compaction.

import { fill, fold, h } from "./dom.js";
import { firstLine, sentence } from "./format.js";
import { Tally } from "./reply.js";
import { Rows } from "./rows.js";

export class SpanRow {
  rows = new Rows();
  tally = new Tally();
  subject = "";
  working = true;
  context = null; // set if the context's own events are shown inside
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
    const told = `${this.tally}${this.working}`;
    if (told !== this.told) fill(this.#parts.state, String(this.tally), this.working && h("i.spinner"));
    this.told = told;
    if (this.node.open) this.rows.show(false);
  }
}
