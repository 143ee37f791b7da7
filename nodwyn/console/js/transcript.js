// A session's events as rows. Taking an event is cheap; the page changes only in `show`.

import { AttachmentRow, preview } from "./attachments.js";
import { Attempts } from "./attempts.js";
import { changesRow } from "./changes.js";
import { fold, h, iconButton } from "./dom.js";
import { asTyped, dotted, duration, firstLine, printable, sentence } from "./format.js";
import { fromDevice, labels } from "./labels.js";
import { markdown } from "./markdown.js";
import { noticeOf, noticeRow } from "./notices.js";
import { ReplyRow, Tally } from "./reply.js";
import { Rows } from "./rows.js";
import { SpanRow } from "./spans.js";
import { block, ToolRow } from "./tools.js";

const SERVER_FAULTS = ["auth", "key", "unreachable"];

const folded = (title, text) =>
  fold("handed", [h("b", title), h("span.subject", firstLine(text))], () => markdown(text));

export class Transcript {
  rows = new Rows();
  seq = 0;
  total = new Tally();
  queued = new Map(); // the events of messages that wait, by seq
  todo = []; // the items of a strategy's to-do list
  #actions;
  #spans = new Map(); // by context: the span that shows it. The conversation has none.
  #handovers = new Map(); // by context: the span that takes its opening messages
  #asides = new Map(); // by context: the strategy's last message or helper, and what followed
  #replies = new Map(); // unfinished, by request
  #latest = new Map(); // by context: its last reply, which a strategy may revise
  #calls = new Map(); // unanswered, by id
  #confirms = new Map();
  #messages = new Map(); // the rows of what a person said, by seq
  #attached = new Map(); // the rows of files that no message has followed yet, by seq
  #attempts = new Attempts();
  #turn = null;
  #lastReply = "";
  #changed = new Set();

  /** `call` calls a method on the task, `inspect` shows a request, and `rewind` goes back. */
  constructor(actions) {
    this.#actions = actions;
  }

