// Validates the game's arguments against the protocol's limits. Each function returns a copy that
// is safe to buffer, or throws a TypeError that names the field.

const MAX_NAME_CHARS = 256;
const MAX_VALUE_CHARS = 1024;
const MAX_PROPS = 64;
const MAX_ARGS = 16;
export const MAX_CANDIDATES = 4096;
const MAX_TIME_S = 1e18;

/** @typedef {{type: string, session: string, seq: number}} EventMessage */
/** @typedef {ReturnType<typeof buildStartMessage>} StartMessage */

/** @param {string} sessionId @param {import("./types.js").StartOptions} options */
export function buildStartMessage(sessionId, options) {
  const { player, candidates, distribution, record, world } = options;
  const { context, achieved, details, arm } = options;
  return {
    type: "start",
    session: validateName(sessionId, "session"),
    player: player == null ? undefined : validateName(player, "player"),
    candidates: validateCandidates(candidates) ?? undefined,
    distribution: validateBoolean(distribution ?? false, "distribution"),
    record: validateBoolean(record ?? true, "record"),
    world: world == null ? undefined : JSON.parse(JSON.stringify(world)),
    context: validateProps(context, "context"),
    achieved: achieved == null ? undefined : validateNames(achieved, "achieved", MAX_CANDIDATES),
    details: validateBoolean(details ?? false, "details") || undefined,
    arm: validateArm(arm),
  };
}

/**
 * Apply a second `start` of an open session: only its three flags can change.
 * @param {StartMessage} startMessage @param {StartMessage} repeatedMessage
 * @returns Whether `startMessage` changed.
 */
export function updateStartFlags(startMessage, { session, player, distribution, details, record }) {
  if (player && startMessage.player && player !== startMessage.player) {
    throw new TypeError(
      `session '${session}' is open for player '${startMessage.player}', not '${player}'`,
    );
  }
  record &&= startMessage.record;
  const hasChanged =
    distribution !== startMessage.distribution ||
    details !== startMessage.details ||
    record !== startMessage.record;
  Object.assign(startMessage, { distribution, details, record });
  return hasChanged;
}

export function generateId() {
  return formatHex(crypto.getRandomValues(new Uint8Array(16))); // `randomUUID` needs an https page
}

/** @param {Uint8Array} bytes */
export function formatHex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {unknown} value @param {string} field */
export function validateName(value, field) {
  if (value === "") throw new TypeError(`${field} must not be empty`);
  return validateString(value, field, MAX_NAME_CHARS);
}

/** @param {Iterable<string> | null | undefined} goals */
export function validateCandidates(goals) {
  return goals == null ? null : validateNames(goals, "candidates", MAX_CANDIDATES);
}

/** @param {Iterable<string> | null | undefined} args */
export function validateArgs(args) {
  return args == null ? undefined : validateNames(args, "args", MAX_ARGS);
}

/** @param {unknown} t */
export function validateTime(t) {
  if (t == null) return undefined;
  if (typeof t === "number" && Math.abs(t) <= MAX_TIME_S) return t;
  const actual = typeof t === "number" ? t : typeof t;
  throw new TypeError(`t must be a finite number of seconds, got ${actual}`);
}

/** @param {import("./types.js").Props | null | undefined} props @param {string} field */
export function validateProps(props, field) {
  if (props == null) return undefined;
  if (typeof props !== "object" || Array.isArray(props)) {
    throw new TypeError(`${field} must be an object or a Map`);
  }
  const entries = props instanceof Map ? [...props] : Object.entries(props);
  if (entries.length > MAX_PROPS) {
    throw new TypeError(`${field} must have at most ${MAX_PROPS} entries, got ${entries.length}`);
  }
  return Object.fromEntries(
    entries.map(([key, value]) => [validateName(key, "a prop name"), validateProp(key, value)]),
  );
}

/** @param {string} key @param {unknown} value */
function validateProp(key, value) {
  if (value == null || typeof value === "boolean") return value;
  if (typeof value !== "number") {
    return validateString(value, `the prop ${JSON.stringify(key)}`, MAX_VALUE_CHARS);
  }
  // Below 1e21, `JSON.stringify` writes no exponent, and the server rejects integers above 64 bits.
  const needsExponent = Math.abs(value) >= 2 ** 63 && Math.abs(value) < 1e21;
  return needsExponent ? /** @type {any} */ (JSON).rawJSON(value.toExponential()) : value;
}

/** @param {unknown} arm @returns {import("./types.js").Arm | undefined} */
function validateArm(arm) {
  if (arm == null) return undefined;
  if (arm === "treatment" || arm === "control") return arm;
  throw new TypeError(`arm must be "treatment" or "control", got ${String(arm)}`);
}

/** @param {Iterable<string>} values @param {string} field @param {number} maxCount */
function validateNames(values, field, maxCount) {
  if (typeof values === "string") {
    throw new TypeError(`${field} must be an iterable of names, got a string`);
  }
  const names = [...values];
  if (names.length > maxCount) {
    throw new TypeError(`${field} must have at most ${maxCount} names, got ${names.length}`);
  }
  return names.map((name) => validateName(name, `a name in ${field}`));
}

/** @param {unknown} value @param {string} field @param {number} maxChars */
function validateString(value, field, maxChars) {
  if (typeof value !== "string") {
    throw new TypeError(`${field} must be a string, got ${typeof value}`);
  }
  // The limit counts code points, and `length` counts UTF-16 units.
  if (value.length > maxChars && [...value].length > maxChars) {
    throw new TypeError(`${field} must have at most ${maxChars} characters`);
  }
  if (!value.isWellFormed()) throw new TypeError(`${field} contains a lone surrogate`);
  return value;
}

/** @param {unknown} value @param {string} field */
export function validateBoolean(value, field) {
  if (typeof value === "boolean") return value;
  throw new TypeError(`${field} must be a boolean, got ${typeof value}`);
}
