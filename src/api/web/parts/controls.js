// Buttons, the fields of a form, filters that live in the address, and paging.

import { amend, here, linkHere } from "../core/address.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { redraw } from "../core/screen.js";
import { icon } from "./icons.js";
import { empty } from "./notices.js";

/** @import { Content } from "../core/types.js" */
/** @import { Icon } from "./icons.js" */
/** @typedef {Event & {target: HTMLInputElement}} FieldEvent */
/** @typedef {Record<string, any>} Values What a form holds, by the names of its fields. */

const TYPING_MS = 200;
/** The values of the address that say which page of a list is shown. */
const PLACES = { offset: null, cursor: null };

/**
 * One that is off keeps the focus, which `disabled` would take from it.
 * @param {string} label
 * @param {(() => void) | null} action Without one, it submits its form.
 * @param {{kind?: string, symbol?: Icon, isOff?: boolean}} options
 */
export function button(label, action, { kind, symbol, isOff } = {}) {
  const onclick = (/** @type {Event} */ event) => isOff ? event.preventDefault() : action?.();
  const type = action ? "button" : "submit";
  const properties = {
    key: action ? label : type,
    type,
    class: kind,
    onclick,
    "aria-disabled": isOff && "true",
  };
  return h("button.button", properties, symbol && icon(symbol), label);
}

/** @param {string} label @param {string} href @param {{kind?: string, symbol?: Icon}} options */
export function linkButton(label, href, { kind, symbol } = {}) {
  return h("a.button", { key: label, class: kind, href }, symbol && icon(symbol), label);
}

/** @param {() => void} action @returns {(event: Event) => void} */
export const submitting = (action) => (event) => {
  event.preventDefault();
  action();
};

/** @param {Record<string, string>} choices @param {string} chosen */
function options(choices, chosen) {
  const all = { ...choices, [chosen]: choices[chosen] ?? chosen };
  return Object.entries(all).map(([value, label]) => h("option", { key: value, value }, label));
}

/**
 * @param {Values} values
 * @param {string} name
 * @param {string} label
 * @param {{hint?: Content, tag?: string, choices?: Record<string, string>} & Values} more
 *   The rest are the control's attributes.
 */
export function field(values, name, label, { hint, tag = "input", choices, ...more } = {}) {
  const oninput = (/** @type {FieldEvent} */ { target }) => {
    values[name] = target.value;
    redraw();
  };
  const typing = { autocomplete: "off", autocapitalize: "none", spellcheck: "false" };
  const properties = { name, value: values[name] ?? "", oninput, ...typing, ...more };
  const control = choices ? h("select", properties, options(choices, values[name])) : h(tag, properties);
  return h("label.field", { key: name }, h("span", {}, label), control, hint && h("small", {}, hint));
}

/** @param {Values} values @param {string} name @param {string} label @param {Content} [hint] */
export function checkbox(values, name, label, hint) {
  const oninput = (/** @type {FieldEvent} */ { target }) => {
    values[name] = target.checked;
    redraw();
  };
  const box = h("input", { type: "checkbox", name, checked: Boolean(values[name]), oninput });
  return h("label.check", { key: name }, box, h("span", {}, label, hint && h("small", {}, hint)));
}

/** @type {Map<string, number>} */
const typingTimers = new Map();

// A field that has the focus keeps its text, but after Back it must show that of the address.
addEventListener("popstate", () => {
  if (document.activeElement instanceof HTMLInputElement) document.activeElement.blur();
});

/** @param {string} name @param {string} label @param {Record<string, null>} resets */
export function textFilter(name, label, resets = PLACES) {
  const { path, query } = here();
  const oninput = (/** @type {FieldEvent} */ { target }) => {
    const apply = () => here().path === path && amend({ [name]: target.value.trim(), ...resets });
    clearTimeout(typingTimers.get(name));
    typingTimers.set(name, setTimeout(apply, TYPING_MS));
  };
  const properties = { type: "search", name, value: query[name], placeholder: label, "aria-label": label };
  const input = h("input", { ...properties, oninput, autocomplete: "off", autocapitalize: "none" });
  return h("div.search", { key: name }, icon("search"), input);
}

/** @param {string} name @param {string} label @param {Record<string, string>} choices */
export function choiceFilter(name, label, choices) {
  const value = here().query[name] ?? "";
  const onchange = (/** @type {FieldEvent} */ { target }) => amend({ [name]: target.value, ...PLACES });
  return h("select", { key: name, name, value, onchange, "aria-label": label }, options(choices, value));
}

/** @param {Content[]} controls */
export const filters = (...controls) => h("div.filters", { role: "search" }, controls);

/** @param {string} text @param {[label: string, href: string | false][]} steps */
function pager(text, steps) {
  /** @param {[string, string | false]} step */
  const step = ([label, href]) => {
    /** @param {Event & {target: Element}} event */
    const onclick = ({ target }) => href && target.closest(".card")?.scrollIntoView({ block: "start" });
    const properties = { key: label, href: href || linkHere({}), onclick, "aria-disabled": !href && "true" };
    return h("a.button.small", properties, label);
  };
  const links = steps.some(([, href]) => href) && steps.map(step);
  return h("nav.pager", { "aria-label": "Pages" }, h("small.quiet", {}, text), links);
}

/**
 * For a list whose length is known.
 * @param {string} name The value of the address that holds the offset.
 * @param {number} size
 * @param {number} total
 * @param {number} count How many this page has, if long entries can end it early.
 */
export function offsetPager(name, size, total, count = size) {
  const offset = Number(here().query[name]) || 0;
  const end = Math.min(offset + count, total);
  const shown = offset < total ? `${number(offset + 1)}–${number(end)}` : "None";
  return (end < total || offset > 0) && pager(`${shown} of ${number(total)}`, [
    ["Previous", offset > 0 && linkHere({ [name]: Math.max(0, Math.min(offset, total) - size) })],
    ["Next", end < total && linkHere({ [name]: end })],
  ]);
}

/** A list may shrink under its reader. @param {string} name The value of the address that holds the offset. */
export function pastTheEnd(name) {
  return empty(
    "search",
    "The list ends before this page",
    null,
    linkButton("First page", linkHere({ [name]: null })),
  );
}

/** For a list that goes back in time. @param {string} shown @param {string | number | null} next */
export function cursorPager(shown, next) {
  return pager(`${shown}. ${next ? "There are older ones." : "There are no older ones."}`, [
    ["Newest", Boolean(here().query.cursor) && linkHere({ cursor: null })],
    ["Older", next !== null && linkHere({ cursor: next })],
  ]);
}
