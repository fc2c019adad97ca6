// The chat inside the widget: whose it is, where they left off, and what they have not read.

import { mountChat } from "../chat/chat.js";
import { kept } from "../chat/storage.js";

const HOUR_MS = 3_600_000;

export async function createPanel({ root, panel, server, agent, key, profile, storageKey, complain, onUnread, close }) {
  const theme = new CSSStyleSheet();
  root.adoptedStyleSheets.push(...(await Promise.all(["../chat/chat.css", "panel.css"].map(fetchSheet))), theme);
  let user, owner, chat, place, saved;
  let asking; // the newest start, until it knows who the user is

  async function tokenNow() {
    try {
      return (typeof user === "function" ? await user() : user) || undefined;
    } catch (error) {
      complain(`the function given to identify() failed. ${error}`);
      throw error;
    }
  }

  async function start(given) {
    user = given;
    const attempt = (asking = {});
    if (typeof user === "function") panel.ariaBusy = true; // it may be someone else
    const token = await tokenNow().catch(() => null);
    if (attempt !== asking) return;
    asking = null;
    if (token !== null && chat && ownerOf(token) === owner && !chat.client.ended) changed();
    else mount(token);
  }

  /** Everything kept is kept under its owner's name. With a null token the owner is not known yet. */
  function mount(first) {
    const hadFocus = panel.matches(":focus-within");
    stop();
    const mine = (owner = first === null ? "unknown" : ownerOf(first));
    place = kept("localStorage", `${storageKey}:${owner}:place`);
    saved = place.get() ?? {};
    panel.ariaBusy = true;
    if (hadFocus) panel.focus();
    chat = mountChat(panel, {
      agent: profile,
      socketUrl: `${server}/ws/chat/${agent}`,
      storageKey: `${storageKey}:${owner}`,
      conversation: saved.conversation,
      autofocus: false,
      async credentials() {
        const token = first ?? (await tokenNow());
        first = null;
        if (owner === mine && ownerOf(token) !== mine) mount(token); // which drops this socket before its hello
        return { key, user_token: token };
      },
      // The page's root font size is its own affair, and so are any custom properties that it sets.
      onReady: (ready) => theme.replaceSync(ready.theme.replaceAll(":root,:host", "dialog").replace(/([\d.]+)rem;/, "calc($1 * 15px);")),
      onEnd: ({ message }) => complain(`the chat has ended. ${message}`),
      onChange: changed,
      onClose: close,
    });
    changed();
  }

  function stop() {
    chat?.unmount();
    chat = null;
    onUnread(false);
  }

  function changed() {
    if (!chat) return;
    const { conversation, lastReply, status, handoff, running } = chat.client;
    if (status !== "connecting" && panel.ariaBusy === "true" && !asking) {
      panel.ariaBusy = false;
      if (root.activeElement === panel) chat.focus();
    }
    const before = conversation === saved.conversation ? saved.seen : 0;
    const now = { conversation, seen: panel.open ? Math.max(before, lastReply) : before, awaited: running?.number, handoff };
    if (JSON.stringify(now) !== JSON.stringify(saved)) {
      place.set((saved = now));
      // Until then, each page connects even with the panel closed, to learn of a reply.
      if (conversation) kept("localStorage", `${storageKey}:listen`).set(Date.now() + (handoff ? 24 : 1) * HOUR_MS);
    }
    onUnread(lastReply > saved.seen);
  }

  // A phone's keyboard covers the window without making it smaller.
  visualViewport.addEventListener("resize", fitKeyboard);
  visualViewport.addEventListener("scroll", fitKeyboard);
  function fitKeyboard() {
    const { height, offsetTop, scale } = visualViewport;
    panel.style.cssText = scale > 1 ? "" : `--height:${height}px;--top:${offsetTop}px`;
  }

  return { start, stop, changed, focus: () => (chat ?? panel).focus() };
}

async function fetchSheet(name) {
  const response = await fetch(new URL(name, import.meta.url), { credentials: "omit" });
  if (!response.ok) throw new Error(`${name}: ${response.status}`);
  return new CSSStyleSheet().replace(await response.text());
}

/** Only names a place in storage. It is the server that checks the token. */
function ownerOf(token) {
  if (!token) return "visitor";
  try {
    return `user:${JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub}`;
  } catch {
    return "unknown";
  }
}
