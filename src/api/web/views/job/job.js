// One job: what it is, how it stands, how it is related to others, and its tabs.

import { jobLink, link } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { asText, counted, fullTime } from "../../core/format.js";
import { BUSY_MS, CALM_MS, live } from "../../core/live.js";
import { remembered } from "../../core/memory.js";
import { jobPath } from "../../core/request.js";
import { linkButton } from "../../parts/controls.js";
import {
  isLive,
  isOrchestration,
  jobStatus,
  jobTags,
  jobTitle,
  namedArguments,
  timeTaken,
} from "../../parts/jobs.js";
import { ago, card, facts, heading, sections } from "../../parts/layout.js";
import { empty, loaded, notice } from "../../parts/notices.js";
import { badge, bar, tally } from "../../parts/status.js";
import { actions } from "./actions.js";
import { hostsTab } from "./hosts.js";

import { planTab } from "./plan.js";
import { stepsTab } from "./steps.js";

/** @import { Content, Context, Summary } from "../../core/types.js" */

/** @param {Summary} job */
function about(job) {
  /** @param {(string | null)[]} jids */
  const links = (...jids) =>
    jids[0] && jids.map((jid) => jid && h("div", {}, h("a", { href: jobLink(jid) }, jid)));
  /** @param {string[]} words */
  const code = (words) => words.length > 0 && h("code.arguments", {}, words.join(" "));
  const rollout = Object.entries(job.rollout).map(([name, value]) => `${name}=${asText(value)}`);
  const kind = job.target_type !== "glob" && h("span.quiet", {}, ` (${job.target_type})`);
  return facts({
    "Target": !isOrchestration(job) && [code([job.target]), kind],
    "Arguments": code([...job.args.map(asText), ...namedArguments(job)]),
    "Rollout": code(rollout),
    "User": [
      job.user,
      h("span.quiet", {}, job.source === "cli" ? " on the command line" : " through the API"),
    ],
    "Started": fullTime(new Date(job.started)),
    [isLive(job) ? "Running for" : "Took"]: timeTaken(job),
    "Note": job.note,
    "Step of": links(job.parent),
    "Retry of": links(job.retry_of),
    "Retried by": links(...job.retried_by),
    "Undo of": links(job.undo_of),
    "Undone by": links(...job.undone_by),
    "From the plan": links(job.applies_plan),
    "Applied by": links(job.applied_by),
  });
}

/** @param {Summary} job */
function notices(job) {
  const { cancelled, paused, counts } = job;
  const open = job.uncollected > 0 &&
    `${counted(job.uncollected, "host")} may still be at work, or hold a result.`;
  const fetch = open && [open, job.may.collect && " Collect fetches the results, and runs nothing again."];
  const skipped = counts.skipped > 0 && `${counted(counts.skipped, "host")} never got the job.`;
  return [
    job.dry_run && !job.is_plan && notice("busy", "This is a dry run. It changes nothing on the hosts."),
    cancelled && notice(
      "idle",
      [`Cancelled by ${cancelled.by} `, ago(cancelled.time), ". "],
      isLive(job)
        ? `No more hosts start. Those at work ${cancelled.terminate ? "are told to stop" : "finish"}.`
        : skipped,
    ),
    !cancelled && job.state === "failed" && skipped && notice("idle", `The rollout stopped. ${skipped}`),
    job.state === "interrupted"
      ? notice("away", "The job's controller ended before the job did. ", fetch)
      : !isLive(job) && fetch && notice("away", fetch),
    paused && notice("warm", `Waiting for a go-ahead before stage ${paused.stage} of ${paused.stages}.`),
    job.is_paused && job.source === "cli" &&
    notice("warm", `Waiting for ${job.user} to answer at the terminal that started it.`),
  ];
}

/** @param {Summary} job @param {Record<string, string>} query */
function tabs(job, query) {
  /** @type {Record<string, (job: Summary, query: Record<string, string>) => Content>} */
  const all = {
    ...job.is_plan && { Plan: planTab },
    ...isOrchestration(job) ? { Steps: stepsTab, Result: hostsTab } : { Hosts: hostsTab },
  };
  const names = Object.keys(all);
  const chosen = names.find((name) => name.toLowerCase() === query.tab) ??
    (query.host && all.Hosts ? "Hosts" : names[0]);
  const links = Object.fromEntries(
    names.map((name) => [name, jobLink(job.jid, { tab: name.toLowerCase() })]),
  );
  return [
    names.length > 1 && sections("Parts of the job", links, chosen),
    h("div.stack", { key: chosen }, all[chosen](job, query)),
  ];
}

/** @param {Summary} job @param {Record<string, string>} query */
function page(job, query) {
  const progress = !isOrchestration(job) && h(
    "div.progress",
    {},
    bar(job.counts, "wide"),
    h("small", {}, h("strong", {}, `${counted(job.counts.total, "host")}: `), tally(job.counts, job.dry_run)),
  );
  const hasChanges = !job.dry_run && !isOrchestration(job) && (job.counts.changed > 0 || job.may.undo);
  return [
    heading({
      above: [h("a", { href: link("jobs") }, "Jobs"), h("span.quiet", {}, ` / ${job.jid}`)],
      title: jobTitle(job),
      marks: [
        h("span.outcome", { role: "status" }, badge(job.paused ? "paused" : jobStatus(job))),
        jobTags(job),
      ],
      actions: [
        hasChanges && linkButton("Its changes", link("changes", { jid: job.jid }), { symbol: "change" }),
        actions(job),
      ],
    }),
    notices(job),
    card("about", null, h("div.padded.stack", {}, about(job), progress)),
    tabs(job, query),
  ];
}

/** @param {Context} context */
export function jobView({ me, name, query }) {
  const pace = remembered("pace", { every: BUSY_MS });
  /** @type {import("../../core/live.js").Answer<Summary>} */
  const summary = live(`job ${name}`, jobPath(name, "summary"), { every: pace.every });
  if (summary.data) pace.every = isLive(summary.data) ? BUSY_MS : CALM_MS;
  if (summary.refusal?.status !== 404) return loaded(summary, (job) => page(job, query));
  const why = me.sees_all_jobs
    ? "It has expired, or never existed. What it changed is kept for longer."
    : `You are logged in as ${me.user}, who may see only their own jobs. This one is another's, or has expired.`;
  const changes = linkButton("Look for its changes", link("changes", { jid: name }));
  return [
    heading({ above: h("a", { href: link("jobs") }, "Jobs"), title: `Job ${name}` }),
    card(
      "none",
      null,
      empty("barred", me.sees_all_jobs ? "There is no such job" : "You cannot see this job", why, changes),
    ),
  ];
}
