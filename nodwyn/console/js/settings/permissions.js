// What has been answered with "always".

import { fill, h } from "../dom.js";
import { coalesced, complain } from "../forms.js";
import { dotted } from "../format.js";
import { entries, sectionHead } from "./parts.js";

const KINDS = {
  command: "Command",
  unsandboxed: "Command, with no sandbox",
  flagged: "Asked about by a strategy",
  host: "Host",
  secret: "Secrets file",
  tool: "Tool",
};

export function permissionsSection({ connection }) {
  const list = h("div");
  const load = coalesced(async () => {
    const grants = await connection.call("permissions.list");
    fill(list, entries(grants.map(row), "Nothing has been allowed for good yet."));
  });
  const revoke = (id) => connection.call("permissions.revoke", { ids: [id] }).then(load, complain);
  const row = ({ id, kind, what, project }) =>
    h(
      "li",
      h("div.grow", h("code", what), h("p.hint", dotted(KINDS[kind], project ?? "every project"))),
      h(
        "button.danger",
        // The rows move up, so a double click would revoke the next one too.
        { "aria-label": `Revoke ${what}`, onclick: (event) => event.detail > 1 || revoke(id) },
        "Revoke",
      ),
    );
  load();
  const about = "These no longer ask. Revoking one applies at once, in open tasks too.";
  return [sectionHead("Always allowed", about), list];
}
