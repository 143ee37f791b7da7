// A file that a person attached, and an image that a model was shown.

import { fill, h } from "./dom.js";
import { printable, size } from "./format.js";
import { complain } from "./forms.js";

const PREVIEW_PX = 640;

/** On a canvas, since the content policy lets an <img> load only the console's own files. */
export function preview(call, { name, digest }) {
  const canvas = h("canvas.preview", { role: "img", "aria-label": name, width: 0, height: 0 });
  const draw = async () => {
    const { data } = await call("session.image", { digest });
    const bytes = Uint8Array.from(atob(data), (char) => char.charCodeAt(0));
    const image = await createImageBitmap(new Blob([bytes]));
    const scale = Math.min(1, PREVIEW_PX / Math.max(image.width, image.height));
    [canvas.width, canvas.height] = [image.width * scale, image.height * scale].map(Math.ceil);
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  };
  draw().catch(() => canvas.replaceWith(h("p.hint", "The image cannot be shown.")));
  return canvas;
}

export class AttachmentRow {
  state = "waiting"; // for a message; then "sent" or "removed"
  #event;
  #call;
  #control = h("span");

  constructor(event, call) {
    this.#event = event;
    this.#call = call;
  }

  build() {
    const { name, size: bytes, host, digest } = this.#event;
    const told = printable(`Attached ${name} (${size(bytes)}) for ${host}`);
    return h("div", h("p.notice", told, this.#control), digest && preview(this.#call, this.#event));
  }

  update() {
    const onclick = () => this.#call("session.detach", { seq: this.#event.seq }).catch(complain);
    const isRemoved = this.state === "removed";
    const remove = this.state === "waiting" && h("button.plain.small", { onclick }, "Remove");
    fill(this.#control, remove, isRemoved && ", and removed");
    if (isRemoved) this.node.classList.add("struck");
  }
}
