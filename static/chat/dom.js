// Building elements without ever parsing HTML.

const ICONS = {
  back: "M19 12H5m6-6-6 6 6 6",
  clip: "m20 11-8 8a5 5 0 0 1-7-7l8-8a3.3 3.3 0 0 1 4.7 4.7l-8 8a1.6 1.6 0 0 1-2.3-2.3L15 7",
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  door: "M14 4h6v16h-6M4 12h10m-4-4 4 4-4 4",
  down: "M12 5v14m-6-6 6 6 6-6",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  menu: "M4 8h16M4 16h10",
  person: "M5 20a7 6 0 0 1 14 0M12 3a4 4 0 1 0 .01 0",
  plus: "M12 5v14M5 12h14",
  save: "M12 4v11m-4-4 4 4 4-4M5 20h14",
  send: "M12 19V5m-6 6 6-6 6 6",
  stop: "M8 8h8v8H8z",
  thumb: "M7 11v9H3v-9h4l4-8q3 0 3 3l-1 4h6q2 0 2 2l-2 7q0 1-2 1H7",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
};

/** `make("p.note", {role: "status"}, "text")`. Names that the element has no property for become attributes. */
export function make(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name in element) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export const iconButton = (name, label, onclick) =>
  make(`button.icon.icon-${name}`, { type: "button", title: label, "aria-label": label, onclick }, icon(name));

/** A screen reader would say the same words again if they were written again. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
