// The frame around every view: the navigation, the account, and the notice of an outage.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { connection, post } from "../core/request.js";
import { icon } from "./icons.js";
import { notice } from "./notices.js";

/** @import { Content, Me } from "../core/types.js" */
/** @import { Icon } from "./icons.js" */

/** @type {[section: string, label: string, icon: Icon][]} */
const SECTIONS = [
  ["fleet", "Fleet", "fleet"],
  ["changes", "Changes", "change"],
  ["jobs", "Jobs", "jobs"],
  ["plans", "Plans", "plan"],
  ["start", "New job", "play"],
];

const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem("theme") ?? "";

/** Going back to the system's own theme follows the system again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  dataset.theme = dataset.theme === other ? "" : other;
  localStorage.setItem("theme", dataset.theme);
}

/** Loading the page again leaves nothing of this user's in it. A failure shows as an outage. */
function logOut() {
  post("logout", {}).then(() => location.reload(), () => connection.needsLogin && location.reload());
}

export const brand = () => [h("img", { src: "app/icon.svg", alt: "", width: 28, height: 28 }), "rsalt-ssh"];

export function outage() {
  const { outage } = connection;
  const since = outage?.since.toLocaleTimeString("en-GB");
  const text = ` What you see is from before ${since}, and may be out of date. Trying again…`;
  return h("div.outage", { role: "alert" }, outage && notice("warm", h("strong", {}, outage.cause), text));
}

/** @param {Icon} symbol @param {string} label @param {() => void} onclick */
function tool(symbol, label, onclick) {
  return h("button", { type: "button", title: label, "aria-label": label, onclick }, icon(symbol));
}

/** @param {Me} me @param {string | undefined} current @param {Content} view */
export function shell(me, current, view) {
  const entries = SECTIONS.filter(([section]) => section !== "start" || me.may_start || me.may_orchestrate);
  const links = entries.map(([section, label, symbol]) =>
    h("a", { href: link(section), "aria-current": section === current && "page" }, icon(symbol), label)
  );
  const rail = h(
    "div",
    {},
    h("a.brand", { href: link("fleet") }, brand()),
    h("nav", { "aria-label": "Views" }, links),
    h(
      "div.account",
      {},
      h("strong", {}, me.user),
      tool("theme", "Switch between light and dark", switchTheme),
      tool("leave", "Log out", logOut),
    ),
  );
  const skip = () => document.querySelector("main")?.focus();
  return h(
    "div.shell",
    { class: connection.outage && "stale" },
    h("button.skip.button", { type: "button", onclick: skip }, "Skip to the content"),
    h("header.rail", {}, rail),
    h("div", {}, outage(), h("main", { tabindex: -1 }, view)),
  );
}
