// Past conversations, who you are, and what you can do with your data. Where the chat is narrow, this is a drawer.

import { icon, iconButton, make, setText } from "./dom.js";

export function createSidebar({ client, accountLink, linkTo, onOpen, onClose, onExport, onErase }) {
  const list = make("div.past");
  const more = make("button.row", { onclick: () => client.listMore() }, "Show older");
  const close = iconButton("close", "Close conversations", onClose);
  const start = make("button.row.start", { onclick: () => onOpen(null) }, icon("plus"), "New chat");
  const you = make("span", { dir: "auto" });
  const erase = make("button.row", { onclick: () => askToErase(true) }, icon("trash"), "Erase my conversations");
  const keep = make("button.button", { onclick: () => askToErase(false) }, "Keep them");
  const confirm = make("button.button.danger", { onclick: confirmErasing }, "Erase");
  const question = "Erase all your conversations and their files? This cannot be undone.";
  const warning = make("div.card", { hidden: true, role: "group", "aria-label": question }, make("p", {}, question), keep, confirm);
  const element = make(
    "nav.sidebar",
    { "aria-label": "Conversations" },
    make("div.sidebar-head", {}, start, close),
    make("div.sidebar-body", {}, list, more),
    make(
      "div.sidebar-foot",
      {},
      make("p.you", {}, icon("person"), you),
      make("button.row", { onclick: onExport }, icon("save"), "Export my conversations"),
      erase,
      warning,
      accountLink,
    ),
  );
  let links = new Map();
  let shown;

  function askToErase(asking) {
    erase.hidden = asking;
    warning.hidden = !asking;
    (asking ? keep : erase).focus();
  }

  function confirmErasing({ detail }) {
    if (detail > 1) return; // this button appears where a double click on the first would land
    askToErase(false);
    onErase();
  }

  function link({ id, title }) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      onOpen(id);
    };
    return make("a.row", { href: linkTo(id), title, dir: "auto", onclick }, title);
  }

  function drawList() {
    const focused = element.getRootNode().activeElement;
    const before = links;
    const periods = new Map();
    links = new Map();
    for (const conversation of shown.results) {
      const period = periodOf(new Date(conversation.created_at));
      links.set(conversation.id, before.get(conversation.id) ?? link(conversation));
      if (!periods.has(period)) periods.set(period, make("ul", { "aria-label": period }));
      periods.get(period).append(make("li", {}, links.get(conversation.id)));
    }
    list.replaceChildren(...[...periods].flatMap(([name, rows]) => [make("p", { "aria-hidden": true }, name), rows]));
    if (shown.loaded && !links.size) list.append(make("p", {}, "Your conversations will appear here."));
    more.hidden = !shown.next;
    if (focused === more) [...links.values()][before.size]?.focus();
    else if (list.contains(focused)) focused.focus();
  }

  function draw() {
    setText(you, client.you?.name || (client.you?.kind === "named" ? "Signed in" : "Guest"));
    if (shown !== client.past) {
      shown = client.past;
      drawList();
    }
    for (const [id, row] of links) row.ariaCurrent = id === client.conversation ? "page" : null;
  }

  return { element, draw, focus: () => close.focus() };
}

function periodOf(date) {
  const days = Math.ceil((new Date().setHours(0, 0, 0, 0) - date) / 86_400_000);
  if (days <= 7) return ["Today", "Yesterday"][Math.max(days, 0)] ?? "Previous 7 days";
  return date.toLocaleDateString("en", { month: "long", year: "numeric" });
}
