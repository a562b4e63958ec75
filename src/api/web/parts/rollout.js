// The fields that pace and guard a job, and those that give its secrets again.

import { h } from "../core/dom.js";
import { quoted } from "../core/format.js";
import { checkbox, field } from "./controls.js";
import { fold } from "./layout.js";
import { notice } from "./notices.js";

/** @import { Secrets } from "../core/types.js" */
/** @import { Values } from "./controls.js" */

/** @param {Values} values */
export const noteControl = (values) =>
  field(values, "note", "Note", { placeholder: "Why, or a ticket (optional)" });

/** @param {string} key @param {Values} values @param {boolean} canRollBack */
export function rolloutControls(key, values, canRollBack) {
  const content = () => [
    h(
      "div.fields",
      {},
      field(values, "batch", "Hosts at a time", { hint: "5, 10%, or stages: 1,10%,100%" }),
      field(values, "max_failures", "Stop after failures", { hint: "1, or 5%" }),
    ),
    field(values, "health", "Health check", { class: "code", hint: "A command that must pass on each host" }),
    checkbox(values, "pause", "Ask before each stage"),
    canRollBack && checkbox(values, "rollback", "Roll back a host that fails"),
  ];
  return h(
    "div.boxed",
    {},
    fold(`rollout ${key}`, { summary: h("strong", {}, "Rollout"), isOpen: false, content }),
  );
}

/** Those that were filled in. @param {Values} values @returns {Values} */
export function rolloutFields({ batch, max_failures, health, pause, rollback, note }) {
  const all = Object.entries({ batch, max_failures, health, pause, rollback, note });
  return Object.fromEntries(all.filter(([, value]) => value));
}

/** Each secret's field and label. @param {Secrets} secrets @returns {[string, string][]} */
function wanted({ arg, kwarg, health }) {
  return Object.entries({
    ...Object.fromEntries(arg.map((place) => [`secret-${place}`, `Argument ${place}`])),
    ...Object.fromEntries(kwarg.map((name) => [`secret-named-${name}`, name])),
    ...health && { "secret-health": "Health check" },
  });
}

/** @param {Secrets} secrets @param {Values} values */
export function secretControls(secrets, values) {
  const hint = "It may be secret, so it was not stored. Give it again, with no quotes around it.";
  /** @param {[string, string]} secret */
  const control = ([name, label]) => {
    const shape = label === "pillar" ? { class: "code", placeholder: "{release: 42}" } : { type: "password" };
    return field(values, name, label, { hint, ...shape });
  };
  return [
    wanted(secrets).map(control),
    secrets.hosts &&
    notice("warm", "The passwords of this job's hosts came in its request. Send them through the API."),
  ];
}

/** Null while one is missing. @param {Secrets} secrets @param {Values} values @returns {Values | null} */
export function secretFields(secrets, values) {
  if (wanted(secrets).some(([name]) => !values[name])) return null;
  const words = [
    ...secrets.arg.map((place) => values[`secret-${place}`]),
    ...secrets.kwarg.map((name) => `${name}=${values[`secret-named-${name}`]}`),
  ];
  return {
    ...words.length > 0 && { words: words.map(quoted).join(" ") },
    ...secrets.health && { health: values["secret-health"] },
  };
}
