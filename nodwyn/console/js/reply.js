// One request to a model, and its reply as it streams in.

import { fill, fold, h, iconButton } from "./dom.js";
import { dotted, duration, modelName, money, plural, tokens } from "./format.js";
import { Markdown } from "./markdown.js";
import { block } from "./tools.js";

const DOUBLE_CLICK_MS = 300;

/** What some requests used, together. */
export class Tally {
  models = new Set();
  hosts = new Set();
  requests = 0;
  tokens = 0;
  cost = null;
  unpriced = false;

  /** A request has been sent. */
  expect(request) {
    this.models.add(nameOf(request));
    this.hosts.add(URL.parse(request.shape.url)?.host);
  }

  add(request, usage = {}) {
    this.expect(request);
    this.requests += 1;
    this.tokens += (usage.prompt_tokens ?? 0) + (usage.output_tokens ?? 0);
    if (usage.cost === undefined) this.unpriced = true;
    else this.cost += usage.cost;
  }

  /** A request that was stopped, and may have cost something. */
  addUnknown() {
    this.unpriced = true;
  }

  get price() {
    return this.cost === null ? "" : `${this.unpriced ? "at least " : ""}${money(this.cost)}`;
  }

  toString(withHosts = false) {
    return dotted(
      [...this.models].join(", "),
      withHosts && [...this.hosts].join(", "),
      this.requests > 1 && plural(this.requests, "request"),
      this.tokens && `${tokens(this.tokens)} tokens`,
      this.price,
    );
  }
}

/** Two names in the config may stand for one model id, on different hosts. */
const nameOf = ({ name, shape: { model } }) =>
  modelName({ name, model }) === model ? model : `${name} (${model})`;

/** Text that arrives in pieces, and then once more as a whole, which has the last word. */
class Streamed {
  #view = new Markdown();
  #shown = "";
  #waiting = "";
  #whole = null;
  #done = false;

  get empty() {
    return !(this.#whole ?? (this.#shown || this.#waiting));
  }

  add(piece = "") {
    this.#waiting += piece;
  }

  settle(whole) {
    this.#whole = whole ?? this.#shown + this.#waiting;
  }

  render() {
    if (this.#whole === null && this.#waiting) {
      this.#view.feed(this.#waiting);
      this.#shown += this.#waiting;
      this.#waiting = "";
    } else if (this.#whole !== null && !this.#done) {
      const goesOn = this.#whole.startsWith(this.#shown);
      if (!goesOn) this.#view = new Markdown();
      this.#view.finish(this.#whole.slice(goesOn ? this.#shown.length : 0));
      this.#done = true;
    }
    return this.#view.node;
  }
}

export class ReplyRow {
  response = null;
  calls = []; // their rows
  #ending = null; // why there is no whole reply
  #text = new Streamed();
  #thinking = new Streamed();
  #revised = false;
  #parts;

  constructor(request, inspect) {
    this.request = request;
    this.inspect = () => inspect(request, this.response);
  }

  stream({ text, thinking }) {
    this.#text.add(text);
    this.#thinking.add(thinking);
  }

  /** After a reconnection the daemon sends what has streamed so far, from its start. */
  restart() {
    [this.#text, this.#thinking] = [new Streamed(), new Streamed()];
  }

  finish(response) {
    this.response = response;
    this.#text.settle(response.content ?? "");
    this.#thinking.settle(response.thinking ?? "");
  }

  /** Later requests hold the revision, so that is shown. What the model wrote is folded below. */
  revise({ content = "", thinking = "" }) {
    this.restart();
    this.#text.settle(content);
    this.#thinking.settle(thinking);
    this.#revised = true;
  }

  fail({ message, retry_in: wait }) {
    this.abandon(wait === undefined ? "" : `${message} Trying again after ${duration(wait)}.`);
  }

  /** `text` is what had streamed, if the log has kept that. */
  abandon(why = "", text = undefined) {
    this.#ending = why;
    this.#text.settle(text);
    this.#thinking.settle();
  }

  build() {
    const thought = fold("thinking", h("span", "Thinking"), () => this.#thinking.render());
    const title = h("span", "Revised by the strategy. What the model wrote");
    const original = fold("original", title, () => block(this.response.content ?? ""));
    this.#parts = { thought, text: h("div.text"), original, status: h("p.status") };
    this.#parts.eye = iconButton("eye", "What the model saw", this.inspect);
    this.#parts.text.onpointerup = (event) => this.#clicked(event);
    return h("article.reply", Object.values(this.#parts));
  }

  update() {
    const { thought, text, original, status, eye } = this.#parts;
    const waiting = !this.response && this.#ending === null;
    original.hidden = !this.#revised;
    thought.hidden = this.#thinking.empty;
    if (thought.open && this.#thinking.render().parentNode === null) thought.refresh();
    const prose = this.#text.render();
    if (prose.parentNode !== text) fill(text, prose);
    const cut = this.response?.done === "length" && "The reply was cut off at its length limit.";
    const said = waiting ? `${nameOf(this.request)} is working` : this.#ending || cut || "";
    if (status.textContent !== said) fill(status, waiting && h("i.spinner"), said);
    status.classList.toggle("warning", !waiting);
    const silent = this.#text.empty && this.#thinking.empty && !said && !this.#revised;
    this.node.classList.toggle("silent", silent);
    const { prompt_tokens: sent, output_tokens: got, cost } = this.response?.usage ?? {};
    const used = sent && `${tokens(sent)} in, ${tokens(got ?? 0)} out`;
    eye.title = dotted("What the model saw", nameOf(this.request), used, money(cost));
  }

  /** A plain click on the reply inspects it; selecting its text or following a link does not. */
  #clicked({ pointerType, button, target }) {
    if (pointerType !== "mouse" || button || target.closest("a, button, pre, .table")) return;
    clearTimeout(this.click);
    this.click = setTimeout(() => getSelection().isCollapsed && this.inspect(), DOUBLE_CLICK_MS);
  }
}
