// The model picker: the configured models, and a search over all that the servers offer.

import { fill, h, icon } from "./dom.js";
import { chips, field, formDialog, input, select, suggesting } from "./forms.js";
import { dotted, modelName, plural, sentence, tokens } from "./format.js";

// Limit on a server's models that the console lists: the search finds the rest.
export const MAX_OFFERED_SHOWN = 30;

/** As the daemon takes it: a name, or a model id on a server. */
export const choiceOf = ({ name, server, model, effort }) => ({
  ...(name && !name.includes("/") ? { name } : { server, model }),
  effort: effort || undefined,
});

const keyOf = (model) => JSON.stringify({ ...choiceOf(model), effort: undefined });

export const statusDot = ({ ok }) =>
  h(`i.dot.${ok ? "up" : ok === false ? "down" : "unknown"}`, {
    role: "img",
    "aria-label": ok ? "answers" : ok === false ? "does not answer" : "not checked yet",
  });

export const describeModel = (entry) =>
  h(
    "div.grow",
    h(
      "div.named",
      h("b", modelName(entry)),
      entry.name === "control" && h("span.chip.accent", "default"),
      chips(entry.labels),
    ),
    h(
      "p.hint",
      dotted(
        modelName(entry) !== entry.model && entry.model,
        entry.host,
        entry.num_ctx && `${tokens(entry.num_ctx)} context`,
        entry.description,
      ),
    ),
    entry.ok === false && h("p.why", sentence(entry.detail)),
  );

/** `use(choice, entry)` applies the pick. If it throws, the dialog stays open with the reason. */
export function pickModel(connection, current, use, note) {
  let configured = [];
  let servers = [];
  let options = [];
  let picked = current;
  let effort;
  const search = input("", {
    type: "search",
    placeholder: "Search by name, label or model id",
    role: "combobox",
    "aria-label": "Search models",
    "aria-expanded": "true",
    "aria-controls": "choices",
  });
  const list = h("div.choices.scroll", { id: "choices", role: "listbox", "aria-label": "Models" });
  const effortField = h("div");
  const submit = () => {
    if (!picked) throw new Error("Choose a model.");
    return use(choiceOf({ ...picked, effort: effort.value.trim() }), picked);
  };
  const fields = [note, search, list, effortField];
  const form = formDialog("Choose a model", { action: "Use model", submit }, fields).querySelector(
    "form",
  );

  function pick(entry) {
    const typed = entry && keyOf(entry) === (picked && keyOf(picked)) && effort?.value;
    picked = entry;
    for (const { node, entry: each } of options) {
      node.ariaSelected = String(each === entry);
      if (each === entry) search.setAttribute("aria-activedescendant", node.id);
    }
    const isCurrent = entry && current && keyOf(entry) === keyOf(current);
    const value = typed || (isCurrent && current.effort) || "";
    const levels = entry?.efforts ?? [];
    const usual = entry?.effort ? `As configured (${entry.effort})` : "The model's own";
    effort = levels.length
      ? select([["", usual], ...levels.map((level) => [level, level])], value)
      : input(value, { placeholder: usual });
    fill(
      effortField,
      field("Effort", levels.length ? effort : suggesting(effort, ["low", "medium", "high"])),
    );
  }

  function option(entry, ...content) {
    const isCurrent = current && keyOf(entry) === keyOf(current);
    const events = { onclick: () => pick(entry), ondblclick: () => form.requestSubmit() };
    const attributes = { role: "option", id: `choice-${options.length}`, ...events };
    const node = h("div.choice", attributes, content, isCurrent && icon("check"));
    options.push({ entry, node });
    return node;
  }

  function draw() {
    const query = search.value.trim();
    const words = query.toLowerCase().split(/\s+/);
    const matches = (...texts) =>
      words.every((word) => texts.join(" ").toLowerCase().includes(word));
    options = [];
    const named = configured
      .filter((each) => matches(modelName(each), each.model, each.description, ...each.labels))
      .map((each) => option(each, statusDot(each), describeModel(each)));
    const offered = servers.map(({ name: server, models, error }) => {
      const found = (models ?? []).filter(({ id }) => matches(server, id));
      const left = found.length - MAX_OFFERED_SHOWN;
      const mayType = models && query && !found.length && !named.length && words.length === 1;
      const rows = found.slice(0, MAX_OFFERED_SHOWN).map(({ id, num_ctx }) => {
        const context = num_ctx && h("span.hint", tokens(num_ctx));
        return option({ server, model: id }, h("span.grow.clip", id), context);
      });
      return [
        (rows.length > 0 || !query || mayType) &&
          h("h3", dotted(`On ${server}`, models?.length && plural(models.length, "model"))),
        rows,
        mayType && option({ server, model: query }, h("span.grow.clip", `Use the id “${query}”`)),
        !models && !query && h("p.hint", "Asking the server…"),
        error && !query && h("p.hint", `It gave no list, so type a model's id above. ${error}`),
        left > 0 && h("p.hint", `${left} more. Search to narrow them.`),
      ];
    });
    fill(list, named.length > 0 && h("h3", "Configured"), named, offered);
    if (query && !options.length) list.append(h("p.hint", "No model matches."));
    const same = picked && options.find(({ entry }) => keyOf(entry) === keyOf(picked));
    // A late list must not replace the effort control while someone is using it.
    if (same && effortField.contains(document.activeElement)) same.node.ariaSelected = "true";
    else pick((same ?? (query ? options[0] : null))?.entry ?? (query ? null : picked));
  }

  search.oninput = draw;
  search.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !options.length) return;
    event.preventDefault();
    const at = options.findIndex(({ node }) => node.ariaSelected === "true");
    const next = options.at((at + step) % options.length);
    pick(next.entry);
    next.node.scrollIntoView({ block: "nearest" });
  };

  form.attempt(async () => {
    configured = await connection.call("models.status", { probe: false });
    servers = await connection.call("models.servers");
    draw();
    const quietly = (promise) => promise.then(draw, () => {});
    quietly(connection.call("models.status").then((probed) => (configured = probed)));
    for (const server of servers) {
      const asking = connection.call("models.offered", { server: server.name });
      const failed = ({ message }) => ({ models: [], error: message });
      quietly(asking.catch(failed).then((answer) => Object.assign(server, answer)));
    }
  });
}
