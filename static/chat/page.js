// The chat as a whole page, with the open conversation in its address.

import { mountChat } from "./chat.js";
import { icon, make } from "./dom.js";
import { kept } from "./storage.js";

const options = JSON.parse(document.getElementById("chat-options").textContent);
const inAddress = () => new URLSearchParams(location.search).get("c") || null;
const linkTo = (conversation) => location.pathname + (conversation ? `?c=${encodeURIComponent(conversation)}` : "");
// A frame's address is lost when the page around it loads again.
const framed = options.frameTicket && kept("sessionStorage", `${options.storageKey}:conversation`);

function signInTo(conversation) {
  const page = options.consoleUrl ? "/admin/login/" : options.signInUrl;
  return page ? `${page}?next=${encodeURIComponent(linkTo(conversation))}` : linkTo(conversation);
}

function accountLink({ you, consoleUrl, signInUrl, signOutUrl, csrfToken, storageKey }) {
  if (consoleUrl) return make("a.row", { href: consoleUrl }, icon("back"), "Back to the console");
  if (you.kind === "visitor") return signInUrl && make("a.row", { href: signInUrl }, icon("door"), "Sign in");
  if (!signOutUrl) return null;
  return make(
    "form",
    { method: "post", action: signOutUrl, onsubmit: () => kept("sessionStorage", storageKey).set(null) },
    make("input", { type: "hidden", name: "csrfmiddlewaretoken", value: csrfToken }),
    make("button.row", {}, icon("door"), "Sign out"),
  );
}

function onNavigate(conversation, { replace }) {
  if (framed) framed.set(conversation);
  else history[replace ? "replaceState" : "pushState"](null, "", linkTo(conversation));
}

const chat = mountChat(document.getElementById("chat"), {
  ...options,
  conversation: framed ? framed.get() : inAddress(),
  autofocus: !framed,
  accountLink: accountLink(options),
  linkTo,
  signInTo,
  onNavigate,
});
addEventListener("popstate", () => chat.open(inAddress()));
