// The frame that every page shares.

import { h, icon } from "./dom.js";

export const pageHead = (...content) =>
  h(
    "header.page-head",
    h("a.button.plain.square.back", { href: "#/", "aria-label": "Tasks" }, icon("back")),
    content,
  );
