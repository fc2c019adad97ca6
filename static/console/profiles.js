// The profile editor: the provider comes first, and decides which models are suggested and which options exist.

const editor = document.querySelector("[data-profiles]");
const providers = JSON.parse(editor.querySelector('script[type="application/json"]').textContent);
const listings = new Map();

function modelsOf(provider) {
  if (!listings.has(provider)) {
    const address = `${editor.dataset.suggestions}?${new URLSearchParams({ provider })}`;
    const listing = fetch(address, { headers: { Accept: "application/json" } })
      .then((response) => response.json())
      .catch(() => ({ error: { message: "Retinue did not answer." } }));
    listings.set(provider, listing);
  }
  return listings.get(provider);
}

function setUpChoice(choice) {
  const input = (name) => choice.querySelector(`[name$="${choice.dataset.choice}.${name}"]`);
  const [provider, model, contextLength] = ["provider", "model", "context_length"].map(input);
  const options = choice.querySelector("[data-options]");
  const suggestions = choice.querySelector("datalist");
  const status = choice.querySelector("[data-status]");
  let listed = [];

  function show() {
    for (const field of [model, contextLength]) field.closest(".rt-field").hidden = !provider.value;
    options.hidden = !options.querySelector(".rt-field");
    contextLength.placeholder = providers[provider.value]?.context_length ?? "";
  }

  async function suggest() {
    const asked = provider.value;
    if (!asked) return;
    status.textContent = "Asking the provider for its models…";
    const { results, error } = await modelsOf(asked);
    if (asked !== provider.value) return;
    listed = results ?? [];
    suggestions.replaceChildren(...listed.map(({ id }) => new Option("", id)));
    status.textContent = error
      ? `No list of models, so type the name. ${error.message}`
      : `${listed.length} ${listed.length === 1 ? "model" : "models"} to choose from, or type another name.`;
  }

  provider.addEventListener("change", () => {
    const template = editor.querySelector(`template[data-kind="${providers[provider.value]?.kind}"]`);
    options.querySelector(".rt-fields").innerHTML =
      template?.innerHTML.replaceAll("__choice__", choice.dataset.choice) ?? "";
    model.value = contextLength.value = status.textContent = "";
    listed = [];
    suggestions.replaceChildren();
    show();
    suggest();
  });
  model.addEventListener("focus", suggest, { once: true });
  model.addEventListener("change", () => {
    const known = listed.find(({ id }) => id === model.value)?.context_length;
    if (known) contextLength.value = known;
  });
  show();
}

function setUpProfile(profile) {
  const [provider, model] = ["provider", "model"].map((name) => profile.querySelector(`[name$=".${name}"]`));
  const badge = profile.querySelector("[data-chosen]");
  function show() {
    badge.textContent = provider.value ? model.value || provider.value : "Not set";
    badge.classList.toggle("primary", Boolean(provider.value));
    profile.querySelector("[data-fallback]").hidden = !provider.value;
    profile.querySelector("[data-when-unset]").hidden = Boolean(provider.value);
  }
  profile.addEventListener("input", show);
  profile.addEventListener("change", show);
  show();
}

editor.querySelectorAll("[data-choice]").forEach(setUpChoice);
editor.querySelectorAll("[data-profile]").forEach(setUpProfile);
