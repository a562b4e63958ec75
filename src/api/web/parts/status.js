// The status of a job, a host, a step or a state: always a word, with a colour and an icon.

import { linkHere } from "../core/address.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { icon } from "./icons.js";

/** @import { Counts } from "../core/types.js" */
/** @import { Icon } from "./icons.js" */

/** In the order in which counts are shown. @type {Record<string, [word: string, tone: string, icon: Icon]>} */
const STATUSES = {
  "failed": ["Failed", "bad", "cross"],
  "no-return": ["No answer", "away", "unknown"],
  "not-connected": ["Unreachable", "away", "unplugged"],
  "unreachable": ["Unreachable", "away", "unplugged"],
  "interrupted": ["Interrupted", "away", "warning"],
  "unknown": ["Unknown", "away", "unknown"],
  "drifted": ["Drifted", "warm", "drift"],
  "pending": ["Change pending", "busy", "clock"],
  "never-checked": ["Never checked", "idle", "unknown"],
  "changed": ["Changed", "warm", "change"],
  "would-change": ["Would change", "warm", "change"],
  "rolled-back": ["Rolled back", "away", "undo"],
  "ok": ["OK", "good", "check"],
  "in-step": ["In step", "good", "check"],
  "running": ["Running", "busy", "spinner"],
  "paused": ["Paused", "warm", "pause"],
  "cancelling": ["Cancelling", "warm", "spinner"],
  "cancelled": ["Cancelled", "idle", "barred"],
  "waiting": ["Waiting", "idle", "clock"],
  "skipped": ["Skipped", "idle", "skip"],
  "ready": ["To review", "busy", "plan"],
  "partly-ready": ["Incomplete", "warm", "warning"],
  "no-changes": ["No changes", "good", "check"],
  "applied": ["Applied", "idle", "check"],
  "expired": ["Expired", "idle", "clock"],
};

/** @param {string} status @param {boolean} [isDry] */
export function look(status, isDry) {
  const known = STATUSES[isDry && status === "changed" ? "would-change" : status];
  const [word, tone, symbol] = known ?? [status, "idle", "unknown"];
  return { word, tone, symbol: icon(symbol) };
}

/** @param {string} status @param {boolean} [isDry] */
export function badge(status, isDry) {
  const { word, tone, symbol } = look(status, isDry);
  return h("span.badge", { class: tone }, symbol, word);
}

/** @param {Counts} counts */
const present = (counts) => Object.keys(STATUSES).filter((status) => counts[status]);

/** As in "1 failed, 4 ok". @param {Counts} counts @param {boolean} [isDry] */
export function tally(counts, isDry) {
  const words = (/** @type {string} */ status) => look(status, isDry).word.toLowerCase();
  return present(counts).map((status) => `${number(counts[status])} ${words(status)}`).join(", ");
}

/** Only a picture: the counts stand in words beside it. @param {Counts} counts @param {string} [size] */
export function bar(counts, size) {
  const share = (/** @type {string} */ status) =>
    h("span", { key: status, class: look(status).tone, "--share": counts[status] });
  return h("div.bar", { class: size, "aria-hidden": "true" }, present(counts).map(share));
}

/**
 * Links that narrow a list to one status.
 * @param {Counts} counts
 * @param {{name: string, chosen?: string, reset: string, isDry: boolean}} choice
 *   `name` and `reset` are the values of the address that a link sets and clears.
 */
export function statusTabs(counts, { name, chosen = "", reset, isDry }) {
  /** @param {string} status */
  const tab = (status) => {
    const { word, tone, symbol } = status ? look(status, isDry) : { word: "All", tone: "", symbol: null };
    const href = linkHere({ [name]: status, [reset]: null });
    const properties = { key: status, class: tone, href, "aria-current": status === chosen && "true" };
    return h("a", properties, symbol, `${word} `, h("strong", {}, number(counts[status || "total"] ?? 0)));
  };
  const shown = present({ ...counts, [chosen]: 1 });
  return h("nav.tabs", { "aria-label": `Filter by ${name}` }, ["", ...shown].map(tab));
}
