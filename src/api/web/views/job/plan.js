// A plan to review: each different change once, with its hosts.

import { jobLink } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { counted, fullTime } from "../../core/format.js";
import { live } from "../../core/live.js";
import { jobPath } from "../../core/request.js";
import { stateName } from "../../parts/changes.js";
import { offsetPager } from "../../parts/controls.js";
import { isLive } from "../../parts/jobs.js";
import { card, fold, hostChips } from "../../parts/layout.js";
import { empty, loaded, notice } from "../../parts/notices.js";
import { diff, visible } from "../../parts/output.js";
import { badge, look } from "../../parts/status.js";

/** @import { StateName, Summary } from "../../core/types.js" */
/** @typedef {{path: string[], text: string, is_diff: boolean}} Detail */
/** @typedef {{message: string, hosts: string[]}} Remark */

/**
 * @typedef {object} Prediction
 * @property {string | null} comment
 * @property {Detail[]} details
 * @property {string[]} hosts
 * @property {string | null} cannot_be_undone
 * @property {string | null} cannot_be_predicted
 */

/**
 * @typedef {object} Plan
 * @property {(StateName & Prediction)[]} changes
 * @property {(StateName & Prediction)[]} failures
 * @property {string[]} changed
 * @property {string[]} unchanged
 * @property {Remark[]} errors
 * @property {Remark[]} unreachable
 * @property {Remark[]} warnings
 */

const PAGE = 25;
const REMARKS_SHOWN = 10;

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
      h("small.quiet", {}, counted(change.hosts.length, "host")),
      badge(status),
    ],
    content: () => [
      caveats.some(Boolean) && h("div.row", {}, caveats),
      change.comment && h("p.comment", {}, visible(change.comment)),
      change.details.map((it) => detail(key, it)),
      hostChips(key, change.hosts, (host) => jobLink(job.jid, { host })),
    ],
  });
}

/** @param {Summary} job @param {"bad" | "away" | "warm"} tone @param {string} title @param {Remark[]} all */
function remarks(job, tone, title, all) {
  const shown = all.slice(0, REMARKS_SHOWN).map(({ message, hosts }) => {
    const chips = hostChips(`${title} ${message}`, hosts, (host) => jobLink(job.jid, { host }));
    return notice(tone, h("strong", {}, `${title}: `), message, chips);
  });
  const rest = all.length - shown.length;
  return [shown, rest > 0 && notice(tone, `${title}: ${rest} more, which the Markdown has.`)];
}

/** Whether it can still be applied. @param {Summary} job @param {Plan} plan */
function standing(job, plan) {
  if (job.applied_by) {
    return notice(
      "idle",
      "This plan was used by ",
      h("a", { href: jobLink(job.applied_by) }, "this job"),
      ".",
    );
  }
  if (job.undo_of) return notice("busy", "This shows what an undo would restore. It has changed nothing.");
  if (!job.plan_expires || !plan.changed.length) return null;
  const expiry = new Date(job.plan_expires);
  if (expiry < new Date()) return notice("idle", `This plan expired on ${fullTime(expiry)}. Make a new one.`);
  const who = job.may.apply ? "It" : "Your rules do not let you apply it. By someone with the right, it";
  return notice("busy", `Nothing has changed yet. ${who} can be applied once, until ${fullTime(expiry)}.`);
}

/** @param {Summary} job @param {Plan} plan @param {number} offset */
function review(job, plan, offset) {
  const all = [...plan.failures, ...plan.changes];
  const rows = all.slice(offset, offset + PAGE).map((change, place) => {
    const status = offset + place < plan.failures.length ? "failed" : "would-change";
    return changeRow(job, change, status, `planned ${offset + place}`);
  });
  const markdown = { href: jobPath(job.jid, "plan?format=markdown"), download: `plan-${job.jid}.md` };
  return [
    standing(job, plan),
    remarks(job, "bad", "No plan", plan.errors),
    remarks(job, "away", "Unreachable", plan.unreachable),
    remarks(job, "warm", "Warning", plan.warnings),
    card(
      "plan",
      [
        h("h2", {}, `${counted(plan.changes.length, "change")} on ${counted(plan.changed.length, "host")}`),
        h("small.quiet", {}, `${counted(plan.unchanged.length, "host")} unchanged`),
        h("a.button.small", markdown, "Markdown"),
      ],
      all.length ? rows : empty("check", "Nothing to change", "No host that has a plan needs a change."),
      offsetPager("offset", PAGE, all.length),
    ),
  ];
}

/** @param {Summary} job @param {Record<string, string>} query */
export function planTab(job, query) {
  if (isLive(job)) {
    return card(
      "plan",
      null,
      empty("spinner", "The hosts are being asked", "The plan appears when all have answered."),
    );
  }
  const plan = live(`plan ${job.jid}`, jobPath(job.jid, "plan"), { version: job.state });
  return loaded(plan, (plan) => review(job, plan, Number(query.offset) || 0));
}
