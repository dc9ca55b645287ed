// Converts one event to a model's `indices` and `values` inputs, as `goalie_sdk.encoding` does.

import { normalizePropValue, parseQuantity } from "./prop-text.js";

/** @import { ModelInfo } from "./model-info.js" */
/** @typedef {Record<string, unknown> | undefined} Props */
/**
 * @typedef {object} EncodedEvent
 * @property {Int32Array} indices The action, each categorical prop and the goal; 0 is absent.
 * @property {Float32Array} values Each numeric prop; NaN is missing.
 */

const UNSEEN = 1;
const FIRST_NAME = 2;

export class EventEncoder {
  #info;
  /** The index of each name, for each column of `indices`. */
  #columns;
  /** The column of each categorical prop. */
  #propColumns;

  /** @param {ModelInfo} info */
  constructor(info) {
    this.#info = info;
    this.#columns = [info.actions, ...info.props.values(), info.goals].map(
      (names) => new Map(names.map((name, index) => [name, FIRST_NAME + index])),
    );
    this.#propColumns = new Map([...info.props.keys()].map((prop, index) => [prop, 1 + index]));
  }

  /** @returns {EncodedEvent} */
  encodeAbsent() {
    const values = new Float32Array(this.#info.numericProps.length).fill(NaN);
    return { indices: new Int32Array(this.#columns.length), values };
  }

  /** @param {string} action @param {Props} props @param {Props} context */
  encodeAction(action, props, context) {
    const { rules, numericProps } = this.#info;
    const { indices, values } = this.encodeAbsent();
    /** @param {string} prop */
    const getText = (prop) => getPropText(props, prop) || getPropText(context, prop);
    indices[0] = this.#getIndex(0, rules.applyRename("action", action));
    for (const [prop, column] of this.#propColumns) {
      const text = getText(prop);
      if (text) indices[column] = this.#getIndex(column, rules.transformProp(prop, text));
    }
    numericProps.forEach((prop, index) => (values[index] = parseQuantity(getText(prop))));
    return { indices, values };
  }

  /** @param {string} goal */
  encodeAchieved(goal) {
    const event = this.encodeAbsent();
    const column = this.#columns.length - 1;
    event.indices[column] = this.#getIndex(column, this.#info.rules.applyRename("goal", goal));
    return event;
  }

  encodeAbandoned() {
    const event = this.encodeAbsent();
    event.indices.fill(UNSEEN, -1);
    return event;
  }

  /** Encode the highest index of each column, to check that the graph accepts them. */
  encodeMaxIndices() {
    const event = this.encodeAbsent();
    event.indices.set(this.#columns.map((names) => FIRST_NAME + names.size - 1));
    return event;
  }

  /** @param {number} column @param {string} name */
  #getIndex(column, name) {
    return this.#columns[column].get(name) ?? UNSEEN;
  }
}

/** @param {Props} props @param {string} prop */
function getPropText(props, prop) {
  return props && Object.hasOwn(props, prop) ? normalizePropValue(props[prop]) : "";
}
