/** The public API of `goalie-sdk/local`. docs/javascript.md is its guide. */

import type { ClientOptions, Session, StartOptions } from "../types.js";

export type {
  ActionOptions,
  Arm,
  EventOptions,
  Intent,
  Log,
  Prediction,
  Props,
  PropValue,
  Session,
  Struggle,
} from "../types.js";

export type Bytes = ArrayBuffer | ArrayBufferView;

/**
 * `exact`: the whole state was restored. `from_achieved_goals`: the model has changed, or its part
 * of the bytes is damaged. `failed`: the bytes are damaged or of a newer package, and are ignored.
 */
export type RestoreResult = "exact" | "from_achieved_goals" | "failed";

export interface LocalSession extends Session {
  /** The result of restoring `savedState`, or null if there was none. */
  readonly restored: RestoreResult | null;
  /** The session's state after the events so far, for `start({savedState})`. */
  save(): Promise<Uint8Array<ArrayBuffer>>;
}

export interface LocalStartOptions extends StartOptions {
  /**
   * The result of `save`. Its values replace `achieved`, and are the defaults of `player`,
   * `candidates`, `context` and `arm`.
   */
  savedState?: Bytes | null;
}

export interface LocalOptions extends Omit<ClientOptions, "maxHistory" | "maxTotalHistory"> {
  /** A server that records the sessions. Default: none, so nothing is stored or sent. */
  url?: string | null;
  /**
   * With `url`, where events are stored until the server has them: the name of an IndexedDB
   * database in a browser, a file path in Node. Default: in memory only.
   */
  queue?: string | null;
  /** The limit of the events that await the server. The oldest are evicted. Default: 16 MiB. */
  maxQueueBytes?: number;
  /** The fraction of players in the control arm, who get no callbacks. Default: no experiment. */
  holdout?: number | null;
  /** The experiment's name. Another name selects other control players. Default: "default". */
  experiment?: string | null;
  /** The onnxruntime-web module to use. Default: `import("onnxruntime-web/wasm")`. */
  onnxruntime?: object;
}

/** Runs a model file inside the game, for any number of sessions. */
export class LocalRuntime {
  /**
   * Load an `.onnx` file from `goalie train`. If that fails, it logs one error and sets `error`,
   * and sessions get no predictions.
   * @throws TypeError if an option is invalid.
   */
  static load(modelBytes: Bytes, options?: LocalOptions): Promise<LocalRuntime>;
  private constructor();
  /** The reason that the model failed to load, or null. */
  readonly error: string | null;
  /** The goals that the model can predict. */
  readonly goals: string[];
  /** Whether the recording server is connected. */
  readonly connected: boolean;
  /** How many events the recording server has not acknowledged yet. */
  readonly pending: number;
  /** How many events were evicted before they were sent to the recording server. */
  readonly dropped: number;
  /** Start a session. It accepts events immediately. */
  start(options?: LocalStartOptions): LocalSession;
  /** Resolves once the callbacks of all earlier events have run, and `queue` has stored them. */
  flush(): Promise<void>;
  /**
   * Run the callbacks of all earlier events, upload for up to `timeoutS` (default: 5), and release
   * the model. Later events are ignored.
   */
  close(options?: { timeoutS?: number }): Promise<void>;
}
