// The Live tab, and the bar that shows its state on every other tab, in this window and in others.
import { ALARMS, askToNotify } from "./alarm.js";
import { element, find, levelWidth, setText } from "./dom.js";
import { startListening, stopListening } from "./live.js";
import { state, update, watch } from "./state.js";

const TITLES = { off: "Not listening", starting: "Starting…", quiet: "Listening. No baby crying heard.", ...ALARMS };
const PAST_ALARMS = { crying: "A baby was crying.", deaf: "It could not hear for a while." };
const DOUBLE_TAP_MS = 700, SILENT_TAB_MS = 5000;
const otherTabs = new BroadcastChannel("bbcry-live");
let shownNews = null, startedAt = -Infinity, silentTab;

function toggle() {
  if (state.live.status === "off") {
    startedAt = performance.now();
    startListening();
    askToNotify();
  } else if (performance.now() - startedAt > DOUBLE_TAP_MS) {
    stopListening();
  }
}

function showTab() {
  const { status, detail = "", levelDb, news } = state.live;
  find("#live").dataset.state = status;
  setText(find("#live .state"), TITLES[status]);
  setText(find("#live .detail"), detail);
  find("#live .level").style.width = levelWidth(levelDb);
  setText(find("#live-button"), status === "off" ? "Start listening" : "Stop listening");
  if (news === shownNews) return;
  shownNews = news;
  const line = ({ time, text }) => element("li", {}, element("time", {}, time.toLocaleTimeString()), ` ${text}`);
  find(".news").replaceChildren(...(news ?? []).map(line));
}

function showBar() {
  const { live, alarm, elsewhere } = state, here = live.status !== "off", bar = find("#status");
  bar.hidden = !here && !elsewhere;
  bar.dataset.state = here ? (live.status in ALARMS ? live.status : (alarm ?? live.status)) : elsewhere;
  const past = alarm && !(live.status in ALARMS) ? `${PAST_ALARMS[alarm]} ` : "";
  setText(bar.querySelector("span"), here ? past + TITLES[live.status] : elsewhere ? `In another tab: ${TITLES[elsewhere]}` : "");
  find("#dismiss").hidden = !alarm;
  find("#status-stop").hidden = !here;
}

export function startLiveTab() {
  find("#live-button").onclick = toggle;
  find("#status-stop").onclick = () => stopListening();
  otherTabs.onmessage = ({ data: status }) => {
    clearTimeout(silentTab);
    update({ elsewhere: status === "off" ? null : status });
    if (status !== "off") silentTab = setTimeout(() => update({ elsewhere: "deaf" }), SILENT_TAB_MS);
  };
  watch(["live"], showTab);
  watch(["live"], () => state.live.news && otherTabs.postMessage(state.live.status));
  watch(["live", "alarm", "elsewhere"], showBar);
}
