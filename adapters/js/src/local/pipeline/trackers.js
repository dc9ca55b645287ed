// The rules of `goalie_sdk.intents`, which make predictions and quit risks stable enough to act on.

import { NO_GOAL } from "./goal-selector.js";

/** @import { BinaryReader, BinaryWriter } from "../binary.js" */
/** @import { ModelInfo } from "./model-info.js" */

/** One session's intent: a leading goal, and the moving average of its probability. */
export class IntentTracker {
  /** It is fixed while it is committed. */
  leadingGoal = NO_GOAL;
  #policy;
  #isCommitted = false;
  #support = 0;
  #commitTime = 0;
  /** The actions since the commit. */
  #actionCount = 0;

  /** @param {ModelInfo["intentPolicy"]} policy */
  constructor(policy) {
    this.#policy = policy;
  }

  get committedGoal() {
    return this.#isCommitted ? this.leadingGoal : NO_GOAL;
  }

  /** Release the intent regardless of the hold limits, and discard its support. */
  reset() {
    this.leadingGoal = NO_GOAL;
    this.#isCommitted = false;
  }

  /**
   * Apply an action's top goal and its probability.
   * @param {number} goal @param {number} probability @param {number} t NaN if it has no time.
   */
  update(goal, probability, t) {
    const { enter, leave, smoothing, hold_actions: holdActions, hold_s: holdS } = this.#policy;
    if (goal !== this.leadingGoal && this.#isCommitted) {
      probability = Math.min(probability, 1 - probability); // the most that the committed goal has
    } else if (goal !== this.leadingGoal) {
      const maxEarlierSupport = this.leadingGoal === NO_GOAL ? Infinity : 1 - this.#support;
      this.#support = Math.min(probability, maxEarlierSupport);
      this.leadingGoal = goal;
    }
    this.#support = probability + smoothing * (this.#support - probability);

    if (this.#isCommitted) {
      const heldS = t - this.#commitTime;
      const isHeld = ++this.#actionCount < holdActions || (heldS >= 0 && heldS < holdS);
      this.#isCommitted = isHeld || this.#support >= leave;
    } else if (goal !== NO_GOAL && this.#support >= enter[goal]) {
      this.#isCommitted = true;
      this.#actionCount = 0;
      this.#commitTime = t;
    }
  }

  /** @param {BinaryWriter} writer */
  writeState(writer) {
    writer.writeNumber("Int32", this.leadingGoal);
    writer.writeNumber("Uint8", Number(this.#isCommitted));
    writer.writeNumber("Float64", this.#support);
    writer.writeNumber("Float64", this.#commitTime);
    writer.writeNumber("Float64", this.#actionCount);
  }

  /** @param {BinaryReader} reader */
  readState(reader) {
    this.leadingGoal = reader.readNumber("Int32");
    this.#isCommitted = Boolean(reader.readNumber("Uint8"));
    this.#support = reader.readNumber("Float64");
    this.#commitTime = reader.readNumber("Float64");
    this.#actionCount = reader.readNumber("Float64");
    if (this.leadingGoal < NO_GOAL || this.leadingGoal >= this.#policy.enter.length) {
      throw new RangeError(`the goal index ${this.leadingGoal} is out of range`);
    }
  }
}

/** One session's struggle state, from a moving average of its quit risk. */
export class StruggleTracker {
  isStruggling = false;
  #policy;
  #support = 0;

  /** @param {ModelInfo["strugglePolicy"]} policy With null, the player never struggles. */
  constructor(policy) {
    this.#policy = policy;
  }

  reset() {
    this.#support = 0;
    this.isStruggling = false;
  }

  /** @param {number | null} quitRisk */
  update(quitRisk) {
    if (!this.#policy || quitRisk === null) return;
    const { enter, leave, smoothing } = this.#policy;
    this.#support = quitRisk + smoothing * (this.#support - quitRisk);
    this.isStruggling = this.#support >= (this.isStruggling ? leave : enter);
  }

  /** @param {BinaryWriter} writer */
  writeState(writer) {
    writer.writeNumber("Uint8", Number(this.isStruggling));
    writer.writeNumber("Float64", this.#support);
  }

  /** @param {BinaryReader} reader */
  readState(reader) {
    this.isStruggling = Boolean(reader.readNumber("Uint8"));
    this.#support = reader.readNumber("Float64");
  }
}
