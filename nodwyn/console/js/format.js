// Numbers, times and names as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const tokens = (count) => compact.format(count).replace("K", "k");

export const plural = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function money(usd) {
  if (usd === undefined || usd === null) return "";
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  // Under a dollar, the parts of a sum must still add up.
  return `$${usd < 1 ? usd.toFixed(4).replace(/0?0$/, "") : usd.toFixed(2)}`;
}

export function size(bytes) {
  if (bytes < 1000) return plural(bytes, "byte");
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function duration(seconds) {
  if (seconds < 59.5) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export function ago(unixTime) {
  const minutes = Math.floor((Date.now() / 1000 - unixTime) / 60);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(unixTime * 1000).toLocaleDateString([], { day: "numeric", month: "short" });
}

export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

export const folderName = (path) => path.split("/").findLast(Boolean) ?? path;

export const firstLine = (text) => text.trimStart().slice(0, 300).split("\n")[0];

/** With a capital, unless it starts with a path, a host or the program's name. */
export const sentence = (text) =>
  text.replace(/^(?!nodwyn)[a-z](?=[a-z-]*(\s|$))/, (letter) => letter.toUpperCase());

/** `control` names a table, and `SERVER/ID` a one-off choice; people know those by their id. */
export const modelName = ({ name, model }) =>
  name && name !== "control" && !name.includes("/") ? name : (model ?? "the default model");

const NAMED = 8;

export const listed = (names) =>
  names.slice(0, NAMED).join(", ") +
  (names.length > NAMED ? ` and ${names.length - NAMED} more` : "");

const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Spell out what could hide or reorder part of a command that someone is asked to approve. */
export const printable = (text) =>
  text
    .replaceAll("\r\n", "\n")
    .replace(CONTROLS, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** A line such as `!ls` is sent, and logged, as `/shell ls`. */
export const asTyped = (message) => message.replace(/^\/shell (?=[^\s[=!])/, "!");
