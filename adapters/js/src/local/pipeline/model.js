// A loaded and validated model file, which runs on onnxruntime-web with a batch of one.

import { describeError } from "../../errors.js";
import { copyBytes } from "../binary.js";
import { computeSha256 } from "../hashes.js";
import { EventEncoder } from "./event-encoder.js";
import { ModelError, readInfoJson } from "./model-file.js";
import { parseModelInfo } from "./model-info.js";

/** @import * as ort from "onnxruntime-web/wasm" */
/** @import { EncodedEvent } from "./event-encoder.js" */
/** @import { ModelInfo } from "./model-info.js" */

const UNKNOWN_ELAPSED_S = -1;
const MAX_ELAPSED_S = 1e9;
const MAX_STATE_ELEMENTS = 1 << 24;
const SUM_TOLERANCE = 1e-3;
const MAX_ERROR_CHARS = 200;
const FATAL_SEVERITY = 4; // at a lower level, onnxruntime also prints the errors that it throws
/** @type {ort.InferenceSession.SessionOptions} */
const SESSION_OPTIONS = { executionProviders: ["wasm"], logSeverityLevel: FATAL_SEVERITY };

export class Model {
  #Tensor;
  #session;
  #hasElapsedInput;
  #hasValuesInput;
  /** The recurrent state's inputs, sorted by name. */
  #stateInputs;

  /**
   * @param {unknown} modelBytes
   * @param {typeof ort} [onnxruntime] Default: the package onnxruntime-web.
   * @throws {ModelError}
   */
  static async load(modelBytes, onnxruntime) {
    const bytes = copyBytes(modelBytes);
    if (!bytes) {
      const actual = Object(modelBytes ?? 0).constructor?.name;
      const got = modelBytes == null ? modelBytes : `a ${actual}`;
      throw new ModelError(`must be a Uint8Array or an ArrayBuffer, got ${got}`);
    }
    const info = parseModelInfo(readInfoJson(bytes));
    const digest = computeSha256(bytes);
    onnxruntime ??= await importOnnxruntime();
    const session = await createSession(onnxruntime, bytes);
    try {
      const model = new Model(info, digest, session, onnxruntime.Tensor);
      await model.#validateOutputs();
      return model;
    } catch (error) {
      await session.release();
      throw new ModelError(`does not follow the step signature: ${summarizeError(error)}`);
    }
  }

  /**
   * @param {ModelInfo} info @param {Uint8Array} digest The SHA-256 of the file.
   * @param {ort.InferenceSession} session @param {typeof ort.Tensor} Tensor
   */
  constructor(info, digest, session, Tensor) {
    this.info = info;
    this.digest = digest;
    this.encoder = new EventEncoder(info);
    this.goalIndices = new Map(info.goals.map((goal, index) => [goal, index]));
    this.#Tensor = Tensor;
    this.#session = session;
    const inputs = new Map(session.inputMetadata.map((input) => [input.name, input]));
    if (!inputs.delete("indices")) throw new TypeError("it has no input named `indices`");
    this.#hasElapsedInput = inputs.delete("elapsed");
    this.#hasValuesInput = info.numericProps.length > 0 && inputs.delete("values");
    this.#stateInputs = [...inputs.values()]
      .sort((first, second) => (first.name < second.name ? -1 : 1))
      .map((input) => {
        const shape = [1, ...(input.isTensor ? input.shape.slice(1) : [NaN]).map(Number)];
        return { name: input.name, shape, size: shape.reduce((size, length) => size * length) };
      });
    const stateSize = this.#stateInputs.reduce((total, { size }) => total + size, 0);
    if (!(stateSize <= MAX_STATE_ELEMENTS)) {
      throw new TypeError(`its state must have a fixed size of at most ${MAX_STATE_ELEMENTS}`);
    }
  }

  /** A new session's recurrent state. */
  createState() {
    return this.#stateInputs.map(({ size }) => new Float32Array(size));
  }

