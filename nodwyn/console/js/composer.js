// Where a person types: send, queue, steer, stop and attach.

import { fill, h, iconButton } from "./dom.js";
import { complain, dismiss, hasKeyboard } from "./forms.js";

export const MAX_ATTACHMENT_BYTES = 10 * 2 ** 20; // the session's limit, met before the upload

export class Composer {
  text = h("textarea", { rows: 1, "aria-label": "Message" });
  #call;
  #draftKey;
  #sending = false;
  #commands = h("div.commands");
  #stop = h("button.danger", { onclick: () => this.#try("session.abort") }, "Stop");
  #steer = h("button", { title: "Add it to this turn (Ctrl+Enter)" }, "Steer");
  #send = h("button.primary", { onclick: () => this.#submit("queue") });
  #busy = false;

  constructor(id, call, modelButton) {
    this.#call = call;
    this.#draftKey = `draft.${id}`;
    const chooser = h("input", { type: "file", hidden: true, multiple: true });
    chooser.onchange = () => {
      this.attach([...chooser.files]);
      chooser.value = "";
    };
    const clip = iconButton("clip", "Attach an image or a text file", () => chooser.click());
    const bar = h("div.bar", clip, h("div.grow", modelButton), this.#stop, this.#steer, this.#send);
    this.node = h("div.composer", this.#commands, this.text, bar, chooser);
    this.#steer.onclick = () => this.#submit("steer");
    this.text.value = sessionStorage.getItem(this.#draftKey) ?? "";
    this.text.oninput = () => this.#typed();
    this.text.onkeydown = (event) => this.#key(event);
    this.text.onpaste = ({ clipboardData }) =>
      clipboardData.getData("text") || this.attach([...clipboardData.files]);
    this.update(false);
  }

  update(busy = this.#busy) {
    const empty = !this.text.value.trim();
    this.#busy = busy;
    this.#stop.hidden = !busy;
    this.#steer.hidden = !busy || empty;
    this.#send.hidden = busy && empty;
    this.#send.disabled = empty;
    this.#send.textContent = busy ? "Queue" : "Send";
    this.#send.title = busy ? "Send it when this turn ends (Enter)" : "";
    this.text.placeholder = busy
      ? "Steer this turn, or queue the next"
      : "Message, or / for commands";
  }

  resize() {
    this.text.style.height = "auto";
    this.text.style.height = `${this.text.scrollHeight}px`;
  }

  async attach(files) {
    for (const file of files) {
      const data = await base64(file).catch(complain);
      if (data !== undefined) await this.#try("session.attach", { name: file.name, data });
    }
  }

  #key(event) {
    if (event.key === "Tab" && !event.shiftKey && this.#commands.firstChild) {
      event.preventDefault();
      this.#commands.firstChild.click();
    }
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard()) return;
    event.preventDefault();
    this.#submit(event.ctrlKey || event.metaKey ? "steer" : "queue");
  }

  #typed() {
    this.update();
    this.resize();
    this.#suggestCommands();
    try {
      sessionStorage.setItem(this.#draftKey, this.text.value);
    } catch {
      // A paste too large to keep across a reload can still be sent.
    }
  }

  async #suggestCommands() {
    const begun = () => /^\/([\w-]*)$/.exec(this.text.value)?.[1];
    const known =
      begun() === undefined ? {} : await this.#call("session.commands").catch(() => ({}));
    const row = ([name, doc]) =>
      h(
        "button.plain",
        { onclick: () => this.#set(`/${name} `) },
        h("code", `/${name}`),
        h("span.clip", doc),
      );
    const matching = Object.entries(known).filter(
      ([name]) => begun() !== undefined && name.startsWith(begun()),
    );
    fill(this.#commands, matching.map(row));
  }

  #set(text) {
    this.text.value = text;
    this.#typed();
    if (hasKeyboard()) this.text.focus();
  }

  /** The words stay in the box until the daemon has them. */
  async #submit(mode) {
    const text = this.text.value;
    if (!text.trim() || this.#sending) return;
    this.#sending = true;
    dismiss(); // what went wrong last time is no longer news
    if (await this.#try("session.send", { text, mode })) {
      this.#set(
        this.text.value.startsWith(text) ? this.text.value.slice(text.length) : this.text.value,
      );
      this.node.dispatchEvent(new Event("sent"));
    }
    this.#sending = false;
  }

  #try(method, params) {
    return this.#call(method, params).catch((error) => {
      if (error.kind !== "declined") complain(error);
    });
  }
}

function base64(file) {
  return new Promise((resolve, reject) => {
    if (file.size > MAX_ATTACHMENT_BYTES) {
      throw new Error(`${file.name} is over 10 MB; attach a smaller file.`);
    }
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read; is it a folder?`));
    reader.readAsDataURL(file);
  });
}
