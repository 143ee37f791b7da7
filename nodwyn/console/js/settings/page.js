// Settings: models, servers, permissions and devices. With no model, it leads through set-up.

import { fill, h } from "../dom.js";
import { coalesced, notify } from "../forms.js";
import { sentence } from "../format.js";
import { pageHead } from "../page.js";
import { devicesSection } from "./devices.js";
import { modelsSection } from "./models.js";
import { permissionsSection } from "./permissions.js";
import { serversSection } from "./servers.js";
import { welcome } from "./welcome.js";

const SECTIONS = new Map([
  ["models", modelsSection],
  ["servers", serversSection],
  ["permissions", permissionsSection],
  ["devices", devicesSection],
]);

export function settingsPage(connection, wanted, signal) {
  const name = SECTIONS.has(wanted) ? wanted : "models";
  const body = h("div.scroll");
  const tab = (each) =>
    h(
      "a",
      { href: `#/settings/${each}`, "aria-current": each === name ? "page" : null },
      sentence(each),
    );

  function draw(settings, presets) {
    const save = async (method, params) => {
      const saved = await connection.call(method, params);
      if (saved.notice) notify(saved.notice);
      draw(saved.settings, presets);
    };
    const context = { connection, settings, presets, save, signal };
    const isNew = !settings.control && !Object.keys(settings.models).length && !settings.error;
    if (isNew && name === "models") return fill(body, welcome(context));
    const broken = ["models", "servers"].includes(name) && settings.error;
    const fix = () => [
      h("p.problem", broken),
      h("div", h("button", { onclick: load }, "Read it again")),
    ];
    fill(
      body,
      h(
        "div.column.stack",
        h("nav.tabs", { "aria-label": "Settings" }, [...SECTIONS.keys()].map(tab)),
        broken ? fix() : SECTIONS.get(name)(context),
      ),
    );
  }

  const load = coalesced(async () => {
    const asked = ["settings.read", "settings.presets"].map((method) => connection.call(method));
    draw(...(await Promise.all(asked)));
  });
  connection.on("open", () => body.firstChild || load(), signal);
  load();
  return { node: h("div.page", pageHead(h("h1", "Settings")), body) };
}
