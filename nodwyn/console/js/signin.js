// The screens that a browser sees before it has a token.

import {
  enrolPasskey,
  isInvitationOpen,
  useInvitation,
  usePasskey,
  useTicket,
} from "./credentials.js";
import { fill, h } from "./dom.js";
import { field, form, input } from "./forms.js";
import { sentence } from "./format.js";

/** The secret in a link from `nodwyn console` or `nodwyn devices invite`, if this is one. */
export const linkSecret = () => /^#(ticket|invite|passkey)=([\w-]+)$/.exec(location.hash)?.slice(1);

/** Use the link that opened this page. Gives the reason if it did not work. */
export async function followLink([kind, secret]) {
  // An invitation stays in the address until it is spent, so that a reload does not lose it.
  const forget = () => history.replaceState(null, "", "/");
  if (kind === "ticket") {
    forget();
    return useTicket(secret).catch((error) => error.message);
  }
  if (!(await isInvitationOpen(secret))) {
    forget();
    return "This invitation was used or has expired.";
  }
  const name = input(guessName(), { required: true, maxlength: 60 });
  const passkey = kind === "passkey";
  await ask(
    passkey ? "Create a passkey for nodwyn" : "Pair this device",
    passkey
      ? "With it, this device can read and steer your tasks, answer their questions, and choose their model."
      : "It will be able to read and steer your tasks, and answer their questions.",
    passkey ? "Create passkey" : "Pair device",
    () => (passkey ? enrolPasskey : useInvitation)(secret, name.value.trim()),
    field("Device name", name, "You can revoke it by this name at any time."),
  );
  forget();
}

export function signIn(reason) {
  const command = (text) => h("code", text);
  const why = reason ? h("p.problem", { role: "alert" }, sentence(reason)) : null;
  const ways = [
    why,
    h("p", "On the computer that runs nodwyn, run ", command("nodwyn console"), "."),
    h(
      "p",
      "For another device, run ",
      command("nodwyn devices invite"),
      " there and open its link here.",
    ),
  ];
  // Browsers allow no passkey for a bare IP address.
  if (/^[\d.]+$|^\[/.test(location.hostname)) {
    const href = `http://localhost:${location.port}/`;
    const paired = h("p", "A passkey, or a browser that you invited, is at ", h("a", { href }, href));
    return new Promise(() => card("Sign in", ways, location.hostname === "127.0.0.1" && paired));
  }
  const again = () => {
    why?.remove(); // the form has a place of its own for what goes wrong now
    return usePasskey();
  };
  return ask("Sign in", "", "Sign in with a passkey", again, ways);
}

function ask(title, text, action, work, fields) {
  return new Promise((resolve) => {
    const submit = () => work().then(resolve);
    card(title, text && h("p", text), form({ action, submit }, fields));
  });
}

function card(title, ...body) {
  const mark = h("img", { src: "/icon.svg", alt: "nodwyn", width: 36, height: 36 });
  fill(document.body, h("main.gate", h("div.card", mark, h("h1", title), body)));
}

const guessName = () =>
  /iPhone|iPad|Android|Macintosh|Windows|Linux(?!; Android)/.exec(navigator.userAgent)?.[0] ?? "";
