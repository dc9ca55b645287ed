// The persistent queue in browsers: one IndexedDB database, which all tabs of an origin share. Each
// stream's key names the runtime that created it, and a tab uses only the streams whose owner's Web
// Lock it holds: its own, and those of the runtimes that had exited when it loaded.

import { generateId } from "../../validation.js";

/** @import { QueueRow, QueueStore } from "./event-queue.js" */

const OBJECT_STORE = "goalie_queue";

/** @implements {QueueStore} */
export class IndexedDbStore {
  owner = generateId();
  #database;
  /** Resolved by `close`, which releases the locks. @type {PromiseWithResolvers<void>} */
  #closed = Promise.withResolvers();

  /** @param {string} name */
  static async open(name) {
    if (!navigator.locks) throw new TypeError("it needs a page on https or localhost");
    const request = indexedDB.open(name, 1);
    request.onupgradeneeded = () =>
      request.result.createObjectStore(OBJECT_STORE, { keyPath: ["stream", "seq"] });
    await new Promise((resolve, reject) => {
      request.onsuccess = resolve;
      request.onerror = () => reject(request.error);
    });
    return new IndexedDbStore(request.result);
  }

  /** @param {IDBDatabase} database */
  constructor(database) {
    this.#database = database;
    database.onversionchange = () => database.close(); // so that `deleteDatabase` is not blocked
  }

  /** One tab at a time adopts streams, so that those of one session id stay in one tab. */
  readRows() {
    return navigator.locks.request(`goalie ${this.#database.name}`, async () => {
      /** @param {string} stream */
      const getOwner = (stream) => stream.split(" ")[1];
      /** @type {[string, number][]} */
      const keys = await this.#runTransaction("readonly", (store) => store.getAllKeys());
      const owners = new Set([this.owner, ...keys.map(([stream]) => getOwner(stream))]);
      for (const owner of owners) if (!(await this.#tryLock(owner))) owners.delete(owner);
      /** @type {QueueRow[]} */
      const rows = await this.#runTransaction("readonly", (store) => store.getAll());
      return rows.filter(({ stream }) => owners.has(getOwner(stream)));
    });
  }

  /** @type {QueueStore["putRow"]} */
  putRow(row, isDurable) {
    return this.#runTransaction("readwrite", (store) => store.put(row), isDurable);
  }

  /** @type {QueueStore["deleteRows"]} */
  deleteRows(stream, firstSeq, lastSeq) {
    const range = IDBKeyRange.bound([stream, firstSeq], [stream, lastSeq]);
    return this.#runTransaction("readwrite", (store) => store.delete(range));
  }

  async close() {
    this.#database.close();
    this.#closed.resolve();
  }

  /** Take a lock until `close`, unless it is held. @param {string} owner */
  #tryLock(owner) {
    return new Promise((resolve, reject) => {
      const name = `goalie ${this.#database.name} ${owner}`;
      const request = navigator.locks.request(name, { ifAvailable: true }, (lock) => {
        resolve(lock !== null);
        return lock && this.#closed.promise;
      });
      request.catch(reject);
    });
  }

  /**
   * Commit one request. Transactions are applied in the order of these calls.
   * @param {IDBTransactionMode} mode @param {(store: IDBObjectStore) => IDBRequest} createRequest
   * @returns {Promise<any>}
   */
  #runTransaction(mode, createRequest, isDurable = false) {
    return new Promise((resolve, reject) => {
      const durability = isDurable ? "strict" : "relaxed";
      const transaction = this.#database.transaction(OBJECT_STORE, mode, { durability });
      const request = createRequest(transaction.objectStore(OBJECT_STORE));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
      transaction.commit(); // now, so that a closing page's last events are stored
    });
  }
}
