// What stands in for content, or beside it: loading, nothing found, a refusal, a warning.

import { h } from "../core/dom.js";
import { capital } from "../core/format.js";
import { icon } from "./icons.js";

/** @import { Answer } from "../core/live.js" */
/** @import { Content } from "../core/types.js" */
/** @import { Icon } from "./icons.js" */

/** @param {"bad" | "warm" | "busy" | "away" | "idle"} tone @param {Content[]} content */
export function notice(tone, ...content) {
  const symbol = icon(tone === "busy" || tone === "idle" ? "info" : "warning");
  return h("div.notice", { class: tone }, symbol, h("div", {}, content));
}

/** A refusal, which a screen reader speaks at once. @param {string | undefined} message */
export const problem = (message) => message && h("div.problem", { role: "alert" }, notice("bad", message));

/** @param {Icon} symbol @param {string} title @param {Content} [text] @param {Content} [action] */
export function empty(symbol, title, text, action) {
  return h("div.empty", {}, icon(symbol), h("h2", {}, title), text && h("p", {}, text), action);
}

/** @template T @param {Answer<T>} answer @param {(data: T) => Content} draw @returns {Content} */
export function loaded({ data, refusal }, draw) {
  if (data !== undefined) return draw(data);
  if (!refusal) return h("div.empty.quiet", { role: "status" }, icon("spinner"), "Loading…");
  return h(
    "div.refused",
    { role: "alert" },
    empty("warning", "This cannot be shown", capital(refusal.message)),
  );
}
