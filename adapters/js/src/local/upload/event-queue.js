// The events that await the recording server: in memory, and optionally in a persistent store.
//
// A stream is one session's events in one run of the game. It is stored as a header row and a row
// for each event. An event is always sent with its `seq` plus the header's `seqOffset`, which is
// stored before the first send, so that a server recognizes a resend after any restart.

import { describeError } from "../../errors.js";
import { countUtf8Bytes } from "../../sender.js";
import { buildStartMessage, validateProps } from "../../validation.js";

/** @import { Log } from "../../types.js" */
/** @import { StartMessage } from "../../validation.js" */
/** @typedef {{stream: string, seq: number, json: string}} QueueRow */
/**
 * @typedef {object} QueueStore
 * @property {string} owner The suffix of new streams' keys.
 * @property {() => Promise<QueueRow[]>} readRows Sorted by `stream` and `seq`.
 * @property {(row: QueueRow, isDurable: boolean) => Promise<void>} putRow
 * @property {(stream: string, firstSeq: number, lastSeq: number) => Promise<void>} deleteRows
 * @property {() => Promise<void>} close
 */

const FORMAT_VERSION = 1;
const HEADER_SEQ = -1;
const ROW_OVERHEAD_BYTES = 64;
const EVICTION_TARGET = 15 / 16; // of the limit, so that one deletion serves many later events

export class EventStream {
  /** The unacknowledged events, in order. @type {QueueRow[]} */
  rows = [];
  /** How many of the first `rows` are being sent. They are not evicted. */
  sendingCount = 0;
  /** Whether the game may add events. */
  isOpen = true;
  /** Whether the store has the header, without which it ignores the events. */
  isStored = false;
  /** How many events of other runs the server has under this id. @type {number | null} */
  seqOffset = null;

  /** @param {string} key @param {StartMessage} start @param {number} firstSeq */
  constructor(key, start, firstSeq) {
    this.key = key;
    this.start = start;
    this.firstSeq = firstSeq;
    this.headerBytes = countRowBytes(this.buildHeader(null));
  }

  /** @param {number | null} seqOffset @returns {QueueRow} */
  buildHeader(seqOffset) {
    const { key, start, firstSeq } = this;
    const json = JSON.stringify({ format: FORMAT_VERSION, start, firstSeq, seqOffset });
    return { stream: key, seq: HEADER_SEQ, json };
  }
}

export class EventQueue {
  /** Oldest first. @type {Set<EventStream>} */
  streams = new Set();
  droppedCount = 0;
  /** @type {QueueStore | null} */
  #store = null;
  /** @type {Promise<unknown>} */
  #lastWrite = Promise.resolve();
  #usedBytes = 0;
  #nextStreamNumber = 0;
  #hasLoggedWriteFailure = false;
  #maxBytes;
  #log;

  /** @param {Log} log */
  constructor(log, maxBytes = 16 << 20) {
    if (!(maxBytes >= 1)) throw new TypeError(`maxQueueBytes must be at least 1, got ${maxBytes}.`);
    this.#maxBytes = maxBytes;
    this.#log = log;
  }

  /** Load the streams of earlier runs, and store later ones. @param {QueueStore} store */
  async attachStore(store) {
    const rows = await store.readRows();
    this.#store = store;
    for (const [key, streamRows] of Map.groupBy(rows, (row) => row.stream)) {
      this.#nextStreamNumber = parseInt(key) + 1 || this.#nextStreamNumber;
      try {
        this.#loadStream(key, streamRows);
      } catch (error) {
        this.#log.warn(`A damaged session is deleted from the queue: ${describeError(error)}`);
        this.#deleteStoredStream({ key });
      }
    }
    this.#evictEvents();
  }

