// A session of a `LocalRuntime`: its state, and the object that the game holds.

import { SessionCallbacks } from "../callbacks.js";
import { Session } from "../session.js";
import { MAX_CANDIDATES } from "../validation.js";
import { PipelineSession } from "./pipeline/pipeline-session.js";
import { encodeSavedState } from "./saved-state.js";

/** @import * as api from "./types.js" */
/** @import { Log } from "../types.js" */
/** @import { SessionHost } from "../session.js" */
/** @import { StartMessage } from "../validation.js" */
/** @import { BinaryReader } from "./binary.js" */
/** @import { Model } from "./pipeline/model.js" */
/** @import { GameEvent } from "./pipeline/pipeline-session.js" */
/** @import { Progress } from "./saved-state.js" */
/** @import { EventStream } from "./upload/event-queue.js" */
/**
 * What all sessions of a runtime share. `schedule` runs a task after the earlier ones, and logs its
 * failure.
 * @typedef {SessionHost & {
 *   model: Model | null,
 *   log: Log,
 *   schedule(task: () => Promise<unknown> | void): Promise<void>,
 * }} LocalHost
 */

/** @implements {api.LocalSession} */
class LocalSessionHandle extends Session {
  #session;

  /** @param {LocalHost} host @param {LocalSession} session */
  constructor(host, session) {
    super(host, session);
    this.#session = session;
  }

  get restored() {
    return this.#session.restored;
  }

  save() {
    return this.#session.save();
  }
}

export class LocalSession {
  /** @type {api.RestoreResult | null} */
  restored = null;
  /** Whether it ignores further events. */
  isClosed = false;
  hasLoggedIgnoredEvent = false;
  nextSeq = 0;
  /** Its events for the server, or null if they are not recorded. @type {EventStream | null} */
  stream = null;
  #host;
  /** The `start` that would continue this session. @type {StartMessage} */
  #progress;
  /** @type {PipelineSession | null} */
  #pipeline = null;

  /** @param {LocalHost} host @param {StartMessage} startMessage With the holdout's arm. */
  constructor(host, startMessage) {
    this.#host = host;
    this.id = startMessage.session;
    this.startMessage = this.#progress = startMessage;
    this.handle = new LocalSessionHandle(host, this);
    this.callbacks = new SessionCallbacks(this.handle, host.log);
  }

  /**
   * Continue from the model's saved state if it is valid, otherwise from the achieved goals.
   * @param {StartMessage} progress Without the holdout's arm, so that an experiment can end.
   * @param {BinaryReader} [savedReader] A saved state, at its second record.
   */
  load(progress, savedReader) {
    const { model } = this.#host;
    const seq = Math.max(0, this.nextSeq - 1);
    const restoredPipeline = savedReader && this.#restorePipeline(progress, savedReader);
    this.#progress = { ...progress, achieved: [...(progress.achieved ?? [])] };
    if (savedReader) this.restored = restoredPipeline ? "exact" : "from_achieved_goals";
    if (!model) return;
    const pipeline = restoredPipeline ?? new PipelineSession(model, this.id, progress.context);
    this.#pipeline = pipeline;
    pipeline.setCandidates(progress.candidates);
    for (const goal of restoredPipeline ? [] : (progress.achieved ?? [])) {
      this.#host.schedule(() => pipeline.step({ type: "achieved", goal }));
    }
    if (savedReader) this.#host.schedule(() => this.#raiseCallbacks(pipeline, seq, null));
  }

  /** Update the progress, and schedule the model. @param {GameEvent} event @param {number} seq */
  addEvent(event, seq) {
    const progress = this.#progress;
    if (event.type === "candidates") progress.candidates = event.goals ?? undefined;
    if (event.type === "achieved" && Number(progress.achieved?.push(event.goal)) > MAX_CANDIDATES) {
      progress.achieved?.shift();
    }
    const pipeline = this.#pipeline;
    if (!pipeline) return;
    const { distribution, details } = this.startMessage;
    this.#host.schedule(async () => {
      this.#raiseCallbacks(pipeline, seq, await pipeline.step(event, { distribution, details }));
    });
  }

  /** Encode the state after the events so far, and before any later one. */
  async save() {
    const achieved = this.#progress.achieved?.slice();
    /** @type {Progress} */
    const progress = { ...this.#progress, achieved, seq: this.nextSeq };
    const pipeline = this.#pipeline;
    let bytes = new Uint8Array();
    await this.#host.schedule(() => {
      bytes = encodeSavedState(progress, pipeline);
    });
    return bytes;
  }

  /** @param {StartMessage} progress @param {BinaryReader} savedReader */
  #restorePipeline({ context }, savedReader) {
    if (!this.#host.model) return null;
    const pipeline = new PipelineSession(this.#host.model, this.id, context);
    try {
      pipeline.readState(savedReader.readRecord());
      return pipeline;
    } catch {
      return null;
    }
  }

  /**
   * @param {PipelineSession} pipeline @param {number} seq
   * @param {Awaited<ReturnType<PipelineSession["step"]>>} prediction
   */
  #raiseCallbacks({ intent, isStruggling }, seq, prediction) {
    if (this.startMessage.arm === "control") return;
    const fields = { type: "prediction", session: this.id, seq };
    if (prediction) this.callbacks.handlePrediction({ ...fields, ...prediction });
    this.callbacks.handleUpdate({ type: "snapshot", seq, intent, struggling: isStruggling });
  }
}
