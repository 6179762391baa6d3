// A live session. Its status follows from the facts on every tick, and is calm only on a fresh answer about live sound.
import { Connection } from "./connection.js";
import { address } from "./dom.js";
import { Capture, refusal } from "./microphone.js";
import { state, update, watch } from "./state.js";

const CHUNK_S = 0.25, TICK_MS = 250, FRESH_MS = 3000, REOPEN_MS = 2000, MAX_NEWS = 100;
let session = null;
let news = [];

const note = (text) => (news = [{ time: new Date(), text }, ...news].slice(0, MAX_NEWS));

class Session {
  key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  capture = new Capture();
  connection = new Connection(
    () => ({ session: this.key, model: state.model, rate: this.capture.rate }),
    (answer, heardAt) => {
      Object.assign(this, { answer, heardAt });
      this.hasHeardSound ||= answer.level_db > -100;
      answer.news.forEach(note);
      this.tick();
    },
  );
  timer = setInterval(() => this.tick(), TICK_MS);
  microphone = "opening"; // or open, or lost

  async openMicrophone() {
    const onChunk = (samples) => {
      this.chunkAt = performance.now();
      this.connection.send(samples);
      this.tick(); // a hidden tab's timers are slowed, but its audio is not
    };
    await this.capture.open(CHUNK_S, onChunk, () => this.loseMicrophone());
    Object.assign(this, { microphone: "open", openedAt: performance.now() });
  }

  async loseMicrophone() {
    this.microphone = "lost";
    while (session === this && this.microphone === "lost") {
      this.tick();
      await new Promise((resolve) => setTimeout(resolve, REOPEN_MS));
      if (session === this) await this.openMicrophone().catch(() => {});
    }
  }

  async keepAwake() {
    this.capture.context.resume();
    this.wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
    if (session !== this) this.wakeLock?.release();
  }

  status() {
    const now = performance.now(), isFresh = (time) => now - time <= FRESH_MS;
    if (this.microphone === "opening") return ["starting", "Waiting for the microphone."];
    if (this.microphone === "lost") return ["deaf", "The microphone has been unplugged, or is no longer allowed. Trying again."];
    if (!isFresh(this.heardAt)) {
      if (isFresh(this.openedAt)) return state.live.status === "deaf" ? ["deaf", state.live.detail] : ["starting", ""];
      if (!isFresh(this.chunkAt)) return ["deaf", "The browser has stopped the microphone. Tap the page."];
      return ["deaf", `${this.connection.isOpen ? "The connection is too slow" : "The server can't be reached"}. Trying again.`];
    }
    if (!this.answer.hearing) return ["deaf", "The microphone gives only silence. Is it muted?"];
    if (!this.hasHeardSound) return ["starting", "Waiting for sound."];
    const staysAwake = this.wakeLock && !this.wakeLock.released;
    return [this.answer.crying ? "crying" : "quiet", staysAwake ? "" : "This browser won't keep the screen on. Don't let it sleep."];
  }

  tick() {
    if (session !== this) return;
    if (this.microphone !== "opening") this.connection.mend();
    const [status, detail] = this.status(), wasDeaf = state.live.status === "deaf";
    if (status === "deaf" && !wasDeaf) {
      this.deafSince = this.heardAt ?? performance.now();
      note(`Can't hear. ${detail}`);
    } else if (wasDeaf && status !== "deaf") {
      note(`Hearing again, after a gap of ${Math.round((performance.now() - this.deafSince) / 1000)} s.`);
    }
    update({ live: { status, detail, news, levelDb: status === "deaf" ? -100 : this.answer?.level_db } });
  }

  end() {
    clearInterval(this.timer);
    this.connection.close();
    this.capture.close();
    this.wakeLock?.release();
    navigator.sendBeacon(address("/page/stop", { session: this.key }));
  }
}

export const audioContext = () => session?.capture.context;

export async function startListening() {
  if (session) return;
  const own = (session = new Session());
  own.keepAwake(); // before anything is awaited: WebKit grants a wake lock only inside the tap
  own.tick();
  try {
    await own.openMicrophone();
  } catch (error) {
    if (session === own) stopListening(refusal(error));
  }
}

export function stopListening(detail = "") {
  session?.end();
  session = null;
  update({ live: { status: "off", detail, news }, alarm: null });
}

watch(["model"], () => session?.connection.isOpen && session.connection.reopen());
// A wake lock ends whenever the page is hidden, and audio that was interrupted needs a tap.
document.addEventListener("visibilitychange", () => !document.hidden && session?.keepAwake());
document.addEventListener("click", () => session?.capture.context.resume());
window.addEventListener("beforeunload", (event) => session && event.preventDefault());