  /**
   * Run the graph on one event. It does not modify `state`.
   * @param {EncodedEvent} event @param {Float32Array[]} state
   * @param {number} elapsedS The time since the session's last timed event, or NaN.
   */
  async step({ indices, values }, state, elapsedS) {
    const Tensor = this.#Tensor;
    /** @type {Record<string, ort.Tensor>} */
    const inputs = { indices: new Tensor(indices, [1, indices.length]) };
    if (this.#hasValuesInput) inputs.values = new Tensor(values, [1, values.length]);
    if (this.#hasElapsedInput) {
      const clippedS = Math.min(Math.max(elapsedS, 0), MAX_ELAPSED_S);
      const seconds = Number.isNaN(elapsedS) ? UNKNOWN_ELAPSED_S : clippedS;
      inputs.elapsed = new Tensor(Float32Array.of(seconds), [1, 1]);
    }
    this.#stateInputs.forEach(({ name, shape }, index) => {
      inputs[name] = new Tensor(state[index], shape);
    });
    const outputs = await this.#session.run(inputs, { logSeverityLevel: FATAL_SEVERITY });
    return {
      probabilities: getOutput(outputs, "probabilities", this.info.goals.length),
      quitRisk: outputs.quit_risk ? getOutput(outputs, "quit_risk", 1)[0] : null,
      state: this.#stateInputs.map(({ name, size }) => getOutput(outputs, `next_${name}`, size)),
    };
  }

  /** Free the WebAssembly memory. */
  release() {
    return this.#session.release();
  }

  /** Run the highest indices, and then a row of absent inputs. */
  async #validateOutputs() {
    const { encoder } = this;
    const state = this.createState();
    await this.step(encoder.encodeMaxIndices(), state, NaN);
    const { probabilities, quitRisk } = await this.step(encoder.encodeAbsent(), state, NaN);
    const total = probabilities.reduce((sum, probability) => sum + probability);
    if (!(probabilities.every((p) => p >= 0) && Math.abs(total - 1) < SUM_TOLERANCE)) {
      throw new TypeError("`probabilities` must be non-negative and sum to 1");
    }
    if (quitRisk !== null && !(quitRisk >= 0 && quitRisk <= 1)) {
      throw new TypeError("`quit_risk` must be between 0 and 1");
    }
  }
}

/** An onnxruntime error's message without its status prefix, truncated. @param {unknown} error */
export function summarizeError(error) {
  const message = describeError(error).replace(/^.*ERROR_MESSAGE: /s, "");
  return message.slice(0, MAX_ERROR_CHARS).replace(/[.\s]+$/, "");
}

async function importOnnxruntime() {
  try {
    return await import("onnxruntime-web/wasm");
  } catch (error) {
    throw new ModelError(
      "needs the package onnxruntime-web. Run `npm install onnxruntime-web`; with no bundler, " +
        `add "onnxruntime-web/wasm" to the page's import map (${summarizeError(error)})`,
    );
  }
}

/** @param {typeof ort} onnxruntime @param {Uint8Array} bytes */
async function createSession({ env, InferenceSession }, bytes) {
  env.wasm.numThreads ??= 1; // a game that also uses onnxruntime-web keeps its own setting
  try {
    return await InferenceSession.create(bytes, SESSION_OPTIONS);
  } catch (error) {
    const reason = summarizeError(error);
    if (!reason.includes("no available backend")) {
      throw new ModelError(`is damaged, or onnxruntime-web does not support it: ${reason}`);
    }
    throw new ModelError(
      "needs ort-wasm-simd-threaded.wasm of onnxruntime-web, which failed to load. Check that " +
        `the page's server has it, and that the page may run WebAssembly (${reason})`,
    );
  }
}

/** @param {ort.InferenceSession.ReturnType} outputs @param {string} name @param {number} size */
function getOutput(outputs, name, size) {
  const data = outputs[name]?.data;
  if (data instanceof Float32Array && data.length === size) return data;
  throw new TypeError(`the output \`${name}\` must have ${size} float32 elements`);
}
