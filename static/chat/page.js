// The chat as a whole page, with the open conversation in its address.

import { mountChat } from "./chat.js";

const inAddress = () => new URLSearchParams(location.search).get("c") || null;
const linkTo = (conversation) => location.pathname + (conversation ? `?c=${encodeURIComponent(conversation)}` : "");

const chat = mountChat(document.getElementById("chat"), {
  ...JSON.parse(document.getElementById("chat-options").textContent),
  conversation: inAddress(),
  linkTo,
  onNavigate: (conversation, { replace }) => history[replace ? "replaceState" : "pushState"](null, "", linkTo(conversation)),
});
addEventListener("popstate", () => chat.open(inAddress()));
