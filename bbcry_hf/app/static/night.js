// The Night tab: one long recording, its bouts and its files.
import { address, element, find, findAll, onFile, setText, showCard, showProgress, soundAddress } from "./dom.js";
import { amend, state, update, watch } from "./state.js";
import { cancel, upload } from "./upload.js";

const DOWNLOADS = { html: "Save the diary", csv: "Spreadsheet", txt: "Audacity labels", TextGrid: "Praat TextGrid" };
const player = new Audio();
let typedStart = ""; // the user's own, which wins over the file's
let linkedFiles = null;

function clear() {
  cancel("night");
  typedStart = "";
  update({ night: { phase: "empty" } });
}

function scan(file) {
  upload("night", file, { zone: -new Date(file.lastModified).getTimezoneOffset() }, (reply) => {
    const { html, files, found, start, bout, sound } = reply;
    if (sound) amend("night", { sounds: { ...state.night.sounds, [bout]: sound } });
    if (html) amend("night", { phase: "answered", html, files, found, stated: start });
    if (found && typedStart) redate();
  });
}

function scanAgain() {
  if (state.night.file) scan(state.night.file);
}

async function redate() {
  const { found, stated } = state.night, asked = typedStart;
  if (!found) return;
  const start = asked || stated; // a browser leaves out seconds that are zero
  const night = { ...found, start: start ? `${start}:00`.slice(0, 19) : null };
  const body = JSON.stringify({ night, model: state.model });
  const response = await fetch(address("/page/redate"), { method: "POST", body }).catch(() => null);
  const view = response?.ok && (await response.json().catch(() => null));
  if (state.night.found !== found || typedStart !== asked) return;
  amend("night", { failure: view ? "" : "The times below could not be changed. Check the time, and the connection.", ...view });
}

function playOrStop({ target }) {
  const { bout } = target.dataset;
  if (bout === undefined) return;
  const playing = state.night.playing === bout ? undefined : bout;
  amend("night", { playing });
  if (playing === undefined) return;
  player.src = soundAddress(state.night.sounds[bout]);
  player.play().catch(() => {}); // another bout may take its place first
}

function showDownloads(files) {
  if (files === linkedFiles) return;
  linkedFiles = files;
  for (const link of findAll("#downloads a")) URL.revokeObjectURL(link.href);
  function link([download, text]) {
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    return element("a", { className: "button", download, href }, DOWNLOADS[download.split(".").pop()]);
  }
  find("#downloads").replaceChildren(...Object.entries(files ?? {}).map(link));
}

function show() {
  const { night } = state, field = find("#night-start"), fromFile = night.stated && !typedStart;
  find("#night-clear").hidden = night.phase === "empty";
  find("#night-retry").hidden = !(night.phase === "failed" && night.file);
  if (document.activeElement !== field) field.value = typedStart || night.stated || "";
  setText(find("#night-start-note"), fromFile ? "That is what the file says. Change it if it is wrong." : "Give this to see clock times.");
  showProgress(find("#night-progress"), night);
  showCard(find("#night"), night);
  showDownloads(night.files);
  if (night.playing === undefined) player.pause();
  for (const button of findAll("[data-bout]")) {
    button.disabled = !night.sounds?.[button.dataset.bout];
    setText(button, night.playing === button.dataset.bout ? "Stop" : "Play");
  }
}

export function startNightTab() {
  onFile(find("#night-upload input"), (file) => {
    if (state.night.file) clear(); // the last night's start is not this one's
    scan(file);
  });
  find("#night-clear").onclick = clear;
  find("#night-retry").onclick = scanAgain;
  find("#night-start").onchange = ({ target }) => {
    typedStart = target.value;
    redate();
  };
  find("#night").onclick = playOrStop;
  player.onended = () => amend("night", { playing: undefined });
  watch(["model"], scanAgain);
  watch(["night"], show);
}
