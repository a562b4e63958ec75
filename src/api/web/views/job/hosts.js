// A job's hosts, with the result of the chosen one beside them.

import { amend, jobLink, linkHere, withQuery } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { BUSY_MS, live } from "../../core/live.js";
import { jobPath } from "../../core/request.js";
import { afterFollowing } from "../../core/screen.js";
import { filters, linkButton, offsetPager, pastTheEnd, textFilter } from "../../parts/controls.js";
import { isLive } from "../../parts/jobs.js";
import { empty, loaded } from "../../parts/notices.js";
import { asPrinted } from "../../parts/output.js";
import { badge, statusTabs, tally } from "../../parts/status.js";
import { hostResult, RESULT_FILTERS } from "./result.js";

/** @import { Counts, JobHost, Summary } from "../../core/types.js" */

const PAGE = 100;

/** Brings the result's start into view. On a narrow screen it takes the list's place, and its focus. */
function showResult() {
  const result = document.querySelector(".result");
  if (!(result instanceof HTMLElement)) return;
  const isAlone = !document.querySelector(".hosts")?.checkVisibility();
  if (isAlone) result.focus({ preventScroll: true });
  if (isAlone || result.getBoundingClientRect().top < 0) result.scrollIntoView();
}

/** The host whose result is shown until one is chosen. @param {JobHost[]} hosts */
function mostTelling(hosts) {
  return hosts.find((host) => host.status === "failed") ?? hosts.find((host) => host.status === "running") ??
    hosts[0];
}

/** @param {Summary} job @param {JobHost} host @param {boolean} isChosen */
function row(job, host, isChosen) {
  const href = linkHere({ host: host.id, ...RESULT_FILTERS });
  const line = host.status === "skipped"
    ? null
    : (host.why && asPrinted(host.why)) ?? (host.states && tally(host.states, job.dry_run));
  const entry = h(
    "a",
    {
      href,
      onclick: () => afterFollowing(showResult),
      "aria-current": isChosen && "true",
      "data-host": host.id,
    },
    h("strong.clipped", { title: host.id }, host.id),
    badge(host.status, job.dry_run),
    h("small.quiet.clipped", { title: line }, line),
  );
  return h("li", { key: host.id }, entry);
}

/** @param {Summary} job @param {Record<string, string>} query */
export function hostsTab(job, query) {
  const { match, status, offset } = query;
  // While hosts work, each keeps its place, so that none moves from under the pointer.
  const asked = { match, status, offset, limit: PAGE, order: isLive(job) ? "roster" : "status" };
  const pace = isLive(job) ? { every: BUSY_MS } : { version: JSON.stringify([job.ended, job.counts]) };
  /** @type {import("../../core/live.js").Answer<{counts: Counts, matched: number, hosts: JobHost[]}>} */
  const found = live(`hosts ${job.jid}`, withQuery(jobPath(job.jid, "hosts"), asked), pace);
  const chosen = query.host ?? mostTelling(found.data?.hosts ?? [])?.id;
  const all = linkButton("Show all", jobLink(job.jid, { tab: query.tab, host: query.host }));
  const list = h(
    "section.card.hosts",
    { "aria-label": "Hosts" },
    h(
      "header",
      {},
      filters(textFilter("match", "Host name or glob")),
      statusTabs(found.data?.counts ?? job.counts, {
        name: "status",
        chosen: status,
        reset: "offset",
        isDry: job.dry_run,
      }),
    ),
    loaded(found, ({ hosts, matched }) => [
      hosts.length
        ? h("ul", { key: offset ?? "" }, hosts.map((host) => row(job, host, host.id === chosen)))
        : matched
        ? pastTheEnd("offset")
        : empty("search", "No host matches", "Try a part of a name, or a glob such as web*.", all),
      offsetPager("offset", PAGE, matched),
    ]),
  );
  // Once it is being read, the result no longer follows the list.
  const onfocusin = () => query.host || amend({ host: chosen });
  const result = chosen &&
    h(
      "section.card.result",
      { key: chosen, tabindex: -1, onfocusin, "aria-label": "Result" },
      hostResult(job, chosen, query, pace),
    );
  return h("div.split", { class: query.host && "chosen" }, list, result);
}
