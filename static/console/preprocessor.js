// The pre-processor's page: its examples and Test Execution.

import { scriptEditor } from "./script-editor.js";

const form = document.getElementById("script-form");
const sample = document.getElementById("sample-form");
const result = document.getElementById("script-result");
const button = form.querySelector("[data-test]");
const examples = JSON.parse(document.getElementById("script-examples").textContent);
const { language, source } = form.elements;
const editor = scriptEditor(form.querySelector(".rt-script"), () => (language.value === "python" ? "    " : "  "));
let running = false;

function say(tone, words) {
  result.replaceChildren(Object.assign(document.createElement("p"), { className: `rt-notice ${tone}`, textContent: words }));
}

async function test() {
  const body = new URLSearchParams([...new FormData(form), ...new FormData(sample), ["action", "test"]]);
  const tested = source.value;
  say("", "Running…");
  const page = await fetch(location.pathname, { method: "POST", body })
    .then((response) => response.text())
    .catch(() => "");
  const answer = new DOMParser().parseFromString(page, "text/html").querySelector("[data-result]");
  if (answer) result.replaceChildren(answer);
  else say("danger", "The server did not run the test. Check your connection, and that you are still signed in.");
  editor.mark(source.value === tested ? Number(answer?.dataset.line) : 0);
  result.scrollIntoView({ block: "nearest" });
}

sample.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (running) return;
  running = true;
  await test().finally(() => (running = false));
});
form.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) button.click();
});
form.querySelector("[data-example]").addEventListener("click", () => {
  const isOwn = source.value.trim() && !Object.values(examples).includes(source.value);
  if (!isOwn || confirm("Replace your script with the example?")) editor.replaceAll(examples[language.value]);
});
editor.mark(Number(document.getElementById(`${source.id}_error`)?.textContent.match(/^Line (\d+):/)?.[1]));
