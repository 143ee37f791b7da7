// The first set-up: a server, then a model on it.

import { h } from "../dom.js";
import { field, form, input, select } from "../forms.js";
import { modelIdField } from "./models.js";
import { serverForm } from "./servers.js";

export function welcome(context, notice) {
  const { connection, settings, save } = context;
  const step = (count, title, about, body) =>
    h(
      "div.column.stack.welcome",
      h("div", h("p.hint", `Step ${count} of 2`), h("h1", title)),
      h("p.hint", about),
      notice,
      body,
    );
  const names = Object.keys(settings.servers);
  if (!names.length) {
    const { fields, submit } = serverForm(context);
    const about =
      "nodwyn comes with no model of its own. Your tasks, and the files that they read, go to the server that you name here.";
    return step(1, "Connect a server", about, form({ action: "Continue", submit }, fields));
  }
  const server = select(names.map((name) => [name, `${name} (${settings.servers[name].url})`]));
  const id = input("", { required: true });
  async function submit() {
    const choice = { server: server.value, model: id.value.trim() };
    await save("settings.control.write", { ...choice, fill: true });
    location.hash = "#/";
  }
  const beside = h("a.button.plain", { href: "#/settings/servers" }, "Edit the server");
  const fields = [field("Server", server), modelIdField(connection, server, id)];
  const about = "New tasks start on it. You can switch at any time.";
  return step(
    2,
    "Choose the default model",
    about,
    form({ action: "Finish", submit, beside }, fields),
  );
}
