// One host's result, failures first, with all that a terminal would show of it.

import { hostLink, linkHere, withQuery } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { duration } from "../../core/format.js";
import { live } from "../../core/live.js";
import { jobPath } from "../../core/request.js";
import { stateName } from "../../parts/changes.js";
import { filters, linkButton, offsetPager, pastTheEnd, textFilter } from "../../parts/controls.js";
import { isOrchestration } from "../../parts/jobs.js";
import { fold } from "../../parts/layout.js";
import { empty, loaded, notice } from "../../parts/notices.js";
import { asPrinted, commandOutput, diff, terminal } from "../../parts/output.js";
import { badge, look, statusTabs } from "../../parts/status.js";
import { lastOutput, liveOutput } from "./output.js";

/** @import { HostResult, StateResult, Summary } from "../../core/types.js" */

const PAGE = 50;
const OPEN_AT_FIRST = 12;
/** The values of the address that belong to one host's result. */
export const RESULT_FILTERS = { outcome: null, find: null, from: null };

/** @param {Summary} job @param {string} host @param {StateResult} state @param {number} place */
function stateRow(job, host, state, place) {
  const key = `state ${host} ${state.number}`;
  const isNotable = state.outcome === "failed" || state.outcome === "changed" || state.warnings.length > 0;
  return fold(key, {
    tone: look(state.outcome).tone,
    isOpen: isNotable && place < OPEN_AT_FIRST,
    summary: [
      h("div.grow", {}, stateName(state)),
      state.warnings.length > 0 && h("span.tag", {}, "Warning"),
      state.milliseconds !== null && h("small.took.quiet", {}, duration(state.milliseconds / 1000)),
      badge(state.outcome, job.dry_run),
    ],
    content: () => [
      state.comment && h("p.comment", {}, asPrinted(state.comment)),
      state.warnings.map((warning) => notice("warm", warning)),
      commandOutput(state.command),
      diff(key, state.diff),
      state.changes && h("pre.plain", {}, asPrinted(state.changes).trimEnd()),
      state.sls && h("small.quiet", {}, "From ", h("code", {}, state.sls)),
    ],
  });
}

/** @param {Summary} job @param {HostResult} result @param {Record<string, string>} query */
function states(job, { host, counts, states, matched }, query) {
  return (counts.total > 0 || query.find) && [
    h(
      "div.toolbar",
      {},
      statusTabs(counts, { name: "outcome", chosen: query.outcome, reset: "from", isDry: job.dry_run }),
      filters(textFilter("find", "Find a state", { from: null })),
    ),
    states.map((state, place) => stateRow(job, host.id, state, place)),
    states.length === 0 && (matched ? pastTheEnd("from") : empty("search", "No state matches")),
    offsetPager("from", PAGE, matched, states.length),
  ];
}

/** All but the states. @param {Summary} job @param {HostResult} result @param {string} whole */
function answer(job, { host, errors, account, command, output, is_cut }, whole) {
  if (host.status === "waiting") return empty("clock", "Its turn has not come");
  if (host.status === "skipped") {
    const why = job.cancelled ? "The job was cancelled" : "The job stopped";
    return empty("skip", "Skipped", `${why} before this host's turn. Nothing ran on it.`);
  }
  return h(
    "div.answer.padded.stack.tight",
    {},
    is_cut &&
      notice(
        "idle",
        "Long texts are cut here. ",
        h("a", { href: whole, download: `${host.id}.txt` }, "Download the whole result"),
      ),
    errors.map((error) => terminal(error, host.cause ?? "error")),
    terminal(account, "health check and rollback"),
    commandOutput(command),
    terminal(output),
    host.status === "running" && liveOutput(job.jid, host.id),
    host.status === "no-return" && lastOutput(job.jid, host.id),
  );
}

/**
 * @param {Summary} job
 * @param {string} id
 * @param {Record<string, string>} query
 * @param {import("../../core/live.js").Options} pace
 */
export function hostResult(job, id, query, pace) {
  const path = jobPath(job.jid, `hosts/${encodeURIComponent(id)}`);
  const asked = { outcome: query.outcome, match: query.find, offset: query.from, limit: PAGE };
  /** @type {import("../../core/live.js").Answer<HostResult>} */
  const found = live(path, withQuery(path, asked), pace);
  const { host, retcode, attempts = 0 } = found.data ?? {};
  const whole = `${path}?format=text`;
  const figures = [
    typeof retcode === "number" && `return code ${retcode}`,
    host?.seconds && duration(host.seconds),
    attempts > 1 && `${attempts} attempts`,
  ];
  return [
    h(
      "header",
      {},
      linkButton(
        "Hosts",
        linkHere({ host: null, tab: isOrchestration(job) ? "result" : "hosts", ...RESULT_FILTERS }),
        {
          kind: "small back",
          symbol: "left",
        },
      ),
      h("h2.row", {}, id, host && badge(host.status, job.dry_run)),
      h("small.quiet", {}, figures.filter(Boolean).join(" · ")),
      !isOrchestration(job) && linkButton("Timeline", hostLink(id), { kind: "small" }),
      typeof retcode === "number" && h("a.button.small", { href: whole, download: `${id}.txt` }, "Download"),
    ),
    loaded(found, (result) => [answer(job, result, whole), states(job, result, query)]),
  ];
}
