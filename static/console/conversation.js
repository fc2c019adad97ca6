// Draws replies as Markdown, and keeps the page current while a turn runs.

import { drawReplies } from "./replies.js";

const POLL_MILLISECONDS = 1500;

async function fetchAgain() {
  try {
    const response = await fetch(location.href);
    return new DOMParser().parseFromString(await response.text(), "text/html").getElementById("conversation");
  } catch {
    return null; // the server may be restarting
  }
}

let shown = document.getElementById("conversation");
drawReplies(shown);
while ("running" in shown.dataset) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  const fresh = document.hidden ? null : await fetchAgain();
  if (!fresh || fresh.dataset.seq === shown.dataset.seq) continue;
  for (const { id } of shown.querySelectorAll("details[open]")) fresh.querySelector(`#${id}`)?.setAttribute("open", "");
  shown.replaceWith(fresh);
  drawReplies((shown = fresh));
}
