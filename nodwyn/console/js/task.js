// A task's page. The transcript follows the log; all else is drawn from the session's details.

import { rewind } from "./changes.js";
import { showMenu } from "./commands.js";
import { Composer } from "./composer.js";
import { confirmCard } from "./confirm.js";
import { fill, h, icon, iconButton } from "./dom.js";
import { coalesced, complain, hasKeyboard, select } from "./forms.js";
import { asTyped, dotted, firstLine, folderName, modelName, sentence, tokens } from "./format.js";
import { labels } from "./labels.js";
import { pageHead } from "./page.js";
import { pickModel } from "./picker.js";
import { showRequest } from "./request.js";
import { Transcript } from "./transcript.js";

const NEAR_END_PX = 40;
const UNFOLD_MS = 50;

export class TaskPage {
  connection;
  #id;
  details = null;
  #transcript;
  #caughtUpAt = Infinity; // nothing is drawn while the backlog is arriving
  #frame = 0;
  #drawn = false;
  #following = true;
  composer;
  #title = h("h1.clip");
  #about = h("p.hint.clip");
  #gauge = h("div.gauge", { role: "meter", "aria-label": "Context", "aria-valuemin": 0 });
  #scroller = h("div.scroll.transcript", {
    tabindex: 0,
    role: "region",
    "aria-label": "Transcript",
  });
  #latest = h(
    "button.small.latest",
    { hidden: true, onclick: () => this.#follow() },
    icon("down"),
    "Latest",
  );
  #confirms = h("div.confirms.scroll", { "aria-live": "assertive" });
  #pending = h("div.pending.scroll");
  #unavailable = h("p.problem");
  #spoken = h("p.unseen", { role: "status" });
  #progress = h("p.status");
  #mode = select(Object.keys(labels.modes).map((mode) => [mode, mode]));
  #model;

  constructor(connection, id, signal) {
    this.connection = connection;
    this.#id = id;
    this.#transcript = new Transcript({
      call: this.call,
      hasSettings: connection.may("settings.read"),
      inspect: (...exchange) => showRequest(connection, this.#id, ...exchange),
      rewind: connection.may("session.rewind") && ((seq) => rewind(this, `${seq}`).catch(complain)),
    });
    Object.assign(this.#mode, { className: "mode", ariaLabel: "Mode" });
    this.#mode.onchange = () =>
      this.call("session.mode.set", { mode: this.#mode.value })
        .catch(complain)
        .finally(this.#refresh);
    this.#model = connection.may("session.model.set")
      ? h("button.plain.model", { onclick: () => this.pickModel() })
      : h("span.model.clip");
    this.composer = new Composer(id, this, [this.#mode, this.#model]);
    this.node = this.#build();

    connection.on(
      "session.event",
      (notice) => notice.id === this.#id && this.#take(notice.event),
      signal,
    );
    connection.on(
      "sessions.changed",
      ({ rows, deleted }) => {
        if (deleted?.includes(this.#id)) location.hash = "#/";
        else if (rows.some((row) => row.id === this.#id)) this.#refresh();
      },
      signal,
    );
    connection.on("open", () => this.#subscribe(), signal);
    connection.on("send-draft", () => this.#sendDraft().catch(complain), signal);
    const resized = new ResizeObserver(() => this.#following && this.#follow());
    resized.observe(this.#scroller);
    signal.onabort = () => {
      resized.disconnect();
      this.call("session.unsubscribe").catch(() => {});
    };
    this.#subscribe();
  }

  shown() {
    this.composer.resize();
    if (hasKeyboard()) this.composer.text.focus();
  }

  /** Gives whether the key was one of this page's. */
  shortcut(code) {
    const answer = (value) => this.#confirms.querySelector(`button[value="${value}"]`);
    const target = { KeyM: this.#model, KeyY: answer("yes"), KeyN: answer("no") }[code];
    target?.click();
    return !!target;
  }

  call = (method, params) => this.connection.call(method, { id: this.#id, ...params });

  async #sendDraft() {
    this.details ??= await this.call("session.info"); // it may be a command that reads them
    this.composer.submit();
  }

  #build() {
    const more = iconButton("more", "More", () => this.details && showMenu(this).catch(complain));
    const head = pageHead(h("div.grow", this.#title, this.#about), this.#gauge, more);
    const dock = [
      this.#latest,
      this.#progress,
      this.#unavailable,
      this.#confirms,
      this.#pending,
      this.composer.node,
    ];
    this.#scroller.append(h("div.column", this.#transcript.rows.node));
    this.composer.node.addEventListener("sent", () => this.#follow());
    // Scrolling up or unfolding lets go of the end. Text that grows below must not.
    let lastTop = 0;
    const moved = (onPurpose) => {
      const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
      if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.#following = true;
      else if (onPurpose || scrollTop < lastTop) this.#following = false;
      this.#latest.hidden = this.#following;
      lastTop = scrollTop;
    };
    this.#scroller.onscroll = () => moved(false);
    this.#scroller.onclick = ({ target }) => {
      if (!target.closest("summary")) return;
      this.#following = false;
      setTimeout(() => moved(true), UNFOLD_MS);
    };
    const ondragover = (event) =>
      event.dataTransfer.types.includes("Files") && event.preventDefault();
    const ondrop = (event) => {
      if (!event.dataTransfer.files.length) return;
      event.preventDefault();
      this.composer.attach([...event.dataTransfer.files]);
    };
    return h(
      "div.page",
      { ondragover, ondrop },
      head,
      this.#scroller,
      h("div.dock.column", dock),
      this.#spoken,
    );
  }

  async #subscribe() {
    this.#transcript.forgetLiveText();
    try {
      const { id, seq } = await this.call("session.subscribe", { after: this.#transcript.seq });
      [this.#id, this.#caughtUpAt] = [id, seq];
      this.#refresh();
      this.#drawSoon();
    } catch (error) {
      if (error.kind === "offline") return;
      const why = h("div.blank", h("p.problem", sentence(error.message)));
      fill(this.node, pageHead(h("h1", "This task cannot be shown")), why);
    }
  }

  #take(event) {
    this.#transcript.take(event);
    if (event.kind === "progress" || event.kind === "turn.end") this.#drawProgress(event);
    if (["user.msg", "user.queued"].includes(event.kind)) this.composer.arrived(event.text);
    if (event.seq > this.#caughtUpAt) {
      this.#refresh();
      if (event.kind === "turn.end")
        this.#spoken.textContent = `The turn has ended: ${event.outcome}`;
      if (event.kind === "user.msg") this.#spoken.textContent = "";
    }
    this.#drawSoon();
  }

  #drawSoon() {
    if (this.#frame || this.#transcript.seq < this.#caughtUpAt) return;
    this.#frame = requestAnimationFrame(() => {
      this.#frame = 0;
      this.#transcript.show(this.#following);
      if (!this.#drawn) this.#refresh(); // the details may have come before the backlog
      this.#drawn = true;
      this.#drawAbout();
      if (this.#following) this.#follow();
    });
  }

  #follow() {
    this.#following = this.#latest.hidden = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  #refresh = coalesced(async () => {
    const details = (this.details = await this.call("session.info"));
    this.#title.textContent = details.title || "New task";
    this.composer.update(details.busy);
    this.#scroller.classList.toggle("idle", !details.busy);
    this.#drawAbout();
    this.#drawGauge(details);
    this.#drawModel(details);
    this.#drawConfirms(details);
    this.#mode.value = this.#mode.dataset.mode = details.mode;
    this.#mode.title = sentence(labels.modes[details.mode]);
  });

  #drawProgress({ text, done = 0, total = 0 }) {
    const bar = h("progress", { value: done, max: total, "aria-label": text });
    fill(this.#progress, done < total && [sentence(text), bar]);
  }

  #drawAbout() {
    if (!this.details) return;
    const { repo, running } = this.details;
    const about = dotted(
      folderName(repo),
      running && "unwatched run",
      this.#transcript.total.price,
    );
    if (about !== this.#about.textContent) this.#about.textContent = about;
  }

  #drawGauge({ context_tokens: used, high_water: room, sized, model }) {
    const bar = h("i");
    bar.style.width = `${Math.min(100, (100 * used) / room)}%`;
    fill(this.#gauge, h("span.track", bar), `${tokens(used)} / ${tokens(room)}`);
    Object.assign(this.#gauge, {
      ariaValueNow: used,
      ariaValueMax: room,
      hidden: !sized || !!model?.unavailable,
    });
    this.#gauge.title = `The next request is about ${used} tokens. Past ${room}, older entries are trimmed.`;
    this.#gauge.classList.toggle("full", used > 0.85 * room);
  }

  #drawModel({ model, busy }) {
    const label = (choice) => dotted(modelName(choice), choice.effort);
    const shown = model ? dotted(label(model), model.unavailable && "unavailable") : "No model";
    if (this.#model.textContent !== shown) {
      if (this.#model.localName === "span") this.#model.textContent = shown;
      else fill(this.#model, h("span.clip", shown), icon("down"));
    }
    this.#model.title = model?.host ? `${model.model} at ${model.host}` : "";
    this.#model.ariaLabel = `Model: ${shown}`;
    this.#unavailable.textContent = sentence(model?.unavailable ?? "");
    const next =
      model?.queued &&
      (model.queued.name || model.queued.model ? model.queued : { ...model, ...model.queued });
    const when = busy ? "when this turn ends" : "with the next message";
    fill(
      this.#pending,
      todoLine(this.#transcript.todo),
      next && h("p.hint.clip", `Switches to ${label(next)} ${when}`),
      [...this.#transcript.queued.values()].map((message) => this.#queuedLine(message, busy)),
    );
  }

  /** If nothing is under way, the session was closed or nodwyn ended while it waited. */
  #queuedLine({ seq, text, steer }, busy) {
    const takeBack = async () => {
      if (busy) await this.call("session.unqueue", { seq });
      this.composer.restore(asTyped(text));
    };
    const state = !busy ? "Not sent" : steer ? "Steering" : "Queued";
    return h(
      "div.queued",
      h("p.hint.clip.grow", `${state}: ${firstLine(asTyped(text))}`),
      h("button.plain.small", { onclick: () => takeBack().catch(complain) }, "Take back"),
    );
  }

  /** A card that is still waiting stays as it is, with its focus and scroll position. */
  #drawConfirms({ waiting }) {
    const shown = [...this.#confirms.children].map((card) => card.dataset.seq);
    if (String(shown) === String(waiting.map((confirm) => confirm.seq))) return;
    if (this.#confirms.contains(document.activeElement)) this.shown();
    const answering = (confirm) => (answer, reason) =>
      this.call("session.answer", { confirm, answer, reason }).catch(complain);
    fill(
      this.#confirms,
      waiting.map((confirm) =>
        confirmCard(confirm, this.#transcript.helperIn(confirm.ctx), answering(confirm.seq)),
      ),
    );
  }

  pickModel() {
    const { model, busy, running } = this.details ?? {};
    const waits = "A turn is under way, so the switch will wait for it to end.";
    const refused = "The model can be changed once the run or the question that is under way ends.";
    const note = busy && h("p.hint", this.#transcript.inTurn && !running ? waits : refused);
    const use = (choice) => this.call("session.model.set", choice);
    pickModel(this.connection, model, use, note);
  }
}

/** How far a strategy's to-do list has got, unless all of it is done. */
function todoLine(items) {
  const left = items.filter((item) => item?.status !== "done");
  const current = left.find((item) => item?.status === "doing") ?? left[0];
  const done = `${items.length - left.length} of ${items.length} done`;
  return current && h("p.hint.clip", `${done}; now: ${current.text}`);
}
