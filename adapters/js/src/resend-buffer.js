// The events that the client retains for resending, and their eviction at the limits.

/** @import { ClientSession } from "./sessions.js" */
/** @import { EventMessage } from "./validation.js" */

/** In eviction order. `GOAL` covers `achieved`, `abandoned` and `candidates`. */
export const EventKind = Object.freeze({ ACTION: 0, GOAL: 1, END: 2 });

/** An entry of one session's `ResendBuffer`, and a node of one `EvictionQueue`. */
export class BufferedEvent {
  /** @type {BufferedEvent | null} */
  previous = null;
  /** @type {BufferedEvent | null} */
  next = null;

  /** @param {ClientSession} session @param {EventMessage} message */
  constructor(session, message) {
    this.session = session;
    this.message = message;
  }

  get kind() {
    const { type } = this.message;
    if (type === "action") return EventKind.ACTION;
    return type === "end" ? EventKind.END : EventKind.GOAL;
  }

  get isAcknowledged() {
    return this.message.seq < this.session.resendBuffer.firstUnacknowledgedSeq;
  }
}

/** Events sorted by `seq`. Removing the first takes amortized constant time. */
class SortedEvents {
  /** The slots before `#startIndex` are vacant. @type {(BufferedEvent | undefined)[]} */
  #slots = [];
  #startIndex = 0;

  get length() {
    return this.#slots.length - this.#startIndex;
  }

  get lastSeq() {
    return this.#getSeq(this.length - 1);
  }

  /** @param {number} index */
  at(index) {
    return this.#slots[this.#startIndex + index];
  }

  /** @param {BufferedEvent} event */
  push(event) {
    this.#slots.push(event);
  }

  /** The index of the first event at or after `seq`, or `length`. @param {number} seq */
  findIndex(seq) {
    let low = 0;
    let high = this.length;
    if (this.#getSeq(high - 1) < seq) return high;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#getSeq(middle) < seq) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** @param {BufferedEvent} event */
  remove(event) {
    if (event !== this.at(0)) {
      this.#slots.splice(this.#startIndex + this.findIndex(event.message.seq), 1);
      return;
    }
    this.#slots[this.#startIndex++] = undefined;
    if (this.#startIndex > this.length / 16) {
      this.#slots.splice(0, this.#startIndex);
      this.#startIndex = 0;
    }
  }

  /** @param {number} index */
  #getSeq(index) {
    return index < 0 ? -1 : /** @type {BufferedEvent} */ (this.at(index)).message.seq;
  }
}

/** One session's events. Their `seq` values increase, and may have gaps. */
export class ResendBuffer {
  /** Some server has acknowledged every event below this `seq`. */
  firstUnacknowledgedSeq = 0;
  #eventsByKind = [new SortedEvents(), new SortedEvents(), new SortedEvents()];

  get length() {
    const [actions, goals, ends] = this.#eventsByKind;
    return actions.length + goals.length + ends.length;
  }

