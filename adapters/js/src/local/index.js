// The entry point `goalie-sdk/local`: a model that runs inside the game. types.d.ts documents it.

import { addLogPrefix, describeError } from "../errors.js";
import { getMonotonicTimeS } from "../transport.js";
import { buildStartMessage, generateId, updateStartFlags } from "../validation.js";
import { Holdout } from "./holdout.js";
import { ModelError } from "./pipeline/model-file.js";
import { Model, summarizeError } from "./pipeline/model.js";
import { decodeSavedState } from "./saved-state.js";
import { LocalSession } from "./session.js";
import { TaskQueue } from "./task-queue.js";
import { Uploader } from "./upload/uploader.js";

/** @import * as api from "./types.js" */
/** @import { GameEvent } from "./pipeline/pipeline-session.js" */
/** @import { LocalHost } from "./session.js" */

/** @implements {api.LocalRuntime} */
export class LocalRuntime {
  /** @type {string | null} */
  error = null;
  /** @type {Map<string, LocalSession>} */
  #openSessions = new Map();
  #tasks = new TaskQueue();
  /** @type {LocalHost} */
  #host;
  #holdout;
  /** @type {Uploader | null} */
  #uploader = null;
  /** Set by `close`. @type {Promise<void> | undefined} */
  #closed;
  #hasLoggedTaskFailure = false;

  /** @type {typeof api.LocalRuntime.load} */
  static async load(modelBytes, options = {}) {
    const runtime = new LocalRuntime(options);
    const host = runtime.#host;
    if (options.url) runtime.#uploader = await Uploader.open(options.url, host.log, options);
    try {
      host.model = await Model.load(modelBytes, /** @type {any} */ (options.onnxruntime));
    } catch (error) {
      const prefix = error instanceof ModelError ? "The model" : "The model failed to load:";
      runtime.error = `${prefix} ${describeError(error)}. The game gets no predictions.`;
      host.log.error(runtime.error);
    }
    return runtime;
  }

  /** @param {api.LocalOptions} options */
  constructor({ log = console, clock = getMonotonicTimeS, holdout, experiment }) {
    this.#holdout = new Holdout(holdout, experiment);
    this.#host = {
      model: null,
      log: addLogPrefix(log),
      clock,
      addEvent: (session, type, buildFields) =>
        this.#addEvent(/** @type {LocalSession} */ (session), type, buildFields),
      schedule: (task) => this.#schedule(task),
    };
  }

  get goals() {
    return [...(this.#host.model?.info.goals ?? [])];
  }

  get connected() {
    return this.#uploader?.isConnected ?? false;
  }

  get pending() {
    return this.#uploader?.pendingCount ?? 0;
  }

  get dropped() {
    return this.#uploader?.droppedCount ?? 0;
  }

  /** @type {api.LocalRuntime["start"]} */
  start(options) {
    try {
      if (this.#closed) throw new TypeError("the runtime is closed");
      const startOptions = typeof options === "string" ? { session: options } : (options ?? {});
      return this.#startSession(startOptions).handle;
    } catch (error) {
      this.#host.log.error(`Cannot start a session: ${describeError(error)}`);
      const session = new LocalSession(this.#host, buildStartMessage("invalid", {}));
      session.isClosed = true;
      return session.handle;
    }
  }

  async flush() {
    await Promise.all([this.#schedule(() => {}), this.#uploader?.flush()]);
  }

  /** @type {api.LocalRuntime["close"]} */
  close({ timeoutS = 5 } = {}) {
    return (this.#closed ??= this.#releaseResources(timeoutS));
  }

  /** @param {number} timeoutS */
  async #releaseResources(timeoutS) {
    await this.#schedule(() => this.#host.model?.release());
    await this.#uploader?.close(timeoutS);
  }

  /** @param {api.LocalStartOptions} options */
  #startSession(options) {
    const message = buildStartMessage(options.session ?? generateId(), options);
    const id = message.session;
    const saved = options.savedState == null ? null : decodeSavedState(options.savedState);
    if (saved) {
      message.player ??= saved.progress.player;
      message.candidates ??= saved.progress.candidates;
      message.context ??= saved.progress.context;
      message.arm ??= saved.progress.arm;
      message.achieved = saved.progress.achieved;
    }
    let session = this.#openSessions.get(id);
    const isNew = !session;
    if (session) {
      updateStartFlags(session.startMessage, message);
    } else {
      const arm = message.arm ?? this.#holdout.assignArm(message.player ?? id);
      session = new LocalSession(this.#host, { ...message, arm });
      if (saved?.progress.session === id) session.nextSeq = saved.progress.seq;
      this.#openSessions.set(id, session);
    }
    this.#updateStream(session);
    if (isNew || saved) session.load(message, saved?.reader);
    if (options.savedState != null && !saved) {
      session.restored = "failed";
      this.#host.log.warn(
        `The savedState of session '${id}' is damaged or has a newer format, so it is ignored`,
      );
    }
    return session;
  }

  /** Start or stop recording, as the session's `record` says. @param {LocalSession} session */
  #updateStream(session) {
    const { startMessage, stream, nextSeq } = session;
    if (startMessage.record) {
      session.stream ??= this.#uploader?.openStream(startMessage, nextSeq) ?? null;
    } else if (stream) {
      this.#uploader?.discardStream(stream);
      session.stream = null;
    }
  }

  /**
   * Number, record and apply an event. If `buildFields` throws, its `seq` becomes a gap.
   * @param {LocalSession} session @param {string} type @param {() => object} buildFields
   */
  #addEvent(session, type, buildFields) {
    const { log } = this.#host;
    if (session.isClosed || this.#closed) {
      if (session.hasLoggedIgnoredEvent) return;
      session.hasLoggedIgnoredEvent = true;
      log.warn(`Session '${session.id}' is closed, so its events are ignored`);
      return;
    }
    const seq = session.nextSeq++;
    let event;
    try {
      event = /** @type {GameEvent} */ ({ type, ...buildFields() });
    } catch (error) {
      log.error(`Event ${seq} of session '${session.id}' is discarded: ${describeError(error)}`);
      return;
    }
    session.isClosed = type === "end";
    if (session.isClosed) this.#openSessions.delete(session.id);
    session.addEvent(event, seq);
    if (session.stream) this.#uploader?.queueEvent(session.stream, seq, event);
  }

  /** @param {() => Promise<unknown> | void} task */
  async #schedule(task) {
    try {
      await this.#tasks.add(task);
    } catch (error) {
      if (this.#hasLoggedTaskFailure) return;
      this.#hasLoggedTaskFailure = true;
      this.#host.log.error(`The model failed on an event, and skips it: ${summarizeError(error)}`);
    }
  }
}
