// The persistent queue in Node: one SQLite file, which one runtime locks until it closes or exits.

/** @import { QueueRow, QueueStore } from "./event-queue.js" */

/** @implements {QueueStore} */
export class SqliteStore {
  owner = "";
  #database;
  #insert;
  #delete;

  /** @param {string} path */
  constructor(path) {
    // An `import` of a built-in module would break browser bundles.
    const { getBuiltinModule } = /** @type {any} */ (globalThis).process;
    const fs = getBuiltinModule("node:fs");
    fs.mkdirSync(getBuiltinModule("node:path").dirname(path), { recursive: true });
    if (!fs.existsSync(path)) fs.writeFileSync(path, "", { flag: "a", mode: 0o600 });
    const database = new (getBuiltinModule("node:sqlite").DatabaseSync)(path);
    try {
      database.exec(`
        PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 256; PRAGMA secure_delete = ON;
        CREATE TABLE IF NOT EXISTS goalie_queue (
          stream TEXT, seq INTEGER, json TEXT, PRIMARY KEY (stream, seq)) WITHOUT ROWID`);
      this.#insert = database.prepare("REPLACE INTO goalie_queue VALUES (?, ?, ?)");
      this.#delete = database.prepare(
        "DELETE FROM goalie_queue WHERE stream = ? AND seq BETWEEN ? AND ?",
      );
    } catch (error) {
      database.close();
      throw error;
    }
    this.#database = database;
  }

  /** @returns {Promise<QueueRow[]>} */
  async readRows() {
    return this.#database.prepare("SELECT * FROM goalie_queue ORDER BY stream, seq").all();
  }

  /** @type {QueueStore["putRow"]} */
  async putRow({ stream, seq, json }, isDurable) {
    this.#insert.run(stream, seq, json);
    if (isDurable) this.#database.exec("PRAGMA wal_checkpoint"); // it calls fsync
  }

  /** @type {QueueStore["deleteRows"]} */
  async deleteRows(stream, firstSeq, lastSeq) {
    this.#delete.run(stream, firstSeq, lastSeq);
  }

  async close() {
    this.#database.close();
  }
}
