// Keeps the inbox current, and sends an operator's replies. The server escapes all the HTML that it gives.

import { drawReplies } from "./replies.js";

const POLL_MILLISECONDS = 1000;
const TIMEOUT_MILLISECONDS = 15_000;

const part = (id) => document.getElementById(id);
const page = part("inbox").dataset;
const seen = { stamp: "", open: page.open, seq: -1 };
const clockAhead = Date.now() - Date.parse(page.now);
const title = document.title;

async function ask(url, body) {
  const options = { headers: { Accept: "application/json" }, signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS) };
  const response = await fetch(url, body ? { ...options, method: "POST", body } : options).catch(() => null);
  if (response?.redirected) throw new Error("You have been signed out. Reload the page to sign in.");
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  throw new Error(answer?.error?.message ?? (response ? `The server answered ${response.status}.` : "The server cannot be reached."));
}

function tell(notice, text) {
  if (notice.textContent !== text) notice.textContent = text;
  notice.hidden = !text;
}

// What the page shows

function replace(container, html) {
  const focused = container.contains(document.activeElement) && document.activeElement.id;
  container.innerHTML = html;
  if (focused) part(focused)?.focus();
}

function showCount(count) {
  document.title = count ? `(${count}) ${title}` : title;
  const entry = document.querySelector(`#nav-sidebar a[href="${page.home}"]`);
  entry.children[2]?.remove(); // after its icon and its name
  if (count) entry.append(Object.assign(document.createElement("span"), { className: "rt-count", textContent: count }));
}

function showWaits() {
  for (const time of document.querySelectorAll("time[data-since]")) {
    const seconds = Math.max(0, Date.now() - clockAhead - Date.parse(time.dateTime)) / 1000;
    const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= size) ?? [1, "s"];
    time.textContent = `${Math.floor(seconds / size)} ${unit}`;
  }
}

function show(news) {
  if (news.stamp) {
    seen.stamp = news.stamp;
    replace(part("cases"), news.list);
    showCount(news.count);
  }
  showWaits();
  if (!seen.open) return;
  const lines = part("lines");
  part("gone").hidden = !news.gone;
  if (news.gone) {
    seen.seq = -1;
    part("head").replaceChildren();
    lines.replaceChildren();
  } else if (news.head) {
    const atEnd = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 40;
    seen.seq = news.seq;
    replace(part("head"), news.head);
    lines.insertAdjacentHTML("beforeend", news.lines);
    drawReplies(lines);
    if (atEnd) lines.scrollTop = lines.scrollHeight;
  }
}

let refreshing = Promise.resolve(); // one at a time, or two would add the same lines

function refresh() {
  return (refreshing = refreshing.then(async () => {
    try {
      show(await ask(`${page.news}?${new URLSearchParams(seen)}`));
      tell(part("offline"), "");
    } catch (error) {
      tell(part("offline"), `The inbox is not up to date. ${error.message}`);
    }
  }));
}

// What the operator does

async function act(action, button, fields = {}) {
  const csrfmiddlewaretoken = part("reply").elements.csrfmiddlewaretoken.value;
  button.disabled = true;
  try {
    await ask(`${page.home}${seen.open}/${action}/`, new URLSearchParams({ csrfmiddlewaretoken, ...fields }));
    tell(part("problem"), "");
    return true;
  } catch (error) {
    tell(part("problem"), `That did not go through. ${error.message}`);
    return false;
  } finally {
    button.disabled = false;
  }
}

function wire(form) {
  const box = form.elements.text;
  const button = form.querySelector("button");
  // `sending` is a reply that the server has not confirmed. The same words go again with the same key.
  const place = `retinue-inbox ${page.operator} ${seen.open}`;
  let { typed = "", sending } = JSON.parse(localStorage.getItem(place)) ?? {};
  const keep = () => (box.value ? localStorage.setItem(place, JSON.stringify({ typed: box.value, sending })) : localStorage.removeItem(place));

  box.value = typed;
  box.addEventListener("input", keep);
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const text = box.value;
    if (button.disabled || !text.trim()) return;
    if (sending?.text !== text) sending = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    keep();
    box.focus();
    if (!(await act("reply", button, sending))) return;
    sending = undefined;
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length); // what was typed meanwhile stays
    keep();
    await refresh();
    part("lines").scrollTop = part("lines").scrollHeight;
  });
  part("head").addEventListener("click", async ({ target, detail }) => {
    const { action } = target.dataset;
    // A double click's second half could land on the button that took the first one's place.
    if (!action || detail > 1 || !(await act(action, target))) return;
    if (action === "hand-back" && !box.value) return location.assign(page.home);
    await refresh();
    box.focus();
  });
}

show(JSON.parse(part("news").textContent));
if (seen.open) wire(part("reply"));
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  await refresh();
}
