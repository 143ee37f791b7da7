// The New task dialog, which starts from the choices made last time.

import { fill, h, icon } from "./dom.js";
import { field, formDialog, input, keepDraft, notify, select, suggesting } from "./forms.js";
import { dotted, modelName } from "./format.js";
import { helpersField } from "./helpers.js";
import { labels } from "./labels.js";
import { choiceOf, pickModel } from "./picker.js";

const DRAFT = "draft.new";

export async function newTask(connection) {
  const isLocal = connection.via === "local";
  const mayChoose = connection.may("session.model.set");
  const [last, models, here] = await Promise.all([
    connection.call("newtask.last"),
    mayChoose ? connection.call("models.status", { probe: false }) : [],
    isLocal && connection.call("console.folder"),
  ]);
  if (document.querySelector('dialog[aria-label="New task"]')) return; // a double click
  if (!models.length && connection.may("settings.read")) {
    location.hash = "#/settings/models";
    return notify("Choose a model first.");
  }
  last.repo ??= here;
  if (here && !last.projects.includes(here)) last.projects.push(here);
  const repo = isLocal
    ? input(last.repo, { required: true, placeholder: "~/code/project" })
    : select(
        last.projects.map((folder) => [folder, folder]),
        last.repo,
      );
  const text = h("textarea", {
    rows: 4,
    placeholder: "What should it do?",
    autofocus: !!last.repo,
  });
  text.value = sessionStorage.getItem(DRAFT) ?? "";
  text.oninput = () => keepDraft(DRAFT, text.value);
  const named = models.map((model) => [
    model.name,
    model.name === "control" ? "The task's own model" : model.name,
  ]);
  const judge = select([["", "None"], ...named], last.judge);
  const modes = Object.entries(labels.modes).map(([name, does]) => [name, `${name}: ${does}`]);
  const mode = select([["", "As in the config"], ...modes], "");
  const strategy = input(last.strategy.join(", "), { placeholder: "A name or a file" });
  const helpers = helpersField(models, last.delegates);

  let chosen = last.server
    ? last
    : { ...models.find((m) => m.name === (last.name ?? "control")), effort: last.effort };
  const chooser = h("button.chooser");
  const showChoice = () => {
    const name = chosen.model ? modelName(chosen) : "Choose…";
    fill(chooser, h("span.clip", dotted(name, chosen.effort)), icon("down"));
  };
  chooser.onclick = () =>
    pickModel(connection, chosen.model && chosen, ({ effort }, entry) => {
      chosen = { ...entry, effort };
      showChoice();
    });
  showChoice();

  async function submit() {
    const choice = choiceOf(chosen);
    if (choice.name === "control") delete choice.name;
    const strategies = strategy.value
      .split(",")
      .map((name) => name.trim())
      .filter(Boolean);
    const { id } = await connection.call("session.open", {
      repo: repo.value.trim(),
      remember: true,
      ...(mayChoose && { ...choice, mode: mode.value || undefined }),
      ...(isLocal && { judge: judge.value || undefined, delegates: helpers.chosen() }),
      ...(strategies.length > 0 && { strategy: strategies }),
    });
    // The task's page sends the words, since a file that they mention may raise a question there.
    keepDraft(`draft.${id}`, text.value);
    sessionStorage.removeItem(DRAFT);
    const send = () => connection.dispatchEvent(new Event("send-draft"));
    addEventListener("hashchange", send, { once: true });
    location.hash = `#/task/${id}`;
  }

  text.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) text.form.requestSubmit();
  };
  const others = "A device opens tasks in projects that already have one.";
  formDialog(
    "New task",
    { action: "Start", submit },
    isLocal ? field("Project", suggesting(repo, last.projects)) : field("Project", repo, others),
    field("Task", text),
    mayChoose
      ? h(
          "div.pair",
          field("Model", chooser),
          isLocal && field("Judge", judge, "Scores a plan before work begins."),
        )
      : h("p.hint", "It runs on the default model. An invited device cannot choose another."),
    isLocal
      ? h("div.pair", field("Mode", mode), field("Strategy", strategy))
      : mayChoose && field("Mode", mode),
    isLocal && helpers,
  );
}
