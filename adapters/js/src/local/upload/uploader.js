// Uploads an `EventQueue` through the ordinary protocol, and ignores the server's predictions. The
// streams of one session id are uploaded one at a time, oldest first.

import { describeError } from "../../errors.js";
import { Phase } from "../../sessions.js";
import { ClientStateMachine } from "../../state-machine.js";
import { Transport } from "../../transport.js";
import { EventQueue, decodeEvent } from "./event-queue.js";
import { IndexedDbStore } from "./indexeddb-store.js";
import { SqliteStore } from "./sqlite-store.js";

/** @import { LocalOptions } from "../types.js" */
/** @import { ClientSession } from "../../sessions.js" */
/** @import { Log } from "../../types.js" */
/** @import { StartMessage } from "../../validation.js" */
/** @import { EventStream, QueueStore } from "./event-queue.js" */
/** @typedef {{session: ClientSession, isStoringOffset: boolean}} Upload */

const MAX_CLOSED_STREAM_UPLOADS = 8; // bounds the number of concurrent uploads of a backlog
const MAX_SENDING_EVENTS = 256; // of one stream

export class Uploader extends ClientStateMachine {
  /** @type {Map<EventStream, Upload>} */
  #uploads = new Map();
  /** The session ids whose upload failed. The next run retries them. @type {Set<string>} */
  #deferredIds = new Set();
  #hasStreamChanges = true;
  #queue;
  /** @type {Transport} */
  #transport;

  /** @param {string} url @param {Log} log @param {LocalOptions} options */
  static async open(url, log, options) {
    const { queue: name } = options;
    if (name != null && typeof name !== "string") {
      throw new TypeError(`queue must be a database name or a file path, got ${name}.`);
    }
    const uploader = new Uploader(url, log, options);
    /** @type {QueueStore | undefined} */
    let store;
    try {
      if (name) store = await openStore(name);
      if (store) await uploader.#queue.attachStore(store);
    } catch (error) {
      log.warn(`Cannot use queue '${name}', so events stay in memory: ${describeError(error)}`);
      await store?.close();
    }
    uploader.#transport.scheduleUpdate();
    return uploader;
  }

