// Makes a textarea a small code editor: line numbers, indentation, and a mark on the line that failed.

export function scriptEditor(frame, indentation) {
  const text = frame.querySelector("textarea");
  const numbers = frame.querySelector(".rt-script-lines");
  let tabIndents = false; // not for someone who is only tabbing through the page

  function number() {
    const count = text.value.split("\n").length;
    while (numbers.children.length > count) numbers.lastChild.remove();
    for (let line = numbers.children.length + 1; line <= count; line++) {
      numbers.appendChild(document.createElement("span")).textContent = line;
    }
    numbers.scrollTop = text.scrollTop;
  }

  function mark(line) {
    numbers.querySelector(".failed")?.classList.remove("failed");
    const row = numbers.children[line - 1];
    if (!row) return;
    row.classList.add("failed");
    text.scrollTop = row.offsetTop - text.clientHeight / 2;
  }

  // Unlike setting the value, this keeps the browser's undo history.
  function replace(start, end, replacement) {
    text.focus();
    text.setSelectionRange(start, end);
    document.execCommand(replacement ? "insertText" : "delete", false, replacement);
  }

  const lineStart = (place) => text.value.slice(0, place).lastIndexOf("\n") + 1;

  function indent(outward) {
    const { selectionStart: start, selectionEnd: end, value } = text;
    const step = indentation();
    if (start === end && !outward) return replace(start, end, step);
    const from = lineStart(start);
    const to = `${value}\n`.indexOf("\n", Math.max(start, end - 1));
    const lines = value.slice(from, to);
    const moved = outward ? lines.replace(new RegExp(`^(\t| {1,${step.length}})`, "gm"), "") : lines.replace(/^(?=.)/gm, step);
    if (moved === lines) return;
    replace(from, to, moved);
    const caret = Math.max(from, start + moved.length - lines.length);
    text.setSelectionRange(...(start === end ? [caret, caret] : [from, from + moved.length]));
  }

  function breakLine() {
    const before = text.value.slice(lineStart(text.selectionStart), text.selectionStart);
    const deeper = /[:{[(]$/.test(before) ? indentation() : "";
    replace(text.selectionStart, text.selectionEnd, `\n${before.match(/^[ \t]*/)[0]}${deeper}`);
  }

  text.addEventListener("keydown", (event) => {
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift") return;
    if (event.key !== "Tab") tabIndents = event.key !== "Escape";
    if (event.key === "Tab" && tabIndents) indent(event.shiftKey);
    else if (event.key === "Enter") breakLine();
    else return;
    event.preventDefault();
  });
  text.addEventListener("pointerdown", () => (tabIndents = true));
  text.addEventListener("blur", () => (tabIndents = false));
  text.addEventListener("scroll", () => (numbers.scrollTop = text.scrollTop));
  text.addEventListener("input", () => {
    mark(0);
    number();
  });
  number();
  return { mark, replaceAll: (source) => replace(0, text.value.length, source) };
}
