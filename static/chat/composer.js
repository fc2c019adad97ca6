// Where a message is typed.

import { iconButton, make, setText } from "./dom.js";

export function createComposer({ client, agentName, maxCharacters, onSend }) {
  const label = `Message ${agentName}`;
  const field = make("textarea", { rows: 1, dir: "auto", placeholder: label, "aria-label": label });
  const send = iconButton("send", "Send", submit);
  const stop = iconButton("stop", "Stop", () => {
    client.stop();
    field.focus();
  });
  const problem = make("p.problem", { role: "alert" });
  const hint = make("p.hint");
  const box = make("div.box", { onclick: ({ target }) => target === box && field.focus() }, field, stop, send);
  const length = () => [...field.value].length; // in code points, as the server counts

  field.addEventListener("input", () => {
    client.draft = field.value;
    client.problem = "";
    fit();
    draw();
  });
  field.addEventListener("keydown", (event) => {
    // Safari ends a composition before the Enter that confirms it, which then has only the key code to tell it by.
    if (event.isComposing || event.keyCode === 229) return event.stopPropagation();
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    submit();
  });

  function submit() {
    const text = field.value;
    if (length() > maxCharacters) client.problem = "Not sent. This message is too long: shorten it, or send it in parts.";
    else if (text.trim()) {
      onSend(text.replace(/^\s*\n/, "").trimEnd());
      client.draft = "";
    }
    draw();
    field.focus();
  }

  function fit() {
    field.style.height = "0";
    field.style.height = `${field.value ? field.scrollHeight : 0}px`;
  }

  function draw() {
    if (field.value !== client.draft) {
      field.value = client.draft;
      fit();
    }
    const empty = !field.value.trim();
    field.disabled = Boolean(client.unconfirmed);
    stop.hidden = !client.running;
    stop.disabled = client.status !== "online";
    send.hidden = empty && !stop.hidden;
    send.disabled = empty || field.disabled;
    const count = length();
    const near = count > maxCharacters * 0.9;
    hint.classList.toggle("count", near);
    hint.classList.toggle("over", count > maxCharacters);
    const counted = `${count.toLocaleString("en")} of ${maxCharacters.toLocaleString("en")} characters`;
    setText(hint, near ? counted : "Enter to send, Shift+Enter for a new line");
    setText(problem, client.problem);
  }

  return { element: make("div.composer.column", {}, problem, box, hint), draw, focus: () => field.focus() };
}
