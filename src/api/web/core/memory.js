// What a view remembers that is not worth a place in the address, such as which rows are open.

/** @type {Map<string, any>} */
const memory = new Map();

/** @template T @param {string} name @param {T} first @returns {T} */
export function remembered(name, first) {
  if (!memory.has(name)) memory.set(name, first);
  return memory.get(name);
}

export const forget = () => memory.clear();
