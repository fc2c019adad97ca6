// The Guardrails section: the list of rules, and trying a text against them.

const [settings, trial, rules, add, template, verdict] = ["guardrails-form", "trial-form", "rules", "add-rule", "new-rule", "verdict"].map(
  (id) => document.getElementById(id),
);
let running;

// Empty boxes get no number, because the server drops them.
function numberRules() {
  let count = 0;
  for (const row of rules.children) {
    const box = row.querySelector("textarea");
    row.dataset.number = box.value.trim() ? ++count : "";
    box.ariaLabel = row.dataset.number ? `Rule ${count}` : "New rule";
    row.querySelector("button").ariaLabel = `Remove ${box.ariaLabel.toLowerCase()}`;
  }
  add.disabled = rules.children.length >= Number(rules.dataset.limit);
}

function addRule() {
  rules.append(template.content.cloneNode(true));
  numberRules();
  rules.lastElementChild.querySelector("textarea").focus();
}

function show(tone, headline, detail = "") {
  const notice = Object.assign(document.createElement("p"), { className: `rt-notice ${tone}` });
  notice.append(Object.assign(document.createElement("strong"), { textContent: headline }), ` ${detail}`);
  verdict.replaceChildren(notice);
  verdict.scrollIntoView({ block: "nearest" });
}

function forgetVerdict() {
  running?.abort();
  verdict.replaceChildren();
}

function showAnswer({ verdict: outcome, rule, text, reason, error }) {
  if (error) show("warning", "Not tried.", error.fields ? Object.values(error.fields).join(" ") : error.message);
  else if (outcome === "passed") show("success", "Passes.");
  else if (outcome === "declined") show("danger", `Declined by rule ${rule}.`, text);
  else if (outcome === "unchecked") show("", "Passes unchecked.", reason);
  else show("warning", "The judge failed, so a real turn would be refused.", reason);
}

trial.addEventListener("submit", async (event) => {
  event.preventDefault();
  forgetVerdict();
  const { signal } = (running = new AbortController());
  const body = new URLSearchParams([...new FormData(settings), ...new FormData(trial, event.submitter), ["action", "test"]]);
  show("primary", "Asking the judge…");
  verdict.firstChild.append(Object.assign(document.createElement("progress"), { className: "rt-progress", ariaLabel: "Waiting" }));
  try {
    const response = await fetch(location.pathname, { method: "POST", body, signal, headers: { Accept: "application/json" } });
    showAnswer(await response.json());
  } catch {
    if (!signal.aborted) show("warning", "Not tried.", "The server did not answer, or you are signed out.");
  }
});

add.addEventListener("click", addRule);
rules.addEventListener("input", numberRules);
rules.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !event.target.matches("textarea")) return;
  event.preventDefault(); // a rule is one line
  if (!add.disabled) addRule();
});
rules.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-remove-rule]")) return;
  target.closest("li").remove();
  numberRules();
  forgetVerdict();
  add.focus();
});
settings.addEventListener("input", forgetVerdict); // it was about other words
numberRules();
