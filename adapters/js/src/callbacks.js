// A session's intent and struggle state as the game knows it, and the callbacks for its changes.

import { invokeCallback } from "./errors.js";

/** @import * as api from "./types.js" */
/**
 * @typedef {({type: "intent", state: string, goal: string, forced?: boolean}
 *   | {type: "struggle", state: string}
 *   | {type: "snapshot", intent?: string | null, forced?: boolean, struggling?: boolean})
 *   & {seq: number}} SessionUpdate
 */
/**
 * @typedef {Omit<api.Prediction, "likelyGoals" | "quitRisk">
 *   & {likely_goals?: string[], quit_risk?: number | null}} PredictionReply
 */

export class SessionCallbacks {
  /** The committed goal. @type {string | null} */
  intent = null;
  struggling = false;
  hasReceivedUpdate = false;
  #intentSeq = -1;
  #struggleSeq = -1;
  #handle;
  #log;

  /** @param {api.Session} handle @param {api.Log} log */
  constructor(handle, log) {
    this.#handle = handle;
    this.#log = log;
  }

  /** @param {PredictionReply} reply */
  handlePrediction({ likely_goals: likelyGoals, quit_risk: quitRisk = null, ...fields }) {
    const prediction = likelyGoals ? { ...fields, likelyGoals, quitRisk } : fields;
    invokeCallback(() => this.#handle.onPrediction?.(prediction), this.#log);
  }

  /**
   * Apply a message unless it repeats an earlier one. A snapshot always applies.
   * @param {SessionUpdate} update
   */
  handleUpdate(update) {
    const { seq } = update;
    this.hasReceivedUpdate = true;
    if (update.type === "intent" && (seq > this.#intentSeq || update.forced)) {
      this.#intentSeq = Math.max(this.#intentSeq, seq);
      this.#setIntent(seq, update.state === "committed" ? update.goal : null, update.forced);
    } else if (update.type === "struggle" && seq > this.#struggleSeq) {
      this.#struggleSeq = seq;
      this.#setStruggling(seq, update.state === "started");
    } else if (update.type === "snapshot") {
      this.#intentSeq = this.#struggleSeq = seq;
      this.#setIntent(seq, update.intent ?? null, update.forced);
      this.#setStruggling(seq, update.struggling ?? false);
    }
  }

  /** End the intent and the struggle without a message. @param {number} lastAcknowledgedSeq */
  reset(lastAcknowledgedSeq) {
    const seq = Math.max(lastAcknowledgedSeq, this.#intentSeq + 1, this.#struggleSeq + 1);
    this.handleUpdate({ type: "snapshot", seq });
  }

  /** Release any other goal first. @param {number} seq @param {string | null} goal */
  #setIntent(seq, goal, forced = false) {
    /** @param {api.Intent["state"]} state @param {string} goal */
    const notify = (state, goal) => {
      const intent = { session: this.#handle.id, seq, state, goal, forced };
      invokeCallback(() => this.#handle.onIntent?.(intent), this.#log);
    };
    const previousGoal = this.intent;
    if (goal === previousGoal) return;
    this.intent = null;
    if (previousGoal !== null) notify("released", previousGoal);
    this.intent = goal;
    if (goal !== null) notify("committed", goal);
  }

  /** @param {number} seq @param {boolean} struggling */
  #setStruggling(seq, struggling) {
    if (struggling === this.struggling) return;
    this.struggling = struggling;
    /** @type {api.Struggle} */
    const struggle = { session: this.#handle.id, seq, state: struggling ? "started" : "ended" };
    invokeCallback(() => this.#handle.onStruggle?.(struggle), this.#log);
  }
}
