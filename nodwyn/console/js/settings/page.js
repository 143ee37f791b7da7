// Settings: models, servers, permissions and devices. With no model, it leads through set-up.

import { fill, h } from "../dom.js";
import { coalesced } from "../forms.js";
import { sentence } from "../format.js";
import { pageHead } from "../page.js";
import { devicesSection } from "./devices.js";
import { modelsSection } from "./models.js";
import { every, inTheFormsWords, POLL_MS } from "./parts.js";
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

  let drawn, section, notice;
  signal.addEventListener("abort", () => section?.abort());

  function draw(settings, presets) {
    const save = async (method, params) => {
      const saved = await connection.call(method, params).catch(inTheFormsWords);
      notice = saved.notice;
      draw(saved.settings, presets);
    };
    drawn = JSON.stringify(settings);
    section?.abort();
    section = new AbortController();
    const context = { connection, settings, presets, save, signal: section.signal };
    const said = notice && h("p.caution", { role: "status" }, notice);
    const isNew = !settings.control && !Object.keys(settings.models).length && !settings.error;
    if (isNew && name === "models") return fill(body, welcome(context, said));
    const broken = ["models", "servers"].includes(name) && settings.error;
    fill(
      body,
      h(
        "div.column.stack",
        h("nav.tabs", { "aria-label": "Settings" }, [...SECTIONS.keys()].map(tab)),
        said,
        isNew && h("p", h("a", { href: "#/settings/models" }, "Next: choose the default model")),
        broken ? h("p.problem", broken) : SECTIONS.get(name)(context),
      ),
    );
  }

  const load = coalesced(async () => {
    const asked = ["settings.read", "settings.presets"].map((method) => connection.call(method));
    const [settings, presets] = await Promise.all(asked);
    if (JSON.stringify(settings) !== drawn && !signal.aborted) draw(settings, presets);
  });
  every(POLL_MS, signal, load); // the file can be edited elsewhere
  load();
  return { node: h("div.page", pageHead(h("h1", "Settings")), body) };
}
