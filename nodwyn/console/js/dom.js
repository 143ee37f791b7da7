// The only way that the console makes elements. A string is always text, never markup.

/** h("button.primary", {onclick}, "Save"). Children that are null, false or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (tag === "button") node.type = "button";
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (value === undefined || value === null) continue;
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else if (typeof value === "boolean") node[name] = value;
      else node.setAttribute(name, value);
    }
  }
  return append(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  return append(node, children);
}

function append(node, children) {
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

export function svg(attributes, path) {
  const make = (tag, values) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(values)) node.setAttribute(name, value);
    return node;
  };
  return append(make("svg", attributes), [make("path", { d: path })]);
}

const ICONS = {
  back: "M10 3 5 8l5 5",
  bell: "M3 11.5h10L12 10V6.5a4 4 0 0 0-8 0V10ZM6.8 13.5h2.4",
  check: "m3 8.5 3.2 3.2L13 4.8",
  clip: "m13 7.5-4.8 4.8a3 3 0 0 1-4.3-4.3l5-5a2 2 0 0 1 2.9 2.9l-5 4.9a1 1 0 0 1-1.4-1.4L9.8 5",
  close: "m4 4 8 8m0-8-8 8",
  down: "m4 6 4 4 4-4",
  eye: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8ZM6.2 8a1.8 1.8 0 1 0 3.6 0 1.8 1.8 0 0 0-3.6 0",
  more: "M2.8 8h.4m4.6 0h.4m4.6 0h.4",
  plus: "M8 3v10M3 8h10",
  right: "m6 4 4 4-4 4",
  sliders:
    "M2 5h6m3 0h3M2 11h3m3 0h6M8 5a1.5 1.5 0 1 0 3 0 1.5 1.5 0 0 0-3 0M5 11a1.5 1.5 0 1 0 3 0 1.5 1.5 0 0 0-3 0",
  undo: "M5.5 3 2.5 6l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7H7",
  theme: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11v11M8 5.5h4.8M8 8h5.5M8 10.5h4.8",
};

export const icon = (name) =>
  svg({ class: `icon ${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" }, ICONS[name]);

export const iconButton = (name, label, onclick) =>
  h("button.plain.square", { "aria-label": label, title: label, onclick }, icon(name));

/** A <details> whose body is made only when it is opened. `refresh()` makes it again. */
export function fold(classes, summary, makeBody) {
  const body = h("div.fold-body");
  const node = h(`details.fold.${classes}`, h("summary", icon("right"), summary), body);
  node.refresh = () => node.open && fill(body, makeBody());
  node.ontoggle = () => body.firstChild || node.refresh();
  return node;
}

export function copyButton(getText, label = "Copy") {
  const button = h("button.plain.small.copy", label);
  button.onclick = async () => {
    await navigator.clipboard.writeText(getText());
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), 1500);
  };
  return button;
}
