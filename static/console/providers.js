// What the set-up page and the provider pages share: presets, signing in by device code, and trying a model.

/** Gives the answer's JSON, or throws an Error with the refusal's message and `fields`. */
export async function post(url, body = {}, signal = undefined) {
  const token = document.querySelector("[name=csrfmiddlewaretoken]").value;
  const headers = { Accept: "application/json", "Content-Type": "application/json", "X-CSRFToken": token };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body), signal }).catch(() => {
    throw new Error("Retinue did not answer. Check that it is running, and try again.");
  });
  if (response.redirected) throw new Error("You have been signed out. Reload the page.");
  const answer = await response.json().catch(() => {
    throw new Error(`Retinue answered HTTP ${response.status}. Reload the page, and try again.`);
  });
  if (answer.error) throw Object.assign(new Error(answer.error.message), { fields: answer.error.fields });
  return answer;
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** A line of a page that tells how one piece of work is going. New work cancels the old. */
export class Status {
  #controller = new AbortController();

  constructor(element) {
    this.element = element;
  }

  clear() {
    this.#controller.abort();
    this.element.replaceChildren();
  }

  say(tone, heading, text = "") {
    this.element.replaceChildren(make("div", { className: `rt-notice ${tone}` }, make("strong", {}, heading), ` ${text}`));
  }

  /** Gives what `work(signal)` gives, or undefined when it failed or was cancelled. */
  async during(doing, work, failure, tone = "danger") {
    this.clear();
    const { signal } = (this.#controller = new AbortController());
    const clock = make("span", { className: "rt-muted", ariaHidden: "true" });
    const started = Date.now();
    const ticker = setInterval(() => (clock.textContent = `${Math.round((Date.now() - started) / 1000)} s`), 1000);
    this.element.append(make("p", { className: "rt-working" }, doing, clock));
    try {
      const result = await work(signal);
      signal.throwIfAborted();
      this.element.replaceChildren();
      return result;
    } catch (error) {
      if (!signal.aborted) this.say(tone, failure, Object.values(error.fields ?? {}).join(" ") || error.message);
    } finally {
      clearInterval(ticker);
    }
  }
}

/** Shows the fields that the chosen preset needs, and calls `onChoice` with its facts. */
export function presetPicker(form, onChoice = () => {}) {
  const { name, base_url: address, api_key: key } = form.elements;
  const help = form.querySelector("[data-preset-help]");

  function show(preset) {
    const keyless = !preset.credential.endsWith("api_key");
    Object.assign(help, { hidden: false, textContent: preset.help });
    help.className = preset.kind === "demo" ? "rt-notice warning" : "rt-muted";
    form.querySelector("[data-connection]").hidden = keyless && !name;
    for (const field of [address, key]) field.closest(".rt-field").hidden = keyless;
    address.placeholder = preset.baseUrl || "http://127.0.0.1:8080/v1";
    address.required = !keyless && !preset.baseUrl;
    key.required = preset.credential === "api_key";
    key.placeholder = key.required ? "" : "Only if the server asks for one";
    onChoice(preset);
  }

  form.addEventListener("change", ({ target }) => {
    if (target.name !== "preset") return;
    if (name) name.value = target.dataset.name;
    address.value = target.dataset.baseUrl;
    key.value = ""; // it was meant for another provider
    show(target.dataset);
  });
  const chosen = form.querySelector("[name=preset]:checked");
  if (chosen) show(chosen.dataset);
}

/** Shows a device code in `form`, and gives true once the person has approved it. */
export async function signIn(form, provider, status) {
  const box = form.querySelector("[data-device-code]");
  const failure = "Could not sign in.";
  const code = await status.during("Asking for a code…", (signal) => post(`${provider.url}sign-in/`, {}, signal), failure);
  if (!code) return false;
  Object.assign(box.querySelector("a"), { href: code.verification_url, textContent: code.verification_url });
  box.querySelector("strong").textContent = code.user_code;
  box.hidden = false;

  async function poll(signal) {
    signal.addEventListener("abort", () => (box.hidden = true));
    try {
      while ((await post(`${provider.url}sign-in/poll/`, { state: code.state }, signal)).status === "pending") {
        await new Promise((resolve) => setTimeout(resolve, Math.max(code.interval, 1) * 1000));
      }
      return true;
    } finally {
      if (!signal.aborted) box.hidden = true;
    }
  }
  return Boolean(await status.during("Waiting for you to enter the code…", poll, failure));
}

/** Runs the form of console/providers/trial.html. `onResult` hears whether the model in it has passed a test. */
export function modelTrial(form, onResult = () => {}) {
  const { model, context_length: contextLength } = form.elements;
  const list = form.querySelector("[data-models]");
  const [listing, outcome] = ["listing", "outcome"].map((name) => new Status(form.querySelector(`[data-${name}]`)));
  let provider;
  let listed = [];
  let listedLength = ""; // what was filled in for a listed model, and so must not stay for another

  const choice = () => ({ model: model.value.trim(), context_length: Number(contextLength.value) || null });

  function forgetTest() {
    outcome.clear();
    onResult(false);
  }

  function modelChanged() {
    const typed = model.value.trim();
    const exact = listed.find(({ id }) => id === typed);
    const length = String(exact?.context_length ?? "");
    if (length || contextLength.value === listedLength) contextLength.value = listedLength = length;
    for (const button of list.children) {
      button.ariaPressed = String(button.value === typed);
      button.hidden = !exact && !button.value.toLowerCase().includes(typed.toLowerCase());
    }
    list.hidden = !list.querySelector("button:not([hidden])");
    forgetTest();
  }

  function pick(id) {
    model.value = id;
    modelChanged();
  }

  function show(models) {
    listed = models;
    const row = ({ id, context_length: length }) =>
      make("button", { type: "button", value: id, onclick: () => pick(id) }, id,
        make("span", { className: "rt-help" }, length ? `${length.toLocaleString("en")} tokens` : ""));
    list.replaceChildren(...listed.map(row));
    pick(listed.length === 1 && !model.value ? listed[0].id : model.value);
  }

  model.addEventListener("input", modelChanged);
  contextLength.addEventListener("input", forgetTest);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    onResult(false);
    const { model: name } = choice();
    const work = (signal) => post(`${provider.url}test/`, choice(), signal);
    const reply = await outcome.during(`Waiting for ${name} to answer…`, work, "The test failed.");
    if (!reply) return;
    const words = reply.text.trim().replaceAll("**", "");
    const heading = `${name} answered in ${reply.milliseconds.toLocaleString("en")} ms.`;
    outcome.say("success", heading, words && `“${words.length > 300 ? `${words.slice(0, 300)}…` : words}”`);
    onResult(true);
  });

  return {
    choice,
    outcome,
    use(connected) {
      provider = connected;
      model.value = contextLength.value = "";
      contextLength.placeholder = provider.default_context_length;
      listing.clear();
      show([]);
    },
    async list() {
      const work = (signal) => post(`${provider.url}models/`, {}, signal);
      const failure = "No list of models. Check the address and the key, or type a model's name.";
      const answer = await listing.during(`Asking ${provider.name} for its models…`, work, failure, "warning");
      if (!answer) return;
      show(answer.results);
      if (!listed.length) listing.say("warning", `${provider.name} lists no models.`, "Type a model's name.");
    },
  };
}
