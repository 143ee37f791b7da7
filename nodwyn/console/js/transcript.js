// A session's events as rows. Taking an event is cheap; the page changes only in `show`.

import { fold, h } from "./dom.js";
import {
  dotted,
  duration,
  firstLine,
  modelName,
  printable,
  sentence,
  size,
  WHO,
} from "./format.js";
import { markdown } from "./markdown.js";
import { ReplyRow, Tally } from "./reply.js";
import { Rows } from "./rows.js";
import { SpanRow } from "./spans.js";
import { block, ToolRow } from "./tools.js";

const ANSWERS = { yes: "Allowed", always: "Always allowed", no: "Declined" };
const ENDINGS = {
  stopped: "Stopped",
  limit: "Reached a limit",
  crashed: "Interrupted",
  error: "Failed",
};

const byWhom = ({ by }) => (WHO[by] ? ` by ${WHO[by]}` : "");

const folded = (title, text) =>
  fold("handed", [h("b", title), h("span.subject", firstLine(text))], () => markdown(text));

export class Transcript {
  rows = new Rows();
  seq = 0;
  total = new Tally();
  #inspect;
  #spans = new Map(); // by context: the span that shows it. The conversation has none.
  #handovers = new Map(); // by context: the span that takes its opening messages
  #asides = new Map(); // by context: the strategy's last message, and the replies to it
  #replies = new Map(); // unfinished, by request
  #calls = new Map(); // unanswered, by id
  #confirms = new Map();
  #queued = new Map();
  #turn = null;
  #lastReply = "";
  #changed = new Set();

  constructor(inspect) {
    this.#inspect = inspect;
  }

  take(event) {
    if (event.seq && event.seq <= this.seq) return;
    this.seq = event.seq || this.seq;
    event.ctx ??= 0;
    this.#handlers[event.kind]?.(event);
  }

  show(prune) {
    this.rows.show(prune);
    for (const row of this.#changed) if (row.node?.isConnected) row.update();
    this.#changed.clear();
  }

  forgetLiveText() {
    for (const reply of this.#replies.values()) reply.restart();
  }

  #handlers = {
    "session.model": (event) => {
      const { effort } = event.model;
      const chosen = dotted(modelName(event.model), effort && `${effort} effort`);
      this.#notice(event, `Model set to ${chosen}${byWhom(event)}`);
    },
    "session.delegates": (event) =>
      (event.names.length || this.#lastReply) &&
      this.#notice(event, `Helpers: ${event.names.join(", ") || "none"}`),
    "user.queued": (event) => this.#queued.set(event.seq, event.text),
    "user.dropped": (event) =>
      event.queued.forEach((seq) => this.#notice(event, `Not sent: ${this.#queued.get(seq)}`)),
    "user.msg": (event) => {
      const about = dotted(
        event.steer && "Steered the turn",
        event.until && `Until this passes: ${event.until}`,
        WHO[event.by] && `From ${WHO[event.by]}`,
      );
      this.#begin(event, () => h("div.message", h("div", event.text), about && h("p.hint", about)));
    },
    eval: (event) =>
      this.#begin(event, () =>
        h("div.message", h("div", h("code", event.source)), h("p.hint", "Scheme")),
      ),
    attach: (event) =>
      this.#notice(event, `Attached ${event.name} (${size(event.size)}) for ${event.host}`),
    "harness.msg": (event) => this.#strategySaid(event),
    "llm.req": (event) => {
      const reply = this.#add(event, new ReplyRow(event, this.#inspect));
      this.#replies.set(event.seq, reply);
      this.#handovers.delete(event.ctx);
      this.#asides.get(event.ctx)?.push(reply);
    },
    live: (event) => this.#change(event, this.#replies.get(event.req))?.stream(event),
    "llm.resp": (event) => this.#replied(event),
    "llm.error": (event) => {
      this.#change(event, this.#replies.get(event.req))?.fail(event);
      this.#replies.delete(event.req);
    },
    "tool.start": (event) => this.#change(event, this.#calls.get(event.call))?.start(),
    "tool.result": (event) => this.#answered(event),
    "context.narrow": (event) => this.#narrowed(event),
    "context.fold": (event) =>
      this.#spans.get(event.ctx)?.context === event.ctx && this.#close(event),
    confirm: (event) => this.#confirms.set(event.seq, event),
    "confirm.answer": (event) => {
      const { text, topic, detail = "" } = this.#confirms.get(event.confirm);
      // A tool's own row shows what came of a plain answer from this computer.
      if (event.by === "local" && event.answer !== "always" && topic !== "strategy") return;
      const asked = topic === "command" ? firstLine(detail) : text;
      if (event.by) this.#notice(event, `${ANSWERS[event.answer]}${byWhom(event)}: ${asked}`);
    },
    note: (event) => this.#notice(event, event.text),
    output: (event) => event.text.trim() && this.#add(event, { build: () => block(event.text) }),
    "turn.end": (event) => this.#turnEnded(event),
  };

  #add(event, row) {
    (this.#spans.get(event.ctx) ?? this).rows.push(row);
    this.#change(event);
    return row;
  }

  /** Mark a row for redrawing, with the spans around it. */
  #change(event, row) {
    for (let span = this.#spans.get(event.ctx); span; span = span.outer) this.#changed.add(span);
    if (row) this.#changed.add(row);
    return row;
  }

  #notice(event, text) {
    this.#add(event, { build: () => h("p.notice", printable(text)) });
  }

  #begin(event, build) {
    this.#turn ??= { began: event.ts, tally: new Tally() };
    this.#asides.clear();
    this.#add(event, { build });
  }

