// Turns a model's probabilities into one session's predictions: candidates, ties and likely goals.

import { encodeUtf8 } from "../binary.js";
import { computeBlake2b } from "../hashes.js";

/** @import { Model } from "./model.js" */

export const NO_GOAL = -1;
const EPSILON = Math.fround(1e-30); // a candidate with a probability of 0 outranks the masked goals
const DEFAULT_TOTAL_PROBABILITY = 0.9;

export class GoalSelector {
  #model;
  #sessionId;
  /** The indices of the candidates, or null if every goal is one. @type {Set<number> | null} */
  #candidates = null;
  /** The share of the probability that unknown candidates keep. */
  #unknownPrior = 0;
  /** @type {bigint[]} */
  #tieBreakHashes = [];

  /** @param {Model} model @param {string} sessionId */
  constructor(model, sessionId) {
    this.#model = model;
    this.#sessionId = sessionId;
    /** Each goal's name as the game last offered it. A renamed one differs from the model's. */
    this.offeredNames = [...model.info.goals];
  }

  /** The index of a goal as the game names it, or `NO_GOAL`. @param {string} name */
  findGoal(name) {
    const { goalIndices, info } = this.#model;
    return goalIndices.get(info.rules.applyRename("goal", name)) ?? NO_GOAL;
  }

  /** @param {number} goal */
  getName(goal) {
    return goal === NO_GOAL ? null : this.offeredNames[goal];
  }

  /** @param {number} goal */
  isCandidate(goal) {
    return this.#candidates?.has(goal) ?? true;
  }

  /** @param {string[] | null | undefined} names The game's names, or null for all goals. */
  setCandidates(names) {
    const { goals, rules } = this.#model.info;
    const [candidates, unknownNames] = [new Set(), new Set()];
    for (const name of names ?? []) {
      const goal = this.findGoal(name);
      if (goal === NO_GOAL) {
        unknownNames.add(rules.applyRename("goal", name));
        continue;
      }
      if (!candidates.has(goal) || name === goals[goal]) this.offeredNames[goal] = name;
      candidates.add(goal);
    }
    this.#candidates = names ? candidates : null;
    this.#unknownPrior = unknownNames.size / (unknownNames.size + goals.length);
  }

  /** Restrict probabilities to the candidates. @param {Float32Array} probabilities */
  computeScores(probabilities) {
    if (!this.#candidates) return probabilities;
    const scores = probabilities.map((p, goal) => (p + EPSILON) * Number(this.isCandidate(goal)));
    const total = scores.reduce((sum, score) => sum + score);
    const divisor = this.#unknownPrior ? 1 / (1 - this.#unknownPrior) : Math.max(total, EPSILON);
    return scores.map((score) => score / Math.fround(divisor));
  }

  /** `NO_GOAL` if a score is NaN or none is positive. @param {Float32Array} scores */
  selectTopGoal(scores) {
    const topScore = scores.reduce((maximum, score) => Math.max(maximum, score));
    if (!(topScore > 0)) return NO_GOAL;
    let topGoal = scores.indexOf(topScore);
    for (let goal = topGoal + 1; goal < scores.length; goal++) {
      if (scores[goal] !== topScore) continue;
      if (this.#getTieBreakHash(goal) < this.#getTieBreakHash(topGoal)) topGoal = goal;
    }
    return topGoal;
  }

  /** @param {Float32Array} scores */
  buildDistribution(scores) {
    return Object.fromEntries(this.offeredNames.map((name, goal) => [name, scores[goal]]));
  }

  /**
   * List the top goal, then those at or above the model's threshold, or without one, as many as sum
   * to 0.9.
   * @param {Float32Array} scores @param {number} topGoal
   */
  selectLikelyGoals(scores, topGoal) {
    if (topGoal === NO_GOAL) return [];
    const threshold = this.#model.info.likelyGoalsThreshold;
    const otherGoals = [...scores.keys()].filter((goal) => goal !== topGoal && scores[goal] > 0);
    const likelyGoals = [this.offeredNames[topGoal]];
    let total = scores[topGoal];
    for (const goal of otherGoals.sort((first, second) => scores[second] - scores[first])) {
      if (threshold === null ? total >= DEFAULT_TOTAL_PROBABILITY : scores[goal] < threshold) break;
      likelyGoals.push(this.offeredNames[goal]);
      total += scores[goal];
    }
    return likelyGoals;
  }

  /** @param {number} goal */
  #getTieBreakHash(goal) {
    const key = `${this.#sessionId}\0${this.#model.info.goals[goal]}`;
    return (this.#tieBreakHashes[goal] ??= computeBlake2b(encodeUtf8(key)));
  }
}
