// Copy buttons.

/** Makes `button` copy `getText()`, and say so in its `label`. */
export function copyOnClick(button, getText, label = button) {
  const resting = label.textContent;
  let timer;
  button.addEventListener("click", async () => {
    label.textContent = (await copy(getText(), button)) ? "Copied" : "Could not copy";
    clearTimeout(timer);
    timer = setTimeout(() => (label.textContent = resting), 2000);
  });
}

async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain http has no navigator.clipboard, and a frame may be denied it.
    const field = Object.assign(document.createElement("textarea"), { value: text, readOnly: true });
    field.style.cssText = "position:fixed;top:0;opacity:0";
    button.after(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    button.focus({ preventScroll: true });
    return copied;
  }
}
