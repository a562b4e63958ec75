// The fleet: how each host stands against the state tree, worst first.

import { hostLink, link, linkHere, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { CALM_MS, live } from "../core/live.js";
import { choiceFilter, filters, linkButton, offsetPager, pastTheEnd, textFilter } from "../parts/controls.js";
import { ago, card, heading, table } from "../parts/layout.js";
import { empty, loaded } from "../parts/notices.js";
import { badge, bar, look } from "../parts/status.js";

/** @import { Context, Counts, FleetHost } from "../core/types.js" */
/** @typedef {{counts: Counts, total: number, hosts: FleetHost[]}} Fleet */

const PAGE = 50;
const STATES_NAMED = 3;
const TILES = ["failed", "unreachable", "drifted", "pending", "never-checked", "in-step"];
const ORDERS = { "": "Worst first", host: "By name", age: "Oldest check first" };

/** The lists of states that a host has, with what each means. */
export const FINDINGS = /** @type {const} */ ([
  ["failed", "Failed", "These states failed."],
  ["drifted", "Drifted", "The host moved away from the tree."],
  ["pending", "Pending", "The tree moved, and the host has not followed yet."],
  ["every_run", "Changes on every run", "These states never settle."],
]);

/** @param {Counts} counts @param {string | undefined} chosen */
function tiles(counts, chosen) {
  /** @param {string} status */
  const tile = (status) => {
    const { word, tone, symbol } = look(status);
    const href = linkHere({ status: status !== chosen && status, offset: null });
    const properties = { key: status, class: tone, href, "aria-current": status === chosen && "true" };
    return h(
      "a.tile.card",
      properties,
      h("strong", {}, number(counts[status])),
      h("span", {}, symbol, ` ${word}`),
    );
  };
  return [h("nav.tiles", { "aria-label": "Filter by status" }, TILES.map(tile)), bar(counts, "wide")];
}

/** @param {FleetHost} host */
function findings(host) {
  const lines = FINDINGS.filter(([kind]) => host.counts[kind]).map(([kind, label]) => {
    const names = host[kind].slice(0, STATES_NAMED).map((state) => state.id);
    const rest = host.counts[kind] - names.length;
    return h("div", {}, h("span.quiet", {}, `${label}: `), names.join(", "), rest > 0 && ` and ${rest} more`);
  });
  return [host.why && h("div.clipped", {}, host.why), lines];
}

/** @param {FleetHost} host */
function row(host) {
  const name = h("a.name", { href: hostLink(host.host) }, host.host);
  const checked = host.as_of && [ago(host.as_of), host.scope && h("small.quiet", {}, ` · ${host.scope}`)];
  return { key: host.host, cells: [name, badge(host.status), findings(host), checked] };
}

/** @param {Context} context */
export function fleetView({ me, query }) {
  const { host, status, sort, offset } = query;
  /** @type {import("../core/live.js").Answer<Fleet>} */
  const fleet = live("fleet", withQuery("fleet", { host, status, sort, offset, limit: PAGE }), {
    every: CALM_MS,
  });
  const none = host || status
    ? empty(
      "search",
      "No host matches",
      "Try a part of a name, or a glob such as web*.",
      linkButton("Show all", link("fleet")),
    )
    : empty(
      "fleet",
      "No hosts to show",
      "The roster is empty, or your rules allow no dry run of a highstate.",
    );
  const check = link("start", { tgt: "*", fun: "state.apply" });
  return [
    heading({
      title: "Fleet",
      below: "How each host stood at its last state run or drift check.",
      actions: me.functions.includes("state.apply") && Boolean(fleet.data?.total) &&
        linkButton("Plan a highstate", check, { symbol: "plan" }),
    }),
    fleet.data && tiles(fleet.data.counts, status),
    card(
      "hosts",
      filters(textFilter("host", "Host name or glob"), choiceFilter("sort", "Order", ORDERS)),
      loaded(fleet, ({ hosts, total }) => [
        hosts.length
          ? table("fleet", ["Host", "Status", "Findings", "Checked"], hosts.map(row))
          : total
          ? pastTheEnd("offset")
          : none,
        offsetPager("offset", PAGE, total),
      ]),
    ),
  ];
}
