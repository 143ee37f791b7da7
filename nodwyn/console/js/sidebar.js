// The list of tasks: first those that wait for an answer, then the rest, the latest first.

import { alertOf, alertsButton } from "./alerts.js";
import { fill, h, icon, iconButton } from "./dom.js";
import { coalesced, complain, input } from "./forms.js";
import { ago, dotted, folderName, sentence } from "./format.js";
import { labels } from "./labels.js";

// Limit on the tasks that the console lists: the filter finds the rest.
export const MAX_TASKS_SHOWN = 200;

const SEARCH_PAUSE_MS = 300;
const THEMES = ["auto", "light", "dark"];

export const applyTheme = () =>
  (document.documentElement.dataset.theme = localStorage.getItem("nodwyn.theme") ?? "auto");

export class Sidebar {
  filter = input("", { type: "search", placeholder: "Filter tasks", "aria-label": "Filter tasks" });
  #rows = null;
  #links = new Map(); // by id. A link is kept across redraws, and so keeps focus and clicks.
  #matches = new Map(); // by id: what was said in a task that has the filter's words
  #deleted = new Set(); // a row that was already on its way must not bring one back
  #current = null;
  #list = h("nav.scroll", { "aria-label": "Tasks" });

  constructor(connection, startTask) {
    const mark = h("img", { src: "/icon.svg", alt: "", width: 22, height: 22 });
    const settings = connection.may("settings.read")
      ? h("a.button.plain", { href: "#/settings/models" }, icon("sliders"), "Settings")
      : h("span.hint", `This is ${labels.devices[connection.via]}`);
    this.node = h(
      "aside.sidebar",
      h(
        "header",
        mark,
        h("b", "nodwyn"),
        h("button", { onclick: startTask }, icon("plus"), "New task"),
      ),
      this.filter,
      this.#list,
      h("footer", settings, h("div", alertsButton(), themeButton())),
    );
    const search = coalesced(() => this.#search(connection), SEARCH_PAUSE_MS);
    this.filter.oninput = () => {
      this.#matches.clear();
      this.#draw();
      search();
    };
    connection.on("search", (words) => {
      this.filter.value = words;
      this.filter.oninput();
      this.filter.focus();
    });
    this.node.onkeydown = (event) => this.#key(event);
    connection.on("sessions.changed", ({ rows, deleted }) => this.#take(rows, deleted));
    connection.on("open", () => this.#load(connection));
    addEventListener("focus", () => this.#load(connection)); // for tasks begun outside the daemon
    this.#load(connection);
    setInterval(() => this.#draw(), 60_000);
  }

  select(id) {
    this.#current = id;
    this.#draw();
  }

  async #load(connection) {
    const heard = new Set();
    const listening = new AbortController();
    const hear = ({ rows }) => rows.forEach((row) => heard.add(row.id));
    connection.on("sessions.changed", hear, listening.signal);
    try {
      await connection.call("sessions.watch");
      // A change that came while the list was being read is the newer of the two.
      this.#take((await connection.call("session.list")).filter((row) => !heard.has(row.id)));
    } catch (error) {
      if (error.kind !== "offline") complain(error);
    }
    listening.abort();
  }

  async #search(connection) {
    const search = this.filter.value.trim();
    if (!search) return;
    const rows = await connection.call("session.list", { search });
    if (search !== this.filter.value.trim()) return;
    this.#matches = new Map(rows.map((row) => [row.id, row.match]));
    this.#draw();
  }

  #take(rows, deleted = []) {
    this.#rows ??= new Map();
    for (const row of rows) {
      alertOf(this.#rows.get(row.id), row);
      this.#rows.set(row.id, row);
    }
    for (const id of deleted) this.#deleted.add(id);
    for (const id of this.#deleted) this.#rows.delete(id);
    this.#draw();
  }

  #draw() {
    if (!this.#rows) return;
    const all = [...this.#rows.values()];
    const wanted = this.filter.value.trim().toLowerCase();
    const isNamed = (row) => `${row.title} ${row.repo} ${row.id}`.toLowerCase().includes(wanted);
    const rows = all
      .filter((row) => isNamed(row) || this.#matches.has(row.id))
      .sort((a, b) => !!b.waiting - !!a.waiting || b.updated - a.updated);
    const links = rows.slice(0, MAX_TASKS_SHOWN).map((row) => this.#link(row));
    const left = rows.length - links.length;
    if (left) links.push(h("p.hint", `${left} more. Filter to find them.`));
    if (!links.length) links.push(h("p.hint", wanted ? "No task matches." : "No tasks yet."));
    if (
      links.length !== this.#list.children.length ||
      links.some((link, at) => link !== this.#list.children[at])
    ) {
      const focused = document.activeElement;
      fill(this.#list, links);
      if (links.includes(focused)) focused.focus();
    }
    const waiting = all.filter((row) => row.waiting).length;
    const title = dotted(this.#rows.get(this.#current)?.title, "nodwyn");
    document.title = waiting ? `(${waiting}) ${title}` : title;
  }

  #link(row) {
    const link = this.#links.get(row.id) ?? h("a.task-link", { href: `#/task/${row.id}` });
    this.#links.set(row.id, link);
    link.ariaCurrent = row.id === this.#current ? "page" : null;
    const [mark, state] = stateOf(row);
    const title = row.title || "New task";
    const where = dotted(folderName(row.repo), row.terminal && "in a terminal");
    const about = [mark, state, h("span.clip", `· ${this.#matches.get(row.id) || where}`)];
    const drawn = h("a", h("span.clip", title), h("small", about));
    if (drawn.textContent !== link.textContent) fill(link, [...drawn.children]);
    return link;
  }

  #key(event) {
    const stops = [this.filter, ...this.#list.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && event.target === this.filter) stops[1]?.click();
    else if (step) stops[stops.indexOf(event.target) + step]?.focus();
    else return;
    event.preventDefault();
  }
}

function stateOf(row) {
  if (row.damaged) return [h("i.dot.down"), h("span", "Damaged")];
  if (row.waiting) return [h("i.dot.waiting"), h("span.waits", "Needs an answer")];
  if (row.busy) return [h("i.spinner"), h("span.works", "Working")];
  return [null, h("span", sentence(ago(row.updated)))];
}

function themeButton() {
  const label = () => `Theme: ${applyTheme()}`;
  const button = iconButton("theme", label(), () => {
    localStorage.setItem(
      "nodwyn.theme",
      THEMES[(THEMES.indexOf(applyTheme()) + 1) % THEMES.length],
    );
    button.title = button.ariaLabel = label();
  });
  return button;
}
