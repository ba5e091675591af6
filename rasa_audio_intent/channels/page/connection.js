// The call's WebSocket. docs/calls.md describes the protocol.
import { UNREACHABLE_MESSAGE, getToken, sendRequest } from "./api.js";

// Stored from `ready` until the call ends, so that a reload or a reconnect resumes the call.
const SENDER_KEY = "sender";

export class Connection {
  #socket;
  #openPromise;

  constructor({ onEvent, onAudio, onClose }) {
    Object.assign(this, { onEvent, onAudio, onClose });
  }

  get isOpen() {
    return Boolean(this.#socket);
  }

  get isResumable() {
    return sessionStorage.getItem(SENDER_KEY) !== null;
  }

  ensureOpen(sampleRateHz) {
    return (this.#openPromise ??= this.#openSocket(sampleRateHz).catch((error) => {
      this.#openPromise = undefined;
      throw error;
    }));
  }

  sendMessage(message) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return;
    this.#socket.send(ArrayBuffer.isView(message) ? message : JSON.stringify(message));
  }

  async #openSocket(sampleRateHz) {
    await sendRequest("auth");
    const sender = sessionStorage.getItem(SENDER_KEY);
    const socket = new WebSocket(new URL("stream", location.href.replace(/^http/, "ws")));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => socket.send(JSON.stringify({
      type: "start", token: getToken(), sender, sample_rate: sampleRateHz, resumable: true, return_audio: true,
    }));
    await new Promise((resolve, reject) => {
      socket.onclose = () => reject(new Error(UNREACHABLE_MESSAGE));
      socket.onmessage = ({ data }) => {
        const event = JSON.parse(data);
        if (event.type === "error") return reject(new Error(event.error));
        this.#attachSocket(socket);
        sessionStorage.setItem(SENDER_KEY, event.sender);
        this.onEvent({ ...event, hasExpired: sender !== null && !event.resumed });
        resolve();
      };
    });
  }

  #attachSocket(socket) {
    this.#socket = socket;
    socket.onmessage = ({ data }) => {
      if (data instanceof ArrayBuffer) return this.onAudio(data);
      const event = JSON.parse(data);
      if (event.type === "ended") sessionStorage.removeItem(SENDER_KEY);
      this.onEvent(event);
    };
    socket.onclose = () => {
      this.#socket = this.#openPromise = undefined;
      this.onClose({ isLost: this.isResumable });
    };
  }
}
