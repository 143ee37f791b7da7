// Changes to files: as they happen, for a turn or a task, and taking them back.

import { diffView, parseDiff, stat } from "./diff.js";
import { fill, fold, h } from "./dom.js";
import { dotted, firstLine, plural, printable, sentence } from "./format.js";
import { complain, dialog, field, formDialog, notify, select } from "./forms.js";
import { labels } from "./labels.js";

const OPEN_DIFF_LINES = 24; // in the transcript, more than this starts folded
const OPEN_DIALOG_LINES = 400;

const VERBS = { added: "New", modified: "Changed", removed: "Removed" };

const lineCount = (text) => text.split("\n").length - 1;

/** Without the heading, whose facts are in the fold's own line. */
const hunksOf = (diff = "") => /^@@ [^]*/m.exec(diff)?.[0];

/** A fold for each file. They start open for as long as their diffs fit in `room` lines. */
function fileList({ files = [], more }, room) {
  const rows = files.map(({ path, change, added = 0, removed = 0, binary, diff, cut, kept }) => {
    const remark = dotted(binary && "binary", kept === false && "cannot be undone");
    const summary = [
      h("b", VERBS[change]),
      h("code.subject", printable(path)),
      h("span.state", remark, added + removed > 0 && stat(added, removed)),
    ];
    const hunks = hunksOf(diff);
    const row = fold("file", summary, () => [
      diff ? diffView(parseDiff(hunks || diff)) : h("p.hint", "There is no text to show."),
      cut && h("p.hint", "The rest is too long to show; nodwyn diff prints it all."),
    ]);
    row.open = Boolean(hunks) && (room -= lineCount(hunks)) >= 0;
    return row;
  });
  return [rows, more > 0 && h("p.hint", `And ${plural(more, "more file")}.`)];
}

/** The row for a `files.changed` event, if it has anything to show. */
export function changesRow(event) {
  const shown = event.files && !event.minor;
  const caveat =
    (event.missed && `What this changed is not known, and cannot be undone: ${event.missed}`) ||
    (shown &&
      event.unclear &&
      "It is not clear who changed these: you, or a command in the background.");
  const build = () =>
    h(
      "div.changes",
      caveat && h("p.notice.warning", printable(caveat)),
      shown && fileList(event, OPEN_DIFF_LINES),
    );
  return (shown || caveat) && { build };
}

export async function showDiff(task, scope) {
  if (scope && !Object.hasOwn(labels.diff_scopes, scope)) {
    throw new Error("Usage: /diff [turn|session]");
  }
  const chooser = select(Object.entries(labels.diff_scopes), scope || "turn");
  const body = h("div");
  const draw = async () => {
    const found = await task.call("session.diff", { scope: chooser.value });
    const none = !found.files.length && h("p.hint", "No file has changed.");
    fill(body, none || fileList(found, OPEN_DIALOG_LINES));
  };
  await draw();
  chooser.onchange = () => draw().catch((error) => fill(body, problem(error.message)));
  const wayBack = (name, act) => {
    const onclick = () => {
      drawer.close();
      act().catch(complain);
    };
    return task.connection.may(`session.${name}`) && h("button", { onclick }, `${sentence(name)}…`);
  };
  const waysBack = h(
    "div.actions",
    ["undo", "redo"].map((name) => wayBack(name, () => takeBack(task, name))),
    wayBack("rewind", () => rewind(task, "")),
  );
  const content = h("div.stack", field("Show", chooser), waysBack, body);
  const drawer = dialog("Changes", content, "drawer");
}

/** What a method would do, and how to do just that. A file in conflict is left out, and named. */
async function planOf(call, method, params = {}) {
  let plan = await call(method, { ...params, dry_run: true });
  const keep = plan.conflicts;
  if (keep.length) {
    const rest = await call(method, { ...params, keep, dry_run: true });
    if (!rest.paths.length) throw new Error(plan.text);
    const left = `Changed since in the same places, so left as is: ${keep.join(", ")}`;
    plan = { ...rest, text: `${left}\n${rest.text}` };
  }
  return { ...plan, carryOut: () => call(method, { ...params, keep, expect: plan.token }) };
}

/** `action` is "undo" or "redo". Nothing changes before the person has seen what would. */
export async function takeBack({ call }, action) {
  const plan = await planOf(call, `session.${action}`);
  if (!plan.paths.length) return notify(plan.text);
  const submit = plan.carryOut;
  const turn = plan.message && h("p", "The changes of ", h("b", firstLine(plan.message)));
  formDialog(sentence(action), { action: sentence(action), submit }, turn, planView(plan));
}

export async function rewind({ connection, call, composer }, argument) {
  const messages = (await call("session.messages")).reverse();
  if (!messages.length) return notify("There is no message to go back to.");
  const [seq, part] = argument.split(/\s+/);
  if (seq && !messages.some((message) => String(message.seq) === seq)) {
    return notify("That is not one of the messages in this conversation.");
  }
  const options = messages.map((message) => [String(message.seq), firstLine(message.text)]);
  const [before, what] = [select(options, seq), select(Object.entries(labels.rewinds), part)];
  const preview = h("div");
  const mayRestore = connection.may("session.restore");
  if (!mayRestore) Object.assign(what, { value: "conversation", disabled: true });
  const target = () => ({ seq: Number(before.value) });
  let planned;
  const plan = () => {
    const mine = (planned = Promise.resolve(
      what.value !== "conversation" && planOf(call, "session.restore", target()),
    ));
    const show = (content) => mine === planned && fill(preview, content);
    mine.then(
      (found) => show(found ? planView(found) : h("p.hint", "The files stay as they are.")),
      (error) => show(problem(error.message)),
    );
  };
  before.onchange = what.onchange = plan;
  plan();
  const submit = async () => {
    const found = await planned;
    if (found && found.paths.length) await found.carryOut();
    if (what.value !== "files") composer.restore((await call("session.rewind", target())).text);
  };
  const fields = [field("Go back to before", before), field("Take back", what), preview];
  formDialog("Rewind", { action: "Rewind", submit }, fields);
}

const problem = (text) => h("p.problem", printable(sentence(text)));

const planView = ({ text }) => h("pre.output.plan", { tabindex: 0 }, printable(text));
