// What the reader has chosen lives in the address, so that a link shows the same view.

/** @typedef {"pid"|"finding"|"chart"|"measure"|"zoom"|"search"} Choice */

/** @param {Choice} name */
function chosen(name) {
  return new URLSearchParams(location.hash.slice(1)).get(name) || "";
}

/** @param {Partial<Record<Choice, string>>} choices an empty one is the default */
function choose(choices) {
  const all = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(choices)) {
    if (value) all.set(name, value);
    else all.delete(name);
  }
  if (`${all}` !== location.hash.slice(1)) history.replaceState(null, "", `#${all}`);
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
