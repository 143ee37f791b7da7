// Paired devices, and invitations.

import { copyButton, fill, h, svg } from "../dom.js";
import { coalesced, complain, dialog, formDialog } from "../forms.js";
import { ago, dotted } from "../format.js";
import { entries, every, POLL_MS, sectionHead } from "./parts.js";

export function devicesSection({ connection, signal }) {
  const list = h("div");
  let drawn = null;
  let known = [];
  let invitation = null; // the dialog, until a device has used it
  const load = coalesced(async () => {
    const devices = await connection.call("devices.list");
    if (JSON.stringify(devices) !== drawn)
      fill(list, entries(devices.map(row), "No devices are paired."));
    drawn = JSON.stringify(devices);
    if (devices.some(({ id }) => !known.includes(id))) invitation?.close();
    known = devices.map(({ id }) => id);
  });
  every(POLL_MS, signal, load);
  load();

  const row = (device) =>
    h(
      "li",
      h(`i.dot.${device.connected ? "up" : "away"}`),
      h(
        "div.grow",
        h(
          "div.named",
          h("b", device.name),
          h("span.chip", device.via === "passkey" ? "passkey" : "invited"),
        ),
        h(
          "p.hint",
          dotted(
            device.connected ? "Connected" : `Seen ${ago(device.seen)}`,
            `paired ${ago(device.added)}`,
            `id ${device.id}`,
          ),
        ),
      ),
      h(
        "button.danger",
        { "aria-label": `Revoke ${device.name}`, onclick: () => revoke(device) },
        "Revoke",
      ),
    );

  function revoke({ id, name }) {
    const submit = () => connection.call("devices.revoke", { device: id }).then(() => void load());
    const warning = h(
      "p",
      "It is disconnected at once, its queued messages are not sent, and it will need a new invitation. A turn that it began goes on until you stop it.",
    );
    formDialog(`Revoke ${name}?`, { action: "Revoke", submit, danger: true }, warning);
  }

  const offer = (passkey, title, about, label) => {
    const onclick = () =>
      connection
        .call("devices.invite", { passkey })
        .then((made) => (invitation = showInvitation(made)), complain);
    return h(
      "li",
      h("div.grow", h("b", title), h("p.hint", about)),
      h("button", { onclick }, label),
    );
  };
  return [
    sectionHead(
      "Devices",
      "Settings, keys, helpers, Scheme and unwatched runs stay with this computer.",
    ),
    list,
    sectionHead("Add a device", "A device can allow a task's commands, so pair only your own."),
    entries([
      offer(
        false,
        "By invitation",
        "It reads, starts and steers tasks, and answers their questions.",
        "Invite",
      ),
      offer(true, "With a passkey", "It also chooses a task's model and effort.", "Enrol"),
    ]),
  ];
}

function showInvitation({ url, qr, seconds, public: isPublic }) {
  const squares = qr.flatMap((row, y) =>
    [...row].map((dark, x) => (dark === "1" ? `M${x} ${y}h1v1h-1z` : "")),
  );
  const attributes = {
    class: "qr",
    viewBox: `0 0 ${qr.length} ${qr.length}`,
    role: "img",
    "aria-label": "QR code",
  };
  return dialog(
    "Open this on the device",
    h(
      "div.stack",
      svg(attributes, squares.join("")),
      h(
        "div.section-head",
        h("code.grow.clip.invitation", url),
        copyButton(() => url, "Copy link"),
      ),
      h("p.hint", `It works once, within ${seconds / 60} minutes.`),
      !isPublic &&
        h(
          "p.caution",
          "Only this computer can reach that address. For a phone, start nodwyn console with --proxy or --cert.",
        ),
    ),
  );
}
