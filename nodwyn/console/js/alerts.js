// The browser's own notifications, for a person who is in another window.

import { iconButton } from "./dom.js";

const permission = () => globalThis.Notification?.permission;

/** A browser asks for the permission only after a click. Its own settings take it back. */
export function alertsButton() {
  const button = iconButton("bell", "Notify me when a task needs me or ends", async () => {
    button.hidden = (await Notification.requestPermission()) !== "default";
  });
  button.hidden = permission() !== "default";
  return button;
}

/** Tell of a change in a row of the list of tasks, if it is news. */
export function alertOf(before, { id, title, waiting, busy }) {
  if (!before || document.hasFocus() || permission() !== "granted") return;
  const news =
    (waiting > before.waiting && "Needs an answer") || (before.busy && !busy && "Has ended");
  if (!news) return;
  try {
    new Notification(news, { body: title, tag: id }).onclick = () => {
      focus();
      location.hash = `#/task/${id}`;
    };
  } catch {
    // Browsers on Android allow them only from a service worker.
  }
}
