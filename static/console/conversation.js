// Draws replies as Markdown, and keeps the page current while a turn runs.

import { renderMarkdown } from "../chat/markdown.js";

const POLL_MILLISECONDS = 1500;

function draw(conversation) {
  for (const reply of conversation.querySelectorAll("[data-markdown]")) {
    reply.replaceChildren(renderMarkdown(reply.textContent));
    reply.removeAttribute("data-markdown");
  }
}

async function fetchAgain() {
  try {
    const response = await fetch(location.href);
    return new DOMParser().parseFromString(await response.text(), "text/html").getElementById("conversation");
  } catch {
    return null; // the server may be restarting
  }
}

let shown = document.getElementById("conversation");
draw(shown);
while ("running" in shown.dataset) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  const fresh = document.hidden ? null : await fetchAgain();
  if (!fresh || fresh.dataset.seq === shown.dataset.seq) continue;
  for (const { id } of shown.querySelectorAll("details[open]")) fresh.querySelector(`#${id}`)?.setAttribute("open", "");
  shown.replaceWith(fresh);
  draw((shown = fresh));
}
