// The chat's state and its side of the socket protocol. It knows nothing of the page.

import { Connection } from "./connection.js";

const NEW = "new-"; // begins the name of a thread that is no conversation yet
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const conversationOf = (thread) => (thread.startsWith(NEW) ? null : thread);
const joined = (...texts) => texts.filter(Boolean).join("\n\n");

export class Client {
  turns = new Map(); // of the open thread, by number
  past = { results: [], next: null, loaded: false };
  status = "connecting"; // or online, offline, signed-out, gone
  enabled = true;
  problem = ""; // why the last thing asked for was refused
  #confirmed = ""; // the disclosure that the person confirmed for the open thread
  #seq = 0;
  #opening = null; // until the answer to this request, events belong to a conversation that was open before
  #sending = null; // one message at a time is on its way, which keeps them in order

  constructor({ socketUrl, storageKey, conversation, disclosure = "", signal, onChange, onReply }) {
    Object.assign(this, { storageKey, disclosure, onChange, onReply });
    let kept;
    try {
      kept = JSON.parse(sessionStorage.getItem(storageKey));
    } catch {} // storage can be switched off
    this.outbox = kept?.outbox ?? []; // messages that the server has not acknowledged
    this.drafts = kept?.drafts ?? {};
    this.thread = conversation || this.outbox.findLast((sent) => !conversationOf(sent.thread))?.thread || NEW + newKey();
    this.connection = new Connection(socketUrl, {
      signal,
      onFrame: (frame) => {
        this.#receive(frame);
        onChange();
      },
      onDown: () => {
        if (["online", "connecting"].includes(this.status)) this.status = "offline";
        onChange();
      },
    });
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
    this.#keep();
  }

  open(conversation) {
    this.thread = conversation || NEW + newKey();
    this.turns = new Map();
    this.#seq = 0;
    this.#confirmed = "";
    this.problem = "";
    this.#follow();
    this.onChange();
  }

  confirm() {
    this.#confirmed = this.disclosure;
  }

  say(text) {
    // Half of a surrogate pair would make the whole frame unreadable.
    this.outbox.push({ key: newKey(), text: text.replace(/\p{Cs}/gu, "\ufffd"), thread: this.thread, disclosure: this.#confirmed });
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

  #keep() {
    try {
      sessionStorage.setItem(this.storageKey, JSON.stringify({ outbox: this.outbox, drafts: this.drafts }));
    } catch {} // or full
  }

  #follow() {
    this.#opening = newKey();
    this.connection.send({ type: "open", conversation: this.conversation, after: this.#seq, ref: this.#opening });
  }

  #flush() {
    this.#keep();
    if (this.#sending || !this.outbox.length) return;
    const { key, text, thread, disclosure } = (this.#sending = this.outbox[0]);
    this.connection.send({ type: "send", key, text, disclosure, conversation: conversationOf(thread), ref: key });
  }

  #receive(frame) {
    switch (frame.type) {
      case "ready":
        Object.assign(this, { status: "online", enabled: frame.enabled, disclosure: frame.disclosure.text });
        this.#sending = null;
        this.#follow();
        this.#flush();
        return this.connection.send({ type: "list" });
      case "opened":
        if (frame.ref === this.#opening) this.#opening = null;
        return;
      case "conversations":
        return this.#addPast(frame);
      case "accepted":
        return this.#accepted(frame);
      case "error":
        return this.#refused(frame);
      default:
        if (frame.turn && !this.#opening) this.#addEvent(frame);
    }
  }

  #addPast({ results, next, ref }) {
    const earlier = ref === "more" ? this.past.results : [];
    const byId = new Map([...earlier, ...results].map((conversation) => [conversation.id, conversation]));
    this.past = { results: [...byId.values()], next, loaded: true };
  }

  #accepted({ conversation, turn: number }) {
    const { key, text, thread } = this.#sending;
    this.outbox = this.outbox.filter((sent) => sent.key !== key);
    const isOpen = thread === this.thread;
    if (isOpen) {
      this.thread = conversation;
      Object.assign(this.#turn(number), { key, asked: text, live: true });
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
    if (status === 401) this.status = "signed-out";
    else if (status === 503) this.connection.reconnect(); // which asks for everything again
    else if (ref === this.#sending?.key) this.#takeBack(error);
    else if (error.code === "agent_not_found") this.status = "gone";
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
    const texts = this.outbox.filter((sent) => sent.thread === thread).map((sent) => sent.text);
    this.drafts[place] = joined(...texts, this.drafts[place]);
    this.outbox = this.outbox.filter((sent) => sent.thread !== thread);
    if (place === NEW && thread === this.conversation) this.open(null);
    if (error.code === "agent_disabled") this.enabled = false;
    if (error.code === "disclosure_required") this.disclosure = error.disclosure.text;
    this.problem = `Not sent. ${error.fields?.text ?? error.message}`;
    this.#sending = null;
    this.#flush();
  }

  #turn(number) {
    if (!this.turns.has(number)) {
      const turn = { number, asked: "", text: "", tools: new Map(), rules: [] };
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
    const turn = this.#turn(event.turn);
    switch (event.type) {
      case "message":
        return Object.assign(turn, { key: event.key, asked: event.text });
      case "delta":
        return Object.assign(turn, { text: event.offset ? turn.text + event.text : event.text, live: true });
      case "reset":
        return (turn.text = "");
      case "tool":
        return turn.tools.set(event.call_id ?? event.name, event);
      case "guardrail":
        return turn.rules.push(event);
      case "done":
        Object.assign(turn, { text: event.text, done: event });
        if (turn.live) this.onReply(turn);
    }
  }
}
