import { drawReplies } from "./replies.js";

const POLL_MS = 1000;
const progress = document.getElementById("progress");

async function follow() {
  let shown = "";
  while (progress.hasAttribute("data-unfinished")) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    const response = await fetch(location.href).catch(() => null);
    if (!response || response.status >= 500) continue; // the server may be restarting
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("progress");
    if (!fresh) return; // signed out, or deleted
    if (fresh.innerHTML === shown) continue;
    shown = fresh.innerHTML;
    progress.toggleAttribute("data-unfinished", fresh.hasAttribute("data-unfinished"));
    progress.replaceChildren(...fresh.childNodes);
    drawReplies(progress);
  }
}

if (progress) {
  drawReplies(progress);
  follow();
}

// So that reloading does not send the form again, which would make another secret.
const secret = document.getElementById("secret");
if (secret) history.replaceState(null, "", secret.dataset.address);
