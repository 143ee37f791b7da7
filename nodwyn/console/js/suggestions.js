// The list above the message box: commands after a slash, and the project's files after an @.

import { listCommands } from "./commands.js";
import { fill, h } from "./dom.js";
import { coalesced } from "./forms.js";

const COMMAND = /^[/:][\w-]*$/;
const MENTION = /(?<![^\s(])@[^\s"]*$/;
const LONGEST_WORD = 1000;
const PAUSE_MS = 30;

export class Suggestions {
  node = h("div.suggestions");
  #task;
  #box;

  constructor(task, box) {
    this.#task = task;
    this.#box = box;
  }

  update() {
    if (this.#begun()) this.#fetch();
    else fill(this.node);
  }

  /** Gives whether the key was for the list. Enter completes only a row that an arrow chose. */
  take({ key, shiftKey, isComposing }) {
    const rows = [...this.node.children];
    if (!rows.length || shiftKey || isComposing) return false;
    const chosen = rows.find((row) => row.classList.contains("chosen"));
    if (key === "ArrowDown" || key === "ArrowUp") {
      const at = rows.indexOf(chosen);
      const next = rows.at(key === "ArrowDown" ? (at + 1) % rows.length : Math.max(at, 0) - 1);
      for (const row of rows) row.classList.toggle("chosen", row === next);
      next.scrollIntoView({ block: "nearest" });
    } else if (key === "Tab" || (key === "Enter" && chosen)) (chosen ?? rows[0]).click();
    else if (key === "Escape") fill(this.node);
    else return false;
    return true;
  }

  /** The word before the caret, if it is one that can be completed. */
  #begun() {
    const { value, selectionEnd: caret } = this.#box;
    const before = value.slice(Math.max(0, caret - LONGEST_WORD), caret);
    return (COMMAND.exec(value) ?? (value.startsWith("!") ? null : MENTION.exec(before)))?.[0];
  }

  #fetch = coalesced(async () => {
    const word = this.#begun();
    const offers = word ? await this.#offers(word).catch(() => []) : [];
    const row = ([text, about]) =>
      h(
        "button.plain",
        { onclick: () => this.#complete(text) },
        h(about ? "code" : "code.clip", text),
        about && h("span.clip", about),
      );
    if (word === this.#begun()) fill(this.node, offers.map(row));
  }, PAUSE_MS);

  async #offers(word) {
    const text = word.slice(1);
    if (word[0] === "@") {
      return (await this.#task.call("session.mentions.complete", { text })).map((file) => [file]);
    }
    return (await listCommands(this.#task, true))
      .filter(({ name, aliases }) => [name, ...aliases].some((each) => each.startsWith(text)))
      .map(({ name, doc }) => [`/${name}`, doc]);
  }

  #complete(text) {
    const [box, word] = [this.#box, this.#begun() ?? ""];
    const end = word === box.value ? word.length : box.selectionEnd;
    box.setRangeText(`${text} `, end - word.length, end, "end");
    box.focus();
    box.dispatchEvent(new Event("input"));
  }
}