  #strategySaid(event) {
    const handover = this.#handovers.get(event.ctx);
    const row = { build: () => folded(handover ? "Handed over" : "Strategy", event.text) };
    if (handover) {
      if (handover.context && !handover.subject) this.#replaceCall(handover, event.text);
      handover.subject ||= event.text;
      this.#change(event, handover).rows.push(row);
    } else {
      this.#asides.set(event.ctx, [this.#add(event, row)]);
    }
  }

  /** A span that does what a waiting call asked for stands in that call's place. */
  #replaceCall(span, task) {
    const call = [...this.#calls.values()].find((row) => row.span === span.outer && row.asks(task));
    if (!call) return;
    span.call = (span.outer ?? this).rows.remove(call);
    call.span = span;
  }

  #answered(event) {
    const call = this.#calls.get(event.call);
    if (!call) return;
    this.#calls.delete(event.call);
    this.#change(event, call).finish(event);
    if (call.span?.call !== call || event.text === call.span.lastReply) return;
    const build = () => folded("Answer", event.text);
    this.#change(event, call.span).rows.push({ build });
  }

  #replied(event) {
    const reply = this.#change(event, this.#replies.get(event.req));
    this.#replies.delete(event.req);
    reply.finish(event);
    this.#lastReply = event.content;
    if (this.#spans.get(event.ctx)) this.#spans.get(event.ctx).lastReply = event.content;
    const tallies = [this.total, this.#turn?.tally];
    for (let span = this.#spans.get(event.ctx); span; span = span.outer) tallies.push(span.tally);
    for (const tally of tallies) tally?.add(reply.request, event.usage);
    if (event.calls) this.#asides.delete(event.ctx);
    for (const call of event.calls ?? [])
      this.#calls.set(call.id, this.#add(event, new ToolRow(call, this.#spans.get(event.ctx))));
  }

  /** A helper works inside its span. After any other narrowing the conversation goes on below. */
  #narrowed(event) {
    const outer = this.#spans.get(event.ctx);
    const span = new SpanRow(event.agent ?? "narrowed context", outer);
    if (event.folds || (event.branch && !outer)) span.context = event.seq;
    else span.working = false;
    if (event.lasting && event.agent === "compaction") {
      span.subject = "The work goes on from a handover note";
      // The note was written just before the narrowing, and is what the compaction cost.
      for (const row of this.#asides.get(event.ctx) ?? []) {
        span.rows.push((outer ?? this).rows.remove(row));
        if (row.response) span.tally.add(row.request, row.response.usage);
      }
    }
    this.#asides.delete(event.ctx);
    this.#add(event, span);
    this.#spans.set(event.seq, span.working ? span : outer);
    this.#handovers.set(event.seq, span);
  }

  #close(event) {
    this.#change(event, this.#spans.get(event.ctx)).working = false;
  }

  #turnEnded(event) {
    for (const reply of this.#replies.values()) this.#change(reply.request, reply).abandon();
    for (const [ctx, span] of this.#spans) if (span?.working) this.#close({ ctx });
    const { began, tally } = this.#turn ?? {};
    const took = event.ts - began >= 1 && event.outcome !== "crashed" && duration(event.ts - began);
    const summary = dotted(ENDINGS[event.outcome], String(tally ?? ""), took);
    const answer = event.answer !== this.#lastReply && event.answer;
    const problem = event.outcome !== "stopped" && event.error;
    const build = () =>
      h(
        "div.turn-end",
        answer && markdown(answer),
        problem && h("p.problem", printable(sentence(problem))),
        h("p.hint", summary),
      );
    this.rows.push({ build });
    this.#turn = null;
    for (const open of [this.#replies, this.#handovers, this.#asides]) open.clear();
  }
}
