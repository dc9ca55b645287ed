// The game-facing handle of one session. types.d.ts documents it.

import {
  validateArgs,
  validateBoolean,
  validateCandidates,
  validateName,
  validateProps,
  validateTime,
} from "./validation.js";

/** @import * as api from "./types.js" */
/** @import { ClientSession } from "./sessions.js" */
/** @typedef {Pick<ClientSession, "id" | "callbacks" | "startMessage">} SessionState */
/**
 * The client or the local runtime, which receives a session's events.
 * @typedef {{
 *   clock(): number | null,
 *   addEvent(session: SessionState, type: string, buildFields: () => object): void,
 * }} SessionHost
 */

/** @implements {api.Session} */
export class Session {
  /** @type {api.Session["onPrediction"]} */
  onPrediction = null;
  /** @type {api.Session["onIntent"]} */
  onIntent = null;
  /** @type {api.Session["onStruggle"]} */
  onStruggle = null;
  #host;
  #session;

  /** @param {SessionHost} host @param {SessionState} session */
  constructor(host, session) {
    this.#host = host;
    this.#session = session;
  }

  get id() {
    return this.#session.id;
  }

  get intent() {
    return this.#session.callbacks.intent;
  }

  get struggling() {
    return this.#session.callbacks.struggling;
  }

  get arm() {
    return this.#session.startMessage.arm ?? null;
  }

  /** @type {api.Session["action"]} */
  action(action, props, options) {
    this.#host.addEvent(this.#session, "action", () => ({
      action: validateName(action, "action"),
      props: validateProps(props, "props"),
      t: this.#getEventTime(options),
      label: options?.label == null ? undefined : validateName(options.label, "label"),
      args: validateArgs(options?.args),
    }));
  }

  /** @type {api.Session["achieved"]} */
  achieved(goal, options) {
    this.#addGoalEvent("achieved", goal, options);
  }

  /** @type {api.Session["abandoned"]} */
  abandoned(goal, options) {
    this.#addGoalEvent("abandoned", goal, options);
  }

  /** @type {api.Session["candidates"]} */
  candidates(goals) {
    this.#host.addEvent(this.#session, "candidates", () => ({
      goals: validateCandidates(goals),
    }));
  }

  /** @type {api.Session["end"]} */
  end(options) {
    const finished = typeof options === "boolean" ? options : options?.finished;
    this.#host.addEvent(this.#session, "end", () => ({
      finished: validateBoolean(finished ?? false, "finished") || undefined,
    }));
  }

  /** @param {string} type @param {string} goal @param {api.EventOptions} [options] */
  #addGoalEvent(type, goal, options) {
    this.#host.addEvent(this.#session, type, () => ({
      goal: validateName(goal, "goal"),
      t: this.#getEventTime(options),
    }));
  }

  /** @param {api.EventOptions} [options] */
  #getEventTime(options) {
    return validateTime(options?.t === undefined ? this.#host.clock() : options.t);
  }
}
