// Markdown within a line. Raw HTML stays text, and an image becomes a link that nothing fetches.

import { h } from "./dom.js";

// Limit on a line of Markdown in the console: it is shown as plain text.
export const MAX_MARKED_CHARS = 10_000;

// Every repetition is bounded, so that no text makes matching slow.
const RULES = [
  [/\\(?<escaped>[!-/:-@[-`{-~])/, (found) => found.escaped],
  [
    /(?<!`)(?<ticks>`{1,8})(?<code>[^`].{0,999}?)(?<!`)\k<ticks>(?!`)/,
    (found) => h("code", found.code.replace(/^ (.+) $/, "$1")),
  ],
  [
    /(?<image>!?)\[(?<label>[^[\]]{0,500})\]\((?<href>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "[^"]{0,200}")?\)/,
    ({ image, label, href }) =>
      link(href, image ? `Image: ${label || href}` : inline(label || href, false)),
  ],
  [
    /\b(?<url>https?:\/\/(?:[^\s<>()]|\([^\s<>()]{0,200}\)){0,2000}(?:[^\s<>.,;:!?'"()\]*_]|\([^\s<>()]{0,200}\)))/,
    ({ url }, linked) => (linked ? link(url, url) : url),
  ],
  [
    /(?<![\w*])(?<pair>\*\*|__)(?!\s)(?<strong>(?:[^`]|`[^`]*`){1,999}?)(?<!\s)\k<pair>(?![*_a-zA-Z0-9])/,
    (found, linked) => h("strong", inline(found.strong, linked)),
  ],
  [
    /(?<![\w*])(?<mark>[*_])(?![\s*_])(?<em>(?:[^`]|`[^`]*`){1,499}?)(?<![\s*])\k<mark>(?![\w*])/,
    (found, linked) => h("em", inline(found.em, linked)),
  ],
  [/~~(?<del>[^\s~].{0,499}?)~~/, (found, linked) => h("del", inline(found.del, linked))],
];

const ANY = new RegExp(RULES.map(([rule], at) => `(?<rule${at}>${rule.source})`).join("|"), "g");

export function inline(text, linked = true) {
  if (text.length > MAX_MARKED_CHARS) return [text];
  const parts = [];
  let done = 0;
  for (const found of text.matchAll(ANY)) {
    const [, make] = RULES.find((_, at) => found.groups[`rule${at}`] !== undefined);
    parts.push(text.slice(done, found.index), make(found.groups, linked));
    done = found.index + found[0].length;
  }
  return [...parts, text.slice(done)];
}

function link(href, label) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return h("span", { title: href }, label);
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
}
