// An orchestration's steps in the order of the run, each with the jobs that it started.

import { jobLink, withQuery } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { duration } from "../../core/format.js";
import { BUSY_MS, live } from "../../core/live.js";
import { jobPath } from "../../core/request.js";
import { stateName } from "../../parts/changes.js";
import { isLive } from "../../parts/jobs.js";
import { card } from "../../parts/layout.js";
import { empty, loaded, notice } from "../../parts/notices.js";
import { asPrinted } from "../../parts/output.js";
import { badge, look, tally } from "../../parts/status.js";
import { hostsTab } from "./hosts.js";

/** @import { Job, StateName, Summary } from "../../core/types.js" */
/** @typedef {{jid: string, function: string, target: string, part: string | null}} Child */
/** @typedef {StateName & {state: string, changed: boolean, comment: string | null, seconds: number | null, children: Child[]}} Step */

/** The newest this many child jobs are shown with their outcomes. */
const CHILDREN = 500;

/** @param {Child} child @param {Job | undefined} job */
function childRow(child, job) {
  return h(
    "li.row",
    { key: child.jid },
    h("a.name", { href: jobLink(child.jid) }, child.function, " on ", child.target),
    child.part && h("span.tag", {}, child.part),
    h("small.quiet.grow", {}, job && tally(job.counts, job.dry_run)),
    job && badge(job.state),
  );
}

/** @param {Step} step @param {Map<string, Job>} jobs */
function stepRow(step, jobs) {
  const done = step.state === "ok" && step.changed ? "changed" : step.state;
  const status = step.state === "pending" ? "waiting" : done;
  const { tone, symbol } = look(status);
  return h(
    "li",
    { key: `${step.function} ${step.id} ${step.name}` },
    h("span.marker", { class: tone }, symbol),
    h(
      "div.stack.tight",
      {},
      h(
        "div.row",
        {},
        h("div.grow", {}, stateName(step)),
        step.seconds !== null && h("small.quiet", {}, duration(step.seconds)),
        badge(status),
      ),
      step.comment && h("p.comment.quiet", {}, asPrinted(step.comment)),
      step.children.length > 0 &&
        h("ul.boxed", {}, step.children.map((it) => childRow(it, jobs.get(it.jid)))),
    ),
  );
}

/** @param {Summary} job @param {Record<string, string>} query */
export function stepsTab(job, query) {
  const pace = isLive(job) ? { every: BUSY_MS } : { version: job.state };
  /** @type {import("../../core/live.js").Answer<{steps: Step[]}>} */
  const found = live(`steps ${job.jid}`, jobPath(job.jid, "steps"), pace);
  /** @type {import("../../core/live.js").Answer<{jobs: Job[]}>} */
  const children = live(
    `children ${job.jid}`,
    withQuery("job-list", { parent: job.jid, limit: CHILDREN }),
    pace,
  );
  const jobs = new Map(children.data?.jobs.map((child) => [child.jid, child]));
  if (found.data?.steps.length === 0 && !isLive(job)) {
    return [notice("warm", "No step ran."), hostsTab(job, query)];
  }
  const none = empty("clock", "Its file is being compiled");
  const list = loaded(
    found,
    ({ steps }) => steps.length ? h("ol.steps", {}, steps.map((it) => stepRow(it, jobs))) : none,
  );
  return card("steps", null, list);
}
