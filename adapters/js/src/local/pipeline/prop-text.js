// Converts prop values to the text and the numbers that `goalie_sdk.encoding` derives from them.

const MAX_MAGNITUDE = 1e15;
const MIN_FIXED_NOTATION = 1e-4;
const PYTHON_OUTER_SPACE = /^[\p{White_Space}\x1c-\x1f]+|[\p{White_Space}\x1c-\x1f]+$/gu;
const INTEGRAL_DECIMAL = /^(0|-?[1-9]\d*)\.0+$/;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const DIGIT_AND_SEPARATOR = /(\p{Nd})(_(?=\p{Nd}))?/gu;

/**
 * The canonical text of a prop value: "3" for 3 and " 3.0". It is empty if the value is absent,
 * as are NaN and the infinities, which JSON sends as null.
 * @param {any} value A value from `validateProps`, which wraps some numbers with `JSON.rawJSON`.
 * @returns {string}
 */
export function normalizePropValue(value) {
  if (value == null) return "";
  if (typeof value === "object") return formatNumber(Number(value.rawJSON));
  if (typeof value === "number") return Number.isFinite(value) ? formatNumber(value) : "";
  const text = String(value).replace(PYTHON_OUTER_SPACE, "");
  if (/^(true|false)$/i.test(text)) return text.toLowerCase();
  return INTEGRAL_DECIMAL.exec(text)?.[1] ?? text;
}

/** Format a whole number as an integer, and others as Python does. @param {number} number */
export function formatNumber(number) {
  if (Number.isInteger(number)) return BigInt(number).toString();
  if (Math.abs(number) >= MIN_FIXED_NOTATION) return String(number);
  return number.toExponential().replace(/e-(\d)$/, "e-0$1");
}

/** A numeric prop's model input, or NaN if `text` is no finite number. @param {string} text */
export function parseQuantity(text) {
  const number = parseDecimal(text);
  return Number.isFinite(number) ? Math.min(Math.max(number, -MAX_MAGNITUDE), MAX_MAGNITUDE) : NaN;
}

/**
 * Parse as Python's `float` does, which also accepts "inf", "1_000" and non-ASCII digits.
 * @param {string} text @returns NaN on failure.
 */
export function parsePythonFloat(text) {
  text = text.replace(PYTHON_OUTER_SPACE, "");
  if (/^[+-]?inf(inity)?$/i.test(text)) return text[0] === "-" ? -Infinity : Infinity;
  return parseDecimal(text.replace(DIGIT_AND_SEPARATOR, (_, digit) => convertDigitToAscii(digit)));
}

/** @param {string} text */
function parseDecimal(text) {
  return DECIMAL.test(text) ? Number(text) : NaN;
}

/** Unicode assigns decimal digits in ascending runs of ten. @param {string} digit */
function convertDigitToAscii(digit) {
  const codePoint = /** @type {number} */ (digit.codePointAt(0));
  let distance = 0;
  while (/\p{Nd}/u.test(String.fromCodePoint(codePoint - distance - 1))) distance++;
  return String(distance % 10);
}
