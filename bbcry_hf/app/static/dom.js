// What the views share.
export const find = (selector) => document.querySelector(`#bbcry ${selector}`);
export const findAll = (selector) => [...document.querySelectorAll(`#bbcry ${selector}`)];
export const address = (path, query = {}) => `${window.gradio_config.root}${path}?${new URLSearchParams(query)}`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves equal text alone, or a screen reader would say it again. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

const shown = new WeakMap();

/** Shows a job's card from the server, or its failure, and scrolls to it. Returns whether that is new. */
export function showCard(target, { html = "", failure = "" }) {
  if ((shown.get(target) ?? "") === html + failure) return false;
  shown.set(target, html + failure);
  target.innerHTML = html;
  if (failure) target.prepend(element("div", { className: "card problem" }, element("h2", {}, failure)));
  target.firstElementChild?.scrollIntoView({ block: "nearest" });
  return true;
}

export function showProgress(target, { phase, file, sending, progress }) {
  target.hidden = phase !== "working";
  setText(target.querySelector("p"), target.hidden ? "" : `${sending ? "Sending" : "Listening to"} ${file.name}…`);
  const bar = target.querySelector("progress");
  if (progress == null) bar.removeAttribute("value");
  else bar.value = progress;
}

/** Calls `take` with each file that is chosen in this input, or dropped on its panel. */
export function onFile(input, take) {
  input.onchange = () => {
    if (input.files[0]) take(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  };
  const panel = input.closest("section");
  panel.ondragover = (event) => event.preventDefault();
  panel.ondrop = (event) => {
    event.preventDefault();
    if (event.dataTransfer.files[0]) take(event.dataTransfer.files[0]);
  };
}

export const levelWidth = (levelDb = -100) => `${Math.max(0, 100 + levelDb * 1.4)}%`;
export const soundAddress = (base64) => `data:audio/mpeg;base64,${base64}`;
