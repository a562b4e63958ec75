// Draws the view that the address names, or the login.

import { here } from "./core/address.js";
import { h, patch } from "./core/dom.js";
import { dropUndrawn, live } from "./core/live.js";
import { forget } from "./core/memory.js";
import { connection } from "./core/request.js";
import { drawWith, redraw } from "./core/screen.js";
import { closeDialog, dialog, showDialog } from "./parts/dialog.js";
import { empty, loaded } from "./parts/notices.js";
import { outage, shell } from "./parts/shell.js";
import { changesView } from "./views/changes.js";
import { fleetView } from "./views/fleet.js";
import { hostView } from "./views/host.js";
import { jobView } from "./views/job/job.js";
import { jobsView, plansView } from "./views/jobs.js";
import { loginView } from "./views/login.js";
import { startView } from "./views/start.js";

/** @import { Content, Context, Me } from "./core/types.js" */

/** Often enough to notice a lost link or login on a view that asks for nothing. */
const LOGIN_CHECK_MS = 10_000;

/** @type {[path: RegExp, section: string, view: (context: Context) => Content][]} */
const ROUTES = [
  [/^(?:fleet)?$/, "fleet", fleetView],
  [/^hosts\/(.+)$/, "fleet", hostView],
  [/^changes$/, "changes", changesView],
  [/^jobs$/, "jobs", jobsView],
  [/^jobs\/(.+)$/, "jobs", jobView],
  [/^plans$/, "plans", plansView],
  [/^start$/, "start", startView],
];

const root = /** @type {HTMLElement} */ (document.getElementById("page"));
let drawnPath = here().path;

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @param {Me} me */
function page(me) {
  const { path, query } = here();
  const [pattern, section, view] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [];
  const name = decoded(pattern?.exec(path)?.[1] ?? "");
  const content = view?.({ me, name, query }) ??
    empty("search", "There is no such page", "Check the address, or choose a view from the menu.");
  return [shell(me, section, h("div.view", { key: path }, content)), dialog()];
}

function draw() {
  const hasMoved = drawnPath !== here().path;
  drawnPath = here().path;
  if (hasMoved || connection.needsLogin) closeDialog();
  if (hasMoved) forget();

  if (connection.needsLogin) patch(root, loginView());
  else {
    const me = live("me", "me", { every: LOGIN_CHECK_MS });
    patch(root, me.data ? page(me.data) : [outage(), loaded(me, page)]);
  }
  dropUndrawn();
  showDialog();
  document.title = [root.querySelector("h1")?.textContent, "rsalt-ssh"].filter(Boolean).join(" · ");
  if (hasMoved) {
    scrollTo(0, 0);
    root.querySelector("main")?.focus({ preventScroll: true });
  }
}

addEventListener("hashchange", redraw);
drawWith(draw);
