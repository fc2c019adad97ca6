// Chat platforms' pages.
//   data-busy="WORDS"  a button that says so while its request is under way
//   data-tested        a form that is posted from here, so that a refusal keeps the credentials, which no page may repeat
//   data-settling      an element with an id, fetched again until it has settled

const POLL_MILLISECONDS = 2000;
const POLLS = 60;

const pageOf = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

function showBusy(button) {
  const label = button.textContent;
  Object.assign(button, { textContent: button.dataset.busy, ariaBusy: "true" });
  const restore = () => Object.assign(button, { textContent: label, ariaBusy: null });
  addEventListener("pageshow", restore, { once: true });
  return restore;
}

function showRefused(form, refused) {
  for (const secret of refused.querySelectorAll('[type="password"]')) secret.value = form.elements[secret.name].value;
  refused.querySelector("details").open ||= form.querySelector("details").open;
  form.replaceWith(refused);
  refused.querySelector("[data-outcome]").scrollIntoView({ block: "nearest" });
  (refused.querySelector('[aria-invalid="true"]') ?? refused.querySelector("[data-busy]")).focus();
}

function showProblem(form, textContent) {
  const notice = Object.assign(document.createElement("div"), { className: "rt-notice danger", role: "alert", textContent });
  form.querySelector("[data-outcome]").replaceChildren(notice);
}

async function post(form, restore) {
  form.querySelector("[data-outcome]").replaceChildren();
  try {
    const response = await fetch(form.action, { method: "POST", body: new FormData(form), headers: { "X-Scripted": "1" } });
    if (response.status === 204) return location.assign(response.headers.get("Location"));
    const page = await pageOf(response);
    const refused = page.getElementById(form.id);
    if (refused) return showRefused(form, refused);
    const cause = response.redirected ? "You are signed out." : page.querySelector(".rt-empty p")?.textContent;
    showProblem(form, cause ?? `The server answered with status ${response.status}. Reload the page.`);
  } catch {
    showProblem(form, "Retinue did not answer. Look under Connections to see whether it was saved.");
  }
  restore();
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (!button?.dataset.busy) return;
  if (button.ariaBusy === "true") return event.preventDefault();
  const restore = showBusy(button);
  if (!("tested" in form.dataset)) return;
  event.preventDefault();
  post(form, restore);
});

for (let poll = 0; poll < POLLS && document.querySelector("[data-settling]"); poll++) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  const page = await fetch(location.href).then(pageOf, () => null);
  for (const element of document.querySelectorAll("[data-settling]")) {
    element.replaceWith(page?.getElementById(element.id) ?? element);
  }
}
