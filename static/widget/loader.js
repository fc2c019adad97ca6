// The embed script, served as /widget.js. It draws the launcher, and fetches the chat only when that is needed.
(() => {
  let script = document.currentScript;
  if (window.Retinue?.identify) return script.dispatchEvent(new Event("retinue:again", { bubbles: true }));

  const { agent, key } = script.dataset;
  const server = new URL(script.src).origin;
  const assets = server + "/static/"; // the server adds a version to this
  const storageKey = `retinue:${agent}`;
  const phone = matchMedia("(max-width: 520px), (max-height: 480px)");

  // Inside a shadow root, !important outranks the page's own. The top layer escapes its transforms and z-indexes.
  const styles = (colors) => `
:host { all: initial !important; display: contents !important; direction: ltr !important; }
:host::before, :host::after { display: none !important; }
.widget { all: initial; position: fixed; z-index: 2147483647; inset: auto 20px 20px auto; display: flex; ${colors("light")} }
.widget::backdrop { display: none; }
@media (prefers-color-scheme: dark) { .widget { ${colors("dark")} } }
.launcher { position: relative; display: grid; place-items: center; width: 56px; height: 56px; padding: 0; border: 1px solid #0000; border-radius: 50%; background: var(--brand); color: var(--on-brand); box-shadow: 0 2px 6px #0002, 0 6px 24px #0003; cursor: pointer; transition: scale 0.15s; }
.launcher:hover { scale: 1.07; }
.launcher:focus-visible { outline: 2px solid var(--brand); outline-offset: 2px; }
.launcher svg { width: 28px; fill: currentColor; stroke: currentColor; stroke-width: 2.2; stroke-linecap: round; stroke-linejoin: round; }
.launcher[aria-expanded=true] svg { fill: none; }
.unread::after { content: ""; position: absolute; top: -2px; right: -2px; width: 14px; height: 14px; border: 2px solid #fff; border-radius: 50%; background: #e11d2e; }
dialog { position: fixed; inset: auto 20px 90px auto; width: 400px; height: min(704px, 100% - 110px); max-width: none; max-height: none; margin: 0; padding: 0; overflow: clip; border: 0; border-radius: min(var(--chat-radius-large, 20px), 20px); outline: 0; color-scheme: light dark; box-shadow: 0 0 0 1px #8883, 0 12px 48px #0003; font: 15px system-ui; transform-origin: 100% 100%; }
.arriving { animation: arrive 0.2s ease-out; }
dialog:modal { inset: var(--top, 0) 0 auto; width: 100%; height: var(--height, 100%); border-radius: 0; }
dialog > p { padding: 40px; text-align: center; }
dialog[aria-busy=true] > * { opacity: 0; }
dialog[aria-busy=true]::after { content: ""; position: absolute; inset: 0; width: 24px; height: 24px; margin: auto; border: 3px solid #8884; border-top-color: var(--brand); border-radius: 50%; animation: turn 0.8s linear infinite; }
@keyframes arrive { from { opacity: 0; transform: translateY(12px) scale(0.96); } }
@keyframes turn { to { rotate: 1turn; } }
@media (prefers-reduced-motion: reduce) { dialog, .launcher { animation: none !important; transition: none; } }
@media print { .widget { display: none; } }`;
  const BUBBLE = "M7 4.5h10a3.5 3.5 0 0 1 3.5 3.5v5.5A3.5 3.5 0 0 1 17 17h-5l-4.5 3.5V17H7a3.5 3.5 0 0 1-3.5-3.5V8A3.5 3.5 0 0 1 7 4.5z";
  const CHEVRON = "m6 9.5 6 6 6-6";

  const [host, widget, panel, launcher] = ["retinue-chat", "div", "dialog", "button"].map((tag) => document.createElement(tag));
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const root = host.attachShadow({ mode: "open" });
  const complain = (problem) => console.warn(`Retinue: ${problem}`);
  const fetchChat = () => import(`${assets}widget/panel.js`);
  let user = script.dataset.userToken || null;
  let profile, loading, chat, opener, unread;
  let isOpen = Boolean(stored(() => sessionStorage.getItem(`${storageKey}:open`)));

  function stored(use) {
    try {
      return use();
    } catch {} // storage can be switched off
  }

  function load() {
    if (loading) return;
    panel.ariaBusy = true;
    const onUnread = (isUnread) => {
      unread = isUnread;
      draw();
    };
    loading = fetchChat()
      .then(async ({ createPanel }) => {
        chat = await createPanel({ root, panel, server, agent, key, profile, storageKey, complain, onUnread, close });
        chat.start(user);
      })
      .catch((error) => {
        complain(`the chat could not be loaded. ${error}`);
        panel.ariaBusy = false;
        panel.replaceChildren(Object.assign(document.createElement("p"), { textContent: "The chat could not be loaded. Reload the page to try again." }));
      });
  }

  function draw() {
    path.setAttribute("d", isOpen ? CHEVRON : BUBBLE);
    launcher.className = unread ? "launcher unread" : "launcher";
    launcher.ariaExpanded = isOpen;
    launcher.ariaLabel = isOpen ? "Minimize chat" : `Chat with ${profile.name}${unread ? ", new message" : ""}`;
  }

  // Full screen, the panel is modal. Beside the page it is not, and setting `open` leaves the focus where it is.
  function place() {
    if (!host.isConnected) return;
    if (panel.open) panel.close();
    if (isOpen && phone.matches) panel.showModal();
    else panel.open = isOpen;
    if (isOpen) load();
    draw();
    chat?.changed();
  }

  function setOpen(wanted) {
    if (wanted === isOpen) return;
    isOpen = wanted;
    stored(() => sessionStorage.setItem(`${storageKey}:open`, isOpen ? "yes" : ""));
    const hadFocus = root.activeElement;
    if (isOpen) opener = hadFocus ? null : document.activeElement;
    panel.className = "arriving";
    place();
    if (isOpen) chat ? chat.focus() : panel.focus();
    else if (hadFocus) (opener?.isConnected && opener !== document.body ? opener : launcher).focus();
  }

  function close() {
    setOpen(false);
  }

  function identify(tokenOrFunction) {
    user = tokenOrFunction || null;
    chat?.start(user);
  }

  function reset() {
    user = null;
    chat?.stop();
    for (const area of ["localStorage", "sessionStorage"]) {
      stored(() => Object.keys(window[area]).forEach((name) => name.startsWith(storageKey) && window[area].removeItem(name)));
    }
    close();
    chat?.start(null);
  }

  function show() {
    const sheet = new CSSStyleSheet(); // which, unlike a style element, no content security policy forbids
    sheet.replaceSync(styles((scheme) => `--brand: ${profile.colors[scheme].background}; --on-brand: ${profile.colors[scheme].text};`));
    root.adoptedStyleSheets = [sheet];
    svg.setAttribute("viewBox", "0 0 24 24");
    svg.ariaHidden = true;
    svg.append(path);
    Object.assign(launcher, { ariaHasPopup: "dialog", onclick: () => setOpen(!isOpen) }).append(svg);
    launcher.addEventListener("pointerenter", () => fetchChat().catch(() => {}), { once: true });
    Object.assign(panel, { ariaLabel: `Chat with ${profile.name}`, tabIndex: -1, onclose: () => panel.open || close() });
    Object.assign(widget, { className: "widget", lang: "en", popover: "manual" }).append(panel, launcher);
    // To the page's own shortcuts, typing in a shadow root would not look like typing in a field.
    for (const type of ["keydown", "keyup", "keypress", "paste", "drop"]) root.addEventListener(type, (event) => event.stopPropagation());
    root.addEventListener("keydown", (event) => event.key === "Escape" && !event.defaultPrevented && close());
    root.append(widget);
    document.documentElement.append(host); // some sites replace the whole body to change page
    widget.showPopover?.();
    phone.onchange = place;
    place();
    if (stored(() => localStorage.getItem(`${storageKey}:listen`)) > Date.now()) load();
  }

  async function start() {
    if (!agent || !key) throw "Its script tag needs data-agent and data-key.";
    const address = `${server}/widget/${encodeURIComponent(agent)}/launcher?key=${encodeURIComponent(key)}`;
    const answer = await fetch(address, { credentials: "omit" })
      .then((response) => response.json())
      .catch(() => {
        throw `Either ${location.origin} is not one of the agent's allowed origins, or ${server} cannot be reached.`;
      });
    if (answer.error) throw answer.error.message;
    profile = answer;
    if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", show);
    else show();
  }

  // Such a site also runs the new page's tag, whose user may be another.
  document.addEventListener("retinue:again", ({ target }) => {
    if (script.isConnected) return;
    if (target.dataset.userToken !== script.dataset.userToken) identify(target.dataset.userToken);
    script = target;
  });
  // A reset in another tab.
  addEventListener("storage", (event) => event.key === `${storageKey}:listen` && !event.newValue && reset());
  window.Retinue = { open: () => setOpen(true), close, identify, reset };
  dispatchEvent(new Event("retinue:ready"));
  start().catch((problem) => complain(`the chat is not shown. ${problem}`));
})();
