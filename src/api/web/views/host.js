// One host: how it stands, and the timeline of its changes.

import { hostLink, jobLink, link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { clock, counted, day, fullTime, number } from "../core/format.js";
import { CALM_MS, live } from "../core/live.js";
import { authorship, changeFilters, changeQuery, changeRow, stateName } from "../parts/changes.js";
import { cursorPager, filters, linkButton } from "../parts/controls.js";
import { ago, card, fold, heading } from "../parts/layout.js";
import { empty, loaded, notice } from "../parts/notices.js";
import { terminal } from "../parts/output.js";
import { badge } from "../parts/status.js";
import { FINDINGS } from "./fleet.js";

/** @import { Author, Change, Context, FleetHost } from "../core/types.js" */
/** @typedef {{time: string, job: Author, changes: Change[]}} Entry */

const PAGE = 100;
const OPEN_AT_FIRST = 4;
const SHORT_LIST = 8;

/** @param {FleetHost} host */
function standing(host) {
  const lists = FINDINGS.filter(([kind]) => host[kind].length).map(([kind, label, meaning]) =>
    fold(kind, {
      summary: h(
        "span",
        {},
        h("strong", {}, `${label} (${number(host[kind].length)}) `),
        h("span.quiet", {}, meaning),
      ),
      isOpen: host[kind].length <= SHORT_LIST,
      content: () => h("ul", {}, host[kind].map((state) => h("li", {}, stateName(state)))),
    })
  );
  const why = host.why && h("div.padded", {}, terminal(host.why));
  return (why || lists.length > 0) && card("standing", null, why, lists);
}

/** @param {FleetHost} host */
function lastCheck({ host, as_of, jid, scope }) {
  if (!as_of || !jid) return "No state run or drift check has reached it yet.";
  return [
    "Checked ",
    ago(as_of),
    scope && ` against ${scope}`,
    ", by ",
    h("a", { href: jobLink(jid, { host }) }, "this job"),
    ".",
  ];
}

/** @param {string} host @param {Entry[]} entries */
function timeline(host, entries) {
  let shown = 0;
  /** @param {Entry} entry */
  const item = ({ time, job, changes }) =>
    h(
      "li",
      { key: job.jid },
      h("time", { datetime: time, title: fullTime(new Date(time)) }, clock(new Date(time))),
      h(
        "div.stack.tight",
        {},
        authorship(job, host),
        h("div.boxed", {}, changes.map((change) => changeRow(change, { isOpen: shown++ < OPEN_AT_FIRST }))),
      ),
    );
  const days = [...Map.groupBy(entries, (entry) => day(new Date(entry.time)))];
  return days.map(([key, entries]) =>
    h("div.timeline", { key }, h("h3", {}, key), h("ol", {}, entries.map(item)))
  );
}

/** @param {Context} context */
export function hostView({ me, name, query }) {
  const path = `fleet/${encodeURIComponent(name)}`;
  /** @type {import("../core/live.js").Answer<FleetHost>} */
  const { data: host, refusal } = live(path, path, { every: CALM_MS });
  const asked = withQuery(`${path}/timeline`, { ...changeQuery(query), limit: PAGE });
  /** @type {import("../core/live.js").Answer<{entries: Entry[], next: number | null}>} */
  const history = live(`${path}/timeline`, asked, { every: CALM_MS });
  const none = Object.keys(query).length
    ? empty("search", "No change matches", null, linkButton("Show all", hostLink(name)))
    : empty(
      "change",
      "No changes recorded",
      me.sees_all_jobs ? "No job has changed this host." : "You see only the changes of your own jobs.",
    );
  // As a glob, since a list would split the name at a comma.
  const start = link("start", { tgt: name.replace(/[*?[]/g, "[$&]") });
  return [
    heading({
      above: h("a", { href: link("fleet") }, "Fleet"),
      title: name,
      marks: host && badge(host.status),
      below: host && lastCheck(host),
      actions: [
        linkButton("Its jobs", link("jobs", { host: name }), { symbol: "jobs" }),
        me.may_start && linkButton("New job here", start, { symbol: "play" }),
      ],
    }),
    refusal &&
    notice(
      "idle",
      refusal.status === 404
        ? "This host is not in the roster, or your rights do not cover its status."
        : refusal.message,
    ),
    host && standing(host),
    card(
      "timeline",
      [h("h2", {}, "Timeline"), filters(changeFilters())],
      loaded(
        history,
        ({ entries, next }) =>
          entries.length
            ? [timeline(name, entries), cursorPager(counted(entries.length, "job"), next)]
            : none,
      ),
    ),
  ];
}
