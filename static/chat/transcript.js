// The messages and replies of the open conversation.

import { copyOnClick } from "./clipboard.js";
import { icon, iconButton, make, setText } from "./dom.js";
import { liveMarkdown } from "./markdown.js";

const NEAR_END_PX = 48;
const ENDINGS = {
  cancelled: "Stopped.",
  declined: "The agent declined this message.",
  blocked: "The reply was withheld.",
  waiting: "Waiting for a person.",
  failed: "Something went wrong.",
};
const TOOL_WORDS = { running: "Using", succeeded: "Used", failed: "Could not use", unknown: "No result from" };

export const endingOf = (done) =>
  done.notice || ENDINGS[done.status] || (done.truncated ? "The reply was cut off at the model's length limit." : "");

export function createTranscript({ agentName, welcome, onRetry, signal }) {
  const list = make("div.turns");
  const content = make("div.column", {}, welcome, list);
  const scroller = make("section.scroller", { tabIndex: 0, "aria-label": "Conversation" }, content);
  const jump = iconButton("down", "Jump to the latest message", () => {
    follow();
    scroller.focus();
  });
  jump.hidden = true;
  let views = new Map();
  let following = true;
  let lastTop = 0;

  // Only the reader scrolls upward, so that is what ends the following. Reaching the end resumes it.
  function noteScroll() {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    const gap = scrollHeight - clientHeight - scrollTop;
    if (scrollTop < lastTop && gap > 2) following = false;
    else if (gap <= (scrollTop > lastTop ? NEAR_END_PX : 2)) following = true;
    lastTop = scrollTop;
    jump.hidden = following || gap < NEAR_END_PX;
  }

  function keepUp() {
    if (following) scroller.scrollTop = welcome.hidden ? scroller.scrollHeight : 0;
    lastTop = scroller.scrollTop;
    noteScroll();
  }

  function follow() {
    following = true;
    keepUp();
  }

  scroller.addEventListener("scroll", noteScroll, { passive: true });
  const resizes = new ResizeObserver(keepUp);
  [content, scroller].forEach((element) => resizes.observe(element));
  signal.addEventListener("abort", () => resizes.disconnect());

  function draw(client) {
    noteScroll();
    const turns = [...client.turns.values()];
    const stored = new Set(turns.map((turn) => turn.key));
    const unsent = client.waiting.filter(({ key }) => !stored.has(key)).map(({ key, text }) => ({ key, asked: text }));
    const all = [...turns, ...unsent];
    const { running } = client;
    const before = views;
    views = new Map();
    all.forEach((turn, index) => {
      const id = turn.key ?? `${client.thread}/${turn.number}`;
      views.set(id, before.get(id) ?? createTurn(agentName, onRetry));
      const queued = running && turn !== running && !turn.done ? "Queued" : "";
      const note = !turn.number && client.status !== "online" ? "Not sent yet" : queued;
      views.get(id).draw(turn, { note, running: turn === running, last: index === all.length - 1 });
    });
    for (const [id, view] of before) if (!views.has(id)) view.element.remove();
    let next = list.firstChild;
    for (const { element } of views.values()) {
      if (element === next) next = next.nextSibling;
      else list.insertBefore(element, next);
    }
    welcome.hidden = Boolean(all.length || client.conversation);
    keepUp();
  }

  return { element: make("div.transcript", {}, scroller, jump), draw, follow };
}

function createTurn(agentName, onRetry) {
  const asked = make("div.bubble", { dir: "auto" });
  const note = make("p.note");
  const tools = make("p.tools");
  const words = make("div.markdown");
  const thinking = make("div.thinking", { role: "img", "aria-label": "Working" }, make("i"), make("i"), make("i"));
  const ending = make("div.ending");
  const reply = make("div.reply", {}, make("h2.unseen", {}, `${agentName}:`), tools, words, thinking, ending);
  const element = make("div.turn", {}, make("div.asked", {}, make("h2.unseen", {}, "You:"), asked, note), reply);
  const showWords = liveMarkdown(words);
  let shown = "";
  let ended = false;
  let retry;

  function end({ done, rules, text, asked }) {
    const notice = done.text && ["declined", "blocked"].includes(done.status) ? "" : endingOf(done);
    const causes = [done.status === "failed" && done.error, ...rules.map(describeRule)].filter(Boolean);
    if (done.status === "failed") retry = make("button.button", { onclick: () => onRetry(asked) }, "Try again");
    if (notice || causes.length) {
      const lines = causes.map((cause) => make("p.cause", { dir: "auto" }, cause));
      ending.append(make(retry ? "div.failure" : "div.note", {}, notice && make("p", {}, notice), ...lines, retry));
    }
    if (text) {
      const label = make("span", {}, "Copy reply");
      const copy = make("button.quiet", {}, icon("copy"), label);
      copyOnClick(copy, () => text, label);
      ending.append(copy);
    }
  }

  function draw(turn, state) {
    if (retry) retry.hidden = !state.last;
    if (ended) return;
    setText(asked, turn.asked);
    setText(note, state.note);
    reply.hidden = !state.running && !turn.done;
    if (reply.hidden) return;
    const calls = [...turn.tools.values()];
    const busy = !turn.done && calls.some((call) => call.status === "running");
    const wordFor = ({ status }) => TOOL_WORDS[turn.done && status === "running" ? "unknown" : status] ?? "Waiting for";
    setText(tools, [...new Set(calls.map((call) => `${wordFor(call)} ${call.name}`))].join(" · "));
    tools.classList.toggle("busy", busy);
    if (turn.text !== shown) showWords((shown = turn.text));
    thinking.hidden = Boolean(turn.done || (turn.text && !busy));
    if ((ended = Boolean(turn.done))) {
      end(turn);
      draw(turn, state);
    }
  }

  return { element, draw };
}

function describeRule({ stage, rule, text }) {
  return `${rule ? `Guardrail ${rule}` : "Stay on topic"} stopped the ${stage}${text ? `: ${text}` : "."}`;
}