  take(event) {
    if (event.seq && event.seq <= this.seq) return;
    this.seq = event.seq || this.seq;
    event.ctx ??= 0;
    if (Object.hasOwn(this.#handlers, event.kind)) this.#handlers[event.kind](event);
    else this.#add(event, noticeOf(event));
  }

  show(prune) {
    this.rows.show(prune);
    for (const row of this.#changed) if (row.node?.isConnected) row.update();
    this.#changed.clear();
  }

  get inTurn() {
    return this.#turn !== null;
  }

  /** The helper that works in this context, if any. */
  helperIn(ctx) {
    const span = this.#spans.get(ctx);
    return span && dotted(sentence(span.title), ...span.tally.models, firstLine(span.subject));
  }

  forgetLiveText() {
    for (const reply of this.#replies.values()) reply.restart();
  }

  #handlers = {
    "session.delegates": (event) =>
      (event.names.length || this.#messages.size) && this.#add(event, noticeOf(event)),
    "user.queued": (event) => this.queued.set(event.seq, event),
    "user.dropped": (event) => {
      for (const seq of event.queued) {
        this.#notice(event, `Not sent: ${asTyped(this.queued.get(seq).text)}`);
        this.queued.delete(seq);
      }
    },
    "user.msg": (event) => {
      this.queued.delete(event.queued);
      for (const row of this.#attached.values()) this.#change(event, row).state = "sent";
      this.#attached.clear();
      const about = dotted(
        event.steer && "Steered the turn",
        event.until && `Until this passes: ${event.until}`,
        labels.devices[event.by] && `From ${labels.devices[event.by]}`,
      );
      const { rewind } = this.#actions;
      const back = () => iconButton("undo", "Rewind to before this", () => rewind(event.seq));
      const row = this.#begin(event, () =>
        h(
          "div.message",
          h("div", asTyped(event.text)),
          about && h("p.hint", about),
          rewind && !event.steer && back(),
        ),
      );
      this.#messages.set(event.seq, row);
    },
    rewind: (event) => {
      this.rows.strikeFrom(this.#messages.get(event.to));
      this.#add(event, noticeOf(event));
    },
    eval: (event) =>
      this.#begin(event, () =>
        h("div.message", h("div", h("code", event.source)), h("p.hint", "Scheme")),
      ),
    attach: (event) =>
      this.#attached.set(event.seq, this.#add(event, new AttachmentRow(event, this.#actions.call))),
    "attach.removed": (event) => {
      const row = this.#change(event, this.#attached.get(event.attach));
      if (row) row.state = "removed";
      this.#attached.delete(event.attach);
    },
    "harness.msg": (event) => this.#strategySaid(event),
    "llm.req": (event) => {
      const reply = this.#add(event, new ReplyRow(event, this.#actions.inspect));
      this.#replies.set(event.seq, reply);
      this.#spans.get(event.ctx)?.tally.expect(event);
      this.#handovers.delete(event.ctx);
      this.#asides.get(event.ctx)?.push(reply);
    },
    live: (event) => this.#change(event, this.#replies.get(event.req))?.stream(event),
    "llm.resp": (event) => this.#replied(event),
    "llm.cut": (event) => {
      this.#change(event, this.#replies.get(event.req))?.abandon("", event.text);
      this.#replies.delete(event.req);
      for (const tally of this.#tallies(event.ctx)) tally.addUnknown();
    },
    "command.output": (event) =>
      this.#change(event, this.#calls.get(event.call))?.print(event.text),
    // If it was a command's connection, the call's result tells of it.
    "egress.check": (event) => this.#calls.size || this.#add(event, noticeOf(event)),
    "llm.revised": (event) => this.#revised(event),
    "llm.error": (event) => {
      const reply = this.#change(event, this.#replies.get(event.req));
      reply?.fail(event);
      if (reply && event.usage) this.#count(reply, event); // it was cut off, and is paid for
      this.#replies.delete(event.req);
    },
    "tool.call": (event) => {
      const [row] = this.#expect(event, [event.call], true);
      row.inFull = this.#turn?.isCommand && !this.#turn.tally.requests;
    },
    "user.withdrawn": () => this.#turn && (this.#turn.isCommand = true),
    observed: (event) => {
      if (event.shown && event.value?.length) this.#add(event, ToolRow.observed(event));
      this.#add(event, this.#attempts.observe(event));
    },
    "files.changed": (event) => {
      const call = this.#calls.get(event.call);
      if (call && event.files) call.changesShown = true;
      this.#addUnder(call, event, changesRow(event));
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
      const plain = ["yes", "no"].includes(event.answer) && !event.reason;
      const hasRow = !["strategy", "plan", "host"].includes(topic);
      if (!event.by || (event.by === "local" && plain && hasRow)) return;
      const asked = topic === "command" ? firstLine(detail) : text;
      const answered = `${sentence(labels.answers[event.answer])}${fromDevice(event)}: ${asked}`;
      this.#notice(event, dotted(answered, event.reason && firstLine(event.reason)));
    },
    note: (event) => {
      if (Array.isArray(event.data?.items)) this.todo = event.data.items;
      this.#add(event, noticeOf(event));
    },
    output: (event) => event.text.trim() && this.#add(event, { build: () => block(event.text) }),
    "turn.end": (event) => this.#turnEnded(event),
  };

  #add(event, row) {
    if (!row) return;
    (this.#spans.get(event.ctx) ?? this).rows.push(row);
    this.#change(event);
    return row;
  }

  /** A reply's calls get their rows together, so later ones may stand below this one already. */
  #addUnder(call, event, row) {
    if (!row || !call || call.span?.call === call) return this.#add(event, row);
    (call.span ?? this).rows.insertAfter(call, row);
    this.#change(event);
  }

  /** Mark a row for redrawing, with the spans around it. */
  #change(event, row) {
    for (let span = this.#spans.get(event.ctx); span; span = span.outer) this.#changed.add(span);
    if (row) this.#changed.add(row);
    return row;
  }

  #notice(event, text) {
    this.#add(event, noticeRow(text));
  }

  #begin(event, build) {
    this.#turn ??= { began: event.ts, tally: new Tally() };
    this.#asides.clear();
    return this.#add(event, { build });
  }

  #strategySaid(event) {
    const handover = this.#handovers.get(event.ctx);
    const origin = sentence(event.origin ?? "strategy").replaceAll("-", " ");
    const row = { build: () => folded(handover ? "Handed over" : origin, event.text) };
    if (handover) {
      handover.subject ||= event.text;
      this.#change(event, handover).rows.push(row);
    } else {
      this.#asides.set(event.ctx, [this.#add(event, row)]);
    }
  }

  /** A span that does what a waiting call asked for stands in that call's place. */
  #replaceCall(span, call) {
    if (!call || call.span !== span.outer) return;
    span.call = (span.outer ?? this).rows.remove(call);
    call.span = span;
  }

