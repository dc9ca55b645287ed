// Any string from the server may be a player's input, so it is only ever inserted as text.
const INVISIBLE_CHARACTERS = /[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]--[ ]]/gv;

export const $ = (selector, root = document) => root.querySelector(selector);
export const formatNumber = (value) => Math.round(value).toLocaleString("en");
export const formatPercent = (fraction) => `${formatNumber(100 * fraction)}%`;
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

// Quotes a name that has invisible characters or outer or repeated spaces, and escapes the former.
export function formatName(name) {
  const escapedName = name.replace(INVISIBLE_CHARACTERS, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);
  return escapedName !== name || /^ | $| {2}/.test(name) ? `"${escapedName}"` : name;
}

export function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

// setText and setChildren change the DOM only if the content differs, so that a text selection or
// an open suggestion list survives a snapshot. A null `title` keeps the element's tooltip.
export function setText(element, text, title = text) {
  if (element.textContent === text) return;
  element.textContent = text;
  if (title !== null) element.title = title;
}

export function setChildren(element, items, renderItem) {
  const contentKey = JSON.stringify(items);
  if (element.contentKey !== contentKey) element.replaceChildren(...items.map(renderItem));
  element.contentKey = contentKey;
}
