// Decides which messages to send next, within the connection's window, and batches them in frames.

import { Phase } from "./sessions.js";

/** @import { ClientSession } from "./sessions.js" */

const TARGET_FRAME_BYTES = 1 << 16;
const MAX_EVENTS_PER_ROUND = 16; // the server processes at most this many per session in a batch
const INITIAL_WINDOW = 16; // grows by 1 per reply, so short-lived connections still make progress
const MAX_EARLY_START_BYTES = 1024; // a larger `start` waits for the frame limit in `welcome`
const utf8Encoder = new TextEncoder();

export class Sender {
  /** Whether the current connection has received its `welcome`. */
  isWelcomed = false;
  /** The `start` messages and events that await a reply. */
  inFlightCount = 0;
  /** The replies on the current connection. */
  replyCount = 0;
  /** Sessions that may have a message to send, in round-robin order. @type {Set<ClientSession>} */
  #queue = new Set();
  /** `hello` and `ping`, each sent as its own frame. @type {object[]} */
  #controlMessages = [];
  #maxFrameBytes = 1 << 20;
  #maxUnanswered;
  #onOversized;

  /**
   * `onOversized` is called for a message above the frame limit; `seq` is null for a `start`.
   * @param {number} maxUnanswered
   * @param {(session: ClientSession, seq: number | null, reason: string) => void} onOversized
   */
  constructor(maxUnanswered, onOversized) {
    this.#maxUnanswered = maxUnanswered;
    this.#onOversized = onOversized;
  }

  /** Reset the window, and queue the `hello`. @param {string | undefined} token */
  handleOpen(token) {
    this.#controlMessages = [{ type: "hello", token }];
    this.inFlightCount = this.replyCount = 0;
  }

  /** @param {{max_frame_bytes?: number}} limits */
  handleWelcome(limits) {
    this.isWelcomed = true;
    this.#maxFrameBytes = limits.max_frame_bytes ?? this.#maxFrameBytes;
  }

  queuePing() {
    this.#controlMessages.push({ type: "ping" });
  }

  /** Queue a session that may have a message to send. @param {ClientSession} session */
  addSession(session) {
    this.#queue.add(session);
  }

  /** @param {ClientSession} session */
  removeSession(session) {
    this.#queue.delete(session);
  }

  /** Yield the frames to send now. */
  *takeFrames() {
    for (const message of this.#controlMessages.splice(0)) yield JSON.stringify(message);
    const targetBytes = Math.min(TARGET_FRAME_BYTES, this.#maxFrameBytes);
    let batch = [];
    let frameBytes = 1; // the opening bracket; each message adds a comma or the closing bracket
    for (const { json, byteCount } of this.#takeMessages()) {
      if (batch.length && frameBytes + byteCount + 1 > targetBytes) {
        yield `[${batch}]`;
        batch = [];
        frameBytes = 1;
      }
      batch.push(json);
      frameBytes += byteCount + 1;
    }
    if (batch.length) yield `[${batch}]`;
  }

  /** Encode messages until the window is full: round-robin, so one resend delays no other. */
  *#takeMessages() {
    const windowSize = Math.min(INITIAL_WINDOW + this.replyCount, this.#maxUnanswered);
    for (const session of this.#queue) {
      if (this.inFlightCount >= windowSize) return;
      this.#queue.delete(session);
      for (const message of this.#takeRound(session, windowSize - this.inFlightCount)) {
        const json = JSON.stringify(message);
        const byteCount = countUtf8Bytes(json);
        if (byteCount + 2 <= this.#maxFrameBytes) {
          this.inFlightCount++;
          yield { json, byteCount };
          continue;
        }
        const reason = `its ${message.type} message exceeds max_frame_bytes=${this.#maxFrameBytes}`;
        this.#onOversized(session, "seq" in message ? message.seq : null, reason);
      }
    }
  }

  /** One round's messages of a session. @param {ClientSession} session @param {number} limit */
  #takeRound(session, limit) {
    const { phase, resendBuffer } = session;
    if (phase === Phase.START_PENDING) {
      const startMessage = session.buildStartMessage();
      const earlyBytes = this.isWelcomed ? 0 : countUtf8Bytes(JSON.stringify(startMessage));
      if (earlyBytes > MAX_EARLY_START_BYTES) return [];
      session.phase = Phase.STARTING;
      return [startMessage];
    }
    if (phase !== Phase.ACTIVE) return [];
    const roundSize = Math.min(limit, MAX_EVENTS_PER_ROUND);
    const events = resendBuffer.getEventsFrom(session.nextSendSeq, roundSize);
    for (const { message } of events) session.nextSendSeq = message.seq + 1;
    if (events.length === roundSize) this.#queue.add(session);
    return events.map(({ message }) => message);
  }
}

/** @param {string} text */
export function countUtf8Bytes(text) {
  return /[^\0-\x7f]/.test(text) ? utf8Encoder.encode(text).length : text.length;
}
