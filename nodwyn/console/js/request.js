// What the model saw: one request, rebuilt from the log and checked against its hash.

import { copyButton, fill, fold, h, icon } from "./dom.js";
import { dialog } from "./forms.js";
import { dotted, firstLine, money, plural, sentence, size } from "./format.js";
import { Rows } from "./rows.js";
import { block } from "./tools.js";

// Limit on one part of a request, as the console shows it: it is cut, and the download is whole.
export const MAX_SHOWN_CHARS = 200_000;

export async function showRequest(connection, id, request, response) {
  const body = h("div.stack.request", h("p.hint", "Rebuilding the request…"));
  dialog("What the model saw", body, "drawer");
  try {
    const rebuilt = await connection.call("session.request", { id, seq: request.seq });
    fill(body, verdict(rebuilt), facts(request, response, rebuilt), contents(request, rebuilt));
  } catch (error) {
    fill(body, h("p.problem", sentence(error.message)));
  }
}

const verdict = ({ matches }) =>
  matches
    ? h("p.verdict", icon("check"), "Rebuilt from the log. It matches the hash of the bytes sent.")
    : h(
        "p.problem",
        "This does not match the hash of the bytes sent. The log or an attachment has changed.",
      );

function facts(request, response, { url, sha256 }) {
  const {
    prompt_tokens: sent,
    cached_tokens: cached,
    cache_write_tokens: written,
    output_tokens: got,
    cost,
  } = response?.usage ?? {};
  const counted = (count, what) => count && `${count.toLocaleString("en")} ${what}`;
  const rows = {
    "Sent to": url,
    Model: dotted(request.shape.model, request.attempt && `attempt ${request.attempt}`),
    Time: new Date(request.ts * 1000).toLocaleString(),
    Size: dotted(size(request.bytes), request.elided?.some(Boolean) && "older entries trimmed"),
    Tokens: dotted(
      counted(sent, "in"),
      counted(cached, "cached"),
      counted(written, "written to the cache"),
      counted(got, "out"),
    ),
    Cost: money(cost),
    Withheld: [...new Set(Object.values(request.withheld ?? {}))].join("; "),
    Reasoning: request.reasoning_from && `left out before event ${request.reasoning_from}`,
    Ignored: response?.ignored?.join(", "),
    "SHA-256": h("code", sha256),
  };
  const known = Object.entries(rows).filter(([, value]) => value);
  return h(
    "dl.facts",
    known.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

function contents(request, { body, shown: { messages, tools, options } }) {
  const rows = new Rows();
  for (const message of messages) rows.push({ build: () => messageFold(message) });
  rows.show(false);
  const names = tools.map((tool) => tool.name).join(", ");
  return [
    h(
      "div.section-head",
      h("h2.grow", plural(messages.length, "message")),
      copyButton(() => body, "Copy JSON"),
      h(
        "button.plain.small",
        { onclick: () => save(`request-${request.seq}.json`, body) },
        "Download",
      ),
    ),
    rows.node,
    h(
      "div",
      h("h2", "The rest of the body"),
      tools.length > 0 && part("tools", names, () => [json(tools)]),
      part("options", Object.keys(options).join(", "), () => [json(options)]),
      part("raw", "Exactly as it was sent", () => [body]),
    ),
  ];
}

function messageFold({ role, text, calls, rest }) {
  return part(role, dotted(firstLine(text), calls.map(([name]) => name).join(", ")), () => [
    text,
    ...calls.map((call) => call.join(" ")),
    Object.keys(rest)[0] && json(rest),
  ]);
}

function part(name, subject, texts) {
  const shown = (text) =>
    block(
      text.length > MAX_SHOWN_CHARS
        ? `${text.slice(0, MAX_SHOWN_CHARS)}\n… download for the rest`
        : text,
    );
  const summary = [h("b", name), h("span.subject", subject)];
  return fold("part", summary, () => texts().filter(Boolean).map(shown));
}

const json = (value) => JSON.stringify(value, null, 2);

function save(download, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  h("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
