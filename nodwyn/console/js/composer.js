// Where a person types: send, queue, steer, stop and attach.

import { submit } from "./commands.js";
import { h, iconButton } from "./dom.js";
import { complain, dismiss, hasKeyboard, keepDraft } from "./forms.js";
import { Suggestions } from "./suggestions.js";

const DOUBLE_ESCAPE_MS = 600;

export const MAX_ATTACHMENT_BYTES = 10 * 2 ** 20; // the session's limit, met before the upload

export class Composer {
  text = h("textarea", { rows: 1, "aria-label": "Message" });
  #task;
  #chooser = h("input", { type: "file", hidden: true, multiple: true });
  #escapedAt = 0;
  #draftKey;
  #sending = false;
  #attaching = Promise.resolve();
  #inDoubt = null; // a message that may or may not have got there
  #suggestions;
  #stop = h("button.danger", "Stop");
  #steer = h("button.steer", { title: "Add it to this turn (Ctrl+Enter)" }, "Steer");
  #send = h("button.primary", { onclick: () => this.submit() });
  #busy = false;

  /** `choices` are the controls for the model and the mode. */
  constructor(id, task, choices) {
    this.#task = task;
    this.#suggestions = new Suggestions(task, this.text);
    this.#draftKey = `draft.${id}`;
    this.#chooser.onchange = () => {
      this.attach([...this.#chooser.files]);
      this.#chooser.value = "";
    };
    const clip = iconButton("clip", "Attach an image or a text file", () => this.chooseFiles());
    const bar = h("div.bar", clip, h("div.grow", choices), this.#stop, this.#steer, this.#send);
    this.node = h("div.composer", this.#suggestions.node, this.text, bar, this.#chooser);
    // It takes the place of Send, so the second half of a double click would land on it.
    this.#stop.onclick = ({ detail }) => detail < 2 && this.#try(task.call("session.abort"));
    this.#steer.onclick = () => this.submit("steer");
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
      : "Message, / for commands, @ for files";
  }

  resize() {
    this.text.style.height = "auto";
    this.text.style.height = `${this.text.scrollHeight}px`;
  }

  chooseFiles() {
    this.#chooser.click();
  }

  /** Put text back, before whatever has been typed since. */
  restore(text) {
    this.#set([text, this.text.value].filter(Boolean).join("\n"));
  }

  /** One file at a time, and before any message that is sent meanwhile. */
  attach(files) {
    for (const file of files) {
      const send = async () => {
        const data = await base64(file);
        await this.#task.call("session.attach", { name: file.name, data }).catch((error) => {
          if (!error.message.includes(file.name)) error.message = `${file.name}: ${error.message}`;
          throw error;
        });
      };
      this.#attaching = this.#attaching.then(() => this.#try(send()));
    }
  }

  /** The log has this message. If the connection dropped before the answer, that is news. */
  arrived(text) {
    if (text !== this.#inDoubt) return;
    dismiss();
    this.#sent(text);
  }

  #key(event) {
    if (this.#suggestions.take(event)) return event.preventDefault();
    if (event.key === "Escape" && !event.repeat && !this.text.value && !this.#busy) {
      const twice = event.timeStamp - this.#escapedAt < DOUBLE_ESCAPE_MS;
      this.#escapedAt = twice ? 0 : event.timeStamp;
      if (twice) this.#try(submit(this.#task, ":rewind"));
    }
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard()) return;
    event.preventDefault();
    this.submit(event.ctrlKey || event.metaKey ? "steer" : "queue");
  }

  #typed() {
    this.update();
    this.resize();
    this.#suggestions.update();
    keepDraft(this.#draftKey, this.text.value);
  }

  #set(text) {
    this.text.value = text;
    this.#typed();
    if (hasKeyboard() && !document.querySelector("dialog")) this.text.focus();
  }

  /** The words stay in the box until the daemon has them. */
  async submit(mode = "queue") {
    const text = this.text.value;
    if (!text.trim() || this.#sending) return;
    this.#sending = true;
    dismiss(); // what went wrong last time is no longer news
    await this.#attaching;
    const sending = submit(this.#task, text, mode).catch((error) => {
      if (error.kind === "offline") this.#inDoubt = text;
      throw error;
    });
    if (await this.#try(sending)) this.#sent(text);
    this.#sending = false;
  }

  #sent(text) {
    const { value } = this.text;
    this.#inDoubt = null;
    this.#set(value.startsWith(text) ? value.slice(text.length) : value);
    this.node.dispatchEvent(new Event("sent"));
  }

  /** Gives whether the work succeeded. */
  async #try(work) {
    try {
      await work;
      return true;
    } catch (error) {
      if (error.kind !== "declined") complain(error);
      return false;
    }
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
