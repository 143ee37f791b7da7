// Fields, forms, dialogs and notices.

import { fill, h, iconButton } from "./dom.js";
import { sentence } from "./format.js";

let nextId = 1;

export function field(label, control, hint) {
  const input = control.querySelector("input") ?? control;
  input.id = `field-${nextId++}`;
  if (hint) input.setAttribute("aria-describedby", `${input.id}-hint`);
  return h(
    "div.field",
    h("label", { for: input.id }, label),
    control,
    hint && h("p.hint", { id: `${input.id}-hint` }, hint),
  );
}

export const input = (value, options = {}) =>
  h("input", {
    value: value ?? "",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
    ...options,
  });

/** Options are [value, text] pairs. */
export function select(options, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", options.map(option));
}

/** An input with suggestions, which `suggest(values)` replaces. */
export function suggesting(control, values = []) {
  const list = h("datalist", { id: `list-${nextId++}` });
  control.setAttribute("list", list.id);
  const node = h("div", control, list);
  node.suggest = (offered) =>
    fill(
      list,
      offered.map((value) => h("option", { value })),
    );
  node.suggest(values);
  return node;
}

export const tick = (box, ...label) => h("label.tick", box, h("span", label));

export const chips = (labels = []) => labels.map((label) => h("span.chip", label));

/** A form that waits for `submit`, and shows why it failed while keeping what was typed. */
export function form({ action, submit, beside, danger }, ...fields) {
  const problem = h("p.problem", { role: "alert" });
  const button = h(danger ? "button.primary.danger" : "button.primary", { type: "submit" }, action);
  const node = h("form.form", fields, problem, h("div.actions", beside, button));
  node.attempt = async (work) => {
    if (node.ariaBusy === "true") return;
    node.ariaBusy = "true";
    problem.textContent = "";
    try {
      await work();
    } catch (error) {
      problem.textContent = sentence(error.message);
      problem.scrollIntoView({ block: "center" });
    } finally {
      node.ariaBusy = "false";
    }
  };
  node.onsubmit = (event) => {
    event.preventDefault();
    node.attempt(submit);
  };
  return node;
}

export function dialog(title, body, kind = "modal") {
  const close = iconButton("close", "Close", () => node.close());
  const node = h(
    `dialog.${kind}`,
    { "aria-label": title, onclose: () => node.remove() },
    h("header", h("h2", title), close),
    h("div.scroll", body),
  );
  // A stray click outside must not throw away what was typed.
  // Nor may the second half of a double click close what the first half opened.
  node.onmousedown = ({ target, detail }) => target === node && detail < 2 && node.close();
  node.oninput = (event) => event.target.type !== "search" && (node.onmousedown = null);
  document.body.append(node);
  node.showModal();
  // On a phone, a focused field would cover the dialog with the keyboard.
  const first = node.querySelector("[autofocus]") ?? node.querySelector("input, select");
  (hasKeyboard() && first ? first : close).focus();
  return node;
}

/** A form in a dialog, which closes once `submit` has succeeded. */
export function formDialog(title, { submit, ...options }, ...fields) {
  const submitAndClose = async () => {
    await submit();
    node.close();
  };
  const node = dialog(title, form({ ...options, submit: submitAndClose }, fields));
  return node;
}

export const hasKeyboard = () => !matchMedia("(pointer: coarse)").matches;

export function keepDraft(key, text) {
  try {
    sessionStorage.setItem(key, text);
  } catch {
    // A paste too large to keep across a reload can still be sent.
  }
}

export const dismiss = () => document.querySelector(".toast")?.remove();

export const complain = (error) => notify(error.message);

export function notify(text) {
  dismiss();
  const toast = h("div.toast", { role: "alert", popover: "manual" }, h("span", sentence(text)));
  toast.append(iconButton("close", "Dismiss", () => toast.remove()));
  document.body.append(toast);
  toast.showPopover();
  setTimeout(() => toast.remove(), 8000);
}

/** Wrap `work` so that calls made while it runs, or just after, become one more run. */
export function coalesced(work, pauseMs = 100) {
  let [running, wanted] = [false, false];
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await work().catch((error) => error.kind === "offline" || complain(error));
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
    running = false;
  };
}
