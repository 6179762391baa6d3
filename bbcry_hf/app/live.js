// The browser's half of live listening: sends the microphone, shows the state, and notices when answers stop.
window.bbcryLive = (() => {
  const CHUNK_S = 0.25, SILENT_SERVER_MS = 5000, RECONNECT_MS = 1000, MAX_BUFFERED_BYTES = 1 << 20, MAX_NEWS = 30;
  const WORKLET = `registerProcessor("chunks", class extends AudioWorkletProcessor {
    chunk = new Float32Array(128 * Math.round(${CHUNK_S} * sampleRate / 128)); filled = 0;
    process([channels]) {
      if (!channels.length) return true;
      this.chunk.set(channels[0], this.filled);
      this.filled = (this.filled + 128) % this.chunk.length;
      if (!this.filled) this.port.postMessage(this.chunk);
      return true;
    }
  });`;
  const TITLES = { off: "Not listening", quiet: "Listening. No baby crying heard.", crying: "A baby is crying.", deaf: "Can't hear" };
  const part = (name) => document.querySelector(`#live .${name}`);
  let session = null;

  function show(state, detail = "", levelDb = -100) {
    if (!part("state")) return;
    document.querySelector("#live").dataset.state = state;
    if (part("state").textContent !== TITLES[state]) {
      part("state").textContent = TITLES[state];
      if (state === "crying" || state === "deaf") navigator.vibrate?.(400);
    }
    part("detail").textContent = detail;
    part("level").style.width = `${Math.max(0, 100 + levelDb * 1.4)}%`;
    document.querySelector("#live-button").textContent = session ? "Stop listening" : "Start listening";
  }

  function note(message) {
    const item = document.createElement("li");
    item.textContent = `${new Date().toLocaleTimeString()}  ${message}`;
    part("news")?.prepend(item);
    part("news")?.children[MAX_NEWS]?.remove();
  }

  function connect(own) {
    if (session !== own) return;
    const socket = (own.socket = new WebSocket(`${window.gradio_config.root.replace(/^http/, "ws")}/live`));
    socket.onopen = () => socket.send(JSON.stringify({ model: own.model, rate: own.context.sampleRate }));
    socket.onclose = () => setTimeout(connect, RECONNECT_MS, own);
    socket.onmessage = ({ data }) => {
      if (session !== own) return;
      const { crying, hearing, level_db, news } = JSON.parse(data);
      own.answered = Date.now();
      news.forEach(note);
      if (!hearing) show("deaf", "The microphone gives only silence. Is it muted?");
      else show(crying ? "crying" : "quiet", own.awake ? "" : "This browser won't keep the screen on. Don't let it sleep.", level_db);
    };
  }

  async function keepAwake(own) {
    if (session !== own || document.hidden) return;
    own.context?.resume();
    own.awake = await navigator.wakeLock?.request("screen").catch(() => null);
    if (session !== own) own.awake?.release();
  }

  async function start(model) {
    const own = (session = { model, answered: Date.now() });
    own.context = new AudioContext();
    // A browser's voice processing takes a long cry for noise, and removes it.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, channelCount: 1 };
    own.microphone = await navigator.mediaDevices.getUserMedia({ audio });
    if (session !== own) return own.microphone.getTracks().forEach((track) => track.stop());
    await own.context.audioWorklet.addModule(URL.createObjectURL(new Blob([WORKLET], { type: "text/javascript" })));
    const chunks = new AudioWorkletNode(own.context, "chunks", { channelCount: 1, channelCountMode: "explicit" });
    chunks.port.onmessage = ({ data }) => {
      if (own.socket.readyState === WebSocket.OPEN && own.socket.bufferedAmount < MAX_BUFFERED_BYTES) own.socket.send(data);
    };
    connect(own);
    own.context.createMediaStreamSource(own.microphone).connect(chunks).connect(own.context.destination);
    own.answered = Date.now();
    own.watchdog = setInterval(() => {
      if (Date.now() - own.answered > SILENT_SERVER_MS) show("deaf", "The microphone or the connection has stopped. Trying again.");
    }, 500);
    await keepAwake(own);
  }

  function stop() {
    const own = session;
    session = null;
    clearInterval(own?.watchdog);
    own?.socket?.close();
    own?.microphone?.getTracks().forEach((track) => track.stop());
    own?.context?.close();
    own?.awake?.release();
    show("off");
  }

  // A wake lock ends whenever the page is hidden.
  document.addEventListener("visibilitychange", () => session && keepAwake(session));

  return async (model) => {
    if (session) return stop();
    try {
      await start(model);
    } catch {
      stop();
      show("deaf", "The microphone can't be opened. Allow it in your browser; the page must be on https or localhost.");
    }
  };
})();
