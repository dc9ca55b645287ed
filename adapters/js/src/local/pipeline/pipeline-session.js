// The port of `goalie_sdk.pipeline` for one session: recognize, mask the candidates, select a goal,
// and track the intent and the struggle.

import { GoalSelector, NO_GOAL } from "./goal-selector.js";
import { IntentTracker, StruggleTracker } from "./trackers.js";

/** @import { BinaryReader, BinaryWriter } from "../binary.js" */
/** @import { EncodedEvent, Props } from "./event-encoder.js" */
/** @import { Model } from "./model.js" */
/**
 * @typedef {{type: "action", action: string, props?: Props, t?: number}
 *   | {type: "achieved" | "abandoned", goal: string, t?: number}
 *   | {type: "candidates", goals?: string[] | null}
 *   | {type: "end"}} GameEvent
 */
/** @typedef {{distribution?: boolean, details?: boolean}} PredictionFlags */

export class PipelineSession {
  /** The committed goal as the game names it. @type {string | null} */
  intent = null;
  #model;
  #context;
  #selector;
  #intentTracker;
  #struggleTracker;
  /** @type {Float32Array[]} */
  #recurrentState;
  #lastTime = NaN;

  /** @param {Model} model @param {string} sessionId @param {Props} context */
  constructor(model, sessionId, context) {
    this.#model = model;
    this.#context = context;
    this.#selector = new GoalSelector(model, sessionId);
    this.#intentTracker = new IntentTracker(model.info.intentPolicy);
    this.#struggleTracker = new StruggleTracker(model.info.strugglePolicy);
    this.#recurrentState = model.createState();
  }

  get isStruggling() {
    return this.#struggleTracker.isStruggling;
  }

  /**
   * Apply an event. If the graph fails, it throws and the session is unchanged.
   * @param {GameEvent} event @param {PredictionFlags} flags
   * @returns The prediction's wire fields, or null unless `event` is an action that is not ignored.
   */
  async step(event, flags = {}) {
    const { encoder, info } = this.#model;
    let prediction = null;
    switch (event.type) {
      case "action":
        if (!info.rules.isIgnored(event.action)) prediction = await this.#predict(event, flags);
        break;
      case "achieved":
        await this.#stepModel(encoder.encodeAchieved(event.goal), event.t);
        this.#resetTrackers();
        break;
      case "abandoned":
        await this.#stepModel(encoder.encodeAbandoned(), event.t);
        if (this.#selector.findGoal(event.goal) !== this.#intentTracker.leadingGoal) break;
        this.#intentTracker.reset();
        break;
      case "candidates":
        this.setCandidates(event.goals);
        break;
      case "end":
        this.#resetTrackers();
    }
    // An event changes the intent at most once, so a new offered name first releases the old one.
    const committedName = this.#selector.getName(this.#intentTracker.committedGoal);
    if (committedName !== this.intent) this.intent = this.intent === null ? committedName : null;
    return prediction;
  }

  /** @param {string[] | null | undefined} names */
  setCandidates(names) {
    this.#selector.setCandidates(names);
    const { committedGoal } = this.#intentTracker;
    if (committedGoal === NO_GOAL || this.#selector.isCandidate(committedGoal)) return;
    this.#intentTracker.reset();
    this.intent = null;
  }

  /** Write everything that depends on the model, after its digest. @param {BinaryWriter} writer */
  writeState(writer) {
    writer.writeBytes(this.#model.digest);
    writer.writeNumber("Float64", this.#lastTime);
    writer.writeString(this.intent ?? "");
    this.#intentTracker.writeState(writer);
    this.#struggleTracker.writeState(writer);
    for (const name of this.#selector.offeredNames) writer.writeString(name);
    for (const values of this.#recurrentState) {
      for (const value of values) writer.writeNumber("Float32", value);
    }
  }

  /**
   * Read the output of `writeState`.
   * @param {BinaryReader} reader
   * @throws {RangeError} It is damaged or of another model. This session must be discarded.
   */
  readState(reader) {
    const { digest, info } = this.#model;
    if (reader.readBytes(digest.length).some((byte, index) => byte !== digest[index])) {
      throw new RangeError("the state is of another model");
    }
    this.#lastTime = reader.readNumber("Float64");
    this.intent = reader.readString() || null;
    this.#intentTracker.readState(reader);
    this.#struggleTracker.readState(reader);
    this.#selector.offeredNames = info.goals.map(() => reader.readString());
    this.#recurrentState = this.#recurrentState.map((values) =>
      values.map(() => reader.readNumber("Float32")),
    );
  }

  /** @param {EncodedEvent} encodedEvent */
  async #stepModel(encodedEvent, t = NaN) {
    const outputs = await this.#model.step(encodedEvent, this.#recurrentState, t - this.#lastTime);
    this.#recurrentState = outputs.state;
    if (!Number.isNaN(t)) this.#lastTime = t;
    return outputs;
  }

  /** @param {GameEvent & {type: "action"}} event @param {PredictionFlags} flags */
  async #predict({ action, props, t = NaN }, { distribution, details }) {
    const selector = this.#selector;
    const encodedEvent = this.#model.encoder.encodeAction(action, props, this.#context);
    const { probabilities, quitRisk } = await this.#stepModel(encodedEvent, t);
    const scores = selector.computeScores(probabilities);
    const goal = selector.selectTopGoal(scores);
    const confidence = goal === NO_GOAL ? 0 : scores[goal];
    this.#intentTracker.update(goal, confidence, t);
    this.#struggleTracker.update(quitRisk);
    return {
      goal: selector.getName(goal),
      confidence,
      ...(distribution && { distribution: selector.buildDistribution(scores) }),
      ...(details && {
        likely_goals: selector.selectLikelyGoals(scores, goal),
        quit_risk: quitRisk,
      }),
    };
  }

  #resetTrackers() {
    this.#intentTracker.reset();
    this.#struggleTracker.reset();
  }
}
