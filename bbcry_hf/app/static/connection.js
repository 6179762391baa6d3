// A live session's socket. It knows how old the sound behind each answer is, and starts again when that is too old.
import { address } from "./dom.js";

const GIVE_UP_MS = 5000, RETRY_MS = 1000;

export class Connection {
  #socket = null;
  #unanswered = []; // when each chunk that is on its way was heard
  #openedAt = -Infinity;

  /** `opening` gives the first message. `onAnswer` gets each state, and when its sound was heard. */
  constructor(opening, onAnswer) {
    Object.assign(this, { opening, onAnswer });
  }

  get isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  send(samples) {
    if (!this.isOpen) return;
    this.#unanswered.push(performance.now());
    this.#socket.send(samples);
  }

  /** Call this often. A socket that hangs never says so. */
  mend() {
    const now = performance.now(), readyState = this.#socket?.readyState ?? WebSocket.CLOSED;
    const waitingSince = readyState === WebSocket.OPEN ? (this.#unanswered[0] ?? now) : this.#openedAt;
    if (now - waitingSince > (readyState === WebSocket.CLOSED ? RETRY_MS : GIVE_UP_MS)) this.reopen();
  }

  reopen() {
    this.close();
    this.#openedAt = performance.now();
    const socket = (this.#socket = new WebSocket(address("/live").replace(/^http/, "ws")));
    socket.onopen = () => socket.send(JSON.stringify(this.opening()));
    socket.onmessage = ({ data }) => this.onAnswer(JSON.parse(data), this.#unanswered.shift());
  }

  close() {
    this.#unanswered = [];
    if (!this.#socket) return;
    this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = null;
  }
}