  /** @param {string} url @param {Log} log @param {LocalOptions} options */
  constructor(url, log, options) {
    // With twice the unacknowledged events, a resend buffer evicts only acknowledged ones.
    const limits = { maxHistory: 2 * MAX_SENDING_EVENTS, maxTotalHistory: Infinity };
    super({ ...limits, log, scheduleUpdate: () => this.#transport.scheduleUpdate() });
    this.#queue = new EventQueue(log, options.maxQueueBytes);
    this.#transport = new Transport(url, this, log, options);
  }

  get isConnected() {
    return this.isWelcomed && !this.isClosed;
  }

  get pendingCount() {
    let count = 0;
    for (const { start, rows } of this.#queue.streams) {
      if (!this.#deferredIds.has(start.session)) count += rows.length;
    }
    return count;
  }

  get droppedCount() {
    return this.#queue.droppedCount;
  }

  /** @param {StartMessage} start @param {number} firstSeq */
  openStream(start, firstSeq) {
    this.#hasStreamChanges = true;
    return this.#queue.openStream({ ...start, distribution: false }, firstSeq);
  }

  /** @param {EventStream} stream @param {number} seq @param {{type: string}} event */
  queueEvent(stream, seq, event) {
    stream.isOpen = event.type !== "end";
    this.#queue.addEvent(stream, seq, event);
    if (this.isWelcomed) this.#transport.scheduleUpdate();
  }

  /** Delete the events that the server does not have. @param {EventStream} stream */
  discardStream(stream) {
    this.#queue.removeStream(stream);
    this.#stopUpload(stream);
  }

  flush() {
    return this.#queue.flush();
  }

  /** @param {number} timeoutS */
  async close(timeoutS) {
    await this.#transport.close(timeoutS);
    for (const stream of this.#queue.streams) {
      if (!stream.rows.length) this.#queue.removeStream(stream);
    }
    await this.#queue.close();
  }

  /** @param {number} now */
  tick(now) {
    for (const [stream, upload] of this.#uploads) this.#advanceUpload(stream, upload);
    if (this.#hasStreamChanges && this.isWelcomed) this.#startUploads();
    return super.tick(now);
  }

  #startUploads() {
    this.#hasStreamChanges = false;
    const busyIds = new Set(this.#deferredIds);
    let closedCount = 0;
    for (const stream of this.#queue.streams) {
      if (busyIds.has(stream.start.session)) continue;
      busyIds.add(stream.start.session);
      if (!stream.isOpen && ++closedCount > MAX_CLOSED_STREAM_UPLOADS) continue;
      if (this.#uploads.has(stream)) continue;
      const start = { ...stream.start, local: true }; // so that the server assigns no arm
      this.#uploads.set(stream, { session: this.addSession(start), isStoringOffset: false });
    }
  }

  /** @param {EventStream} stream @param {Upload} upload */
  #advanceUpload(stream, upload) {
    const { session } = upload;
    if (stream.seqOffset !== null) this.#removeAnsweredEvents(stream, session, stream.seqOffset);
    if (!stream.isOpen && !stream.rows.length) this.discardStream(stream);
    else if (session.phase === Phase.REMOVED) this.#deferUpload(stream);
    else if (session.phase !== Phase.ACTIVE) return;
    else if (stream.seqOffset !== null) this.#sendEvents(stream, session, stream.seqOffset);
    else if (!upload.isStoringOffset) this.#storeSeqOffset(stream, upload);
  }

  /** @param {EventStream} stream @param {Upload} upload */
  async #storeSeqOffset(stream, upload) {
    upload.isStoringOffset = true;
    const seqOffset = Math.max(0, upload.session.serverNextSeq - stream.firstSeq);
    if (!(await this.#queue.storeSeqOffset(stream, seqOffset))) this.#deferUpload(stream);
    this.#transport.scheduleUpdate();
  }

  /** @param {EventStream} stream @param {ClientSession} session @param {number} seqOffset */
  #removeAnsweredEvents(stream, session, seqOffset) {
    const { rows } = stream;
    const endSeq = session.resendBuffer.firstUnacknowledgedSeq - seqOffset;
    // An event that the server rejects as invalid is not pending, and is never acknowledged.
    let count = session.phase === Phase.ACTIVE && !session.pendingCount ? stream.sendingCount : 0;
    while (count < rows.length && rows[count].seq < endSeq) count++;
    this.#queue.removeEvents(stream, 0, count);
    stream.sendingCount = Math.max(0, stream.sendingCount - count);
  }

  /** @param {EventStream} stream @param {ClientSession} session @param {number} seqOffset */
  #sendEvents(stream, session, seqOffset) {
    for (const row of stream.rows.slice(stream.sendingCount, MAX_SENDING_EVENTS)) {
      const event = decodeEvent(row);
      session.nextSeq = row.seq + seqOffset;
      this.addEvent(session, event.type, () => event);
      stream.sendingCount++;
    }
  }

  /** @param {EventStream} stream */
  #deferUpload(stream) {
    this.#deferredIds.add(stream.start.session);
    this.#stopUpload(stream);
  }

  /** @param {EventStream} stream */
  #stopUpload(stream) {
    const session = this.#uploads.get(stream)?.session;
    if (session && session.phase !== Phase.REMOVED) this.removeSession(session);
    this.#uploads.delete(stream);
    stream.sendingCount = 0;
    this.#hasStreamChanges = true;
  }
}

/** @param {string} name @returns {Promise<QueueStore>} */
async function openStore(name) {
  return globalThis.indexedDB ? IndexedDbStore.open(name) : new SqliteStore(name);
}
