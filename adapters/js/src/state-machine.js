// The client's side of the protocol, with no socket and no timer. The transcripts in
// adapters/conformance test it.

import { describeError } from "./errors.js";
import { Keepalive, computeBackoffS } from "./keepalive.js";
import { ResendBufferPool } from "./resend-buffer.js";
import { Sender } from "./sender.js";
import { Session } from "./session.js";
import { ClientSession, Phase, SessionTable } from "./sessions.js";
import { buildStartMessage, generateId, updateStartFlags } from "./validation.js";

/** @import * as api from "./types.js" */
/** @import { StartMessage } from "./validation.js" */
/**
 * @typedef {{code: string, message: string, session?: string, seq?: number, retry?: boolean}}
 *   ErrorReply
 */

const PROTOCOL_VERSION = 1;
const WARNING_INTERVAL_S = 60;

export class ClientStateMachine {
  keepalive = new Keepalive();
  /** Whether a connection failure has been logged since the last `welcome`. */
  isOutageLogged = false;
  isClosed = false;
  #sessions = new SessionTable();
  /** When each session that got a retryable error restarts. @type {Map<ClientSession, number>} */
  #retryTimes = new Map();
  #nextRetryTime = Infinity;
  /** Removed sessions whose callbacks `tick` must reset. @type {ClientSession[]} */
  #removedSessions = [];
  #isCloseRequested = false;
  #isTokenExpired = false;
  #isMismatchLogged = false;
  /** @type {Map<string, number>} */
  #lastWarningTimes = new Map();
  #pool;
  #log;
  #scheduleUpdate;
  #sender;

