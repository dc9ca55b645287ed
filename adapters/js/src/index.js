// The package's entry point: the game-facing client. types.d.ts documents it.

import { addLogPrefix } from "./errors.js";
import { ClientStateMachine } from "./state-machine.js";
import { DEFAULT_URL, Transport, getMonotonicTimeS } from "./transport.js";

/** @import * as api from "./types.js" */

/** @implements {api.Client} */
export class Client {
  #stateMachine;
  /** @type {Transport} */
  #transport;

  /** @param {string} url @param {api.ClientOptions} options */
  constructor(url = DEFAULT_URL, options = {}) {
    const { log = console, clock = getMonotonicTimeS } = options;
    const prefixedLog = addLogPrefix(log);
    this.#stateMachine = new ClientStateMachine({
      ...options,
      clock,
      log: prefixedLog,
      scheduleUpdate: () => this.#transport.scheduleUpdate(),
    });
    this.#transport = new Transport(url, this.#stateMachine, prefixedLog, options);
    this.#transport.scheduleUpdate();
  }

  get connected() {
    return this.#stateMachine.isWelcomed && !this.#stateMachine.isClosed;
  }

  get pending() {
    return this.#stateMachine.pendingCount;
  }

  get dropped() {
    return this.#stateMachine.droppedCount;
  }

  /** @type {api.Client["start"]} */
  start(options) {
    const startOptions = typeof options === "string" ? { session: options } : (options ?? {});
    return this.#stateMachine.startSession(startOptions);
  }

  /** @type {api.Client["close"]} */
  close({ timeoutS = 5 } = {}) {
    return this.#transport.close(timeoutS);
  }
}
