// The chat, mounted into any element or shadow root that chat.css reaches. docs/chat.md lists the options.

import { Client } from "./client.js";
import { createComposer } from "./composer.js";
import { createDisclosure } from "./disclosure.js";
import { iconButton, make } from "./dom.js";
import { renderMarkdown } from "./markdown.js";
import { createSidebar } from "./sidebar.js";
import { createTranscript, endingOf } from "./transcript.js";

const ANNOUNCED_CHARACTERS = 5000;
const STATES = {
  offline: "Reconnecting… What you send now goes out when the connection is back.",
  "signed-out": "You are signed out. What you typed is kept.",
  gone: "This agent is gone, or you no longer have a role on it.",
  stopped: "This agent is stopped, and cannot answer until it is started again.",
};

export function mountChat(root, options) {
  const { agent, consoleUrl, maxCharacters, linkTo = () => "#", onNavigate } = options;
  const lifetime = new AbortController();
  const { signal } = lifetime;
  const client = new Client({ ...options, signal, onChange: drawSoon, onReply: announce });
  const welcome = make(
    "div.welcome",
    {},
    avatar(agent),
    make("h2", { dir: "auto" }, agent.name),
    agent.role && make("p.role", { dir: "auto" }, agent.role),
    make("div.markdown", {}, renderMarkdown(agent.description ?? "")),
  );
  const transcript = createTranscript({ agentName: agent.name, welcome, onRetry: say, signal });
  const composer = createComposer({ client, agentName: agent.name, maxCharacters, onSend: say });
  const disclosure = createDisclosure({ client, onConfirm: confirm });
  const sidebar = createSidebar({ client, consoleUrl, linkTo, onOpen: visit, onClose: () => setDrawer(false) });
  const menu = iconButton("menu", "Conversations", () => setDrawer(true));
  const banner = make("p.banner", { role: "status" });
  const announcer = make("div.unseen", { role: "log", "aria-live": "polite" });
  const title = make("h1", { dir: "auto" }, agent.name);
  const header = make("header", {}, menu, avatar(agent), title, iconButton("plus", "New chat", () => visit(null)));
  const main = make("main", {}, header, transcript.element, banner, disclosure.element, composer.element, announcer);
  const scrim = make("div.scrim", { onclick: () => setDrawer(false) });
  const element = make("div.chat", {}, sidebar.element, scrim, main);
  let state;
  let reported = client.conversation;
  let drawing = false;
  let restUntil = 0;

  function say(text) {
    client.say(text);
    transcript.follow();
    composer.focus();
  }

  function confirm() {
    client.confirm();
    draw();
    composer.focus();
  }

  function open(conversation) {
    reported = conversation;
    if (!conversation || conversation !== client.conversation) client.open(conversation);
    draw();
    transcript.follow();
  }

  function visit(conversation) {
    if (conversation !== reported) onNavigate?.(conversation, { replace: false });
    open(conversation);
    setDrawer(false);
    focus();
  }

  function focus() {
    if (client.unconfirmed) disclosure.focus();
    else if (matchMedia("(hover: hover)").matches) composer.focus(); // on a phone, the keyboard would cover the page
  }

  function setDrawer(isOpen) {
    const was = main.inert;
    element.classList.toggle("drawer-open", (main.inert = isOpen));
    menu.ariaExpanded = isOpen;
    if (isOpen) sidebar.focus();
    else if (was) menu.focus();
  }

  function announce({ text, done }) {
    const rest = text.length > ANNOUNCED_CHARACTERS ? "\n\nThe reply goes on in the conversation." : "";
    const spoken = renderMarkdown(text.slice(0, ANNOUNCED_CHARACTERS) + rest);
    spoken.querySelectorAll(".code-head").forEach((head) => head.remove());
    announcer.replaceChildren(make("p", {}, `${agent.name}: ${spoken.textContent} ${endingOf(done)}`));
  }

  // Drawing rests for a few times as long as it took, so that a very long reply cannot take over the page.
  function drawSoon() {
    if (client.conversation !== reported) onNavigate?.((reported = client.conversation), { replace: true });
    composer.draw(); // at once, or a keystroke could overwrite a message that was handed back
    if (drawing) return;
    drawing = true;
    const timed = () => {
      drawing = false;
      const began = performance.now();
      draw();
      restUntil = performance.now() + 3 * (performance.now() - began);
    };
    setTimeout(() => requestAnimationFrame(timed), Math.min(restUntil - performance.now(), 500));
  }

  function draw() {
    const now = client.status === "online" && !client.enabled ? "stopped" : client.status;
    if (now !== state) {
      state = now;
      banner.textContent = STATES[state] ?? "";
      // The conversation's own page leads to the sign-in page, and back.
      if (state === "signed-out") banner.append(" ", make("a", { href: linkTo(client.conversation) }, "Sign in"));
    }
    sidebar.draw();
    disclosure.draw();
    composer.draw();
    transcript.draw(client);
  }

  element.addEventListener("keydown", ({ key }) => key === "Escape" && (main.inert ? setDrawer(false) : client.stop()));
  addEventListener("beforeunload", (event) => state === "offline" && client.outbox.length && event.preventDefault(), { signal });
  const resizes = new ResizeObserver(() => !menu.offsetWidth && setDrawer(false));
  resizes.observe(element);
  root.append(element);
  draw();
  focus();

  return {
    open,
    unmount() {
      lifetime.abort();
      resizes.disconnect();
      element.remove();
    },
  };
}

function avatar({ name, avatarUrl }) {
  const picture = avatarUrl && make("img", { alt: "", referrerPolicy: "no-referrer", src: avatarUrl });
  const initial = [...name][0].toUpperCase();
  if (picture) picture.onerror = () => picture.replaceWith(initial);
  return make("span.avatar", { "aria-hidden": true }, picture || initial);
}