  /**
   * `scheduleUpdate` is called when the game adds something to send. `maxUnanswered` limits the
   * messages in flight, and thus the callbacks that accumulate while the game is suspended.
   * @param {api.ClientOptions & {log: api.Log, scheduleUpdate(): void, maxUnanswered?: number}}
   *   options
   */
  constructor({ log, scheduleUpdate, clock, maxHistory, maxTotalHistory, maxUnanswered = 512 }) {
    this.#pool = new ResendBufferPool(maxHistory, maxTotalHistory);
    this.clock = clock ?? (() => null);
    this.#log = log;
    this.#scheduleUpdate = scheduleUpdate;
    this.#sender = new Sender(maxUnanswered, (session, seq, reason) => {
      if (seq === null) this.#abortSession(session, reason);
      else this.#discardEvent(session, seq, reason);
    });
  }

  get isWelcomed() {
    return this.#sender.isWelcomed;
  }

  get pendingCount() {
    let count = 0;
    for (const session of this.#sessions) count += session.pendingCount;
    return count;
  }

  get droppedCount() {
    return this.#pool.droppedCount;
  }

  get nextTickTime() {
    const { state, nextConnectTime, now } = this.keepalive;
    const connectTime = state === "disconnected" ? nextConnectTime : Infinity;
    return Math.min(now + 1, connectTime, this.#nextRetryTime);
  }

  /**
   * Start a session, or update the open one that has this id. On an error, log it and return a
   * session that ignores its events.
   * @param {api.StartOptions} options
   */
  startSession(options) {
    try {
      if (this.isClosed) throw new TypeError("the client is closed");
      const message = buildStartMessage(options.session ?? generateId(), options);
      const latest = this.#sessions.getLatest(message.session);
      if (!latest || latest.isClosed) return this.addSession(message).handle;
      if (updateStartFlags(latest.startMessage, message)) {
        if (latest.phase !== Phase.WAITING) this.#restartSession(latest);
        this.#scheduleUpdate();
      }
      return latest.handle;
    } catch (error) {
      return this.#rejectStart(`Cannot start a session: ${describeError(error)}`);
    }
  }

  /** Start a session whose id is not open. @param {StartMessage} message */
  addSession(message) {
    const session = this.#createSession(message);
    this.#sessions.add(session);
    this.#restartSession(session);
    this.#scheduleUpdate();
    return session;
  }

  /**
   * Give an event the next `seq` and buffer it. If `buildFields` throws, that `seq` becomes a gap.
   * @param {ClientSession} session @param {string} type @param {() => object} buildFields
   */
  addEvent(session, type, buildFields) {
    const { id } = session;
    if (session.isClosed || session.phase === Phase.REMOVED || this.isClosed) {
      this.#warnThrottled("closed", `Session '${id}' is closed, so its events are ignored`);
      return;
    }
    const seq = session.nextSeq++;
    let message;
    try {
      message = { type, session: id, seq, ...buildFields() };
    } catch (error) {
      this.#discardEvent(session, seq, describeError(error));
      return;
    }
    session.isClosed = type === "end";
    const previousDroppedCount = this.droppedCount;
    const evictedSession = this.#pool.add(session, message);
    if (evictedSession) this.removeSession(evictedSession);
    if (this.droppedCount > previousDroppedCount) {
      this.#warnThrottled(
        "eviction",
        "The resend buffer reached maxHistory or maxTotalHistory, and drops unacknowledged events",
      );
    }
    if (session.phase === Phase.ACTIVE) {
      this.#sender.addSession(session);
      this.#scheduleUpdate();
    }
  }

  /** @param {string | undefined} token @param {number} now */
  handleOpen(token, now) {
    this.keepalive.recordActivity(now);
    this.#sender.handleOpen(token);
    for (const session of this.#sessions) this.#restartSession(session);
  }

  /**
   * Handle a closed connection or a failed attempt. `reason` is logged once per outage.
   * @param {string} reason @param {number} now
   */
  handleDisconnect(reason, now) {
    if (this.#isTokenExpired) {
      this.keepalive.reconnectImmediately();
    } else {
      this.keepalive.recordDisconnect(now);
      if (!this.isOutageLogged) this.#log.warn(`${reason}. The client buffers events and retries.`);
      this.isOutageLogged = true;
    }
    this.#sender.isWelcomed = this.#isCloseRequested = this.#isTokenExpired = false;
  }

  /**
   * Apply a frame from the server. Throws if it is not a JSON array of replies.
   * @param {string} frame @param {number} now
   */
  handleFrame(frame, now) {
    const replies = JSON.parse(frame);
    this.keepalive.recordActivity(now);
    this.#sender.replyCount += replies.length;
    const closedSessions = [];
    for (const reply of replies) {
      if (this.#isCloseRequested) break;
      const session = this.#sessions.getCurrent(reply.session);
      this.#handleReply(reply, session);
      if (session?.isClosed) closedSessions.push(session);
    }
    // After the loop, because an intent may follow the `ack` of `end` in the same frame.
    for (const session of closedSessions) if (!session.pendingCount) this.removeSession(session);
  }

  /**
   * Advance the time, and return the transport's command. Call it again by `nextTickTime`.
   * @param {number} now @returns {"connect" | "close" | null}
   */
  tick(now) {
    // The server's own messages may have been lost with a connection.
    for (const session of this.#removedSessions.splice(0)) session.resetCallbacks();
    if (now >= this.#nextRetryTime) {
      this.#nextRetryTime = Infinity;
      for (const [session, retryTime] of this.#retryTimes) {
        if (retryTime <= now) this.#restartSession(session);
        else this.#nextRetryTime = Math.min(this.#nextRetryTime, retryTime);
      }
    }
    const command = this.#isCloseRequested ? "close" : this.keepalive.tick(now);
    if (command === "ping") this.#sender.queuePing();
    if (command === "close") this.handleDisconnect("The GOALIE server did not answer a ping", now);
    return command === "ping" ? null : command;
  }

  /** Yield the frames to send now. */
  *takeFrames() {
    if (this.keepalive.state === "open") yield* this.#sender.takeFrames();
  }

  /** @param {any} reply @param {ClientSession | undefined} session */
  #handleReply(reply, session) {
    switch (reply.type) {
      case "prediction":
      case "ack":
        this.#sender.inFlightCount--;
        this.keepalive.recordProgress();
        if (session?.hasStarted) session.handleAnswer(reply);
        break;
      case "intent":
      case "struggle":
      case "snapshot":
        if (session?.hasStarted) session.callbacks.handleUpdate(reply);
        break;
      case "started":
        this.#sender.inFlightCount--;
        if (session?.phase !== Phase.STARTING) break;
        session.handleStarted(reply);
        this.#sender.addSession(session);
        break;
      case "error":
        if (reply.session == null) {
          this.#warnThrottled(reply.code, `The server returned an error: ${formatError(reply)}`);
          break;
        }
        this.#sender.inFlightCount--;
        if (session) this.#handleError(reply, session);
        break;
      case "pong":
        this.keepalive.recordProgress();
        break;
      case "welcome":
        this.#handleWelcome(reply);
        break;
      case "notice":
        this.#log.warn(`Server notice: ${formatError(reply)}`);
    }
  }

  /** @param {{protocol: number, limits: {max_frame_bytes?: number}}} welcome */
  #handleWelcome({ protocol, limits }) {
    if (protocol !== PROTOCOL_VERSION) {
      if (!this.#isMismatchLogged) {
        this.#log.error(
          `The GOALIE server uses protocol version ${protocol}, but this client supports only ` +
            `version ${PROTOCOL_VERSION}. Install the client and the server from the same ` +
            "goalie-sdk release",
        );
      }
      this.#isMismatchLogged = this.isOutageLogged = this.#isCloseRequested = true;
      return;
    }
    this.#sender.handleWelcome(limits);
    this.#isMismatchLogged = this.isOutageLogged = false;
    for (const session of this.#sessions) {
      if (session.phase === Phase.START_PENDING) this.#sender.addSession(session);
    }
  }

  /** @param {ErrorReply} error @param {ClientSession} session */
  #handleError(error, session) {
    if (error.retry && error.code === "unauthorized") {
      this.#isTokenExpired = this.#isCloseRequested = true;
    } else if (error.retry || error.code === "unknown_session") {
      // Replies are ordered, so an event's error between `start` and `started` is stale.
      if (session.phase !== (error.seq == null ? Phase.STARTING : Phase.ACTIVE)) return;
      if (error.retry) this.#scheduleRetry(error, session);
      else this.#restartSession(session);
    } else if (error.seq == null || error.code === "forbidden") {
      this.#abortSession(session, formatError(error));
    } else {
      this.#discardEvent(session, error.seq, error.message);
    }
  }

  /** @param {ErrorReply} error @param {ClientSession} session */
  #scheduleRetry(error, session) {
    this.#warnThrottled(error.code, `${formatError(error)}. The client retries after a backoff.`);
    const retryTime = this.keepalive.now + computeBackoffS(session.retryCount++);
    session.phase = Phase.WAITING;
    this.#retryTimes.set(session, retryTime);
    this.#nextRetryTime = Math.min(this.#nextRetryTime, retryTime);
  }

  /** @param {StartMessage} message */
  #createSession(message) {
    return new ClientSession(message, this.#log, (session) => new Session(this, session));
  }

  /** Log `errorText` and return a session that ignores its events. @param {string} errorText */
  #rejectStart(errorText) {
    this.#log.error(errorText);
    const session = this.#createSession(buildStartMessage("invalid", {}));
    session.phase = Phase.REMOVED;
    return session.handle;
  }

  /** Queue the `start`, unless an earlier session has the id. @param {ClientSession} session */
  #restartSession(session) {
    if (this.#sessions.getCurrent(session.id) !== session) return;
    session.phase = Phase.START_PENDING;
    this.#retryTimes.delete(session);
    this.#sender.addSession(session);
  }

  /** @param {ClientSession} session @param {number} seq @param {string} reason */
  #discardEvent(session, seq, reason) {
    this.#log.error(`Event ${seq} of session '${session.id}' is discarded: ${reason}`);
    this.#pool.discard(session, seq);
  }

  /** @param {ClientSession} session @param {string} reason */
  #abortSession(session, reason) {
    this.#log.error(`Session '${session.id}' is aborted: ${reason}`);
    this.removeSession(session);
  }

  /** Discard a session and its events, without ending it. @param {ClientSession} session */
  removeSession(session) {
    const wasCurrent = this.#sessions.getCurrent(session.id) === session;
    if (session.callbacks.hasReceivedUpdate) this.#removedSessions.push(session);
    session.phase = Phase.REMOVED;
    this.#sessions.remove(session);
    this.#pool.clear(session);
    this.#sender.removeSession(session);
    this.#retryTimes.delete(session);
    const successor = this.#sessions.getCurrent(session.id);
    if (wasCurrent && successor) this.#restartSession(successor);
  }

  /**
   * Log at most one warning per `key` in `WARNING_INTERVAL_S`.
   * @param {string} key @param {string} text
   */
  #warnThrottled(key, text) {
    const { now } = this.keepalive;
    if (now - (this.#lastWarningTimes.get(key) ?? -Infinity) < WARNING_INTERVAL_S) return;
    this.#lastWarningTimes.set(key, now);
    this.#log.warn(text);
  }
}

/** @param {ErrorReply} error */
function formatError({ message, code }) {
  return `${message} (${code})`;
}
