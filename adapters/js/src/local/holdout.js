// The rule of `goalie_sdk.holdout`, so that a player has the same arm in a game and on a server.

import { validateName } from "../validation.js";
import { encodeUtf8 } from "./binary.js";
import { computeSha256 } from "./hashes.js";

export class Holdout {
  #fraction;
  #experiment;

  /** @param {number | null | undefined} fraction @param {string | null | undefined} experiment */
  constructor(fraction, experiment) {
    if (fraction != null && !(typeof fraction === "number" && fraction >= 0 && fraction <= 1)) {
      throw new TypeError(`holdout must be a number from 0 to 1, got ${fraction}.`);
    }
    this.#fraction = fraction;
    this.#experiment = validateName(experiment ?? "default", "experiment");
  }

  /** @param {string} player @returns {import("../types.js").Arm | undefined} */
  assignArm(player) {
    if (this.#fraction == null) return undefined;
    const digest = computeSha256(encodeUtf8(`${this.#experiment}\0${player}`));
    const hash = new DataView(digest.buffer).getUint32(0);
    return hash < this.#fraction * 2 ** 32 ? "control" : "treatment";
  }
}
