// The notice that this is an AI. Until it is confirmed, a new conversation cannot begin.

import { make, setText } from "./dom.js";

export function createDisclosure({ client, onConfirm }) {
  const text = make("p", { id: "disclosure-text" });
  const confirm = make("button.button", { type: "button", onclick: onConfirm }, "I understand");
  const labels = { "aria-label": "About this AI", "aria-describedby": text.id };
  const dialog = make("div.disclosure", { role: "alertdialog", ...labels }, text, confirm);
  const element = make("div.column", { hidden: true }, dialog);

  function draw(mayFocus) {
    const appears = element.hidden && client.unconfirmed;
    element.hidden = !client.unconfirmed || client.ended;
    setText(text, client.unconfirmed);
    if (appears && mayFocus) confirm.focus();
  }

  return { element, draw, focus: () => confirm.focus() };
}
