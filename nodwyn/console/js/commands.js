// What the console does for each command of its own. The daemon lists them and reads what is typed.
//
// An action is given the task's page, and the text after the command's name.

import { rewind, showDiff, takeBack } from "./changes.js";
import { h } from "./dom.js";
import { complain, dialog, field, formDialog, input, notify } from "./forms.js";
import { printable } from "./format.js";
import { helpersField } from "./helpers.js";
import { labels } from "./labels.js";
import { newTask } from "./newtask.js";

export const ACTIONS = {
  model(task, argument) {
    if (!argument) return task.pickModel();
    const [name, effort] = argument.split(/\s+/);
    const [server, ...id] = name.split("/");
    const choice = id.length ? { server, model: id.join("/") } : { name };
    return task.call("session.model.set", { ...choice, effort });
  },
  effort: ({ call }, effort) => call("session.model.set", { effort }),
  mode({ call, details }, mode) {
    if (Object.hasOwn(labels.modes, mode)) return call("session.mode.set", { mode });
    if (mode) throw new Error(`The modes are ${Object.keys(labels.modes).join(", ")}.`);
    notify(`The mode is ${details.mode}: ${labels.modes[details.mode]}.`);
  },
  permissions: () => (location.hash = "#/settings/permissions"),
  delegates: helpers,
  attach: ({ call, composer }, path) =>
    path ? call("session.attach", { path }) : composer.chooseFiles(),
  diff: showDiff,
  undo: (task) => takeBack(task, "undo"),
  redo: (task) => takeBack(task, "redo"),
  rewind,
  eval: evaluate,
  async reload({ call }) {
    await call("session.reload");
    notify("The strategy is reloaded.");
  },
  run,
  queue: async (task, text) =>
    task.call("session.send", { text: await asMessage(task, text), mode: "queue" }),
  jobs,
  new: ({ connection }) => newTask(connection),
  async resume({ connection }, words) {
    const found = words ? await connection.call("session.list", { search: words }) : [];
    if (found.length === 1) return (location.hash = `#/task/${found[0].id}`);
    ACTIONS.quit();
    connection.dispatchEvent(new CustomEvent("search", { detail: words }));
  },
  rename({ call, details }, given) {
    const rename = (title) => call("session.rename", { title });
    if (given) return rename(given);
    const title = input(details.title);
    const hint = "Left empty, it is the first message.";
    const submit = () => rename(title.value);
    formDialog("Rename", { action: "Rename", submit }, field("Title", title, hint));
  },
  close: ({ call }) => call("session.close"),
  delete: deleteTask,
  help,
  quit: () => (location.hash = "#/"),
};

export const listCommands = ({ call }, resume = false) =>
  call("commands.list", { console: true, resume });

/** Carry out the command that the text names, or send it as a message. */
export async function submit(task, text, mode) {
  const typed = await resolve(task, text);
  if (typed && !typed.message) return ACTIONS[typed.name](task, typed.argument);
  // In a command of one's own, as in `!curl -d @body.json`, it is no mention.
  const mentions = text.includes("@") && typed?.name !== "shell";
  const leftOut = mentions ? await task.call("session.mentions.attach", { text }) : [];
  await task.call("session.send", { text: typed?.message ?? text, mode });
  if (leftOut.length) notify(leftOut.join("\n"));
}

const resolve = ({ call }, text) =>
  /^[/:!]/.test(text) ? call("commands.resolve", { text, console: true }) : null;

/** For where only a message, or a command of the strategy, will do. */
async function asMessage(task, text) {
  const typed = await resolve(task, text);
  if (typed && !typed.message) throw new Error(`Type /${typed.name} by itself.`);
  return typed?.message ?? text;
}

export async function showMenu(task) {
  const { id, repo, judge, may_delegate: mayDelegate } = task.details;
  const offered = (await listCommands(task)).filter(
    ({ name, menu }) => menu && (name !== "delegates" || mayDelegate),
  );
  const button = ({ name, menu, doc }) => {
    const onclick = async () => {
      node.close();
      try {
        await ACTIONS[name](task, "");
      } catch (error) {
        complain(error);
      }
    };
    return h("button.plain", { onclick }, menu, h("span.hint", `/${name}: ${doc}`));
  };
  const facts = Object.entries({ Id: id, Project: repo, Judge: judge }).filter(([, text]) => text);
  const node = dialog(
    "This task",
    h("div.stack", factList(facts), h("div.menu", offered.map(button))),
  );
}

const factList = (facts) =>
  h(
    "dl.facts",
    facts.map(([name, text]) => [h("dt", name), h("dd", text)]),
  );

async function help(task) {
  const row = (command) => [h("code", `/${command.name} ${command.arguments}`), command.doc];
  dialog("Commands", h("div.help", factList((await listCommands(task)).map(row))));
}

async function evaluate(task, given, draft = "") {
  const start = (source) => task.call("session.eval", { source });
  if (given) return start(given);
  const options = { rows: 5, required: true, autofocus: true, spellcheck: false };
  const source = h("textarea", options, draft);
  // The dialog closes at once, since the code may ask a question. After an error it is back.
  const submit = () => {
    start(source.value).catch((error) => {
      evaluate(task, "", source.value);
      complain(error);
    });
  };
  formDialog("Evaluate Scheme", { action: "Evaluate", submit }, field("Source", source));
}

function run(task, given) {
  const text = h("textarea", { rows: 4, required: true, autofocus: true }, given);
  const until = input("", { placeholder: "make test" });
  const submit = async () =>
    task.call("run.start", {
      text: await asMessage(task, text.value),
      until: until.value.trim() || null,
    });
  const hint = "Edits and sandboxed commands go ahead without a question, within your limits.";
  const fields = [field("Task", text, hint), field("Until this passes", until)];
  formDialog("Start an unwatched run", { action: "Start", submit }, fields);
}

async function helpers({ connection, call, details }, names) {
  const set = (delegates) => call("session.delegates.set", { delegates });
  if (names) return set(names === "none" ? [] : names.split(/[\s,]+/));
  const models = await connection.call("models.status", { probe: false });
  const chooser = helpersField(models, details.delegates);
  formDialog("Change helpers", { action: "Save", submit: () => set(chooser.chosen()) }, chooser);
}

async function jobs({ call }, argument) {
  const end = (number) => call("session.jobs.end", { number });
  if (/^end \d+$/.test(argument)) return end(Number(argument.slice(4)));
  const running = await call("session.jobs");
  if (!running.length) return notify("No command is running in the background.");
  const row = ({ number, command }) => {
    const onclick = () => end(number).then(() => node.remove(), complain);
    const node = h(
      "div.queued",
      h("code.clip.grow", printable(command)),
      h("button.small", { onclick }, "End"),
    );
    return node;
  };
  dialog("Background jobs", h("div.stack", running.map(row)));
}

function deleteTask({ call, details }) {
  const submit = async () => {
    await call("session.delete");
    ACTIONS.quit();
  };
  const warning = h(
    "p",
    "This removes the log, images and checkpoints of ",
    h("b", details.title || "this task"),
    " for good. The project's files stay as they are.",
  );
  formDialog("Delete the task", { action: "Delete", submit, danger: true }, warning);
}
