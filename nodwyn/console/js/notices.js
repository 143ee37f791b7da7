// What to say of an event that is not a message, a reply or a call. A kind is left out only by
// being named here: one that nobody has worded yet is shown as its fields.

import { h } from "./dom.js";
import { dotted, listed, modelName, plural, printable, sentence } from "./format.js";
import { fromDevice } from "./labels.js";

// These serve the log's other readers, or are shown from the session's details.
const BOOKKEEPING = new Set([
  "context.widen",
  "files.undo",
  "progress",
  "session.model.queued",
  "session.prompt",
  "session.resume",
  "session.start",
  "session.strategy",
]);

const WORDS = {
  "session.model": (event) => {
    const { effort } = event.model;
    const chosen = dotted(modelName(event.model), effort && `${effort} effort`);
    return `Model set to ${chosen}${fromDevice(event)}`;
  },
  "session.delegates": ({ names }) => `Helpers: ${names.join(", ") || "none"}`,
  "session.mode": (event) => `Mode set to ${event.mode}${fromDevice(event)}`,
  "session.folders": ({ folders }) => `May also write ${folders.join(", ")}`,
  "egress.check": ({ allowed, host, reason }) => !allowed && `Not sent to ${host}: ${reason}`,
  "files.restored": ({ action, restored = [], removed = [], left = [], more }) =>
    dotted(
      sentence(action),
      restored.length > 0 && `Restored ${listed(restored)}`,
      removed.length > 0 && `Removed ${listed(removed)}`,
      left.length > 0 && `No checkpoint holds ${listed(left)}`,
      more && `and ${plural(more, "more file")}`,
    ),
  "context.elide": ({ calls }) =>
    `The strategy replaced ${plural(calls.length, "result")} for the model`,
  rewind: (event) =>
    `The conversation went back ${plural(event.messages, "message")}${fromDevice(event)}`,
  note: ({ text }) => text,
};

const warns = ({ kind, data }) => kind === "egress.check" || (kind === "note" && data?.refused);

export const noticeRow = (text, warning = false) => ({
  build: () => h(warning ? "p.notice.warning" : "p.notice", printable(text)),
});

/** A row, or nothing. */
export function noticeOf(event) {
  if (BOOKKEEPING.has(event.kind)) return null;
  const text = (WORDS[event.kind] ?? asFields)(event);
  return text && noticeRow(text, warns(event));
}

function asFields({ kind, seq, ts, ctx, ...fields }) {
  return `${kind}: ${JSON.stringify(fields).slice(0, 200)}`;
}
