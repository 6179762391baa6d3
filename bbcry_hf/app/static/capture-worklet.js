// Gathers every `step`th sample into 16-bit chunks, on the audio thread.
registerProcessor("capture", class extends AudioWorkletProcessor {
  constructor({ processorOptions: { step, chunkSamples } }) {
    super();
    Object.assign(this, { step, chunk: new Int16Array(chunkSamples), filled: 0, next: 0 });
  }

  process([[samples]]) {
    if (!samples) return true;
    for (; this.next < samples.length; this.next += this.step) {
      this.chunk[this.filled++] = Math.round(32767 * Math.max(-1, Math.min(1, samples[this.next])));
      if (this.filled === this.chunk.length) {
        this.port.postMessage(this.chunk);
        this.filled = 0;
      }
    }
    this.next -= samples.length;
    return true;
  }
});
