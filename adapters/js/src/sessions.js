// The protocol state of each session, and the table that finds a session by its id.

import { SessionCallbacks } from "./callbacks.js";
import { ResendBuffer } from "./resend-buffer.js";

/** @import * as api from "./types.js" */
/** @import { PredictionReply } from "./callbacks.js" */
/** @import { StartMessage } from "./validation.js" */

/** A session's state on the current connection. */
export const Phase = Object.freeze({
  /** Backing off, or queued behind an ended session with the same id. */
  WAITING: 0,
  /** Its `start` is ready to send. */
  START_PENDING: 1,
  /** Its `start` is sent, and `started` has not arrived. */
  STARTING: 2,
  ACTIVE: 3,
  REMOVED: 4,
});

export class ClientSession {
  /** @type {number} */
  phase = Phase.WAITING;
  resendBuffer = new ResendBuffer();
  /** Whether any server has answered its `start`. */
  hasStarted = false;
  /** Whether the game has called `end`. */
  isClosed = false;
  nextSeq = 0;
  nextSendSeq = 0;
  /** The current server has every event below this `seq`. */
  serverNextSeq = 0;
  /** Consecutive errors with `retry`. */
  retryCount = 0;

  /**
   * @param {StartMessage} startMessage @param {api.Log} log
   * @param {(session: ClientSession) => api.Session} createHandle
   */
  constructor(startMessage, log, createHandle) {
    this.id = startMessage.session;
    this.startMessage = startMessage;
    /** The object that the game holds. */
    this.handle = createHandle(this);
    this.callbacks = new SessionCallbacks(this.handle, log);
  }

  /** How many buffered events the current server has not acknowledged. */
  get pendingCount() {
    return this.resendBuffer.countEventsFrom(this.serverNextSeq);
  }

  /**
   * The `start` to send now. After any intent or struggle, it requests a snapshot. That follows the
   * buffered events, since a server never receives invalid or evicted ones.
   */
  buildStartMessage() {
    if (!this.callbacks.hasReceivedUpdate) return this.startMessage;
    return { ...this.startMessage, snapshot_seq: this.resendBuffer.lastSeq + 1 };
  }

  /**
   * Become active and send from the server's `next_seq`. The first `started` also renumbers the
   * buffered events, so that they follow those that the server has stored under this id.
   * @param {{next_seq: number, arm?: api.Arm}} started
   */
  handleStarted({ next_seq: nextSeq, arm }) {
    if (arm) this.startMessage.arm = arm;
    const buffer = this.resendBuffer;
    if (!this.hasStarted) {
      for (const { message } of buffer.getEventsFrom(0)) message.seq += nextSeq;
      this.nextSeq += nextSeq;
    }
    this.hasStarted = true;
    this.phase = Phase.ACTIVE;
    this.nextSendSeq = this.serverNextSeq = nextSeq;
    buffer.firstUnacknowledgedSeq = Math.max(buffer.firstUnacknowledgedSeq, nextSeq);
  }

  /**
   * Apply an `ack` or a `prediction`. One for a resent event does not call `onPrediction` again.
   * @param {PredictionReply & {type: string}} answer
   */
  handleAnswer(answer) {
    this.retryCount = 0;
    this.serverNextSeq = answer.seq + 1;
    if (answer.seq < this.resendBuffer.firstUnacknowledgedSeq) return;
    this.resendBuffer.firstUnacknowledgedSeq = answer.seq + 1;
    if (answer.type === "prediction") this.callbacks.handlePrediction(answer);
  }

  /** End a removed session's intent and struggle. */
  resetCallbacks() {
    this.callbacks.reset(this.resendBuffer.firstUnacknowledgedSeq - 1);
  }
}

/** The sessions by id. An id that is reused after `end` queues behind the ended session. */
export class SessionTable {
  /** @type {Map<string, ClientSession[]>} */
  #queuesById = new Map();

  /** Every session, the queued ones included. */
  *[Symbol.iterator]() {
    for (const queue of this.#queuesById.values()) yield* queue;
  }

  /** The session that replies with this `id` refer to. @param {string} id */
  getCurrent(id) {
    return this.#queuesById.get(id)?.[0];
  }

  /** The session that the game last started with this `id`. @param {string} id */
  getLatest(id) {
    return this.#queuesById.get(id)?.at(-1);
  }

  /** @param {ClientSession} session */
  add(session) {
    this.#queuesById.set(session.id, [...(this.#queuesById.get(session.id) ?? []), session]);
  }

  /** @param {ClientSession} session */
  remove(session) {
    const remaining = this.#queuesById.get(session.id)?.filter((queued) => queued !== session);
    if (remaining?.length) this.#queuesById.set(session.id, remaining);
    else this.#queuesById.delete(session.id);
  }
}
