// Numbers, times and values, as text.

/** @type {[number, string][]} */
const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

/** @param {number} count */
export const number = (count) => count.toLocaleString("en");

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  const place = UNITS.findIndex(([size]) => seconds >= size);
  const [[size, unit], smaller] = UNITS.slice(place);
  const rest = smaller ? Math.floor(seconds % size / smaller[0]) : 0;
  return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${smaller[1]}` : ""}`;
}

/** @param {Date} time */
export function age(time) {
  const seconds = (Date.now() - time.getTime()) / 1000;
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? [1, "s"];
  return seconds < 60 ? "just now" : `${Math.floor(seconds / size)} ${unit} ago`;
}

/** @param {Date} time */
export const fullTime = (time) => time.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });

/** @param {Date} time */
export const day = (time) => time.toLocaleDateString("en-GB", { dateStyle: "full" });

/** @param {Date} time */
export const clock = (time) => time.toLocaleTimeString("en-GB", { timeStyle: "short" });

/** @param {string} text */
export function capital(text) {
  // A refusal of rights starts with the user's name.
  return /^\S+ may not /.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {unknown} value */
export const asText = (value) => typeof value === "string" ? value : JSON.stringify(value);

/** As one word of a command line. @param {string} word */
export const quoted = (word) => /^[\w=.,:/@%+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