  /** The highest `seq`, or -1 if the buffer is empty. */
  get lastSeq() {
    return Math.max(...this.#eventsByKind.map((events) => events.lastSeq));
  }

  get goalCount() {
    return this.#eventsByKind[EventKind.GOAL].length;
  }

  /** @param {BufferedEvent} event */
  add(event) {
    this.#eventsByKind[event.kind].push(event);
  }

  /** @param {BufferedEvent} event */
  remove(event) {
    this.#eventsByKind[event.kind].remove(event);
  }

  /** @param {number} kind */
  getOldest(kind) {
    return this.#eventsByKind[kind].at(0) ?? null;
  }

  /** @param {number} seq */
  countEventsFrom(seq) {
    let count = 0;
    for (const events of this.#eventsByKind) count += events.length - events.findIndex(seq);
    return count;
  }

  /** The first `limit` events at or after `seq`, in order. @param {number} seq */
  getEventsFrom(seq, limit = Infinity) {
    const indices = this.#eventsByKind.map((events) => events.findIndex(seq));
    const merged = [];
    while (merged.length < limit) {
      let earliest;
      for (let kind = 0; kind < indices.length; kind++) {
        const event = this.#eventsByKind[kind].at(indices[kind]);
        if (event && (!earliest || event.message.seq < earliest.message.seq)) earliest = event;
      }
      if (!earliest) break;
      indices[earliest.kind]++;
      merged.push(earliest);
    }
    return merged;
  }
}

/** All sessions' events of one kind, oldest first: a doubly linked list. */
class EvictionQueue {
  length = 0;
  /** @type {BufferedEvent | null} */
  first = null;
  /** @type {BufferedEvent | null} */
  #last = null;

  /** @param {BufferedEvent} event */
  push(event) {
    event.previous = this.#last;
    if (this.#last) this.#last.next = event;
    else this.first = event;
    this.#last = event;
    this.length++;
  }

  /** @param {BufferedEvent} event */
  remove(event) {
    const { previous, next } = event;
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.#last = previous;
    event.previous = event.next = null;
    this.length--;
  }
}

/** Enforces `maxHistory` on each resend buffer and `maxTotalHistory` on their sum. */
export class ResendBufferPool {
  /** How many events were evicted before any server had acknowledged them. */
  droppedCount = 0;
  #queuesByKind = [new EvictionQueue(), new EvictionQueue(), new EvictionQueue()];
  #maxHistory;
  #maxTotalHistory;

  constructor(maxHistory = 10_000, maxTotalHistory = 100_000) {
    if (!(maxHistory >= 1 && maxTotalHistory >= 1)) {
      throw new TypeError(
        "maxHistory and maxTotalHistory must be at least 1, got " +
          `maxHistory=${maxHistory}, maxTotalHistory=${maxTotalHistory}.`,
      );
    }
    this.#maxHistory = maxHistory;
    this.#maxTotalHistory = maxTotalHistory;
  }

  /**
   * Buffer `message`, and evict one event if that exceeds a limit.
   * @param {ClientSession} session @param {EventMessage} message
   * @returns {ClientSession | null} The session whose `end` was evicted, for the caller to remove.
   */
  add(session, message) {
    const buffer = session.resendBuffer;
    const event = new BufferedEvent(session, message);
    buffer.add(event);
    this.#queuesByKind[event.kind].push(event);

    const [actions, goals, ends] = this.#queuesByKind;
    let evicted = null;
    if (buffer.length > this.#maxHistory) {
      const [action, goal] = [buffer.getOldest(EventKind.ACTION), buffer.getOldest(EventKind.GOAL)];
      evicted = selectEviction(action, goal, buffer.goalCount, this.#maxHistory);
    } else if (actions.length + goals.length + ends.length > this.#maxTotalHistory) {
      evicted = selectEviction(actions.first, goals.first, goals.length, this.#maxTotalHistory);
      evicted ??= ends.first;
    }
    if (!evicted) return null;
    this.#remove(evicted);
    if (!evicted.isAcknowledged) this.droppedCount++;
    return evicted.kind === EventKind.END ? evicted.session : null;
  }

  /**
   * Remove an event that no server will accept, if it is buffered.
   * @param {ClientSession} session @param {number} seq
   */
  discard(session, seq) {
    const [event] = session.resendBuffer.getEventsFrom(seq, 1);
    if (event?.message.seq === seq) this.#remove(event);
  }

  /** @param {ClientSession} session */
  clear(session) {
    for (const event of session.resendBuffer.getEventsFrom(0)) this.#remove(event);
  }

  /** @param {BufferedEvent} event */
  #remove(event) {
    event.session.resendBuffer.remove(event);
    this.#queuesByKind[event.kind].remove(event);
  }
}

/**
 * Choose between the oldest action and the oldest goal event. Actions are evicted first, unless
 * acknowledged goal events fill half of `limit`: they would otherwise displace each new action.
 * @param {BufferedEvent | null} action @param {BufferedEvent | null} goal
 * @param {number} goalCount @param {number} limit
 */
function selectEviction(action, goal, goalCount, limit) {
  if (!action) return goal;
  return goalCount > limit / 2 && goal?.isAcknowledged && !action.isAcknowledged ? goal : action;
}
