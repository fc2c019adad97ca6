// A WebSocket that comes back by itself.

const PING_MS = 20_000;
const PATIENCE_MS = 10_000;
const LONGEST_WAIT_MS = 10_000;

export class Connection {
  ready = false;
  #socket;
  #timer;
  #failures = 0;
  #notBefore = 0;

  constructor(url, { hello, onFrame, onDown, signal }) {
    this.url = new URL(url, location.href).href.replace(/^http/, "ws") + "?hello=1";
    Object.assign(this, { hello, onFrame, onDown });
    const hurry = () => !this.#socket && !document.hidden && Date.now() >= this.#notBefore && this.#connect();
    addEventListener("online", hurry, { signal });
    addEventListener("focus", hurry, { signal });
    document.addEventListener("visibilitychange", hurry, { signal });
    addEventListener("offline", () => this.#probe(), { signal });
    signal.addEventListener("abort", () => this.drop());
    this.#connect();
  }

  send(frame) {
    if (this.ready) this.#socket.send(JSON.stringify(frame));
  }

  /** The waits grow, and vary so that a restarted server is not met by every client at once. */
  reconnect(atLeastSeconds = 0) {
    this.drop(atLeastSeconds);
    const wait = Math.min(300 * 2 ** this.#failures++, LONGEST_WAIT_MS);
    this.#after(atLeastSeconds * 1000 + wait * (0.5 + Math.random() / 2), () => this.#connect());
    this.onDown();
  }

  #connect() {
    const socket = (this.#socket = new WebSocket(this.url));
    const began = Date.now();
    this.#after(PATIENCE_MS, () => this.reconnect());
    socket.onopen = async () => {
      const hello = await this.hello().catch(() => null);
      if (socket !== this.#socket) return;
      if (hello) socket.send(JSON.stringify({ type: "hello", ...hello }));
      else this.reconnect();
    };
    socket.onclose = () => {
      if (this.ready && Date.now() - began > PATIENCE_MS) this.#failures = 0;
      this.reconnect();
    };
    socket.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      this.ready ||= frame.type === "ready";
      this.#after(PING_MS, () => this.#probe());
      this.onFrame(frame);
    };
  }

  // A connection that a sleeping laptop or a proxy has cut can look open for minutes.
  #probe() {
    if (!this.ready) return;
    this.send({ type: "ping" });
    this.#after(PATIENCE_MS, () => this.reconnect());
  }

  #after(milliseconds, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, milliseconds);
  }

  /** After `restSeconds`, the person's return to the page connects again. */
  drop(restSeconds = 0) {
    this.#notBefore = Date.now() + restSeconds * 1000;
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.#socket = null;
    this.ready = false;
  }
}
