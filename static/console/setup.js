// The set-up page: connect a provider, test one of its models, open the starter agent's chat.

import { Status, modelTrial, post, presetPicker, signIn } from "./providers.js";

const known = JSON.parse(document.getElementById("known-providers").textContent);
const [connectForm, trialForm] = ["connect", "trial"].map((id) => document.getElementById(id));
const [whenConnected, test, finish] = ["when-connected", "test", "finish"].map((name) =>
  trialForm.querySelector(`[data-${name}]`),
);
const { base_url: address, api_key: key } = connectForm.elements;
const connect = connectForm.querySelector("[data-connect] button");
const status = new Status(connectForm.querySelector("[data-outcome]"));
const BUTTON_LABELS = { none: "Use the demo", device_code: "Sign in with ChatGPT" };
let preset;
let provider;

const trial = modelTrial(trialForm, (passed) => {
  finish.hidden = !passed;
  test.classList.toggle("primary", !passed);
  if (!passed) return;
  finish.focus({ preventScroll: true });
  trialForm.scrollIntoView({ block: "nearest" });
});

function disconnect() {
  status.clear();
  whenConnected.hidden = true;
  connect.classList.add("primary");
}

function offerStoredKey() {
  const stored = known.some((each) => each.has_api_key && each.kind === preset.kind && each.base_url === address.value);
  key.required = preset.credential === "api_key" && !stored;
  if (stored) key.placeholder = "Leave empty to use the stored key";
}

presetPicker(connectForm, (chosen) => {
  preset = chosen;
  connect.parentElement.hidden = false;
  connect.textContent = BUTTON_LABELS[preset.credential] ?? "Connect";
  offerStoredKey();
});
connectForm.addEventListener("input", disconnect);
address.addEventListener("input", offerStoredKey);

connectForm.addEventListener("submit", async (event) => {
  event.preventDefault();
  disconnect();
  const wanted = { preset: connectForm.elements.preset.value, base_url: address.value, api_key: key.value };
  const work = (signal) => post(connectForm.action, wanted, signal);
  const connected = await status.during("Connecting…", work, "Could not connect.");
  if (!connected) return;
  if (connected.credential === "device_code" && !connected.signed_in) {
    if (!(await signIn(connectForm, connected, status))) return;
  }
  provider = connected;
  trial.use(provider);
  whenConnected.hidden = false;
  connect.classList.remove("primary");
  trialForm.elements.model.focus({ preventScroll: true });
  trialForm.scrollIntoView({ block: "nearest" });
  await trial.list();
  trialForm.scrollIntoView({ block: "nearest" });
  if (provider.kind === "demo") trialForm.requestSubmit(); // it has one model, and a test costs nothing
});

finish.addEventListener("click", async () => {
  const work = (signal) => post(trialForm.action, { provider: provider.name, ...trial.choice() }, signal);
  const done = await trial.outcome.during("Preparing your agent…", work, "Set-up could not finish.");
  if (done) location.assign(done.chat_url);
});
