// Headings, cards, tables and other ways to lay content out.

import { h } from "../core/dom.js";
import { age, fullTime, number } from "../core/format.js";
import { remembered } from "../core/memory.js";
import { redraw } from "../core/screen.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";

/** @import { Content } from "../core/types.js" */

const HOSTS_AT_FIRST = 12;
const HOSTS_AT_A_TIME = 500;

/** @param {{title: Content, marks?: Content, above?: Content, below?: Content, actions?: Content}} parts */
export function heading({ title, marks, above, below, actions }) {
  return h(
    "header.heading",
    {},
    h(
      "div",
      {},
      above && h("small", {}, above),
      h("div.row", {}, h("h1", {}, title), marks),
      below && h("p.quiet", {}, below),
    ),
    h("div.row", {}, actions),
  );
}

/** @param {string} key @param {Content} header @param {Content[]} content */
export function card(key, header, ...content) {
  return h("section.card", { key }, header && h("header", {}, header), content);
}

/** Tabs. @param {string} label @param {Record<string, string>} links @param {string} chosen */
export function sections(label, links, chosen) {
  const tabs = Object.entries(links).map(([key, href]) =>
    h("a", { key, href, "aria-current": key === chosen && "true" }, key)
  );
  return h("nav.sections", { "aria-label": label }, tabs);
}

/** Those with no value are left out. @param {Record<string, Content>} values */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl.facts",
    {},
    given.map(([key, value]) => h("div", { key }, h("dt", {}, key), h("dd", {}, value))),
  );
}

/** @param {string} kind @param {string[]} columns @param {{key: string, cells: Content[]}[]} rows */
export function table(kind, columns, rows) {
  return h(
    "table",
    { class: kind },
    h("thead", {}, h("tr", {}, columns.map((column) => h("th", { scope: "col" }, column)))),
    h("tbody", {}, rows.map(({ key, cells }) => h("tr", { key }, cells.map((cell) => h("td", {}, cell))))),
  );
}

/** @param {string} time */
export function ago(time) {
  return h("time", { datetime: time, title: fullTime(new Date(time)) }, age(new Date(time)));
}

/**
 * A row that opens. Its content is made only while it is open.
 * @param {string} key
 * @param {{summary: Content, isOpen: boolean, tone?: string, content: () => Content}} parts
 */
export function fold(key, { summary, isOpen, tone, content }) {
  const state = remembered(`fold ${key}`, { isOpen });
  /** @param {Event} event */
  const onclick = (event) => {
    if (event.target instanceof Element && event.target.closest("a")) return;
    event.preventDefault();
    state.isOpen = !state.isOpen;
    redraw();
  };
  return h(
    "details.fold",
    { key, class: tone, open: state.isOpen },
    h("summary", { onclick }, icon("right"), summary),
    state.isOpen && h("div.stack.tight", {}, content()),
  );
}

/**
 * @param {string} key
 * @param {string[]} ids
 * @param {{linkTo?: (id: string) => string, total?: number}} options `total` is for a list that was cut.
 */
export function hostChips(key, ids, { linkTo, total = ids.length } = {}) {
  const state = remembered(`chips ${key}`, { shown: HOSTS_AT_FIRST });
  const chip = (/** @type {string} */ id) => h("li.chip", {}, linkTo ? h("a", { href: linkTo(id) }, id) : id);
  const more = () => {
    state.shown += HOSTS_AT_A_TIME;
    redraw();
  };
  const shown = ids.slice(0, state.shown);
  const rest = total > shown.length && `and ${number(total - shown.length)} more`;
  const last = rest && h("li", {}, shown.length < ids.length ? button(rest, more, { kind: "small" }) : rest);
  return h("ul.chips", {}, shown.map(chip), last);
}
