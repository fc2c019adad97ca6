// Untrusted Markdown as DOM that runs nothing and fetches nothing. The chat and the console both use it.

import DOMPurify from "../vendor/dompurify/purify.js";
import { Marked } from "../vendor/marked/marked.js";
import { copyOnClick } from "./clipboard.js";
import { make } from "./dom.js";

const SAFE_ADDRESS = /^(?:https?:\/\/|mailto:|tel:)/i;
const ALLOWED = {
  ALLOWED_TAGS: "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["align", "class", "href", "start", "title"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: SAFE_ADDRESS,
  ALLOW_ARIA_ATTR: false,
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};

const escape = (text) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

const marked = new Marked({
  breaks: true,
  // With these two finding nothing, raw HTML is ordinary text.
  tokenizer: { html() {}, tag() {} },
  // Models break lines in table cells this way, as Markdown has no other.
  extensions: [
    {
      name: "lineBreak",
      level: "inline",
      tokenizer: (source) => {
        const raw = /^<br ?\/?>/i.exec(source)?.[0];
        return raw && { type: "br", raw };
      },
    },
  ],
  renderer: {
    image: ({ href, text }) => `<a href="${escape(href)}">Image: ${escape(text || href)}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});

export function renderMarkdown(text) {
  const fragment = document.createDocumentFragment();
  fragment.append(...splitBlocks(text).map(renderBlock));
  return fragment;
}

/** Keeps `element` showing a text that grows. Only blocks that changed are drawn again, so a selection stays. */
export function liveMarkdown(element) {
  const shown = [];
  return (text) => {
    const blocks = splitBlocks(text);
    let same = 0;
    while (same < shown.length && shown[same].source === blocks[same]?.source) same++;
    for (const { nodes } of shown.splice(same)) nodes.forEach((node) => node.remove());
    for (const block of blocks.slice(same)) {
      const fragment = renderBlock(block);
      shown.push({ source: block.source, nodes: [...fragment.childNodes] });
      element.append(fragment);
    }
  };
}

function splitBlocks(text) {
  try {
    const tokens = marked.lexer(text);
    const definitions = Object.values(tokens.links).map((link) => link.href).join(); // they change earlier blocks
    return tokens.filter((token) => token.type !== "space").map((token) => ({ token, source: token.raw + definitions }));
  } catch {
    return [{ source: text }]; // nested too deeply to parse
  }
}

function renderBlock({ token, source }) {
  let html;
  try {
    html = marked.parser([token]);
  } catch {
    html = `<pre><code>${escape(source)}</code></pre>`;
  }
  const fragment = DOMPurify.sanitize(html, ALLOWED);
  for (const link of fragment.querySelectorAll("a")) {
    if (link.hasAttribute("href")) Object.assign(link, { target: "_blank", rel: "noopener noreferrer nofollow" });
    else link.replaceWith(...link.childNodes);
  }
  for (const block of fragment.children) block.dir = "auto";
  fragment.querySelectorAll("pre").forEach(frameCode);
  fragment.querySelectorAll("table").forEach(frameTable);
  return fragment;
}

function frameCode(pre) {
  const code = pre.firstElementChild;
  const language = code.className.replace("language-", "");
  code.removeAttribute("class");
  const button = make("button.code-copy", { type: "button" }, "Copy");
  copyOnClick(button, () => code.textContent.replace(/\n$/, ""));
  const frame = make("div.code-block", { dir: "ltr" });
  pre.replaceWith(frame);
  Object.assign(pre, { dir: "ltr", tabIndex: 0 }); // a keyboard can then scroll it
  frame.append(make("div.code-head", {}, make("span", {}, language), button), pre);
}

function frameTable(table) {
  const frame = make("div.table-scroll", { dir: "auto", tabIndex: 0 });
  table.removeAttribute("dir");
  table.replaceWith(frame);
  frame.append(table);
}
