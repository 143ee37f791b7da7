// Markdown blocks, rendered as they stream.
//
// Each whole line is read once and only adds to the page, so a piece costs the same however
// long the reply is. The unfinished last line is rendered too, and taken back at the next piece.

import { colour } from "./colour.js";
import { copyButton, h } from "./dom.js";
import { inline, MAX_MARKED_CHARS } from "./inline.js";

// Limit on nested lists and quotes in the console: deeper marks stay text.
export const MAX_NESTING = 12;
// Limit on the rows of a table in the console: it goes on under a repeated head, since each new
// row moves all the others.
export const MAX_TABLE_ROWS = 200;
const GROUP_SIZE = 50;

const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) {1,3}(?:\[([ xX])\] )?/;
const FENCE = /^( *)(`{3,}|~{3,})([^`]*)$/;
const INDENTED = /^(?: {4}|\t)(?!\s*(?:$|```|~~~))/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,200} *$/;

export class Markdown {
  node = h("div.prose");
  #boxes = []; // the open quotes and list items, outermost first
  #leaf = null; // the open paragraph, code block or table
  #unfinished = "";
  #draft = null; // what rendering the unfinished line added, and the state before it

  feed(text) {
    this.#takeBack();
    const lines = (this.#unfinished + text).split(/\r?\n/);
    this.#unfinished = lines.pop();
    for (const line of lines) this.#line(line);
    if (!this.#unfinished) return;
    this.#draft = { added: [], boxes: this.#boxes, leaf: this.#leaf };
    const long = this.#unfinished.length > MAX_MARKED_CHARS;
    this.#line(long ? `…${this.#unfinished.slice(-MAX_MARKED_CHARS)}` : this.#unfinished);
  }

  finish(text = "") {
    this.feed(text || this.#unfinished ? `${text.replace(/\n$/, "")}\n` : "");
    return this.node;
  }

  #takeBack() {
    if (!this.#draft) return;
    for (const node of this.#draft.added) node.remove();
    this.#boxes = this.#draft.boxes;
    this.#leaf = this.#draft.leaf;
    this.#draft = null;
  }

  #add(node, parent = this.#boxes.at(-1)?.node ?? this.#groupIn(this.node, "div.group")) {
    this.#draft?.added.push(node);
    return parent.appendChild(node);
  }

  /** Blocks and lines of code go in groups, since the browser lays out only the one that grew. */
  #groupIn(parent, selector) {
    const hasRoom = parent.lastChild?.childNodes.length < GROUP_SIZE;
    return hasRoom ? parent.lastChild : this.#add(h(selector), parent);
  }

  #line(line) {
    const rest = this.#stayInBoxes(line);
    const mayBeCode = !this.#boxes.length && !this.#leaf?.paragraph;
    if (this.#leaf?.fence) this.#code(rest);
    else if (mayBeCode && INDENTED.test(rest)) this.#indented(rest);
    else this.#block(this.#openBoxes(rest));
  }

  /** Close the boxes that this line does not go on with, and strip the others' marks. */
  #stayInBoxes(line) {
    for (const [depth, box] of this.#boxes.entries()) {
      const indent = line.search(/[^ ]/);
      if (box.quote && QUOTE.test(line)) line = line.replace(QUOTE, "");
      else if (!box.quote && line.startsWith("\t")) line = line.slice(1);
      else if (!box.quote && (indent < 0 || indent >= box.leastIndent)) {
        line = line.slice(Math.min(Math.max(indent, 0), box.indent));
      } else {
        this.#boxes = this.#boxes.slice(0, depth);
        this.#leaf = null;
        break;
      }
    }
    return line;
  }

  #openBoxes(line) {
    while (this.#boxes.length < MAX_NESTING && !RULE.test(line)) {
      const found = QUOTE.exec(line) ?? ITEM.exec(line);
      if (!found) break;
      const box = found[0].includes(">")
        ? { quote: true, node: this.#add(h("blockquote")) }
        : this.#item(found);
      this.#boxes = [...this.#boxes, box];
      this.#leaf = null;
      line = line.slice(found[0].length);
    }
    return line;
  }

  #item([marker, spaces, number, tick]) {
    const tag = number ? "ol" : "ul";
    const last = (this.#boxes.at(-1)?.node ?? this.node.lastChild)?.lastChild;
    const list = last?.localName === tag ? last : this.#add(h(tag, { start: number }));
    const node = this.#add(h(tick ? `li.${tick === " " ? "unticked" : "ticked"}` : "li"), list);
    return { node, indent: marker.length - (tick ? 4 : 0), leastIndent: spaces.length + 2 };
  }

  #block(line) {
    const leaf = this.#leaf;
    this.#leaf = null;
    let found;
    if (!line.trim()) return;
    if ((found = FENCE.exec(line))) {
      const code = h("code");
      const bar = h(
        "figcaption",
        h("span", found[3].trim()),
        copyButton(() => code.textContent),
      );
      this.#add(h("figure.code", bar, h("pre", { tabindex: 0 }, code)));
      this.#leaf = { fence: found[2], indent: found[1].length, code, language: found[3].trim() };
    } else if ((found = HEADING.exec(line))) {
      this.#add(h(`h${Math.min(found[1].length + 1, 6)}`, inline(found[2])));
    } else if (leaf?.rows && line.includes("|")) {
      this.#leaf = leaf.rows.childElementCount < MAX_TABLE_ROWS ? leaf : this.#openTable(leaf);
      this.#add(row("td", line, leaf.aligns), this.#leaf.rows);
    } else if (leaf?.text?.includes("|") && isTableRule(line)) {
      if (!this.#draft) this.#table(leaf, line);
    } else if (RULE.test(line)) {
      this.#add(h("hr"));
    } else {
      const paragraph = leaf?.paragraph ?? this.#add(h("p"));
      this.#add(h("span.line", inline(line.trim())), paragraph);
      this.#leaf = { paragraph, text: line };
    }
  }

  #code(line) {
    const { fence, indent, code } = this.#leaf;
    const trimmed = line.trim();
    if (trimmed.startsWith(fence) && !trimmed.replaceAll(fence[0], "")) {
      if (!this.#draft) colour(code, this.#leaf.language);
      this.#leaf = null;
      return;
    }
    const spaces = Math.max(line.search(/[^ ]/), 0);
    this.#add(
      new Text(`${line.slice(Math.min(spaces, indent))}\n`),
      this.#groupIn(code, "span.line"),
    );
  }

  #indented(line) {
    const code = this.#leaf?.indented ?? h("code");
    if (!this.#leaf?.indented) this.#add(h("figure.code", h("pre", { tabindex: 0 }, code)));
    this.#add(new Text(`${line.replace(INDENTED, "")}\n`), this.#groupIn(code, "span.line"));
    this.#leaf = { indented: code };
  }

  /** The line before was the table's head, though it was rendered as a paragraph. */
  #table({ paragraph, text }, rule) {
    paragraph.lastChild.remove();
    if (!paragraph.firstChild) paragraph.remove();
    const aligns = cells(rule).map((cell) =>
      cell.endsWith(":") ? (cell.startsWith(":") ? ".center" : ".right") : "",
    );
    this.#leaf = this.#openTable({ head: text, aligns });
  }

  #openTable({ head, aligns }) {
    const rows = h("tbody");
    this.#add(h("div.table", h("table", h("thead", row("th", head, aligns)), rows)));
    return { head, aligns, rows };
  }
}

export const markdown = (text) => new Markdown().finish(text);

const cells = (line) =>
  line
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim().replaceAll("\\|", "|"));

const isTableRule = (line) => line.includes("|") && cells(line).every((c) => /^:?-+:?$/.test(c));

const row = (tag, line, aligns) =>
  h(
    "tr",
    cells(line).map((cell, at) => h(tag + (aligns[at] ?? ""), inline(cell))),
  );
