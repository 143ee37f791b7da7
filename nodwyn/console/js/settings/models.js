// The default model and the named ones.

import { fill, fold, h } from "../dom.js";
import { coalesced, field, formDialog, input, select, suggesting, tick } from "../forms.js";
import { dotted, plural } from "../format.js";
import { describeModel, pickModel, statusDot } from "../picker.js";
import {
  editButton,
  entries,
  every,
  LABELS,
  nameInput,
  RECHECK_MS,
  removeButton,
  sectionHead,
} from "./parts.js";

const words = (text) => (text.trim() ? text.split(/[\s,]+/).filter(Boolean) : null);
const line = (text) => text.trim() || null;

/** A browser's own number field drops a comma, and would read 0,15 as 15. */
function number(text, label) {
  if (!text.trim()) return null;
  if (/^\s*(\d+\.?\d*|\.\d+)(e-\d+)?\s*$/.test(text)) return Number(text);
  throw new Error(`“${label}” must be a number such as 8192 or 0.15, with no comma or sign.`);
}

const tableOf = (settings, name) => (name === "control" ? settings.control : settings.models[name]);

export function modelsSection(context) {
  const { connection, settings, save, signal } = context;
  let models = [];
  function draw(rows) {
    models = rows;
    for (const entry of rows)
      fill(about.get(entry.name) ?? h("div"), statusDot(entry), describe(entry));
  }
  function describe(entry) {
    const table = tableOf(settings, entry.name) ?? {};
    const { price_input: input = 0, price_output: output = 0, same_as: source } = table;
    const prices = (input || output) && `$${input} in, $${output} out, per million tokens`;
    const node = describeModel(entry);
    if (source || prices) node.append(h("p.hint", dotted(source && `Same as ${source}`, prices)));
    return node;
  }
  const names = ["control", ...Object.keys(settings.models)];
  const about = new Map(names.map((name) => [name, h("div.entry")]));
  const row = (name) =>
    h(
      "li",
      about.get(name),
      editButton(name === "control" ? "the default model" : name, () => edit(context, name)),
    );
  const status = (probe) => connection.call("models.status", { probe }).then(draw);
  const check = coalesced(() => status(true));
  status(false).then(check, () => {});
  every(RECHECK_MS, signal, () => models.some(({ ok }) => ok === false) && check());

  const setDefault = ({ effort, ...choice }) =>
    save("settings.control.write", { ...choice, effort, fill: !choice.name });
  const change = () =>
    pickModel(
      connection,
      models.find(({ name }) => name === "control"),
      setDefault,
    );
  return [
    sectionHead(
      "Default model",
      "A task talks to it unless you choose another.",
      h("button", { onclick: change }, "Change"),
    ),
    entries(settings.control ? [row("control")] : [], "None is chosen yet."),
    sectionHead(
      "Named models",
      "For the picker, for helpers, and for strategies that choose by label.",
      h("button", { onclick: () => edit(context) }, "Add model"),
    ),
    entries(Object.keys(settings.models).map(row), "No named models yet."),
    h(
      "p.hint",
      "These are tables in ",
      h("code", settings.file),
      ". Your comments there are kept.",
    ),
  ];
}

/** A model's id, with the server's own list as suggestions. */
export function modelIdField(connection, server, id) {
  const control = suggesting(id);
  const node = field(LABELS.model, control, " ");
  const hint = node.querySelector(".hint");
  async function ask() {
    const asked = server.value;
    hint.textContent = asked && "Asking the server for its models…";
    const failed = ({ message }) => ({ models: [], error: message });
    const answer =
      asked && (await connection.call("models.offered", { server: asked }).catch(failed));
    if (!answer || asked !== server.value) return;
    control.suggest(answer.models.map((model) => model.id));
    const offers = `The server offers ${plural(answer.models.length, "model")}. Type to search them.`;
    hint.textContent = answer.error
      ? `The server gave no list, so type the id. ${answer.error}`
      : offers;
  }
  server.onchange = ask;
  ask();
  return node;
}

function edit(context, editing) {
  const { connection, settings, save } = context;
  const isDefault = editing === "control";
  const table = tableOf(settings, editing) ?? {};
  if (isDefault && table.same_as) return edit(context, table.same_as);
  const readers = new Map();
  function box(key, read, options) {
    const value = Array.isArray(table[key]) ? table[key].join(", ") : table[key];
    const control = input(value, options);
    readers.set(key, () => read(control.value));
    return control;
  }
  const amount = (key, placeholder = "$ per million") =>
    field(
      LABELS[key],
      box(key, (text) => number(text, LABELS[key]), { inputmode: "decimal", placeholder }),
    );
  const name = nameInput(editing);
  const servers = Object.keys(settings.servers).map((each) => [each, each]);
  const server = select(table.url ? [["", table.url], ...servers] : servers, table.server ?? "");
  const vision = h("input", { type: "checkbox", checked: table.vision ?? false });
  readers.set("server", () => server.value || null);
  readers.set("vision", () =>
    vision.checked === !!table.vision ? (table.vision ?? null) : vision.checked,
  );
  const more = [
    field(LABELS.description, box("description", line), "Shown to a model that chooses a helper."),
    h(
      "div.pair",
      amount("num_ctx", "The server's"),
      amount("high_water", "Automatic"),
      amount("max_output", "Automatic"),
    ),
    h("div.pair", amount("price_input"), amount("price_output")),
    h(
      "div.pair",
      amount("price_cached_input"),
      amount("price_cache_write"),
    ),
    !editing && h("p.hint", "A size or prices left empty are filled in where they are published."),
    tick(vision, "It takes images"),
  ];
  const fields = [
    // The default's model is changed in the picker, which also sets the old model's settings aside.
    !isDefault && !table.same_as && [
      h(
        "div.pair",
        !editing && field(LABELS.name, name),
        field(LABELS.server, server, !server.value && !table.url && "Add one under Servers first."),
      ),
      modelIdField(connection, server, box("model", line, { required: true })),
    ],
    field(
      LABELS.labels,
      box("labels", words, { placeholder: "Such as: worker, strong" }),
      "Lower-case words. Open tasks see a change at once.",
    ),
    h(
      "div.pair",
      field(LABELS.efforts, box("efforts", words, { placeholder: "Such as: low, high" })),
      field(LABELS.effort, box("effort", line, { placeholder: "The model's own" })),
    ),
    fold("more", "Context, prices and images", () => more),
  ];

  function submit() {
    const chosen = name.value.trim();
    // Only what was changed is written, so an edit made meanwhile in the file stays.
    const changed = [...readers]
      .map(([key, read]) => [key, read()])
      .filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(table[key] ?? null));
    const values = Object.fromEntries(changed);
    return isDefault
      ? save("settings.control.write", values)
      : save("settings.model.write", { name: chosen, ...values, new: !editing, fill: !editing });
  }
  const beside =
    editing && !isDefault && removeButton(() => save("settings.model.remove", { name: editing }));
  const title = editing ? `Edit ${isDefault ? table.model : editing}` : "Add a model";
  formDialog(title, { action: "Save", submit, beside }, fields);
}
