// Servers: an address, and the key that goes only there.

import { h } from "../dom.js";
import { coalesced, field, formDialog, input, select, tick } from "../forms.js";
import { dotted, sentence } from "../format.js";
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

export function serversSection(context) {
  const { connection, settings, presets, save, signal } = context;
  function edit(name) {
    const { fields, submit } = serverForm(context, name);
    const beside = name && removeButton(() => save("settings.server.remove", { name }));
    formDialog(name ? `Edit ${name}` : "Add a server", { action: "Save", submit, beside }, fields);
  }
  /** Empty while the server answers. */
  function whyDown(name) {
    const node = h("p.why", { hidden: true });
    const check = coalesced(async () => {
      const { error } = await connection.call("models.offered", { server: name });
      Object.assign(node, { textContent: sentence(error ?? ""), hidden: !error });
    });
    check();
    every(RECHECK_MS, signal, () => node.hidden || check());
    return node;
  }
  const row = ([name, server]) =>
    h(
      "li",
      h(
        "div.grow",
        h("b", name),
        h("p.hint", dotted(presets.protocols[server.provider], server.url)),
        keyState(server),
        whyDown(name),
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

export function serverForm({ settings, presets, save }, editing) {
  const server = settings.servers[editing] ?? {};
  const name = nameInput(editing);
  const provider = select(Object.entries(presets.protocols), server.provider ?? presets.usual);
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
    ...presets.services.map((service) => [service.name, service.title]),
  ]);
  preset.onchange = () => {
    const service = presets.services.find((each) => each.name === preset.value);
    name.value = preset.value;
    provider.value = service?.provider ?? presets.usual;
    url.value = service?.url ?? "";
  };
  const keyless = h("input", { type: "checkbox" });
  keyless.onchange = () => (key.disabled = keyless.checked);
  function submit() {
    // Only what was changed is written, so an edit made meanwhile in the file stays.
    const typed = Object.entries({ provider: provider.value, url: url.value.trim() });
    return save("settings.server.write", {
      name: name.value.trim(),
      new: !editing,
      detect: !editing, // in an edit, the protocol is chosen on purpose
      hold_key: true,
      ...Object.fromEntries(typed.filter(([field, value]) => value !== server[field])),
      ...(keyless.checked ? { credential: null } : { key: key.value.trim() || undefined }),
    });
  }
  const fields = [
    !editing && field("Service", preset),
    h("div.pair.wide", !editing && field(LABELS.name, name), field(LABELS.provider, provider)),
    field(LABELS.url, url),
    field(
      "API key",
      key,
      "Kept in this computer's keychain, sent only to this address, and never shown again.",
    ),
    server.credential && tick(keyless, "Send no key to this server"),
  ];
  return { fields, submit };
}
