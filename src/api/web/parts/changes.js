// A recorded change and who made it, as the timeline and the search show them.

import { jobLink } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { choiceFilter, textFilter } from "./controls.js";
import { RAW } from "./jobs.js";
import { fold } from "./layout.js";
import { loaded } from "./notices.js";
import { diff } from "./output.js";
import { badge } from "./status.js";

/** @import { Author, Change, Content, StateName } from "../core/types.js" */

const PERIODS = {
  "": "Any time",
  "1h": "Last hour",
  "1d": "Last day",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
};
const COMMIT_DIGITS = 8;

export const changeFilters = () => [
  textFilter("path", "File or folder"),
  textFilter("state", "State or SLS"),
  textFilter("user", "User"),
  choiceFilter("since", "Period", PERIODS),
];

/** What those filters ask of the server. @param {Record<string, string>} query */
export function changeQuery({ path, state, user, since, until, cursor }) {
  return { path, state, user, since, until, before: cursor };
}

/** @param {StateName} state */
export function stateName(state) {
  const name = state.name !== state.id && state.name;
  return h(
    "span.state-name",
    {},
    h("strong", {}, state.id ?? name),
    " ",
    h("code.quiet", {}, state.function === RAW ? "shell command" : state.function),
    state.id && name && [" ", h("code", {}, name)],
  );
}

/** @param {Author} job @param {string} host */
export function authorship(job, host) {
  const commit = job.commit &&
    h("span", { title: job.commit }, "commit ", h("code", {}, job.commit.slice(0, COMMIT_DIGITS)));
  const call = `${job.function === RAW ? "$" : job.function} ${job.arguments}`;
  return h(
    "div.byline",
    {},
    h("a", { href: jobLink(job.jid, { host }) }, call),
    h(
      "span",
      {},
      "by ",
      h("strong", {}, job.person ?? job.user),
      job.user.startsWith("sudo_") && " with sudo",
    ),
    commit,
    job.dirty && h("span.tag", {}, "Uncommitted edits"),
    job.undo_of && h("span.tag", {}, "Undo"),
    job.note && h("q", {}, job.note),
  );
}

/** @param {Change} change @param {{isOpen: boolean, before?: Content, after?: Content}} around */
export function changeRow(change, { isOpen, before, after }) {
  const key = `change ${change.id}`;
  const content = () =>
    change.diff_bytes
      ? loaded(live(key, `changes/${change.id}`), (whole) => diff(key, whole.diff))
      : h("p.quiet", {}, "No details were recorded.");
  const name = h("div.grow", {}, stateName(change.state), after);
  return fold(key, {
    summary: [before, name, change.result !== "changed" && badge(change.result)],
    isOpen,
    content,
  });
}
