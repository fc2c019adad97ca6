// The messages and replies of the open conversation.

import { chip } from "./attachments.js";
import { copyOnClick } from "./clipboard.js";
import { icon, iconButton, make, setText } from "./dom.js";
import { handoffLine } from "./handoff.js";
import { liveMarkdown } from "./markdown.js";

const NEAR_END_PX = 48;
const ENDINGS = {
  cancelled: "Stopped.",
  declined: "The agent cannot help with this message.",
  blocked: "The agent cannot answer right now.",
  failed: "Something went wrong.",
};
const TOOL_WORDS = { running: "Using", succeeded: "Used", failed: "Could not use", unknown: "No result from" };

export const endingOf = (done) =>
  done.notice || ENDINGS[done.status] || (done.truncated ? "The reply was cut off at the model's length limit." : "");

export function createTranscript({ agentName, welcome, contactForm, signal, ...actions }) {
  const list = make("div.turns");
  const content = make("div.column", {}, welcome, list, contactForm);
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
    const unsent = client.waiting.filter(({ key }) => !stored.has(key)).map(({ key, text, files }) => ({ key, asked: text, files }));
    const all = [...turns, ...unsent];
    const { running } = client;
    const before = views;
    views = new Map();
    all.forEach((turn, index) => {
      const id = turn.key ?? `${client.thread}/${turn.number}`;
      views.set(id, before.get(id) ?? createTurn(client, agentName, actions));
      const queued = running && turn !== running && !turn.done && !client.withPerson ? "Queued" : "";
      const note = !turn.number && client.status !== "online" ? "Not sent yet" : queued;
      views.get(id).draw(turn, { note, running: turn === running && !client.withPerson, last: index === all.length - 1 });
    });
    for (const [id, view] of before) if (!views.has(id)) view.element.remove();
    let next = list.firstChild;
    for (const { element } of views.values()) {
      if (element === next) next = next.nextSibling;
      else list.insertBefore(element, next);
    }
    contactForm.hidden = client.handoff !== "missed" || client.ended;
    welcome.hidden = Boolean(all.length || client.conversation);
    keepUp();
  }

  return { element: make("div.transcript", {}, scroller, jump), draw, follow };
}

function createTurn(client, agentName, { onRetry, onRate, onDownload }) {
  const files = make("div.chips");
  const asked = make("div.bubble", { dir: "auto" });
  const note = make("p.note");
  const tools = make("p.tools");
  const words = make("div.markdown");
  const thinking = make("div.thinking", { role: "img", "aria-label": "Working" }, make("i"), make("i"), make("i"));
  const ending = make("div.ending");
  const speaker = make("h2.unseen", {}, `${agentName}:`);
  const reply = make("div.reply", {}, speaker, tools, words, thinking, ending);
  const question = make("div.asked", {}, make("h2.unseen", {}, "You:"), files, asked, note);
  const handoffs = make("div.handoffs");
  const element = make("div.turn", {}, question, reply, handoffs);
  const thumbs = new Map();
  const showWords = liveMarkdown(words);
  let shown = "";
  let ended = false;
  let retry;

  function end(turn) {
    const { done, rules, text, person } = turn;
    const notice = done.text && ["declined", "blocked"].includes(done.status) ? "" : endingOf(done);
    const broken = client.you.kind === "operator" ? rules : []; // a rule's number tells nobody else anything
    const causes = [done.status === "failed" && done.error, ...broken.map(describeRule)].filter(Boolean);
    if (done.status === "failed") retry = make("button.button", { onclick: () => onRetry(turn.asked, turn.files) }, "Try again");
    if (person) {
      speaker.className = "person";
      speaker.replaceChildren(make("span.avatar", {}, icon("person")), make("bdi", {}, person), make("small", {}, "Person"));
    }
    if (notice || causes.length) {
      const lines = causes.map((cause) => make("p.cause", { dir: "auto" }, cause));
      ending.append(make(retry ? "div.failure" : "div.note", {}, notice && make("p", {}, notice), ...lines, retry));
    }
    if (!text || done.status === "waiting") return;
    const label = make("span", {}, "Copy reply");
    const copy = make("button.quiet", { title: "Copy reply" }, icon("copy"), label);
    copyOnClick(copy, () => text, label);
    for (const [rating, name] of Object.entries({ up: "Helpful", down: "Not helpful" })) {
      const onclick = () => onRate(turn.number, thumbs.get(rating).ariaPressed === "true" ? null : rating);
      thumbs.set(rating, make(`button.quiet.${rating}`, { title: name, "aria-label": name, onclick }, icon("thumb")));
    }
    ending.append(make("div.actions", {}, ...thumbs.values(), copy));
  }

  function draw(turn, state) {
    if (retry) retry.hidden = !state.last;
    for (const [rating, thumb] of thumbs) thumb.ariaPressed = rating === turn.rating;
    const lines = turn.handoffs?.map((change) => handoffLine(change, agentName)).filter(Boolean) ?? [];
    handoffs.append(...lines.slice(handoffs.children.length).map((line) => make("p", {}, line)));
    if (ended) return;
    setText(asked, turn.asked);
    if (!files.firstChild) files.append(...(turn.files ?? []).map((file) => chip("button", file, { onclick: () => onDownload(file) })));
    asked.hidden = !turn.asked;
    question.hidden = Boolean(turn.person);
    setText(note, state.note);
    reply.hidden = turn.done ? turn.done.status === "waiting" && !turn.text : !state.running;
    if (reply.hidden) return;
    const calls = [...turn.tools.values()].filter((call) => call.name !== "escalate"); // its reply says so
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