  /** @param {StartMessage} start @param {number} firstSeq */
  openStream(start, firstSeq) {
    const number = String(this.#nextStreamNumber++).padStart(12, "0");
    const stream = new EventStream(`${number} ${this.#store?.owner}`, start, firstSeq);
    this.#addStream(stream);
    this.#write((store) => store.putRow(stream.buildHeader(null), false)).then((isStored) => {
      stream.isStored = isStored;
    });
    return stream;
  }

  /** @param {EventStream} stream @param {number} seq @param {object} event */
  addEvent(stream, seq, event) {
    const row = { stream: stream.key, seq, json: JSON.stringify(event) };
    stream.rows.push(row);
    this.#usedBytes += countRowBytes(row);
    this.#write((store) => store.putRow(row, false));
    this.#evictEvents();
  }

  /**
   * Store and set `stream.seqOffset`. If that fails, delete the stored stream instead, since a
   * later run would record its events again.
   * @param {EventStream} stream @param {number} seqOffset @returns Whether the stream may be sent.
   */
  async storeSeqOffset(stream, seqOffset) {
    const isSafe =
      (await this.#write((store) => store.putRow(stream.buildHeader(seqOffset), true))) ||
      (await this.#deleteStoredStream(stream)) ||
      !stream.isStored;
    if (isSafe) stream.seqOffset = seqOffset;
    return isSafe;
  }

  /** @param {EventStream} stream @param {number} index @param {number} count */
  removeEvents(stream, index, count) {
    const rows = stream.rows.splice(index, count);
    if (!rows.length) return;
    for (const row of rows) this.#usedBytes -= countRowBytes(row);
    this.#write((store) => store.deleteRows(stream.key, rows[0].seq, rows[rows.length - 1].seq));
  }

  /** @param {EventStream} stream */
  removeStream(stream) {
    if (!this.streams.delete(stream)) return;
    for (const row of stream.rows.splice(0)) this.#usedBytes -= countRowBytes(row);
    this.#usedBytes -= stream.headerBytes;
    this.#deleteStoredStream(stream);
  }

  /** Resolves once the store has applied every earlier change. */
  async flush() {
    await this.#lastWrite;
  }

  async close() {
    await this.flush();
    const closing = this.#write((store) => store.close());
    this.#store = null;
    await closing;
  }

  /** @param {EventStream} stream */
  #addStream(stream) {
    this.streams.add(stream);
    this.#usedBytes += stream.headerBytes;
  }

  /** @param {string} key @param {QueueRow[]} rows */
  #loadStream(key, [headerRow, ...rows]) {
    const { format, start, firstSeq, seqOffset } = JSON.parse(headerRow.json);
    if (format !== FORMAT_VERSION) throw new TypeError(`it has format ${format}`);
    const stream = new EventStream(key, buildStartMessage(start.session, start), firstSeq);
    for (const row of rows) decodeEvent(row);
    Object.assign(stream, { rows, seqOffset, isOpen: false, isStored: true });
    this.#addStream(stream);
    for (const row of rows) this.#usedBytes += countRowBytes(row);
    if (!rows.length) this.removeStream(stream);
  }

  /** @param {{key: string}} stream */
  #deleteStoredStream({ key }) {
    return this.#write((store) => store.deleteRows(key, HEADER_SEQ, Number.MAX_SAFE_INTEGER));
  }

  #evictEvents() {
    if (this.#usedBytes <= this.#maxBytes) return;
    if (!this.droppedCount) {
      this.#log.warn(`The queue reached maxQueueBytes=${this.#maxBytes}, and drops old events`);
    }
    for (const stream of this.streams) {
      let excessBytes = this.#usedBytes - this.#maxBytes * EVICTION_TARGET;
      if (excessBytes <= 0) return;
      const { rows, sendingCount } = stream;
      let end = sendingCount;
      while (end < rows.length && excessBytes > 0) excessBytes -= countRowBytes(rows[end++]);
      this.removeEvents(stream, sendingCount, end - sendingCount);
      this.droppedCount += end - sendingCount;
      if (!stream.isOpen && !rows.length) this.removeStream(stream);
    }
  }

  /**
   * Change the store, if there is one. After a failure, the events are still in memory.
   * @param {(store: QueueStore) => Promise<void>} change @returns Whether it was applied.
   */
  async #write(change) {
    if (!this.#store) return false;
    const write = change(this.#store).then(
      () => true,
      (error) => {
        const warning = `Cannot write the queue, so events may be lost: ${describeError(error)}`;
        if (!this.#hasLoggedWriteFailure) this.#log.warn(warning);
        this.#hasLoggedWriteFailure = true;
        return false;
      },
    );
    this.#lastWrite = write;
    return write;
  }
}

/** The event's wire fields, but for `session` and `seq`. @param {QueueRow} row */
export function decodeEvent({ json }) {
  const event = JSON.parse(json);
  return { ...event, props: validateProps(event.props, "props") };
}

/** @param {QueueRow} row */
function countRowBytes({ json }) {
  return countUtf8Bytes(json) + ROW_OVERHEAD_BYTES;
}
