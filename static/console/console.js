// Behaviour that any console page can ask for with an attribute.
//   data-copy="ID"     a button that copies that element's text
//   data-opens="ID"    a button that opens that dialog; data-closes closes the one that it is in
//   data-guard         a form that warns before unsaved changes are left; data-guard="unsaved" already has some

document.addEventListener("click", async ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  target.closest("[data-closes]")?.closest("dialog").close();

  const copier = target.closest("[data-copy]");
  if (!copier) return;
  const source = document.getElementById(copier.dataset.copy);
  copier.dataset.label ??= copier.textContent;
  try {
    await navigator.clipboard.writeText(source.value ?? source.textContent);
    copier.textContent = "Copied";
  } catch {
    // Browsers withhold the clipboard from pages that are not on HTTPS.
    getSelection().selectAllChildren(source);
    copier.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (copier.textContent = copier.dataset.label), 2000);
});

document.addEventListener("DOMContentLoaded", () => {
  for (const form of document.querySelectorAll("form[data-guard]")) {
    const contents = () => new URLSearchParams(new FormData(form)).toString();
    const saved = form.dataset.guard === "unsaved" ? null : contents();
    let sending = false;
    form.addEventListener("submit", () => (sending = true));
    form.addEventListener("input", () => (sending = false));
    addEventListener("beforeunload", (event) => {
      if (!sending && contents() !== saved) event.preventDefault();
    });
  }
  document.querySelector('[aria-invalid="true"]')?.focus();
});
