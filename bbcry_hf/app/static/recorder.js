// Records a clip from the microphone into a WAV file.
import { find } from "./dom.js";
import { Capture, levelDb, refusal } from "./microphone.js";
import { update } from "./state.js";

const CHUNK_S = 0.05;
let current = null;

export async function startRecording(onFile) {
  cancelRecording();
  const own = (current = { capture: new Capture(), chunks: [], onFile });
  update({ clip: { phase: "opening" } });
  function onChunk(samples) {
    const seconds = own.chunks.push(samples) * CHUNK_S;
    update({ clip: { phase: "recording", seconds, levelDb: levelDb(samples) } });
    if (seconds >= find(".page").dataset.clipS) finishRecording();
  }
  try {
    await own.capture.open(CHUNK_S, onChunk, finishRecording);
  } catch (error) {
    if (current !== own) return;
    cancelRecording();
    update({ clip: { phase: "failed", failure: refusal(error) } });
  }
}

export function cancelRecording() {
  current?.capture.close();
  current = null;
}

export function finishRecording() {
  if (!current) return;
  const { capture, chunks, onFile } = current;
  cancelRecording();
  if (chunks.length) onFile(new File([wavHeader(Math.round(capture.rate), chunks), ...chunks], "Your recording"));
  else update({ clip: { phase: "failed", failure: "That is too short to tell." } });
}

function wavHeader(rate, chunks) {
  const bytes = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const pcmMono = 0x0001_0001, frameBytesAndBits = 0x0010_0002;
  const numbers = (...values) => new Uint32Array(values);
  return new Blob([
    "RIFF", numbers(36 + bytes), "WAVEfmt ", numbers(16, pcmMono, rate, 2 * rate, frameBytesAndBits), "data", numbers(bytes),
  ]);
}
