// The search of changes across the fleet.

import { hostLink, link, linkHere, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { CALM_MS, live } from "../core/live.js";
import { remembered } from "../core/memory.js";
import { authorship, changeFilters, changeQuery, changeRow } from "../parts/changes.js";
import { cursorPager, filters, linkButton, textFilter } from "../parts/controls.js";
import { ago, card, heading } from "../parts/layout.js";
import { empty, loaded, notice } from "../parts/notices.js";

/** @import { Change, Context } from "../core/types.js" */

const PAGE = 50;

/** @param {Change} change @param {number} place */
function row(change, place) {
  return changeRow(change, {
    isOpen: place === 0 && remembered("first change", change.id) === change.id,
    before: [
      h("span.when.quiet", {}, ago(change.time)),
      h("a.name.where", { href: hostLink(change.host) }, change.host),
    ],
    after: authorship(change.job, change.host),
  });
}

/** @param {Context} context */
export function changesView({ me, query }) {
  const { host, jid } = query;
  const path = withQuery("changes", { ...changeQuery(query), host, jid, limit: PAGE });
  /** @type {import("../core/live.js").Answer<{changes: Change[], next: number | null}>} */
  const found = live("changes", path, { every: CALM_MS });
  const none = Object.keys(query).length
    ? empty(
      "search",
      "No change matches",
      "A filter takes a whole name, or a glob such as web*.",
      linkButton("Show all", link("changes")),
    )
    : empty("change", "No changes yet", "A job that changes a host is recorded here, with its diffs.");
  return [
    heading({
      title: "Changes",
      below: me.sees_all_jobs
        ? "What changed on which host, when, and who did it."
        : "What your own jobs changed.",
    }),
    jid &&
    notice(
      "busy",
      `Only those of job ${jid}. `,
      h("a", { href: linkHere({ jid: null, cursor: null }) }, "Show every job's"),
    ),
    card(
      "changes",
      filters(textFilter("host", "Host or glob"), changeFilters()),
      loaded(
        found,
        ({ changes, next }) =>
          changes.length ? [changes.map(row), cursorPager(counted(changes.length, "change"), next)] : none,
      ),
    ),
  ];
}
