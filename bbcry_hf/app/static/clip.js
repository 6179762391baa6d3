// The Clip tab: one recording, its answer and its player.
import { address, find, findAll, levelWidth, onFile, setText, showCard, showProgress, soundAddress } from "./dom.js";
import { cancelRecording, finishRecording, startRecording } from "./recorder.js";
import { amend, state, update, watch } from "./state.js";
import { cancel, upload } from "./upload.js";

function clear() {
  cancel("clip");
  cancelRecording();
  update({ clip: { phase: "empty" } });
}

function ask(file) {
  cancelRecording();
  upload("clip", file, {}, ({ html, sound }) => {
    if (html) amend("clip", { phase: "answered", html });
    if (sound) amend("clip", { sound });
  });
}

async function askAboutExample(button) {
  clear();
  const waiting = { phase: "working", file: { name: button.textContent }, isExample: true };
  update({ clip: waiting });
  const response = await fetch(address(`/page/examples/${button.dataset.example}`)).catch(() => null);
  const content = response?.ok && (await response.blob().catch(() => null));
  if (state.clip !== waiting) return;
  if (content) ask(new File([content], button.textContent));
  else update({ clip: { phase: "failed", failure: "The server can't be reached." } });
}

function askAgain() {
  if (state.clip.file && !state.clip.isExample) ask(state.clip.file);
}

function show() {
  const { clip } = state, player = find("#player");
  const recording = clip.phase === "opening" || clip.phase === "recording";
  find("#choose").hidden = recording || Boolean(clip.file);
  find("#recording").hidden = !recording;
  setText(find("#recording h2"), clip.phase === "opening" ? "Opening the microphone…" : "Recording…");
  setText(find("#record-stop"), `Stop${clip.seconds >= 1 ? ` (${Math.floor(clip.seconds)} s)` : ""}`);
  find("#recording .bar i").style.width = levelWidth(clip.levelDb);
  find("#clip-retry").hidden = !(clip.phase === "failed" && clip.file);
  find("#clip-clear").hidden = !clip.file;
  showProgress(find("#clip-progress"), clip);
  showCard(find("#answer"), clip);
  if (player.hidden === Boolean(clip.sound)) {
    player.hidden = !clip.sound;
    player.pause();
    if (clip.sound) player.src = soundAddress(clip.sound);
  }
}

function followPlayer() {
  const player = find("#player"), playhead = find("#answer .playhead");
  if (playhead) playhead.style.left = `${(100 * player.currentTime) / player.duration || 0}%`;
  if (!player.paused) requestAnimationFrame(followPlayer);
}

function seek({ target, clientX }) {
  const plot = target.closest(".plot")?.getBoundingClientRect(), player = find("#player");
  if (!plot || player.hidden || !player.duration) return;
  player.currentTime = (player.duration * (clientX - plot.left)) / plot.width;
  player.play().catch(() => {}); // a newer clip may take its place first
}

export function startClipTab() {
  onFile(find("#upload input"), ask);
  for (const button of findAll("[data-example]")) button.onclick = () => askAboutExample(button);
  find("#record").onclick = () => {
    clear();
    startRecording(ask);
  };
  find("#record-stop").onclick = finishRecording;
  find("#record-cancel").onclick = find("#clip-clear").onclick = clear;
  find("#clip-retry").onclick = askAgain;
  find("#player").onplay = find("#player").onseeked = followPlayer;
  find("#answer").onclick = seek;
  watch(["model"], askAgain);
  watch(["clip"], show);
}
