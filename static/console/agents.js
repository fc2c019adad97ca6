// The agent pages: Markdown editors, the live id of a new agent, and the dialog that a page opens with.

import { renderMarkdown } from "../chat/markdown.js";

const FRONT_MATTER = /^---\n([\s\S]*?\n)---(?:\n|$)/;

function setUpEditor(editor) {
  const text = editor.querySelector("textarea");
  const preview = editor.querySelector("[data-preview]");
  const counter = editor.querySelector("[data-count]");
  const modes = editor.querySelectorAll("[data-mode]");
  const limit = Number(editor.dataset.limit);
  const format = (number) => number.toLocaleString("en");

  function count() {
    // As the server counts: code points, without a byte order mark.
    const length = [...text.value.replace(/^\uFEFF/, "")].length;
    const over = length > limit ? `, ${format(length - limit)} too many` : "";
    counter.textContent = `${format(length)} of ${format(limit)}${over}`;
    counter.className = over ? "rt-error" : "rt-help";
  }

  for (const button of modes) {
    button.addEventListener("click", () => {
      const previewing = button.dataset.mode === "preview";
      if (previewing && !text.hidden) {
        preview.style.minHeight = `${text.offsetHeight}px`;
        const source = text.value.replace(FRONT_MATTER, (_, tokens) => `~~~~yaml\n${tokens}~~~~\n`);
        preview.replaceChildren(source.trim() ? renderMarkdown(source) : "Nothing to preview.");
      }
      [text.hidden, preview.hidden] = [previewing, !previewing];
      for (const mode of modes) mode.ariaPressed = String(mode === button);
    });
  }
  text.addEventListener("input", count);
  count();
}

function suggestId(form) {
  const [name, id] = ["name", "id"].map((field) => form.querySelector(`[name="${field}"]`));
  let typedByHand = id.value !== "";
  let suggestedFor = "";
  let timer;

  async function suggest() {
    const asked = name.value;
    const address = `${form.dataset.suggestsId}?${new URLSearchParams({ name: asked.slice(0, 400) })}`;
    const answer = await fetch(address, { headers: { Accept: "application/json" } })
      .then((response) => response.json())
      .catch(() => ({}));
    if (typedByHand || asked !== name.value) return;
    id.value = answer.id ?? "";
    suggestedFor = asked;
  }

  name.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(suggest, 150);
  });
  id.addEventListener("input", () => (typedByHand = id.value !== ""));
  // An id is for ever, so one made from half a name must not be sent. Given none, the server makes it.
  form.addEventListener("submit", () => {
    if (!typedByHand && suggestedFor !== name.value) id.value = "";
  });
  if (!name.value) name.focus();
}

document.querySelectorAll("[data-editor]").forEach(setUpEditor);
document.querySelectorAll("[data-suggests-id]").forEach(suggestId);
for (const element of document.querySelectorAll("[data-markdown]")) {
  element.replaceChildren(renderMarkdown(element.textContent));
}
for (const avatar of document.querySelectorAll(".rt-avatar img")) {
  avatar.decode().catch(() => avatar.remove());
}
document.getElementById(`${document.querySelector("[data-open-dialog]")?.dataset.openDialog}-dialog`)?.showModal();
