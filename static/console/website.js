// The Channels tab: the masked key, and the signing secret that is shown once.

const card = document.getElementById("widget-card");
const show = document.getElementById("show-key");

function mask(masked) {
  card.toggleAttribute("data-masked", masked);
  show.textContent = masked ? "Show" : "Hide";
}

show.addEventListener("click", () => mask(!card.hasAttribute("data-masked")));
// With no clipboard, Copy selects the text instead, and masked text would be copied as dots.
card.addEventListener("click", ({ target }) => target.matches("[data-copy]") && !navigator.clipboard && mask(false));

document.getElementById("signing-secret")?.scrollIntoView({ block: "center" });
