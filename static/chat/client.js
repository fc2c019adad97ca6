// The chat's state and its side of the socket protocol. It knows nothing of the page.

import { Connection } from "./connection.js";
import { kept } from "./storage.js";

const NEW = "new-"; // begins the name of a thread that is no conversation yet
const TOKEN_TRIES = 3;
const CATCH_UP_MS = 1000; // what comes this soon after opening a conversation is its past
const OFFLINE = { message: "There is no connection. Try again in a moment." };
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const conversationOf = (thread) => (thread.startsWith(NEW) ? null : thread);
const joined = (...texts) => texts.filter(Boolean).join("\n\n");

export class Client {
  turns = new Map(); // of the open thread, by number
  past = { results: [], next: null, loaded: false };
  status = "connecting"; // or online, offline, signed-out, ended
  refusal = null; // why the server last closed the socket
  enabled = true;
  problem = ""; // why the last thing asked for was refused
  handoff = ""; // the open thread's state
  lastReply = 0; // the `seq` of its newest reply
  #confirmed = ""; // the disclosure that the person confirmed for the open thread
  #seq = 0;
  #opening = null; // until the answer to this request, events belong to a conversation that was open before
  #openedAt = 0;
  #sending = null; // one message at a time is on its way, which keeps them in order
  #requests = new Map();
  #proof; // what the server gave for the next hello
  #tokenTries = 0;
  #unsent;
  #visitor;

