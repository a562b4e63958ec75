// The question before anything starts on hosts. It names them, and the server starts the job only if
// they are still those.

import { jobLink } from "../core/address.js";
import { h } from "../core/dom.js";
import { capital, counted } from "../core/format.js";
import { Outage, post, reason, Refusal } from "../core/request.js";
import { redraw } from "../core/screen.js";
import { button } from "./controls.js";
import { closeDialog, openDialog } from "./dialog.js";
import { hostChips } from "./layout.js";
import { loaded, notice, problem } from "./notices.js";

/** @import { Content } from "../core/types.js" */
/** @import { Values } from "./controls.js" */

const TYPING_MS = 250;
const REASONS_SHOWN = 10;

/**
 * @typedef {object} Preview
 * @property {string[]} minions
 * @property {string[]} open_steps Those of an orchestration whose hosts are known only when they run.
 * @property {string} expect
 * @property {boolean} dry_run
 * @property {number | null} subset
 * @property {string[]} [untouched] Those of a retry's hosts that the job never reached.
 * @property {string[]} [spared] The same, where the retry leaves them alone.
 * @property {string[]} left_out
 * @property {string[]} not_in_roster
 * @property {Record<string, string>} ruled_out Why each of these will not be reached.
 */

/**
 * @typedef {object} Launch
 * @property {string} title
 * @property {string} verb
 * @property {string} path
 * @property {Content} intro
 * @property {(values: Values) => Values | null} fields The request, or null while a value is missing.
 * @property {(values: Values, preview?: Preview) => Content} [controls]
 * @property {string} [nobody] What to say if it has no hosts.
 * @property {boolean} [hidesHosts] For the plan of an orchestration, whose one host is the controller.
 * @property {boolean} [isKeyed] Whether the route takes an idempotency key.
 */

/** @param {Preview} preview */
function reach(preview, nobody = "No host is left, so there is nothing to start.") {
  const { minions, open_steps, subset, dry_run, spared = [], left_out, not_in_roster, ruled_out } = preview;
  const hosts = counted(minions.length, "host");
  const which = subset ? `${subset}, picked at random, of ${hosts}` : hosts;
  /** @param {string[]} ids @param {string} why */
  const leftOut = (ids, why) =>
    ids.length > 0 && notice("warm", `Left out, since ${why}:`, hostChips(why, ids));
  return [
    minions.length === 0 ? notice("idle", nobody) : h(
      "div.reach.stack.tight",
      {},
      h("h3", {}, dry_run ? `A dry run, which changes nothing, on ${which}` : `This runs on ${which}`),
      hostChips("reach", minions),
    ),
    open_steps.length > 0 &&
    notice("warm", `It may reach more hosts, which these steps choose as they run: ${open_steps.join(", ")}`),
    leftOut(spared, "the job skipped them"),
    leftOut(left_out, "the job may have run there, or still runs"),
    leftOut(not_in_roster, "they are not in the roster"),
    [...Map.groupBy(Object.keys(ruled_out), (id) => ruled_out[id])].slice(0, REASONS_SHOWN).map((
      [why, ids],
    ) => notice("warm", `Will not be reached: ${why}`, hostChips(why, ids))),
  ];
}

/** @param {Launch} launch */
export function askToLaunch({ title, verb, path, intro, fields, controls, nobody, hidesHosts, isKeyed }) {
  /** @type {Values} */
  const values = {};
  const key = isKeyed ? crypto.getRandomValues(new Uint32Array(4)).join("-") : undefined;
  /** @type {Preview | undefined} */
  let preview;
  /** The requests, as JSON, that a preview was last asked for and given for. */
  let [asked, answered] = ["", ""];
  let [timer, isSending, refusal, setback] = [0, false, "", ""];

  /** @param {string} request */
  async function look(request) {
    const answer = await post(path, { ...JSON.parse(request), preview: true }).catch((error) => error);
    if (request !== asked) return;
    [preview, refusal] = answer instanceof Error
      ? [undefined, capital(answer.message.replace("`words`", "the arguments"))]
      : [answer, ""];
    answered = request;
    if (answer instanceof Outage) asked = "";
    redraw();
  }

  /** Without the note, or each letter of it would cost a preview. */
  function question() {
    const request = fields(values);
    return request && JSON.stringify({ ...request, note: undefined });
  }

  const isReady = () => !isSending && answered === question() && !!preview?.minions.length;

  async function submit() {
    if (!isReady()) return;
    [isSending, setback] = [true, ""];
    redraw();
    try {
      const { jid } = await post(path, { ...fields(values), expect: preview?.expect, idempotency_key: key });
      if (!jid) throw new Refusal(409, "no host needs it any more");
      closeDialog();
      location.hash = jobLink(jid);
    } catch (error) {
      const doubt = isKeyed
        ? "To try again will not run it twice."
        : "Look at the jobs before you try again.";
      setback = error instanceof Outage
        ? `${error.message} It may have started. ${doubt}`
        : capital(reason(error));
      if (error instanceof Refusal) asked = answered = "";
    }
    isSending = false;
    redraw();
  }

  openDialog(() => {
    const request = question();
    if (request && request !== asked) {
      clearTimeout(timer);
      timer = setTimeout(look, asked || refusal ? TYPING_MS : 0, request);
      asked = request;
    }
    const hosts = !request
      ? notice("idle", "Fill in what was not stored, and the hosts are listed here.")
      : problem(refusal) || !hidesHosts && loaded({ data: preview }, (it) => reach(it, nobody));
    const label = !hidesHosts && request && preview?.minions.length
      ? `${verb} on ${counted(preview.subset ?? preview.minions.length, "host")}`
      : verb;
    return {
      title,
      body: [
        h("p", {}, intro),
        controls?.(values, preview),
        h("div.hosts-reached.stack.tight", { "aria-live": "polite" }, hosts),
        setback !== refusal && problem(setback),
      ],
      confirm: button(label, null, { kind: "primary", isOff: !isReady() }),
      submit,
    };
  });
}
