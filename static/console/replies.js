import { renderMarkdown } from "../chat/markdown.js";

/** Draws the text of each `data-markdown` element as sanitized Markdown. */
export function drawReplies(container) {
  for (const reply of container.querySelectorAll("[data-markdown]")) {
    reply.replaceChildren(renderMarkdown(reply.textContent));
    reply.removeAttribute("data-markdown");
  }
}
