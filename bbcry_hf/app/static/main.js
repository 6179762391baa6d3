// Starts the page, and switches between its tabs and models.
import { startAlarm } from "./alarm.js";
import { startClipTab } from "./clip.js";
import { find, findAll } from "./dom.js";
import { startLiveTab } from "./live-view.js";
import { startNightTab } from "./night.js";
import { state, update, watch } from "./state.js";

export function start() {
  const chooseModel = () => update({ model: find("input[name=model]:checked").value });
  find("#models").onchange = chooseModel;
  chooseModel();

  const tabs = findAll("[role=tab]");
  for (const [index, tab] of tabs.entries()) {
    tab.onclick = () => update({ tab: tab.dataset.tab });
    tab.onkeydown = ({ key }) => {
      const next = tabs[index + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? NaN)];
      next?.focus();
      next?.click();
    };
  }
  watch(["tab"], () => {
    for (const tab of tabs) {
      tab.setAttribute("aria-selected", tab.dataset.tab === state.tab);
      find(`#panel-${tab.dataset.tab}`).hidden = tab.dataset.tab !== state.tab;
    }
  });

  startClipTab();
  startLiveTab();
  startAlarm();
  startNightTab();
  find(".page").classList.add("ready");
}