  constructor(options) {
    const { agent, you, socketUrl, storageKey, conversation, disclosure = "", credentials, signal, onChange, onReply, onReady, onEnd } = options;
    Object.assign(this, { agent, you, disclosure, onChange, onReply, onReady, onEnd });
    this.limits = { characters: options.maxCharacters ?? Infinity, attachments: {} };
    this.server = new URL(socketUrl, location.href);
    this.#proof = { frame_ticket: options.frameTicket };
    this.#visitor = kept("localStorage", `${storageKey}:secret`);
    this.#unsent = kept("sessionStorage", storageKey);
    // The outbox holds the messages that the server has not acknowledged, and `files` those for the next one.
    Object.assign(this, { outbox: [], drafts: {}, files: [] }, this.#unsent.get());
    this.thread = conversation || this.outbox.findLast((sent) => !conversationOf(sent.thread))?.thread || NEW + newKey();
    this.connection = new Connection(socketUrl, {
      signal,
      hello: async () => ({ visitor: this.#visitor.get(), ...this.#proof, ...(await credentials?.()) }),
      onFrame: (frame) => {
        this.#receive(frame);
        onChange();
      },
      onDown: () => {
        if (["online", "connecting"].includes(this.status)) this.status = "offline";
        this.#failRequests();
        onChange();
      },
    });
    signal.addEventListener("abort", () => (this.#unsent = null)); // an upload that ends later must store nothing
  }

  get ended() {
    return this.status === "ended";
  }

  /** Whether messages go to a person, and not to the agent. */
  get withPerson() {
    return ["waiting", "taken"].includes(this.handoff);
  }

  get conversation() {
    return conversationOf(this.thread);
  }

  get waiting() {
    return this.outbox.filter((sent) => sent.thread === this.thread);
  }

  /** The disclosure, while it stands between the person and their first message. */
  get unconfirmed() {
    return this.conversation || this.waiting.length || this.#confirmed === this.disclosure ? "" : this.disclosure;
  }

  get running() {
    return [...this.turns.values()].find((turn) => !turn.done);
  }

  get draft() {
    return this.drafts[this.conversation ?? NEW] ?? "";
  }

  set draft(text) {
    this.drafts[this.conversation ?? NEW] = text || undefined;
    this.keep();
  }

  open(conversation) {
    this.thread = conversation || NEW + newKey();
    this.turns = new Map();
    this.#seq = this.lastReply = 0;
    this.#confirmed = this.problem = this.handoff = "";
    this.#follow();
    this.onChange();
  }

  confirm() {
    this.#confirmed = this.disclosure;
  }

  say(text, files = []) {
    // Half of a surrogate pair would make the whole frame unreadable.
    this.outbox.push({ key: newKey(), text: text.replace(/\p{Cs}/gu, "\ufffd"), files, thread: this.thread, disclosure: this.#confirmed });
    this.problem = "";
    this.#flush();
    this.onChange();
  }

  stop() {
    if (this.running) this.connection.send({ type: "cancel", conversation: this.conversation });
  }

  listMore() {
    this.connection.send({ type: "list", before: this.past.next, ref: "more" });
  }

  /** The answer's promise. It is rejected with a refusal's `error`. */
  request(frame) {
    return new Promise((resolve, reject) => {
      if (!this.connection.ready) return reject(OFFLINE);
      const ref = newKey();
      this.#requests.set(ref, { resolve, reject });
      this.connection.send({ ...frame, ref });
    });
  }

  async link(frame) {
    return new URL((await this.request(frame)).url, this.server).href;
  }

  async rate(turn, rating) {
    await this.request({ type: "feedback", conversation: this.conversation, turn, rating });
  }

  async erase() {
    await this.request({ type: "erase" });
    Object.assign(this, { outbox: [], drafts: {}, files: [], past: { results: [], next: null, loaded: true } });
    this.keep();
    this.open(null);
  }

  keep() {
    this.#unsent?.set({ outbox: this.outbox, drafts: this.drafts, files: this.files.filter((file) => file.id) });
  }

  #failRequests() {
    this.#requests.forEach(({ reject }) => reject(OFFLINE));
    this.#requests.clear();
  }

  #follow() {
    this.#opening = newKey();
    this.connection.send({ type: "open", conversation: this.conversation, after: this.#seq, ref: this.#opening });
  }

  #flush() {
    this.keep();
    if (this.#sending || !this.outbox.length) return;
    const { key, text, files = [], thread, disclosure } = (this.#sending = this.outbox[0]);
    const attachments = files.map((file) => file.id);
    this.connection.send({ type: "send", key, text, attachments, disclosure, conversation: conversationOf(thread), ref: key });
  }

  #receive(frame) {
    if (frame.frame_ticket) this.#proof.frame_ticket = frame.frame_ticket;
    const request = this.#requests.get(frame.ref);
    if (this.#requests.delete(frame.ref)) return frame.error ? request.reject(frame.error) : request.resolve(frame);
    switch (frame.type) {
      case "ready":
        return this.#ready(frame);
      case "agent":
        return (this.enabled = frame.enabled);
      case "opened":
        if (frame.ref === this.#opening) this.#opening = null;
        return (this.#openedAt = this.#seq ? 0 : Date.now());
      case "conversations":
        return this.#addPast(frame);
      case "accepted":
        return this.#accepted(frame);
      case "error":
        return this.#refused(frame);
      default:
        if ("turn" in frame && !this.#opening) this.#addEvent(frame);
    }
  }

  #ready(frame) {
    const { you, agent, limits, enabled, visitor } = frame;
    // A cookie can change under an open page. What one person wrote must not go out as another's.
    if (this.you && this.you.kind !== "named" && (you.kind !== this.you.kind || you.name !== this.you.name)) {
      return this.#close(you.kind === "visitor" ? "signed-out" : "ended", { code: "other_person" });
    }
    Object.assign(this, { you, agent, limits, enabled, status: "online", refusal: null, disclosure: frame.disclosure.text });
    if (visitor) this.#visitor.set((this.#proof.visitor = visitor));
    this.#sending = null;
    this.#tokenTries = 0;
    this.onReady?.(frame);
    this.#follow();
    this.#flush();
    this.connection.send({ type: "list" });
  }

  #close(status, refusal) {
    Object.assign(this, { status, refusal });
    this.connection.drop(this.ended ? Infinity : 0); // someone signed out may sign in from another tab
    this.#failRequests();
    if (this.ended) this.onEnd?.(refusal);
  }

  #addPast({ results, next, ref }) {
    const earlier = ref === "more" ? this.past.results : [];
    const byId = new Map([...earlier, ...results].map((conversation) => [conversation.id, conversation]));
    this.past = { results: [...byId.values()], next, loaded: true };
  }

  #accepted({ conversation, turn: number }) {
    const { key, text, files, thread } = this.#sending;
    this.outbox = this.outbox.filter((sent) => sent.key !== key);
    const isOpen = thread === this.thread;
    if (isOpen) {
      this.thread = conversation;
      Object.assign(this.#turn(number), { key, asked: text, files, live: true });
    }
    if (thread !== conversation) {
      for (const sent of this.outbox) if (sent.thread === thread) sent.thread = conversation;
      if (isOpen) [this.draft, this.drafts[NEW]] = [this.drafts[NEW], undefined];
      else this.#follow(); // starting it has opened it, but the reader is elsewhere by now
      this.connection.send({ type: "list" });
    }
    this.enabled = true;
    this.#sending = null;
    this.#flush();
  }

  #refused({ ref, status, error }) {
    if (status === 503) this.connection.reconnect(); // which asks for everything again
    else if (error.code === "invalid_user_token" && ++this.#tokenTries < TOKEN_TRIES) this.connection.reconnect();
    else if (error.code === "unauthenticated") this.#close("signed-out", error);
    else if (status === 401 || error.code === "agent_not_found" || (status === 403 && !ref)) this.#close("ended", error);
    else if (ref === this.#sending?.key) this.#takeBack(error);
    else if (status === 429 && !ref) this.connection.reconnect((this.refusal = error).retry_after);
    else if (ref === this.#opening) {
      const unsent = this.draft;
      this.draft = "";
      this.open(null);
      this.draft = joined(unsent, this.draft);
      this.problem = error.message;
    } else if (ref === "" || ref === "more") this.problem = error.message;
  }

  /** A refused message, and those behind it, go back to where they were typed. */
  #takeBack(error) {
    const { thread } = this.#sending;
    const place = (error.code !== "conversation_not_found" && conversationOf(thread)) || NEW;
    const refused = this.outbox.filter((sent) => sent.thread === thread);
    this.drafts[place] = joined(...refused.map((sent) => sent.text), this.drafts[place]);
    this.files.unshift(...refused.flatMap((sent) => sent.files ?? []));
    this.outbox = this.outbox.filter((sent) => sent.thread !== thread);
    if (place === NEW && thread === this.conversation) this.open(null);
    if (error.code === "agent_disabled") this.enabled = false;
    if (error.code === "disclosure_required") this.disclosure = error.disclosure.text;
    this.problem = `Not sent. ${Object.values(error.fields ?? {})[0] ?? error.message}`;
    this.#sending = null;
    this.#flush();
  }

  #turn(number) {
    if (!this.turns.has(number)) {
      const turn = { number, asked: "", text: "", tools: new Map(), rules: [], handoffs: [] };
      const behind = number < this.#newest; // acknowledged before the turns ahead of it were read
      this.turns.set(number, turn);
      if (behind) this.turns = new Map([...this.turns].sort(([a], [b]) => a - b));
    }
    return this.turns.get(number);
  }

  get #newest() {
    return [...this.turns.keys()].at(-1);
  }

  #addEvent(event) {
    if (event.seq <= this.#seq) return;
    this.#seq = event.seq ?? this.#seq;
    const isNews = Date.now() - this.#openedAt > CATCH_UP_MS;
    if (event.type === "feedback") return (this.#turn(event.reply_to).rating = event.rating);
    if (event.type === "handoff") {
      this.turns.get(this.#newest)?.handoffs.push(event.state);
      this.handoff = event.state === "returned" ? "" : event.state;
      return isNews && this.onReply({ handoff: event.state });
    }
    if (!event.turn) return;
    const turn = this.#turn(event.turn);
    switch (event.type) {
      case "message":
        return Object.assign(turn, { key: event.key, asked: event.text, files: event.attachments });
      case "delta":
        return Object.assign(turn, { text: event.offset ? turn.text + event.text : event.text, live: true });
      case "reset":
        return (turn.text = "");
      case "tool":
        return turn.tools.set(event.call_id ?? event.name, event);
      case "guardrail":
        return turn.rules.push(event);
      case "operator_message":
        Object.assign(turn, { person: event.name || "Our team", live: isNews });
      // falls through: it is a whole reply
      case "done":
        Object.assign(turn, { text: event.text, done: event });
        if (event.status === "waiting" && !event.text) return;
        this.lastReply = event.seq;
        if (turn.live) this.onReply(turn);
    }
  }
}
