// A task's less common actions, each offered only to a caller who may take it.

import { h } from "./dom.js";
import { complain, dialog, field, formDialog, input, notify } from "./forms.js";
import { helpersField } from "./helpers.js";

export function showMenu(connection, call, details, print) {
  const actions = [
    [
      "session.undo",
      "Undo the last turn's edits",
      "Puts the files back, unless they have changed since.",
      undo,
    ],
    [
      "session.reload",
      "Reload the strategy",
      "Reads init.scm and the project's strategy again.",
      reload,
    ],
    ["session.eval", "Evaluate Scheme", "Runs in this task's own interpreter.", evaluate],
    ["run.start", "Start an unwatched run", "Goes on without asking, until a command passes.", run],
    details.delegates.length > 0 && [
      "session.delegates.set",
      "Change helpers",
      details.delegates.join(", "),
      helpers,
    ],
    [
      "session.close",
      "Close the task",
      "Stops it and frees its log. A message opens it again.",
      () => call("session.close"),
    ],
  ].filter((action) => action && connection.may(action[0]));
  const button = ([, label, hint, act]) => {
    const onclick = () => {
      menu.close();
      Promise.resolve(act()).catch(complain);
    };
    return h("button.plain", { onclick }, label, h("span.hint", hint));
  };
  const facts = { Id: details.id, Project: details.repo, Judge: details.judge };
  const known = Object.entries(facts).filter(([, value]) => value);
  const menu = dialog(
    "This task",
    h(
      "div.stack",
      h(
        "dl.facts",
        known.map(([name, value]) => [h("dt", name), h("dd", value)]),
      ),
      actions.length > 0 && h("div.menu", actions.map(button)),
    ),
  );

  async function undo() {
    const { paths } = await call("session.undo");
    notify(paths.length ? `Restored ${paths.join(", ")}` : "There was nothing to undo.");
  }

  async function reload() {
    await call("session.reload");
    notify("The strategy is reloaded.");
  }

  function evaluate() {
    const source = h("textarea", { rows: 5, required: true, autofocus: true, spellcheck: false });
    const submit = async () => {
      const { value } = await call("session.eval", { source: source.value });
      if (value !== null) print(`⇒ ${value}`);
    };
    formDialog("Evaluate Scheme", { action: "Evaluate", submit }, field("Source", source));
  }

  function run() {
    const text = h("textarea", { rows: 4, required: true, autofocus: true });
    const until = input("", { placeholder: "make test" });
    const submit = () => call("run.start", { text: text.value, until: until.value.trim() || null });
    const hint = "Edits and sandboxed commands go ahead without a question, within your limits.";
    const fields = [field("Task", text, hint), field("Until this passes", until)];
    formDialog("Start an unwatched run", { action: "Start", submit }, fields);
  }

  async function helpers() {
    const chooser = helpersField(
      await connection.call("models.status", { probe: false }),
      details.delegates,
    );
    const submit = () => call("session.delegates.set", { delegates: chooser.chosen() });
    formDialog("Change helpers", { action: "Save", submit }, chooser);
  }
}
