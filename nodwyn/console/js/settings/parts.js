// What the sections of Settings share.

import { h } from "../dom.js";
import { input } from "../forms.js";

export const POLL_MS = 2000;
export const RECHECK_MS = 5000; // for a server that does not answer

/** What the forms call the keys of config.toml. */
export const LABELS = {
  name: "Name",
  server: "Server",
  provider: "Protocol",
  url: "Address",
  model: "Model id",
  labels: "Labels",
  efforts: "Efforts it offers",
  effort: "Usual effort",
  description: "Description",
  num_ctx: "Context, in tokens",
  high_water: "Compact at",
  max_output: "Longest reply",
  price_input: "Input price",
  price_output: "Output price",
  price_cached_input: "Cache read price",
  price_cache_write: "Cache write price",
};

export function inTheFormsWords(error) {
  throw LABELS[error.field] ? new Error(`“${LABELS[error.field]}” ${error.problem}`) : error;
}

export function every(ms, signal, work) {
  const timer = setInterval(work, ms);
  signal.addEventListener("abort", () => clearInterval(timer));
}

export const sectionHead = (title, about, ...buttons) =>
  h("div.section-head", h("div.grow", h("h2", title), h("p.hint", about)), buttons);

export const entries = (rows, whenEmpty) =>
  h("ul.entries", rows.length ? rows : h("li", h("p.hint", whenEmpty)));

export const editButton = (name, onclick) =>
  h("button", { "aria-label": `Edit ${name}`, onclick }, "Edit");

export const nameInput = (value) =>
  input(value, { required: true, placeholder: "One word, such as: work" });

/** For a form in a dialog. It asks once more, in place, before it acts. */
export function removeButton(remove) {
  const button = h("button.plain.danger", "Remove");
  button.onclick = (event) => {
    if (event.detail > 1) return; // the second half of a double click is no answer
    if (button.textContent === "Remove") return void (button.textContent = "Remove for good?");
    button.form.attempt(async () => {
      await remove();
      button.closest("dialog").close();
    });
  };
  return button;
}
