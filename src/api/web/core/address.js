// The part of the address after `#`. It holds the view and its filters, so a link shows the same.

import { redraw } from "./screen.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/** @returns {{path: string, query: Record<string, string>}} */
export function here() {
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** A path with the values of a query that are not blank. @param {string} path @param {Query} query */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

/** @param {string} path @param {Query} [query] */
export const link = (path, query) => `#/${withQuery(path, query)}`;

/** @param {string} jid @param {Query} [query] */
export const jobLink = (jid, query) => link(`jobs/${encodeURIComponent(jid)}`, query);

/** @param {string} id */
export const hostLink = (id) => link(`hosts/${encodeURIComponent(id)}`);

/** This view with some values changed. @param {Query} changes */
export function linkHere(changes) {
  const { path, query } = here();
  return link(path, { ...query, ...changes });
}

/** Changes this view's values, and adds no step for Back. @param {Query} changes */
export function amend(changes) {
  history.replaceState(null, "", linkHere(changes));
  redraw();
}
