// Calls for attention when a cry starts or the sound is lost: a tone, a notification and the tab's title.
import { find, findAll, setText } from "./dom.js";
import { audioContext } from "./live.js";
import { state, update, watch } from "./state.js";

export const ALARMS = { crying: "A baby is crying.", deaf: "Can't hear" };
const PITCHES_HZ = { crying: 1320, deaf: 990 }, PIP_S = 0.09, PIP_STARTS_S = [0, 0.18, 0.36], CYCLE_S = 2;
const TITLE = document.title;
// Chrome on Android shows notifications only through a service worker.
const worker = navigator.serviceWorker?.register(new URL("notifier.js", import.meta.url)).catch(() => null);
let tone = null, lastStatus = "off";

const wants = (signal) => find(`input[name=${signal}]`).checked;

/** Short, pure pips. They are unlike a cry, and leave the microphone free to hear one most of the time. */
export function alarmSound(status, rate) {
  const samples = new Float32Array(CYCLE_S * rate), length = Math.round(PIP_S * rate);
  for (const startS of PIP_STARTS_S) {
    for (let index = 0; index < length; index++) {
      const envelope = Math.min(1, 10 * Math.sin((Math.PI * index) / length));
      samples[Math.round(startS * rate) + index] = 0.7 * envelope * Math.sin((2 * Math.PI * PITCHES_HZ[status] * index) / rate);
    }
  }
  return samples;
}

function sound() {
  tone?.stop();
  tone = null;
  const context = audioContext();
  if (!state.alarm || !context || !wants("sound")) return;
  const samples = alarmSound(state.alarm, context.sampleRate);
  const buffer = context.createBuffer(1, samples.length, context.sampleRate);
  buffer.copyToChannel(samples, 0);
  tone = new AudioBufferSourceNode(context, { buffer, loop: true });
  tone.connect(context.destination);
  tone.start();
}

function retitle() {
  const status = state.live.status in ALARMS ? state.live.status : state.alarm;
  document.title = status && wants("title") ? `${ALARMS[status]} – ${TITLE}` : TITLE;
}

async function notify({ status, detail }) {
  navigator.vibrate?.([400, 200, 400]);
  if (!wants("notification") || window.Notification?.permission !== "granted") return;
  const options = { body: detail, tag: "bbcry", renotify: true, requireInteraction: true }, registration = await worker;
  if (registration?.active) registration.showNotification(ALARMS[status], options);
  else new Notification(ALARMS[status], options);
}

function showPermission() {
  const blocked = !window.Notification || Notification.permission === "denied";
  setText(find("#notification-note"), blocked ? "(this browser does not allow them)" : "");
}

/** Must be called inside a tap. */
export function askToNotify() {
  if (wants("notification")) window.Notification?.requestPermission().then(showPermission);
}

export function startAlarm() {
  for (const box of findAll("#panel-live input[type=checkbox]")) {
    const key = `bbcry-${box.name}`;
    box.checked = stored(() => localStorage.getItem(key)) !== "false";
    box.onchange = () => {
      stored(() => localStorage.setItem(key, box.checked));
      if (box.name === "notification") askToNotify();
      sound();
      retitle();
    };
  }
  showPermission();
  find("#dismiss").onclick = () => update({ alarm: null });
  watch(["live"], () => {
    const { status } = state.live, isNew = status !== lastStatus;
    lastStatus = status;
    if (!isNew || !(status in ALARMS)) return;
    update({ alarm: status });
    notify(state.live);
  });
  watch(["alarm"], sound);
  watch(["alarm", "live"], retitle);
}

/** A browser may refuse storage to a page in another site's frame, as a Space is. */
function stored(use) {
  try {
    return use();
  } catch {
    return null;
  }
}
