// The lists of jobs and of plans, newest first.

import { here, jobLink, link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { CALM_MS, live } from "../core/live.js";
import { choiceFilter, cursorPager, filters, linkButton, textFilter } from "../parts/controls.js";
import { isOrchestration, jobStatus, jobTags, jobTitle, namedArguments, timeTaken } from "../parts/jobs.js";
import { ago, card, heading, table } from "../parts/layout.js";
import { empty, loaded } from "../parts/notices.js";
import { badge, bar, tally } from "../parts/status.js";

/** @import { Content, Context, Job } from "../core/types.js" */

const PAGE = 50;
const COLUMNS = ["Job", "Outcome", "Target", "Hosts", "User", "Started"];
const OUTCOMES = {
  "": "Any outcome",
  "running,cancelling": "Running",
  failed: "Failed",
  cancelled: "Cancelled",
  interrupted: "Interrupted",
  ok: "OK",
};
const KINDS = { "": "Real or dry", false: "Real runs", true: "Dry runs" };

/** @param {Job} job */
function row(job) {
  const about = [...namedArguments(job), job.note && `“${job.note}”`].filter(Boolean).join(" ");
  const cells = [
    [
      h("div.row", {}, h("a.name", { href: jobLink(job.jid) }, jobTitle(job)), jobTags(job)),
      h("small.quiet.clipped", {}, about || job.jid),
    ],
    badge(jobStatus(job)),
    isOrchestration(job)
      ? h("span.quiet", {}, "Orchestration")
      : h("code.clipped", { title: job.target }, job.target),
    isOrchestration(job)
      ? h("small.quiet", {}, counted(job.children, "job"))
      : [bar(job.counts), h("small.quiet", {}, tally(job.counts, job.dry_run))],
    job.user,
    [ago(job.started), h("small.quiet.clipped", {}, timeTaken(job))],
  ];
  return { key: job.jid, cells };
}

/** @param {Record<string, string>} query @param {boolean} arePlans @param {Content} none */
function list(query, arePlans, none) {
  const { state, host, user, dry_run, cursor } = query;
  const asked = { state, host, user, dry_run, cursor, function: query.function, plan: arePlans };
  /** @type {import("../core/live.js").Answer<{jobs: Job[], next: string | null}>} */
  const found = live(`jobs ${arePlans}`, withQuery("job-list", { ...asked, limit: PAGE }), {
    every: CALM_MS,
  });
  const noMatch = empty(
    "search",
    "No job matches",
    "A host takes its whole name or a glob such as web*, and a user the whole name.",
    linkButton("Show all", link(here().path)),
  );
  const searching = empty("search", "No match among the newer jobs", "Older goes on with the search.");
  return card(
    "jobs",
    filters(
      textFilter("function", "Function"),
      textFilter("host", "Host or glob"),
      textFilter("user", "User"),
      !arePlans && choiceFilter("state", "Outcome", OUTCOMES),
      !arePlans && choiceFilter("dry_run", "Kind of run", KINDS),
    ),
    loaded(found, ({ jobs, next }) => [
      jobs.length
        ? table("jobs", COLUMNS, jobs.map(row))
        : next
        ? searching
        : Object.keys(query).length
        ? noMatch
        : none,
      (jobs.length > 0 || next) && cursorPager(counted(jobs.length, arePlans ? "plan" : "job"), next),
    ]),
  );
}

/** @param {Context} context */
export function jobsView({ me, query }) {
  return [
    heading({
      title: "Jobs",
      below: me.sees_all_jobs
        ? "From the command line, the API and this page."
        : "You see only your own jobs.",
      actions: me.may_start && linkButton("New job", link("start"), { kind: "primary", symbol: "play" }),
    }),
    list(query, false, empty("jobs", "No jobs yet", "A job appears here as soon as it starts.")),
  ];
}

/** @param {Context} context */
export function plansView({ me, query }) {
  const start = link("start", { fun: "state.apply" });
  return [
    heading({
      title: "Plans",
      below: "Dry runs that can be reviewed, and then applied just as they were seen.",
      actions: me.may_start && linkButton("New plan", start, { kind: "primary", symbol: "plan" }),
    }),
    list(query, true, empty("plan", "No plans yet", "Make one here, or add --plan to a state run.")),
  ];
}
