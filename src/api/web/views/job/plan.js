// A plan to review: each different change once, with its hosts.

import { hostLink, jobLink, withQuery } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { counted, fullTime } from "../../core/format.js";
import { live } from "../../core/live.js";
import { jobPath } from "../../core/request.js";
import { stateName } from "../../parts/changes.js";
import { offsetPager, pastTheEnd } from "../../parts/controls.js";
import { isLive, isOrchestration, jobStatus } from "../../parts/jobs.js";
import { card, fold, hostChips } from "../../parts/layout.js";
import { empty, loaded, notice } from "../../parts/notices.js";
import { diff, visible } from "../../parts/output.js";
import { badge, look } from "../../parts/status.js";

/** @import { Counts, StateName, Summary } from "../../core/types.js" */
/** @typedef {{path: string[], text: string, is_diff: boolean}} Detail */
/** @typedef {{message: string, hosts: string[], host_count: number}} Remark */

/**
 * @typedef {object} Prediction
 * @property {string} [step] Of an orchestration.
 * @property {string | null} comment
 * @property {Detail[]} details
 * @property {string[]} hosts The first of them.
 * @property {number} host_count
 * @property {string | null} cannot_be_undone
 * @property {string | null} cannot_be_predicted
 */

/**
 * @typedef {object} Plan
 * @property {Counts} counts
 * @property {(StateName & Prediction)[]} entries The failures, and then the changes.
 * @property {Remark[]} errors
 * @property {Remark[]} unreachable
 * @property {Remark[]} warnings
 */

const PAGE = 25;

/** @param {Summary} job @param {string} key @param {{hosts: string[], host_count: number}} entry */
function hostsOf(job, key, { hosts, host_count }) {
  const inJob = (/** @type {string} */ host) => jobLink(job.jid, { host });
  return hostChips(key, hosts, { linkTo: isOrchestration(job) ? hostLink : inJob, total: host_count });
}

/** @param {string} key @param {Detail} detail */
function detail(key, { path, text, is_diff }) {
  const label = path.filter((part) => part !== "diff").join(" › ");
  if (is_diff) return [label && h("code", {}, label), diff(`${key} ${label}`, text)];
  return h("pre.plain", {}, label && h("span.quiet", {}, `${label}: `), visible(text));
}

/** @param {Summary} job @param {StateName & Prediction} change @param {string} status @param {string} key */
function changeRow(job, change, status, key) {
  /** @param {string} what @param {string | null} why */
  const caveat = (what, why) =>
    why && h("span.badge.away", {}, `Cannot be ${what}: ${why.replaceAll("-", " ")}`);
  const caveats = [
    caveat("undone", change.cannot_be_undone),
    caveat("predicted", change.cannot_be_predicted),
  ];
  return fold(key, {
    isOpen: true,
    tone: look(status).tone,
    summary: [
      h("div.grow", {}, stateName(change)),
      change.step && h("span.tag", {}, `Step ${change.step}`),
      h("small.quiet", {}, counted(change.host_count, "host")),
      badge(status),
    ],
    content: () => [
      caveats.some(Boolean) && h("div.row", {}, caveats),
      change.comment && h("p.comment", {}, visible(change.comment)),
      change.details.map((it) => detail(key, it)),
      hostsOf(job, key, change),
    ],
  });
}

const REMARKS = /** @type {const} */ ([
  ["errors", "bad", "No plan"],
  ["unreachable", "away", "Unreachable"],
  ["warnings", "warm", "Warning"],
]);

/** @param {Summary} job @param {Plan} plan */
function remarks(job, plan) {
  return REMARKS.map(([kind, tone, title]) => {
    const shown = plan[kind].map((it) =>
      notice(tone, h("strong", {}, `${title}: `), it.message, hostsOf(job, `${kind} ${it.message}`, it))
    );
    const rest = plan.counts[kind] - shown.length;
    return [shown, rest > 0 && notice(tone, `${title}: ${rest} more, which the Markdown has.`)];
  });
}

/** Whether it can still be applied. @param {Summary} job */
function standing(job) {
  if (job.applied_by) {
    return notice(
      "idle",
      "This plan was used by ",
      h("a", { href: jobLink(job.applied_by) }, "this job"),
      ".",
    );
  }
  if (job.undo_of) return notice("busy", "This shows what an undo would restore. It has changed nothing.");
  if (!job.plan_expires || !job.counts.changed) return null;
  const expiry = fullTime(new Date(job.plan_expires));
  if (jobStatus(job) === "expired") return notice("idle", `This plan expired on ${expiry}. Make a new one.`);
  const who = job.may.apply
    ? "It can be applied"
    : "Your rules do not let you apply it. Someone with the right can do so";
  return notice("busy", `Nothing has changed yet. ${who} once, until ${expiry}.`);
}

/** @param {Summary} job @param {Plan} plan @param {number} offset */
function review(job, plan, offset) {
  const { counts, entries } = plan;
  const rows = entries.map((change, place) => {
    const status = offset + place < counts.failures ? "failed" : "would-change";
    return changeRow(job, change, status, `planned ${offset + place}`);
  });
  /** @param {string} label @param {string} format @param {string} ending */
  const download = (label, format, ending) =>
    h("a.button.small", {
      href: jobPath(job.jid, `plan?format=${format}`),
      download: `plan-${job.jid}.${ending}`,
    }, label);
  const total = counts.failures + counts.changes;
  return [
    standing(job),
    remarks(job, plan),
    card(
      "plan",
      [
        h("h2", {}, `${counted(counts.changes, "change")} on ${counted(counts.changed, "host")}`),
        h("small.quiet", {}, `${counted(counts.unchanged, "host")} unchanged`),
        download("Markdown", "markdown", "md"),
        download("JSON", "json", "json"),
      ],
      rows.length
        ? rows
        : total
        ? pastTheEnd("offset")
        : empty("check", "Nothing to change", "No host that has a plan needs a change."),
      offsetPager("offset", PAGE, total),
    ),
  ];
}

/** @param {Summary} job @param {Record<string, string>} query */
export function planTab(job, { offset }) {
  if (isLive(job)) {
    return card(
      "plan",
      null,
      empty("spinner", "The hosts are being asked", "The plan appears when all have answered."),
    );
  }
  const path = withQuery(jobPath(job.jid, "review"), { offset, limit: PAGE });
  return loaded(live(path, path, { version: job.state }), (plan) => review(job, plan, Number(offset) || 0));
}
