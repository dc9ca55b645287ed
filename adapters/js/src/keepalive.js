// Decides when to connect, ping and time out. All times are in seconds, and `now` is an argument.

const INITIAL_BACKOFF_S = 0.25;
const MAX_BACKOFF_S = 10;
const PING_INTERVAL_S = 15;
const PONG_TIMEOUT_S = 30;
const MAX_TICK_INTERVAL_S = 5; // a longer interval means that the game was suspended

/**
 * Exponential backoff with jitter, after `failureCount` earlier consecutive failures.
 * @param {number} failureCount
 */
export function computeBackoffS(failureCount) {
  return Math.min(INITIAL_BACKOFF_S * 2 ** failureCount, MAX_BACKOFF_S) * (0.5 + Math.random() / 2);
}

export class Keepalive {
  /** @type {"disconnected" | "connecting" | "open"} */
  state = "disconnected";
  nextConnectTime = 0;
  /** The time of the latest tick or activity. */
  now = 0;
  /** Consecutive connections that ended without an answer or a pong. */
  #failureCount = 0;
  #lastActivityTime = 0;
  /** When the outstanding ping was sent. @type {number | null} */
  #pingTime = null;

  /** Record that the connection opened or delivered a frame. @param {number} now */
  recordActivity(now) {
    this.state = "open";
    this.now = this.#lastActivityTime = now;
    this.#pingTime = null;
  }

  /** Record an answer or a pong, so that the next backoff is the initial one. */
  recordProgress() {
    this.#failureCount = 0;
  }

  /** Record that the connection closed or could not be opened. @param {number} now */
  recordDisconnect(now) {
    this.state = "disconnected";
    this.nextConnectTime = now + computeBackoffS(this.#failureCount++);
  }

  /** Record that the client closes a working connection, which is no failure. */
  reconnectImmediately() {
    this.state = "disconnected";
    this.resetBackoff();
  }

  /** Allow the next connection attempt immediately. */
  resetBackoff() {
    this.nextConnectTime = this.#failureCount = 0;
  }

  /**
   * Return the command that is due, or null. Call it at least once a second.
   * @param {number} now
   */
  tick(now) {
    const wasSuspended = now - this.now > MAX_TICK_INTERVAL_S;
    this.now = now;
    if (this.state === "disconnected" && now >= this.nextConnectTime) {
      this.state = "connecting";
      return "connect";
    }
    if (this.state !== "open" || now - this.#lastActivityTime < PING_INTERVAL_S) return null;
    if (this.#pingTime === null) {
      this.#pingTime = now;
      return "ping";
    }
    if (wasSuspended) this.#pingTime = now;
    return now - this.#pingTime >= PONG_TIMEOUT_S ? "close" : null;
  }
}
