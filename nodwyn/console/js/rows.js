// A list that may be very long, of which only the end is on the page.
//
// A row has `build()`, which makes its element, and may have `update()`, which brings it up to
// date. Neither is called for a row that nobody has scrolled to.

import { h } from "./dom.js";
import { plural } from "./format.js";

export const ROWS_PER_PAGE = 120;

export class Rows {
  #rows = [];
  #first = 0; // rows from here up to #end are on the page
  #end = 0;
  #earlier = h("button.plain.small.earlier", { hidden: true, onclick: () => this.#showEarlier() });
  node = h("div.rows", this.#earlier);

  push(row) {
    this.#rows.push(row);
    return row;
  }

  insertAfter(anchor, row) {
    const at = this.#rows.lastIndexOf(anchor) + 1;
    this.#rows.splice(at, 0, row);
    if (at > this.#end) return;
    this.#end += 1;
    if (at > this.#first) anchor.node.after(element(row));
    else this.#startAt(this.#first + 1);
  }

  remove(row) {
    const at = this.#rows.lastIndexOf(row);
    this.#rows.splice(at, 1);
    row.node?.remove();
    if (at < this.#end) this.#end -= 1;
    if (at < this.#first) this.#startAt(this.#first - 1);
    return row;
  }

  /** Mark a row, and all after it, as no longer part of the conversation. */
  strikeFrom(first) {
    for (const row of this.#rows.slice(this.#rows.lastIndexOf(first))) {
      row.struck = true;
      row.node?.classList.add("struck");
    }
  }

  /** Show what is new. With `prune`, old rows may leave the page: nobody is reading them. */
  show(prune) {
    const count = this.#rows.length;
    if (count === this.#end) return;
    if ((prune || !this.#end) && count - this.#first > 2 * ROWS_PER_PAGE) {
      const first = count - ROWS_PER_PAGE;
      for (const row of this.#rows.slice(this.#first, Math.min(first, this.#end))) {
        row.node.remove();
      }
      this.#end = Math.max(this.#end, first);
      this.#startAt(first);
    }
    for (const row of this.#rows.slice(this.#end)) this.node.append(element(row));
    this.#end = count;
  }

  #showEarlier() {
    const anchor = this.#earlier.nextSibling;
    const top = anchor.getBoundingClientRect().top;
    const first = Math.max(0, this.#first - 2 * ROWS_PER_PAGE);
    this.#earlier.after(...this.#rows.slice(first, this.#first).map(element));
    this.#startAt(first);
    this.node.closest(".scroll").scrollTop += anchor.getBoundingClientRect().top - top;
  }

  #startAt(first) {
    this.#first = first;
    this.#earlier.hidden = !first;
    this.#earlier.textContent = `Show earlier (${plural(first, "more item")})`;
  }
}

function element(row) {
  row.node ??= row.build();
  if (row.struck) row.node.classList.add("struck");
  row.update?.();
  return row.node;
}
