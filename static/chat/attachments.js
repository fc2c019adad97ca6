// Files: choosing and uploading them, and their chips in the composer and on messages.

import { icon, iconButton, make } from "./dom.js";

const sizeOf = (bytes) => (bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KB` : `${+(bytes / 2 ** 20).toFixed(1)} MB`);

export const chip = (tag, { name, size }, properties, ...rest) =>
  make(`${tag}.chip`, { title: name, ...properties }, icon("file"), make("span", { dir: "auto" }, name), make("small", {}, sizeOf(size)), ...rest);

export function createTray(client, onDone) {
  const picker = make("input", { type: "file", multiple: true, hidden: true });
  const button = iconButton("clip", "Attach files", () => picker.click());
  const element = make("div.chips");
  let chips = new Map();
  picker.onchange = () => {
    add(picker.files);
    picker.value = "";
  };

  function add(files) {
    const { count, bytes } = client.limits.attachments;
    if (button.disabled) return;
    client.problem = "";
    for (const file of files) {
      if (client.files.length >= count) client.problem = `A message can carry ${count} files.`;
      else if (file.size > bytes) client.problem = `${file.name} is too large. A file can be up to ${sizeOf(bytes)}.`;
      else upload(file);
    }
    client.onChange();
    onDone();
  }

  async function upload(file) {
    const { name, size } = file;
    const entry = { name, size, sent: 0 };
    client.files.push(entry);
    try {
      const url = await client.link({ type: "upload", name, size });
      const answer = await new Promise((resolve) => {
        const request = Object.assign(new XMLHttpRequest(), { responseType: "json" }); // fetch tells no progress
        request.upload.onprogress = ({ loaded }) => {
          entry.sent = loaded;
          if (client.files.includes(entry)) draw();
          else request.abort();
        };
        request.onloadend = () => resolve(request.response);
        request.open("POST", url);
        request.send(file);
      });
      if (!answer?.id) throw answer?.error ?? { message: "The upload failed. Try again." };
      entry.id = answer.id;
    } catch ({ message }) {
      if (client.files.includes(entry)) client.problem = `${name} was not attached. ${message}`;
      remove(entry);
    }
    client.keep();
    client.onChange();
  }

  function remove(entry) {
    client.files = client.files.filter((other) => other !== entry);
    client.keep();
    client.onChange();
  }

  function pendingChip(entry) {
    const discard = iconButton("close", `Remove ${entry.name}`, () => {
      remove(entry);
      onDone();
    });
    return chip("div", entry, {}, make("progress", { max: entry.size || 1, "aria-label": `Uploading ${entry.name}` }), discard);
  }

  function draw() {
    for (const [entry, shown] of chips) if (!client.files.includes(entry)) shown.remove();
    chips = new Map(client.files.map((entry) => [entry, chips.get(entry) ?? element.appendChild(pendingChip(entry))]));
    for (const [{ id, sent = 0 }, shown] of chips) Object.assign(shown.querySelector("progress"), { hidden: Boolean(id), value: sent });
    button.disabled = Boolean(client.unconfirmed || client.ended);
  }

  return { element, picker, button, add, draw };
}
