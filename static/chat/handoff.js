// What the person is told while they wait for a human, and the form for when nobody came.

import { make, setText } from "./dom.js";

export const handoffLine = (state, agentName) =>
  ({
    taken: "A person has joined the conversation.",
    returned: `You are chatting with ${agentName} again.`,
    missed: `Nobody is free right now. ${agentName} can go on helping.`,
    contact_left: "Thank you. Someone will get back to you by email.",
  })[state];

export function createContactForm(client, onDone) {
  const field = make("input", { type: "email", required: true, autocomplete: "email", placeholder: "you@example.com" });
  const send = make("button.button", {}, "Leave email");
  const problem = make("p.problem", { "aria-live": "polite" });
  const label = make("label", {}, "Leave your email address, and someone will get back to you.", field);
  const element = make("form.card", {}, label, send, problem);
  element.onsubmit = async (event) => {
    event.preventDefault();
    send.disabled = true;
    try {
      await client.request({ type: "contact", conversation: client.conversation, email: field.value });
      field.value = "";
      setText(problem, "");
      onDone();
    } catch (error) {
      setText(problem, error.fields?.email ?? error.message);
    }
    send.disabled = false;
  };
  return element;
}