  #answered(event) {
    const call = this.#calls.get(event.call);
    if (!call) return;
    this.#calls.delete(event.call);
    this.#change(event, call).finish(event);
    for (const image of event.images ?? []) {
      this.#addUnder(call, event, { build: () => h("div", preview(this.#actions.call, image)) });
    }
    if (event.refused) this.#addUnder(call, event, noticeRow(event.refused.join("\n"), true));
    if (call.span?.call !== call || event.text === call.span.lastReply) return;
    const build = () => folded("Answer", event.text);
    this.#change(event, call.span).rows.push({ build });
  }

  #replied(event) {
    const reply = this.#change(event, this.#replies.get(event.req));
    this.#replies.delete(event.req);
    reply.finish(event);
    this.#latest.set(event.ctx, reply);
    this.#count(reply, event);
    this.#said(event);
  }

  #count(reply, { ctx, usage }) {
    for (const tally of this.#tallies(ctx)) tally.add(reply.request, usage);
  }

  *#tallies(ctx) {
    yield this.total;
    if (this.#turn) yield this.#turn.tally;
    for (let span = this.#spans.get(ctx); span; span = span.outer) yield span.tally;
  }

  #revised(event) {
    const reply = this.#change(event, this.#latest.get(event.ctx));
    reply.revise(event);
    for (const call of reply.calls) {
      (call.span ?? this).rows.remove(call);
      this.#calls.delete(call.call.id);
    }
    this.#said(event);
  }

  #said(event) {
    this.#lastReply = event.content;
    if (this.#spans.get(event.ctx)) this.#spans.get(event.ctx).lastReply = event.content;
    if (event.calls?.length) this.#asides.delete(event.ctx);
    this.#latest.get(event.ctx).calls = this.#expect(event, event.calls ?? []);
  }

  #expect(event, calls, byStrategy) {
    const rows = calls.map((call) => new ToolRow(call, this.#spans.get(event.ctx), byStrategy));
    for (const row of rows) this.#calls.set(row.call.id, this.#add(event, row));
    return rows;
  }

  /** A helper works inside its span. After any other narrowing the conversation goes on below. */
  #narrowed(event) {
    const outer = this.#spans.get(event.ctx);
    const span = new SpanRow(event.agent ?? "narrowed context", outer);
    if (event.folds || (event.branch && !outer)) span.context = event.seq;
    else span.working = false;
    if (span.context) this.#replaceCall(span, this.#calls.get(event.call));
    if (event.lasting) {
      span.subject = "The work goes on from here";
      // What a model wrote for it just before, such as a summary, is part of its cost.
      for (const row of this.#asides.get(event.ctx) ?? []) {
        if (row instanceof SpanRow && row.title !== span.title) continue;
        span.rows.push((outer ?? this).rows.remove(row));
        if (row.response) span.tally.add(row.request, row.response.usage);
        if (row instanceof SpanRow) span.tally = row.tally;
      }
    }
    this.#asides.delete(event.ctx);
    if (span.context) this.#asides.set(event.ctx, [span]);
    this.#attempts.helped(event.branch, span);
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
    this.#add(event, this.#attempts.row());
    const { began, tally } = this.#turn ?? {};
    const took = event.ts - began >= 1 && event.outcome !== "crashed" && duration(event.ts - began);
    const ending = sentence(labels.endings[event.outcome] ?? "");
    const summary = dotted(ending, String(tally ?? ""), took);
    const answer = event.answer !== this.#lastReply && event.answer;
    const problem = event.outcome !== "stopped" && event.error;
    const mayMend = this.#actions.hasSettings && SERVER_FAULTS.includes(event.error_kind);
    const { rewind } = this.#actions;
    const back = () => h("button.small", { onclick: () => rewind("") }, "Rewind");
    const build = () =>
      h(
        "div.turn-end",
        answer && markdown(answer),
        event.value && block(`⇒ ${event.value}`),
        problem && h("p.problem", printable(sentence(problem))),
        mayMend && h("p", h("a", { href: "#/settings/servers" }, "Open Settings › Servers")),
        event.refused && h("p", labels.hints.refused, " ", rewind && back()),
        h("p.hint", summary),
      );
    this.rows.push({ build });
    this.#turn = null;
    for (const open of [this.#replies, this.#latest, this.#handovers, this.#asides]) open.clear();
  }
}
