/** The public API. docs/javascript.md is its guide. */

/** A category or a quantity, such as `location` or `hp`. Null and undefined mean absent. */
export type PropValue = string | number | boolean | null | undefined;
export type Props = Readonly<Record<string, PropValue>> | ReadonlyMap<string, PropValue>;

/** The answer to one action. `goal` is null when the model knows none of the candidates. */
export interface Prediction {
  session: string;
  seq: number;
  goal: string | null;
  confidence: number;
  /** Every goal's probability, if `start` asked for it. */
  distribution?: Record<string, number>;
  /** With `details`: a short list that contains the true goal, best first. */
  likelyGoals?: string[];
  /**
   * With `details`: the probability that the session ends before another goal is achieved. Null if
   * the model has no such output.
   */
  quitRisk?: number | null;
}

/** A predicted goal became stable enough to act on (`committed`), or ceased to be (`released`). */
export interface Intent {
  session: string;
  seq: number;
  state: "committed" | "released";
  goal: string;
  /** Whether it was forced from the monitor page. */
  forced: boolean;
}

/** The player's quit risk became steadily high (`started`), or ceased to be (`ended`). */
export interface Struggle {
  session: string;
  seq: number;
  state: "started" | "ended";
}

/** A session's group in an experiment. A control session gets no callbacks. */
export type Arm = "treatment" | "control";

/** A session's world, for planning recognizers. A fact is a string like "at hero village". */
export interface World {
  objects: Record<string, string>;
  facts: string[];
  goals: Record<string, string[]>;
}

export interface StartOptions {
  /** The id, unique across all players and all time. Default: a random id. */
  session?: string;
  /** The player's id. Default: the session id. */
  player?: string;
  /** The goals that are possible initially. Default: all. */
  candidates?: Iterable<string> | null;
  /** Whether each prediction carries every goal's probability. */
  distribution?: boolean;
  /** False excludes the session from the recording. */
  record?: boolean;
  world?: World;
  /** Props that hold for the whole session. */
  context?: Props | null;
  /** The goals that the player achieved before this session, in order. */
  achieved?: Iterable<string> | null;
  /** Whether each prediction carries `likelyGoals` and `quitRisk`. */
  details?: boolean;
  /** The experiment arm, if the game assigns it. Default: the server's holdout assigns it. */
  arm?: Arm | null;
}

export interface EventOptions {
  /** Game time in seconds. Default: the client's `clock`. Null omits the field. */
  t?: number | null;
}

export interface ActionOptions extends EventOptions {
  /** The player's true goal, if known. It is recorded as ground truth; no model reads it. */
  label?: string | null;
  /** The objects that the action was applied to, in order. */
  args?: Iterable<string> | null;
}

/** One player's play-through. Its methods never block or throw; errors go to `log`. */
export interface Session {
  readonly id: string;
  /** The committed goal, or null if there is none. */
  readonly intent: string | null;
  /** Whether the player's quit risk is steadily high. */
  readonly struggling: boolean;
  /** The experiment arm. Null if there is no experiment, or until the server has assigned one. */
  readonly arm: Arm | null;
  onPrediction: ((prediction: Prediction) => void) | null;
  onIntent: ((intent: Intent) => void) | null;
  onStruggle: ((struggle: Struggle) => void) | null;
  /** Log an action of the player. */
  action(action: string, props?: Props | null, options?: ActionOptions): void;
  /** Log that the player achieved a goal. */
  achieved(goal: string, options?: EventOptions): void;
  /** Log that the player gave up or failed a goal. */
  abandoned(goal: string, options?: EventOptions): void;
  /** Restrict later predictions to `goals`; null allows all goals. */
  candidates(goals: Iterable<string> | null): void;
  /**
   * End the session; `finished` means that the player completed the game and did not quit. The
   * client retains a session in memory until it ends.
   */
  end(options?: { finished?: boolean }): void;
}

export interface Log {
  warn(message: string): void;
  error(message: string): void;
}

export interface ClientOptions {
  /** A token, or a function that is called for one before each connection. */
  token?: string | (() => string | Promise<string>);
  /** The websocket class. Default: the global `WebSocket`. */
  WebSocket?: new (url: string) => object;
  /** Returns the game time in seconds. Default: the time since the page or process started. */
  clock?: () => number | null;
  /** Receives warnings and errors. Default: `console`. */
  log?: Log;
  /** The most events in one session's resend buffer. Default: 10,000. */
  maxHistory?: number;
  /** The most events in all resend buffers together. Default: 100,000. */
  maxTotalHistory?: number;
}

/** A connection to `goalie serve` that reconnects and resends automatically. */
export class Client {
  /**
   * @param url The server's URL, without `/v1/json`. Default: ws://127.0.0.1:8765.
   * @throws TypeError if `url` or an option is invalid.
   */
  constructor(url?: string, options?: ClientOptions);
  /** Whether the connection is open and the server has sent its `welcome`. */
  readonly connected: boolean;
  /** How many events the server has not acknowledged yet. */
  readonly pending: number;
  /** How many events were evicted from the resend buffer before any server acknowledged them. */
  readonly dropped: number;
  /** Start a session, or resume one that the server has. It accepts events immediately. */
  start(options?: StartOptions): Session;
  /** Deliver the pending events for up to `timeoutS` (default: 5), then disconnect. */
  close(options?: { timeoutS?: number }): Promise<void>;
}
