// Where a message is typed.

import { createTray } from "./attachments.js";
import { iconButton, make, setText } from "./dom.js";

export function createComposer({ client, agentName, onSend }) {
  const field = make("textarea", { rows: 1, dir: "auto" });
  const tray = createTray(client, () => field.focus());
  const send = iconButton("send", "Send", submit);
  const stop = iconButton("stop", "Stop", () => {
    client.stop();
    field.focus();
  });
  const problem = make("p.problem", { role: "alert" });
  const hint = make("p.hint");
  const box = make("div.box", { onclick: ({ target }) => target === box && field.focus() }, tray.element, tray.button, field, stop, send);
  const length = () => [...field.value].length; // in code points, as the server counts
  let held = false; // sent while files were uploading, and goes when they are there

  field.addEventListener("input", () => {
    held = false;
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

  field.addEventListener("paste", (event) => {
    // A copied part of a document comes as text and as a picture of it.
    if (!event.clipboardData.files.length || event.clipboardData.types.includes("text/plain")) return;
    event.preventDefault();
    tray.add(event.clipboardData.files);
  });

  function submit() {
    const text = field.value;
    if (length() > client.limits.characters) client.problem = "Not sent. This message is too long: shorten it, or send it in parts.";
    else if ((held = client.files.some((file) => !file.id))) client.problem = "";
    else if (text.trim() || client.files.length) {
      onSend(text.replace(/^\s*\n/, "").trimEnd(), client.files.splice(0));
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
    if (client.problem) held = false;
    if (held && client.files.every((file) => file.id)) {
      held = false;
      queueMicrotask(submit);
    }
    tray.draw();
    const maxCharacters = client.limits.characters;
    const empty = !field.value.trim() && !client.files.length;
    field.placeholder = field.ariaLabel = client.withPerson ? "Write a message" : `Message ${agentName}`;
    field.disabled = Boolean(client.unconfirmed || client.ended);
    stop.hidden = !client.running || client.withPerson || client.ended;
    stop.disabled = client.status !== "online";
    send.hidden = empty && !stop.hidden;
    send.disabled = empty || held || field.disabled;
    const count = length();
    const near = count > maxCharacters * 0.9;
    hint.classList.toggle("count", near);
    hint.classList.toggle("over", count > maxCharacters);
    const counted = `${count.toLocaleString("en")} of ${maxCharacters.toLocaleString("en")} characters`;
    setText(hint, near ? counted : "Enter to send, Shift+Enter for a new line");
    setText(problem, client.problem);
  }

  return { element: make("div.composer.column", {}, problem, box, hint, tray.picker), attach: tray.add, draw, focus: () => field.focus() };
}
