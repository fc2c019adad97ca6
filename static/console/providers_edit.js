import { Status, modelTrial, signIn } from "./providers.js";

const provider = JSON.parse(document.getElementById("provider").textContent);
const trialForm = document.getElementById("trial");
const trial = modelTrial(trialForm);
trial.use(provider);
trialForm.querySelector("[data-list]").addEventListener("click", trial.list);

const signInForm = document.getElementById("sign-in");
if (signInForm) {
  const status = new Status(signInForm.querySelector("[data-outcome]"));
  signInForm.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (await signIn(signInForm, provider, status)) location.assign(location.pathname);
  });
}
