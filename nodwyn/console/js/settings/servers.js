// Servers: an address, and the key that goes only there.

import { h } from "../dom.js";
import { field, formDialog, input, select } from "../forms.js";
import { dotted } from "../format.js";
import { editButton, entries, removeButton, sectionHead } from "./parts.js";

const PROVIDERS = [
  ["openai", "OpenAI style"],
  ["ollama", "Ollama"],
];

const KNOWN = {
  ollama: ["Ollama on this computer", "ollama", "http://localhost:11434"],
  openrouter: ["OpenRouter", "openai", "https://openrouter.ai/api/v1"],
  openai: ["OpenAI", "openai", "https://api.openai.com/v1"],
};

export function serversSection({ settings, save }) {
  function edit(name) {
    const { fields, submit } = serverForm(settings, save, name);
    const beside = name && removeButton(() => save("settings.server.remove", { name }));
    formDialog(name ? `Edit ${name}` : "Add a server", { action: "Save", submit, beside }, fields);
  }
  const row = ([name, server]) =>
    h(
      "li",
      h(
        "div.grow",
        h("b", name),
        h("p.hint", dotted(server.provider, server.url)),
        keyState(server),
      ),
      editButton(name, () => edit(name)),
    );
  const add = h("button", { onclick: () => edit() }, "Add server");
  return [
    sectionHead("Servers", "nodwyn sends requests only to addresses that you name.", add),
    entries(Object.entries(settings.servers).map(row), "No servers yet."),
  ];
}

function keyState({ credential, has_key: hasKey, bound }) {
  if (!credential) return null;
  if (!hasKey) return h("p.why", "Its key is missing. Edit the server to enter it.");
  if (!bound) return h("p.why", "Its key is not bound to this address. Enter the key again.");
  return h("p.hint", "Has a key, bound to this address");
}

export function serverForm(settings, save, editing) {
  const server = settings.servers[editing] ?? {};
  const name = input(editing, { required: true, placeholder: "Any short name" });
  const provider = select(PROVIDERS, server.provider);
  const url = input(server.url, {
    required: true,
    inputmode: "url",
    placeholder: "https://host/v1",
  });
  const key = input("", {
    type: "password",
    autocomplete: "new-password",
    placeholder: server.has_key ? "Saved. Type another to replace it." : "None",
  });
  const preset = select([
    ["", "Choose one, or fill in your own"],
    ...Object.entries(KNOWN).map(([id, [label]]) => [id, label]),
  ]);
  preset.onchange = () => {
    name.value = preset.value;
    [, provider.value, url.value] = KNOWN[preset.value] ?? [null, "openai", ""];
  };
  function submit() {
    const chosen = name.value.trim();
    if (!editing && Object.hasOwn(settings.servers, chosen)) {
      throw new Error(`There is already a server named ${chosen}. Choose another name.`);
    }
    const fields = {
      provider: provider.value,
      url: url.value.trim(),
      key: key.value.trim() || undefined,
    };
    return save("settings.server.write", { name: chosen, ...fields });
  }
  const fields = [
    !editing && field("Service", preset),
    h("div.pair", !editing && field("Name", name), field("Protocol", provider)),
    field("Address", url),
    field(
      "API key",
      key,
      "Kept in this computer's keychain, sent only to this address, and never shown again.",
    ),
  ];
  return { fields, submit };
}
