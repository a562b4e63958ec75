// What a host's commands print while they run.

import { withQuery } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { counted } from "../../core/format.js";
import { BUSY_MS, live } from "../../core/live.js";
import { get, jobPath } from "../../core/request.js";
import { asPrinted } from "../../parts/output.js";

/** @typedef {{stream: string, text: string}} Line */
/** @typedef {{lines: (Line & {key: number})[], next?: number}} Tail */

const LINES_KEPT = 1000;

/** @param {string} path @param {AbortSignal} signal @param {Tail} before @returns {Promise<Tail>} */
async function readOn(path, signal, before = { lines: [] }) {
  /** @type {{lines: Line[], skipped: number, next: number}} */
  const { lines, skipped, next } = await get(before.next ? `${path}&after=${before.next}` : path, signal);
  const gap = skipped ? [{ stream: "gap", text: `… ${counted(skipped, "line")} left out` }] : [];
  let key = before.lines.at(-1)?.key ?? 0;
  const added = [...gap, ...lines].map(({ stream, text }) => ({ key: ++key, stream, text: asPrinted(text) }));
  return { lines: [...before.lines, ...added].slice(-LINES_KEPT), next };
}

/** @param {string} jid @param {string} host */
export function liveOutput(jid, host) {
  const path = withQuery(jobPath(jid, "output"), { host });
  /** @type {import("../../core/live.js").Answer<Tail>} */
  const { data } = live(path, path, { every: BUSY_MS, load: readOn });
  if (!data?.lines.length) return h("p.quiet", {}, "At work. What its commands print appears here.");
  return log(data, "live output");
}

/** Of a host that gave no answer. @param {string} jid @param {string} host */
export function lastOutput(jid, host) {
  const path = withQuery(jobPath(jid, "output"), { host });
  /** @type {import("../../core/live.js").Answer<Tail>} */
  const { data } = live(path, path, { load: readOn });
  return data?.lines.length ? log(data, "last output") : null;
}

/** @param {Tail} tail @param {string} label */
function log({ lines }, label) {
  const rows = lines.map(({ key, stream, text }) => h("div", { key, class: stream }, text || " "));
  return h(
    "div.terminal.log",
    {},
    h("small", {}, lines[0].key > 1 ? `${label}: only the newest lines` : label),
    h("div.follow", { tabindex: 0, role: "log", "aria-live": "off" }, h("pre", {}, rows)),
  );
}
