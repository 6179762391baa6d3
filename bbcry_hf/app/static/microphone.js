// Opens the microphone as it is, for the recorder and for live listening.
// A browser's voice processing takes a long cry for noise, and removes it.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, channelCount: 1 };
const MAX_RATE = 16_000, LOW_PASS_HZ = 5500; // the models hear up to 3.7 kHz
const CAUSES = {
  NotAllowedError: "The microphone is not allowed. Allow it for this page in your browser's settings.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone is in use by another app.",
};

/** Why it could not be opened, in words. */
export function refusal(error) {
  if (!window.isSecureContext) return "Browsers allow the microphone only on https or localhost.";
  return CAUSES[error.name] ?? "The microphone can't be opened.";
}

/** Made inside a tap, since a browser starts no audio outside one. */
export class Capture {
  context = new AudioContext();
  step = Math.ceil(this.context.sampleRate / MAX_RATE);
  rate = this.context.sampleRate / this.step;
  #closed = false;

  /** Gives `onChunk` 16-bit samples until the microphone is lost, and then calls `onLost`. May be called again. */
  async open(chunkS, onChunk, onLost) {
    const stream = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
    this.#release();
    this.stream = stream;
    if (this.#closed) return this.#release();
    await (this.worklet ??= this.#loadWorklet());
    if (this.#closed) return;
    const processorOptions = { step: this.step, chunkSamples: Math.round(chunkS * this.rate) };
    this.node = new AudioWorkletNode(this.context, "capture", { channelCount: 1, channelCountMode: "explicit", processorOptions });
    this.node.port.onmessage = ({ data }) => onChunk(data);
    const lowPass = () => new BiquadFilterNode(this.context, { type: "lowpass", frequency: Math.min(LOW_PASS_HZ, 0.45 * this.rate), Q: -3 });
    this.source = this.context.createMediaStreamSource(stream);
    this.source.connect(lowPass()).connect(lowPass()).connect(lowPass()).connect(this.node).connect(this.context.destination);
    stream.getTracks()[0].onended = () => {
      this.#release();
      onLost();
    };
  }

  close() {
    this.#closed = true;
    this.#release();
    this.context.close();
  }

  async #loadWorklet() {
    await this.context.audioWorklet.addModule(URL.createObjectURL(await WORKLET));
  }

  #release() {
    this.stream?.getTracks().forEach((track) => track.stop());
    this.source?.disconnect();
    this.node?.disconnect();
    if (this.node) this.node.port.onmessage = null;
  }
}

// Fetched with the page, so that the microphone opens even while the server is down.
const WORKLET = fetch(new URL("capture-worklet.js", import.meta.url)).then((response) => response.blob());

export function levelDb(samples) {
  const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
  return 10 * Math.log10(power / 32768 ** 2 + 1e-10);
}
