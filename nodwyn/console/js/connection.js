// JSON-RPC over the WebSocket, which is opened again whenever it drops.
//
// Events: "open" (also after a drop), "drop", "signed-out", and each notification by its name.

import { isSignedIn } from "./credentials.js";

const RETRY_MS = [200, 500, 1000, 2000, 5000];
const HEARTBEAT_MS = 20_000;

export class Connection extends EventTarget {
  via = null;
  online = false;
  #methods = new Set();
  #token;
  #socket = null;
  #pending = new Map();
  #nextId = 1;
  #failures = 0;
  #retry = 0;
  #heard = true;

  constructor(token) {
    super();
    this.#token = token;
    this.#open();
    // A phone that slept, or changed network, keeps a socket that will never say it is dead.
    setInterval(() => this.#checkPulse(), HEARTBEAT_MS);
    const wake = () => !document.hidden && !this.#socket && this.#retry && this.#open();
    addEventListener("online", wake);
    document.addEventListener("visibilitychange", wake);
  }

  may(method) {
    return this.#methods.has(method);
  }

  on(name, handle, signal) {
    this.addEventListener(name, (event) => handle(event.detail), { signal });
  }

  call(method, params = {}) {
    if (this.#socket?.readyState !== WebSocket.OPEN) {
      return Promise.reject(offline("Not connected to nodwyn. Try again in a moment."));
    }
    const id = this.#nextId++;
    this.#socket.send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    return new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject }));
  }

  #open() {
    clearTimeout(this.#retry);
    this.#retry = 0;
    const address = `${location.origin.replace("http", "ws")}/ws`;
    const socket = (this.#socket = new WebSocket(address, [
      "nodwyn.lines",
      `token.${this.#token}`,
    ]));
    this.#heard = true;
    socket.onmessage = ({ data }) =>
      data.split("\n").forEach((line) => this.#receive(JSON.parse(line)));
    socket.onclose = () => this.#dropped();
    socket.onopen = async () => {
      const hello = await this.call("hello").catch(() => null);
      if (!hello) return; // it dropped again
      this.via = hello.via;
      this.#methods = new Set(hello.methods);
      this.online = true;
      this.#failures = 0;
      this.#emit("open");
    };
  }

  #receive({ id, result, error, method, params }) {
    this.#heard = true;
    if (method) return this.#emit(method, params);
    const call = this.#pending.get(id);
    this.#pending.delete(id);
    if (error) call?.reject(Object.assign(new Error(error.message), error.data));
    else call?.resolve(result);
  }

  #checkPulse() {
    if (!this.#socket || this.#socket.bufferedAmount) return;
    if (!this.#heard) return this.#dropped();
    this.#heard = false;
    this.call("hello").catch(() => {});
  }

  async #dropped() {
    this.#socket.onclose = this.#socket.onmessage = this.#socket.onopen = null;
    this.#socket.close();
    this.#socket = null;
    this.online = false;
    for (const { reject } of this.#pending.values()) {
      reject(offline("The connection dropped before nodwyn answered."));
    }
    this.#pending.clear();
    this.#emit("drop");
    // A browser does not say why a handshake failed, so ask whether the token still counts.
    if ((await isSignedIn(this.#token)) === false) return this.#emit("signed-out");
    const delay = RETRY_MS[Math.min(this.#failures++, RETRY_MS.length - 1)];
    this.#retry = setTimeout(() => this.#open(), delay);
  }

  #emit(name, detail) {
    this.dispatchEvent(new CustomEvent(name, { detail }));
  }
}

const offline = (message) => Object.assign(new Error(message), { kind: "offline" });
