// The fields of a model's `goalie` metadata entry that inference reads.

import { ModelError } from "./model-file.js";
import { formatNumber, parsePythonFloat } from "./prop-text.js";

const MAX_FORMAT = 2;
// The defaults of `goalie_sdk.intents`.
const INTENT_DEFAULTS = { enter: 0.85, leave: 0.4, smoothing: 0.5, hold_actions: 2, hold_s: 0 };
const STRUGGLE_DEFAULTS = { enter: 0.8, leave: 0.5, smoothing: 0.7 };

/** @typedef {ReturnType<typeof readFields>} ModelInfo */

/** @param {string} json @throws {ModelError} */
export function parseModelInfo(json) {
  try {
    return readFields(JsonObject.parse(json));
  } catch (/** @type {any} */ error) {
    if (error instanceof ModelError) throw error;
    throw new ModelError(`has damaged metadata: ${error.message}`);
  }
}

/** @param {JsonObject} info */
function readFields(info) {
  const format = info.getNumber("format");
  if (format === null) throw new TypeError("`format` is missing");
  if (format > MAX_FORMAT) {
    throw new ModelError(
      `has format ${format}, but this package reads formats 1 to ${MAX_FORMAT}. Update the package`,
    );
  }
  if (info.getString("domain")) {
    throw new ModelError("is a planning network, which only `goalie serve` can run");
  }
  const vocabulary = info.getObject("vocabulary");
  const goals = vocabulary.getStrings("goals");
  if (!goals.length || new Set(goals).size < goals.length) {
    throw new TypeError("`vocabulary.goals` is empty or has a duplicate name");
  }
  const policy = info.getObject("policy");
  const { enter, ...intentFields } = policy.getNumberFields(INTENT_DEFAULTS);
  const enterByGoal = policy.getObject("enter_by_goal");
  return {
    goals,
    actions: vocabulary.getStrings("actions"),
    /** The values of each categorical prop, in column order. */
    props: vocabulary.getObject("props").mapFields((props, name) => props.getStrings(name)),
    numericProps: vocabulary.getStrings("numeric"),
    rules: new Rules(vocabulary.getObject("rules")),
    intentPolicy: {
      ...intentFields,
      /** The commit threshold of each goal, by index. */
      enter: goals.map((goal) => enterByGoal.getNumber(goal) ?? enter),
    },
    strugglePolicy: info.hasField("struggle_policy")
      ? info.getObject("struggle_policy").getNumberFields(STRUGGLE_DEFAULTS)
      : null,
    likelyGoalsThreshold: info.getNumber("likely_goals_threshold"),
  };
}

/** The renames, bins and ignored actions that apply before the vocabulary lookup. */
class Rules {
  #renames;
  #binEdges;
  #ignoredActions;

  /** @param {JsonObject} rules */
  constructor(rules) {
    this.#renames = rules
      .getObject("renames")
      .mapFields((columns, column) =>
        columns.getObject(column).mapFields((renames, name) => renames.getString(name)),
      );
    this.#binEdges = rules.getObject("bins").mapFields((bins, prop) => bins.getNumbers(prop));
    this.#ignoredActions = new Set(rules.getStrings("ignore"));
  }

  /** @param {string} column "action", "goal" or a prop name. @param {string} name */
  applyRename(column, name) {
    return this.#renames.get(column)?.get(name) ?? name;
  }

  /** @param {string} action */
  isIgnored(action) {
    const ignoredActions = this.#ignoredActions;
    return ignoredActions.has(action) || ignoredActions.has(this.applyRename("action", action));
  }

  /** Rename and bin a result of `normalizePropValue`. @param {string} prop @param {string} text */
  transformProp(prop, text) {
    text = this.applyRename(prop, text);
    const edges = this.#binEdges.get(prop);
    if (!edges?.length) return text;
    const number = parsePythonFloat(text);
    if (Number.isNaN(number)) return text;
    const index = edges.findLastIndex((edge) => edge <= number) + 1;
    if (index === 0) return `<${formatNumber(edges[0])}`;
    const lowerEdge = formatNumber(edges[index - 1]);
    if (index === edges.length) return `>=${lowerEdge}`;
    return `${lowerEdge}..${formatNumber(edges[index])}`;
  }
}

/** An absent field reads as null or as empty. One of the wrong type throws a TypeError. */
class JsonObject {
  /** @type {Map<string, any>} */
  #fields;

  /** @param {Iterable<[string, any]>} entries */
  constructor(entries = []) {
    this.#fields = new Map(entries);
  }

  /**
   * Parse with the fields in the order of the text. Each name gets a temporary prefix, because
   * `JSON.parse` sorts names such as "2", which would change the column order of such props.
   * @param {string} json @returns {JsonObject}
   */
  static parse(json) {
    const prefixedJson = json.replace(/"(?:[^"\\]|\\.)*"(\s*:)?/g, (token, colon) =>
      colon ? `"_${token.slice(1)}` : token,
    );
    const root = JSON.parse(prefixedJson, (_, value) =>
      value?.constructor === Object
        ? new JsonObject(Object.entries(value).map(([name, field]) => [name.slice(1), field]))
        : value,
    );
    return checkType(root, JsonObject, "the top level");
  }

  /** @param {string} name */
  hasField(name) {
    return this.#fields.get(name) != null;
  }

  /** @param {string} name @returns {string | null} */
  getString(name) {
    return this.#getField(name, String);
  }

  /** @param {string} name @returns {number | null} */
  getNumber(name) {
    return this.#getField(name, Number);
  }

  /** @param {string} name @returns {JsonObject} */
  getObject(name) {
    return this.#getField(name, JsonObject) ?? new JsonObject();
  }

  /** @param {string} name @returns {string[]} */
  getStrings(name) {
    return this.#getList(name, String);
  }

  /** @param {string} name @returns {number[]} */
  getNumbers(name) {
    return this.#getList(name, Number);
  }

  /** @template {Record<string, number>} T @param {T} defaults @returns {T} */
  getNumberFields(defaults) {
    const names = Object.keys(defaults);
    const entries = names.map((name) => [name, this.getNumber(name) ?? defaults[name]]);
    return Object.fromEntries(entries);
  }

  /** @template T @param {(object: JsonObject, name: string) => T} readField */
  mapFields(readField) {
    return new Map([...this.#fields.keys()].map((name) => [name, readField(this, name)]));
  }

  /** @param {string} name @param {Function} type */
  #getField(name, type) {
    return this.hasField(name) ? checkType(this.#fields.get(name), type, `\`${name}\``) : null;
  }

  /** @param {string} name @param {Function} itemType */
  #getList(name, itemType) {
    const items = this.#getField(name, Array) ?? [];
    for (const item of items) checkType(item, itemType, `an item of \`${name}\``);
    return items;
  }
}

/** @param {any} value @param {Function} type @param {string} description */
function checkType(value, type, description) {
  if (value?.constructor === type) return value;
  throw new TypeError(`${description} has the wrong type`);
}
