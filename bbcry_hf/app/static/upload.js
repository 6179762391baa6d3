// Sends a file for one part of the state. A newer request ends the older, so only the newest can ever answer.
import { address, find } from "./dom.js";
import { amend, state, update } from "./state.js";

const STALLED_MS = 20_000;
const UNREACHABLE = "The server can't be reached. Your recording is still here, so you can try again.";
const requests = {};

export function cancel(part) {
  const request = requests[part];
  delete requests[part];
  request?.abort();
}

/** `onReply` gets each of the server's replies, other than those about progress. */
export function upload(part, file, query, onReply) {
  cancel(part);
  const limitMb = Number(find(".page").dataset.uploadMb);
  if (file.size > limitMb * 1e6) {
    return update({ [part]: { phase: "failed", failure: `${file.name} is larger than the limit of ${limitMb} MB.` } });
  }
  update({ [part]: { phase: "working", file, sending: true } });

  const request = (requests[part] = new XMLHttpRequest()); // fetch can't tell how much has been sent
  let taken = 0, watchdog;
  const whileCurrent = (handle) => (event) => {
    clearTimeout(watchdog);
    if (requests[part] !== request) return;
    if (request.readyState !== XMLHttpRequest.DONE) watchdog = setTimeout(() => request.abort(), STALLED_MS);
    handle(event);
  };
  function takeLines(text) {
    const lines = text.slice(taken, (taken = text.lastIndexOf("\n") + 1));
    for (const reply of lines.split("\n").filter(Boolean).map((line) => JSON.parse(line))) {
      if ("progress" in reply) amend(part, { sending: false, progress: reply.progress });
      else onReply(reply);
    }
  }
  request.onloadstart = whileCurrent(() => {});
  request.upload.onprogress = whileCurrent(({ loaded, total }) =>
    amend(part, loaded < total ? { progress: loaded / total } : { sending: false, progress: null }),
  );
  request.onprogress = whileCurrent(() => request.status === 200 && takeLines(request.responseText));
  request.onloadend = whileCurrent(() => {
    if (request.status === 200) takeLines(request.responseText);
    if (state[part].phase === "working") update({ [part]: { phase: "failed", file, failure: UNREACHABLE } });
  });
  request.open("POST", address(`/page/${part}`, { name: file.name, model: state.model, ...query }));
  request.send(file);
}
