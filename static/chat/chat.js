// The chat, mounted into any element or shadow root that chat.css reaches. docs/chat.md lists the options.

import { Client } from "./client.js";
import { createComposer } from "./composer.js";
import { createDisclosure } from "./disclosure.js";
import { iconButton, make, setText } from "./dom.js";
import { createContactForm, handoffLine } from "./handoff.js";
import { renderMarkdown } from "./markdown.js";
import { createSidebar } from "./sidebar.js";
import { createTranscript, endingOf } from "./transcript.js";

const ANNOUNCED_CHARACTERS = 5000;
const STATES = {
  offline: "Reconnecting… What you send now goes out when the connection is back.",
  "signed-out": "You are signed out. What you typed is kept.",
  stopped: "This agent is stopped, and cannot answer until it is started again.",
  waiting: "Waiting for a person. You can keep writing.",
};
const ENDS = {
  access_ended: "You no longer have access to this agent.",
  agent_not_found: "This agent is gone, or you no longer have a role on it.",
  frame_ticket_expired: "This chat has expired. Reload the page to go on.",
  invalid_key: "This chat has ended. Reload the page to go on.",
  invalid_user_token: "We could not confirm who you are. Reload the page to go on.",
  other_person: "Someone else has signed in. Reload the page to go on.",
};

export function mountChat(root, options) {
  const { agent, accountLink, autofocus = true, linkTo = () => "#", signInTo = linkTo, onNavigate, onChange, onClose } = options;
  const lifetime = new AbortController();
  const { signal } = lifetime;
  const client = new Client({ ...options, signal, onChange: drawSoon, onReply: announce });
  const about = make("div.markdown");
  const [role, subtitle] = [make("p.role", { dir: "auto" }), make("p", { dir: "auto" })];
  const welcome = make("div.welcome", {}, avatar(agent), make("h2", { dir: "auto" }, agent.name), role, about);
  const composer = createComposer({ client, agentName: agent.name, onSend: say });
  const transcript = createTranscript({
    agentName: agent.name,
    welcome,
    contactForm: createContactForm(client, composer.focus),
    signal,
    onRetry: say,
    onRate: (turn, rating) => attempt(client.rate(turn, rating)),
    onDownload: ({ id }) => download({ type: "download", conversation: client.conversation, attachment: id }),
  });
  const disclosure = createDisclosure({ client, onConfirm: confirm });
  const sidebar = createSidebar({
    client,
    accountLink,
    linkTo,
    onOpen: visit,
    onClose: () => setDrawer(false),
    onExport: () => download({ type: "export" }),
    onErase: () => attempt(client.erase().then(() => setText(announcer, "Your conversations were erased."))),
  });
  const menu = iconButton("menu", "Conversations", () => setDrawer(true));
  const banner = make("p.banner", { role: "status" });
  const announcer = make("div.unseen", { role: "log", "aria-live": "polite" });
  const title = make("div.title", {}, make("h1", { dir: "auto" }, agent.name), subtitle);
  const close = onClose && iconButton("close", "Close chat", onClose);
  const header = make("header", {}, menu, avatar(agent), title, iconButton("plus", "New chat", () => visit(null)), close);
  const main = make("main", {}, header, transcript.element, banner, disclosure.element, composer.element, announcer);
  const scrim = make("div.scrim", { onclick: () => setDrawer(false) });
  const element = make("div.chat", {}, sidebar.element, scrim, main);
  let state, described;
  let reported = client.conversation;
  let drawing = false;
  let restUntil = 0;

  function attempt(promise) {
    promise.catch(({ message }) => {
      client.problem = message;
      setDrawer(false);
      drawSoon();
    });
  }

  // In a tab of its own, so that a refusal cannot replace the page.
  function download(frame) {
    attempt(client.link(frame).then((href) => make("a", { href, download: "", target: "_blank", rel: "noreferrer" }).click()));
  }

  function say(text, files) {
    client.say(text, files);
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
    draw();
    if (main.inert) sidebar.focus();
    else if (client.ended) close?.focus();
    else if (client.unconfirmed) disclosure.focus();
    else if (matchMedia("(hover: hover)").matches) composer.focus(); // on a phone, the keyboard would cover the page
  }

  function setDrawer(isOpen) {
    const was = main.inert;
    element.classList.toggle("drawer-open", (main.inert = isOpen));
    menu.ariaExpanded = isOpen;
    if (isOpen) sidebar.focus();
    else if (was) menu.focus();
  }

  function announce({ text, done, person, handoff }) {
    if (handoff) return setText(announcer, handoffLine(handoff, agent.name) ?? "");
    const rest = text.length > ANNOUNCED_CHARACTERS ? "\n\nThe reply goes on in the conversation." : "";
    const spoken = renderMarkdown(text.slice(0, ANNOUNCED_CHARACTERS) + rest);
    spoken.querySelectorAll(".code-head").forEach((head) => head.remove());
    announcer.replaceChildren(make("p", {}, `${person ?? agent.name}: ${spoken.textContent} ${endingOf(done)}`));
  }

  // Drawing rests for a few times as long as it took, so that a very long reply cannot take over the page.
  function drawSoon() {
    if (signal.aborted) return;
    if (client.conversation !== reported) onNavigate?.((reported = client.conversation), { replace: true });
    composer.draw(); // at once, or a keystroke could overwrite a message that was handed back
    onChange?.();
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
    const online = client.enabled ? client.handoff : "stopped";
    const now = client.status === "online" ? online : client.status;
    const line = client.ended ? (ENDS[client.refusal.code] ?? "This chat is no longer available on this site.") : STATES[now];
    const words = (now === "offline" && client.refusal?.message) || line || "";
    if (now + words !== state) {
      state = now + words;
      banner.className = `banner ${now}`;
      banner.textContent = words;
      if (now === "signed-out") banner.append(" ", make("a", { href: signInTo(client.conversation) }, "Sign in"));
    }
    if (described !== client.agent.description) about.replaceChildren(renderMarkdown((described = client.agent.description) ?? ""));
    setText(role, client.agent.role ?? "");
    setText(subtitle, client.handoff === "taken" ? "A person is here" : "AI agent");
    sidebar.draw();
    disclosure.draw(autofocus || root.matches?.(":focus-within"));
    composer.draw();
    transcript.draw(client);
  }

  element.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || (onClose && !main.inert)) return;
    event.preventDefault();
    if (main.inert) setDrawer(false);
    else client.stop();
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    main.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      main.classList.toggle("dropping", type === "dragover");
      if (type === "drop") composer.attach(event.dataTransfer.files);
    });
  }
  addEventListener("beforeunload", (event) => client.status === "offline" && client.outbox.length && event.preventDefault(), { signal });
  const resizes = new ResizeObserver(() => !menu.offsetWidth && setDrawer(false));
  resizes.observe(element);
  root.append(element);
  draw();
  if (autofocus) focus();

  return {
    client,
    focus,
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
