// How a job is named, wherever it appears.

import { h } from "../core/dom.js";
import { asText, duration } from "../core/format.js";

/** @import { Job } from "../core/types.js" */

export const RAW = "ssh._raw";
const TITLE_LENGTH = 90;

/** @param {Job} job */
export const isLive = (job) => job.state === "running" || job.state === "cancelling";

/** @param {Job} job */
export const isOrchestration = (job) => job.function.startsWith("runner.state.");

/** @param {Job} job */
export function jobTitle(job) {
  const name = job.function === RAW ? "$" : job.function.replace(/^runner\./, "");
  const title = [name, ...job.args.map(asText)].join(" ");
  return title.length > TITLE_LENGTH ? `${title.slice(0, TITLE_LENGTH)}…` : title;
}

/** As they would be typed. @param {Job} job */
export function namedArguments(job) {
  /** @param {unknown} value */
  const typed = (value) => value === true ? "True" : value === false ? "False" : asText(value);
  return Object.entries(job.kwargs).map(([name, value]) => `${name}=${typed(value)}`);
}

/** @param {Job} job */
export function jobTags(job) {
  const tags = [
    job.is_plan ? "Plan" : job.dry_run && "Dry run",
    job.retry_of && "Retry",
    job.undo_of && "Undo",
    job.applies_plan && "From a plan",
  ];
  return tags.map((tag) => tag && h("span.tag", {}, tag));
}

/** @param {Job} job */
export function timeTaken(job) {
  const end = job.ended ? Date.parse(job.ended) : isLive(job) && Date.now();
  return end && duration((end - Date.parse(job.started)) / 1000);
}

/** Of a finished plan, what matters is whether it can be applied. @param {Job} job */
export function jobStatus(job) {
  if (job.is_paused) return "paused";
  if (!job.plan_expires || job.undo_of || !["ok", "failed"].includes(job.state)) return job.state;
  if (job.applied_by) return "applied";
  if (!job.counts.changed) return job.state === "ok" ? "no-changes" : job.state;
  if (Date.parse(job.plan_expires) < Date.now()) return "expired";
  return job.state === "ok" ? "ready" : "partly-ready";
}
