// A saved state is two records; see `BinaryWriter.writeRecord`. The first is what a session needs
// under any model: a version byte, and a JSON `start` message with the next `seq`. The second is
// the output of `PipelineSession.writeState`, and is absent if the model failed to load.

import { buildStartMessage } from "../validation.js";
import { BinaryReader, BinaryWriter, copyBytes, decodeUtf8, encodeUtf8 } from "./binary.js";

/** @import { StartMessage } from "../validation.js" */
/** @import { PipelineSession } from "./pipeline/pipeline-session.js" */
/** @typedef {StartMessage & {seq: number}} Progress */
/** @typedef {{progress: Progress, reader: BinaryReader}} SavedState `reader` is at record 2. */

const FORMAT_VERSION = 1;

/** @param {Progress} progress @param {PipelineSession | null} pipeline */
export function encodeSavedState(progress, pipeline) {
  // The first session's id is the default player id, which keeps the holdout's arm.
  const { session, player = session, candidates, context, achieved, arm, seq } = progress;
  const start = { type: "start", session, player, candidates, context, achieved, arm, seq };
  const writer = new BinaryWriter();
  writer.writeRecord((payload) => {
    payload.writeNumber("Uint8", FORMAT_VERSION);
    payload.writeBytes(encodeUtf8(JSON.stringify(start)));
  });
  if (pipeline) writer.writeRecord((payload) => pipeline.writeState(payload));
  return writer.toBytes();
}

/**
 * @param {unknown} bytes
 * @returns {SavedState | null} Null if the first record is damaged or has another format.
 */
export function decodeSavedState(bytes) {
  const reader = new BinaryReader(copyBytes(bytes) ?? new Uint8Array());
  try {
    const payload = reader.readRecord();
    if (payload.readNumber("Uint8") !== FORMAT_VERSION) return null;
    const start = JSON.parse(decodeUtf8(payload.readBytes(payload.remainingCount)));
    if (!(Number.isSafeInteger(start.seq) && start.seq >= 0)) return null;
    return { progress: { ...buildStartMessage(start.session, start), seq: start.seq }, reader };
  } catch {
    return null;
  }
}
