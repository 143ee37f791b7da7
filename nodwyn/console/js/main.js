// Sign in, connect, and show the page that the address names.

import { colourWith } from "./colour.js";
import { Connection } from "./connection.js";
import { forgetToken, isSignedIn, savedToken } from "./credentials.js";
import { fill, h } from "./dom.js";
import { complain, dismiss, hasKeyboard } from "./forms.js";
import { loadLabels } from "./labels.js";
import { newTask } from "./newtask.js";
import { settingsPage } from "./settings/page.js";
import { applyTheme, Sidebar } from "./sidebar.js";
import { followLink, linkSecret, signIn } from "./signin.js";
import { TaskPage } from "./task.js";

// On a Mac, Option alone types letters: the ñ of a message must not answer a question.
const IS_MAC = navigator.userAgent.includes("Macintosh");
const ALT = IS_MAC ? "Ctrl Option" : "Alt";

const KEYS = [
  [`${ALT} T`, "New task"],
  [`${ALT} K`, "Find a task"],
  [`${ALT} M`, "Choose the model"],
  [`${ALT} Y`, "Allow"],
  [`${ALT} N`, "Decline"],
  ["Esc Esc", "Rewind"],
  ["Ctrl Enter", "Steer the turn"],
];

async function start() {
  applyTheme();
  addEventListener("hashchange", () => linkSecret() && location.reload());
  const link = linkSecret();
  let reason = link && (await followLink(link));
  if (savedToken() && (await isSignedIn(savedToken())) === false) {
    forgetToken();
    reason ??= "This browser is signed out. It was revoked, or the console has restarted.";
  }
  if (!savedToken()) await signIn(reason);

  const connection = new Connection(savedToken());
  colourWith(connection);
  connection.on("signed-out", () => location.reload());
  fill(document.body, h("main.gate", h("p.hint", "Connecting…")));
  // If the connection drops first, the next one asks again.
  await new Promise((resolve) =>
    connection.on("open", () => loadLabels(connection).then(resolve, () => {})),
  );
  if (connection.may("settings.read") && !location.hash.startsWith("#/task/")) {
    const { control, error } = await connection
      .call("settings.read")
      .catch(() => ({ control: true }));
    if (!control || error) history.replaceState(null, "", "#/settings/models");
  }
  showShell(connection);
}

function showShell(connection) {
  const startTask = () => newTask(connection).catch(complain);
  const sidebar = new Sidebar(connection, startTask);
  const main = h("main");
  const offline = h(
    "p.offline",
    { role: "status", hidden: true },
    "Reconnecting… If nodwyn console has stopped, run it again.",
  );
  const shell = h("div.shell", offline, sidebar.node, main);
  connection.on("drop", () => (offline.hidden = false));
  connection.on("open", () => (offline.hidden = true));
  fill(document.body, shell);

  let page = null;
  let leaving = null;
  function route() {
    const [, kind, name] = location.hash.split("/");
    leaving?.abort();
    for (const open of document.querySelectorAll("dialog")) open.close();
    leaving = new AbortController();
    if (kind === "task" && name) page = new TaskPage(connection, name, leaving.signal);
    else if (kind === "settings" && connection.may("settings.read")) {
      page = settingsPage(connection, name, leaving.signal);
    } else page = null;
    shell.classList.toggle("home", !page);
    sidebar.select(kind === "task" ? name : null);
    fill(main, page?.node ?? home(startTask));
    page?.shown?.();
  }
  addEventListener("hashchange", route);
  route();

  addEventListener("pointerdown", ({ target }) => target.closest(".toast") || dismiss());
  addEventListener("keydown", (event) => {
    if (!event.altKey || event.ctrlKey !== IS_MAC || event.metaKey || event.shiftKey) return;
    if (event.repeat || document.querySelector("dialog")) return;
    if (event.code === "KeyT") startTask();
    else if (event.code === "KeyK") sidebar.filter.select();
    else if (!page?.shortcut?.(event.code)) return;
    event.preventDefault();
  });
}

const home = (startTask) =>
  h(
    "div.blank",
    h("h1", "What shall we work on?"),
    h("p", "Start a task, or pick one from the list. Tasks go on while this page is closed."),
    h("button.primary", { onclick: startTask }, "Start a task"),
    hasKeyboard() &&
      h(
        "dl.keys",
        KEYS.map(([keys, does]) => [h("dt", h("kbd", keys)), h("dd", does)]),
      ),
  );

start();
