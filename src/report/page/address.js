// What the reader has chosen is kept in the URL's fragment, so that a link shows the same view.

/** @typedef {"pid"|"finding"|"chart"|"measure"|"zoom"|"search"} Choice */

// Changing the address is slow, and browsers limit its rate, so it waits for a pause in typing.
const TYPING_DELAY_MS = 200;

let choices = new URLSearchParams();
let addressTimer = 0;

function readAddress() {
  clearTimeout(addressTimer);
  choices = new URLSearchParams(location.hash.slice(1));
}

function writeAddress() {
  if (`${choices}` !== location.hash.slice(1)) history.replaceState(null, "", `#${choices}`);
}

/** @param {Choice} name */
function chosen(name) {
  return choices.get(name) || "";
}

/**
 * @param {Partial<Record<Choice, string>>} changes an empty one is the default
 * @param {number} delayMs how long the address may lag; `chosen` never does
 */
function choose(changes, delayMs = 0) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) choices.set(name, value);
    else choices.delete(name);
  }
  clearTimeout(addressTimer);
  if (delayMs > 0) addressTimer = setTimeout(writeAddress, delayMs);
  else writeAddress();
}

/**
 * Names a frame or a finding in the address, where an index would shift with each update.
 * @param {string} text
 * @param {number} seed
 */
function hashText(text, seed = 1) {
  let hash = seed;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  return hash >>> 0;
}
