// Colours a finished block of code when it first comes into view. The daemon does the reading.

import { h } from "./dom.js";

let daemon = null;
const languages = new WeakMap();

export const colourWith = (connection) => (daemon = connection);

/** `code` holds groups of whole lines, and keeps them. */
export function colour(code, language) {
  if (!daemon || !language) return;
  languages.set(code, language.split(/\s/)[0].toLowerCase());
  inView.observe(code);
}

const inView = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (!isIntersecting) continue;
    inView.unobserve(target);
    paint(target).catch(() => {}); // plain code reads well enough
  }
});

async function paint(code) {
  const text = code.textContent;
  const runs = await daemon.call("code.colour", { language: languages.get(code), text });
  if (runs.map(([, part]) => part).join("") !== text) return; // a lexer must not change the code
  runs.reverse();
  for (const group of code.children) {
    const pieces = new DocumentFragment();
    for (let room = group.textContent.length; room > 0; ) {
      const [role, part] = runs.pop();
      if (part.length > room) runs.push([role, part.slice(room)]);
      pieces.append(role ? h(`span.code-${role}`, part.slice(0, room)) : part.slice(0, room));
      room -= part.length;
    }
    group.replaceChildren(pieces);
  }
}
