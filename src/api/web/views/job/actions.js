// What can be done with a job: continue, cancel, collect, retry, undo, and apply a plan.

import { jobLink } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { capital, counted } from "../../core/format.js";
import { refresh } from "../../core/live.js";
import { jobPath, post, reason } from "../../core/request.js";
import { redraw } from "../../core/screen.js";
import { button, checkbox, field, linkButton } from "../../parts/controls.js";
import { closeDialog, openDialog } from "../../parts/dialog.js";
import { isOrchestration, jobTitle } from "../../parts/jobs.js";
import { askToLaunch } from "../../parts/launch.js";
import { hostChips } from "../../parts/layout.js";
import { problem } from "../../parts/notices.js";
import {
  noteControl,
  rolloutControls,
  rolloutFields,
  secretControls,
  secretFields,
} from "../../parts/rollout.js";

/** @import { Content, Summary } from "../../core/types.js" */
/** @import { Values } from "../../parts/controls.js" */

/**
 * Asks before a request that acts on this job, and starts no other.
 * @param {{title: string, verb: string, kind?: string, path: string, values: Values, body: () => Content}} question
 */
function ask({ title, verb, kind = "primary", path, values, body }) {
  let [isSending, refusal] = [false, ""];
  async function submit() {
    isSending = true;
    redraw();
    try {
      await post(path, values);
      closeDialog();
      refresh();
    } catch (error) {
      refusal = capital(reason(error));
    }
    isSending = false;
    redraw();
  }
  openDialog(() => {
    const confirm = button(verb, null, { kind, isOff: isSending });
    return { title, body: [body(), problem(refusal)], confirm, submit };
  });
}

/** @param {Summary} job */
function cancel(job) {
  const values = { terminate: false };
  const body = () => [
    h("p", {}, `No more ${isOrchestration(job) ? "steps or hosts" : "hosts"} start. Those at work finish.`),
    checkbox(
      values,
      "terminate",
      "Also stop the work in progress",
      "It gets SIGTERM, and may be left half done.",
    ),
  ];
  const path = jobPath(job.jid, "cancel");
  ask({ title: "Cancel this job?", verb: "Cancel the job", kind: "danger", path, values, body });
}

/** @param {Summary} job */
function goOn({ jid, paused }) {
  if (!paused) return;
  const { stage, stages, minions } = paused;
  ask({
    title: `Start stage ${stage} of ${stages}?`,
    verb: `Continue on ${counted(minions.length, "host")}`,
    path: jobPath(jid, "continue"),
    values: { stage },
    body: () => hostChips("stage", minions),
  });
}

/** @param {Summary} job */
function collect(job) {
  ask({
    title: "Collect the results?",
    verb: "Collect the results",
    path: jobPath(job.jid, "collect"),
    values: {},
    body: () => h("p", {}, "Each host that may hold a result is asked for it. The job is not run again."),
  });
}

/** @param {Summary} job */
function retry(job) {
  askToLaunch({
    title: "Retry this job?",
    verb: "Retry",
    path: jobPath(job.jid, "retry"),
    intro: [
      h("code", {}, jobTitle(job)),
      " runs again where it failed or could not connect.",
      isOrchestration(job) &&
      " The steps that never ran start too, if their requisites allow.",
    ],
    controls: (values, preview) => [
      secretControls(job.secrets, values),
      Boolean(values.untouched || preview?.spared?.length || preview?.untouched?.length) &&
      checkbox(values, "untouched", "Also start the hosts that it skipped"),
      noteControl(values),
    ],
    fields: (values) => {
      const secrets = secretFields(job.secrets, values);
      return secrets && { ...secrets, ...rolloutFields(values), untouched: Boolean(values.untouched) };
    },
  });
}

/** @param {Summary} job */
function undo(job) {
  askToLaunch({
    title: "Undo this job?",
    verb: "Undo",
    path: jobPath(job.jid, "undo"),
    intro: ["What ", h("code", {}, jobTitle(job)), " and its retries changed is put back."],
    controls: (values) => [
      checkbox(values, "plan", "Only show what would be restored"),
      checkbox(values, "force", "Also where things have changed since", "Those later changes are lost."),
      h(
        "div.fields",
        {},
        !isOrchestration(job) &&
          field(values, "tgt", "Only on", { class: "code", placeholder: "A glob (optional)" }),
        noteControl(values),
      ),
      !isOrchestration(job) && rolloutControls("undo", values, false),
    ],
    fields: ({ plan, force, tgt, ...rest }) => ({
      plan,
      force,
      tgt: tgt || undefined,
      ...rolloutFields(rest),
    }),
  });
}

/** @param {Summary} job */
function apply(job) {
  askToLaunch({
    title: "Apply this plan?",
    verb: "Apply",
    path: jobPath(job.jid, "apply"),
    intro: "Each host checks first that nothing has moved since the plan, and is left alone if anything has.",
    controls: (values) => [
      secretControls(job.secrets, values),
      noteControl(values),
      !isOrchestration(job) && rolloutControls("apply", values, true),
    ],
    fields: (values) => {
      const secrets = secretFields(job.secrets, values);
      return secrets && { ...secrets, ...rolloutFields(values) };
    },
    isKeyed: true,
  });
}

/** @param {Summary} job */
export function actions(job) {
  const { may } = job;
  return [
    may.continue && button("Continue…", () => goOn(job), { kind: "primary", symbol: "play" }),
    may.cancel && button("Cancel…", () => cancel(job), { symbol: "stop" }),
    may.collect && button("Collect…", () => collect(job), { kind: "primary", symbol: "collect" }),
    may.retry && button("Retry…", () => retry(job), { symbol: "retry" }),
    may.undo && button("Undo…", () => undo(job), { symbol: "undo" }),
    may.apply && button("Apply…", () => apply(job), { kind: "primary", symbol: "play" }),
    job.dry_run && job.undo_of &&
    linkButton("Back to the job, to undo it", jobLink(job.undo_of), { symbol: "undo" }),
  ];
}
