// Previews an agent's disclosure. The server has composed the text of every level.

const texts = JSON.parse(document.getElementById("disclosure-texts").textContent);
const preview = document.getElementById("disclosure-preview");
const form = preview.closest("form");

function draw() {
  const text = form.elements["transparency.enabled"].checked && texts[form.elements["transparency.level"].value];
  preview.textContent = text || "Nothing is shown. The law may require you to tell people that they are talking to an AI.";
  preview.className = `rt-notice ${text ? "primary" : "warning"}`;
}

form.addEventListener("input", draw);
draw();
