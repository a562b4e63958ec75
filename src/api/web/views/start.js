// The form that starts a job, beside the rules that say what this user may start.

import { linkHere } from "../core/address.js";
import { h } from "../core/dom.js";
import { quoted } from "../core/format.js";
import { remembered } from "../core/memory.js";
import { redraw } from "../core/screen.js";
import { button, field, submitting } from "../parts/controls.js";
import { RAW } from "../parts/jobs.js";
import { askToLaunch } from "../parts/launch.js";
import { card, heading, sections } from "../parts/layout.js";
import { empty } from "../parts/notices.js";
import { noteControl, rolloutControls, rolloutFields } from "../parts/rollout.js";

/** @import { Context, Me, Rule } from "../core/types.js" */
/** @import { Values } from "../parts/controls.js" */

const STATE_RUN = /^state\.(apply|highstate|sls|sls_id|top|single|high|low)$/;
const ORCHESTRATE = "runner.state.orchestrate";
const TARGET_KINDS = {
  glob: "Glob",
  list: "List",
  compound: "Compound",
  nodegroup: "Group",
  grain: "Grain",
  pcre: "Regular expression",
};

/** By user and place in the browser's history. They may hold secrets, so none is stored. @type {Map<string, Values>} */
const drafts = new Map();

/** Back finds the form as it was left. @param {string} user @param {Values} blank @returns {Values} */
function draft(user, blank) {
  if (!history.state) history.replaceState(Math.random(), "");
  const key = `${user} ${history.state}`;
  const values = drafts.get(key) ?? blank;
  drafts.set(key, values);
  return values;
}

/** @param {Values} values @param {boolean} isPlan */
function review(values, isPlan) {
  const [fun, text] = [values.fun.trim(), values.arg ?? ""];
  const work = fun === RAW ? { fun: text, raw_shell: true } : { fun, words: text };
  const rollout = rolloutFields({ ...values, rollback: STATE_RUN.test(fun) && values.rollback });
  askToLaunch({
    title: isPlan ? "Make this plan?" : "Run this job?",
    verb: isPlan ? "Plan" : "Run",
    path: "jobs",
    intro: h("code", {}, fun === RAW ? text : `${fun} ${text}`),
    fields: () => ({ tgt: values.tgt.trim(), tgt_type: values.tgt_type, ...work, ...rollout, plan: isPlan }),
    nobody: "No host matches this target. Check its spelling and its kind: names with commas are a List.",
    isKeyed: true,
  });
}

/**
 * An orchestration's hosts are known only from its plan, so the page never runs one without.
 * @param {Values} values
 */
function orchestrationForm(values) {
  const plan = () =>
    askToLaunch({
      title: "Plan this orchestration?",
      verb: "Make the plan",
      path: "jobs",
      intro: [
        "Each step of ",
        h("code", {}, values.file),
        " makes a dry run on its hosts. The plan will name them.",
      ],
      fields: () => ({
        tgt: "*",
        fun: ORCHESTRATE,
        words: `${quoted(values.file.trim())} ${values.arg ?? ""}`,
        note: values.note || undefined,
        plan: true,
      }),
      hidesHosts: true,
      isKeyed: true,
    });
  return h(
    "form.card.padded.stack",
    { key: "orchestration", onsubmit: submitting(plan) },
    field(values, "file", "Orchestration file", {
      class: "code",
      required: true,
      hint: "Its SLS name, such as orch.release",
    }),
    field(values, "arg", "Arguments", {
      tag: "textarea",
      rows: 2,
      hint: "As on the command line: pillar='{release: 42}'",
    }),
    noteControl(values),
    h(
      "div.row",
      {},
      button("Make a plan…", null, { kind: "primary", symbol: "plan" }),
      h("small.quiet", {}, "You review the plan, and then apply it."),
    ),
  );
}

/** @param {Me} me @param {Values} values */
function form(me, values) {
  const [canPlan, isRaw] = [STATE_RUN.test(values.fun.trim()), values.fun.trim() === RAW];
  const run = () => document.querySelector("form")?.reportValidity() && review(values, false);
  return h(
    "form.card.padded.stack",
    { onsubmit: submitting(() => review(values, canPlan)) },
    h(
      "div.fields",
      {},
      field(values, "tgt", "Target", { class: "code", required: true, hint: "Such as web*" }),
      field(values, "tgt_type", "Kind of target", { choices: TARGET_KINDS }),
    ),
    field(values, "fun", "Function", {
      class: "code",
      required: true,
      list: "functions",

      hint: [
        "Type to see those that you may run. ",
        me.functions.includes(RAW) && `${RAW} runs a shell command.`,
      ],
    }),
    h("datalist", { id: "functions" }, me.functions.map((value) => h("option", { value }))),
    field(values, "arg", isRaw ? "Shell command" : "Arguments", {
      tag: "textarea",
      rows: 2,
      required: isRaw,
      hint: !isRaw && "As on the command line: nginx test=True pillar='{release: 42}'",
    }),
    noteControl(values),
    rolloutControls("start", values, canPlan),
    h(
      "div.row",
      {},
      button(canPlan ? "Make a plan…" : "Run…", null, { kind: "primary", symbol: canPlan ? "plan" : "play" }),
      canPlan && button("Run without a plan…", run, { symbol: "play" }),
      h("small.quiet", {}, "You see the hosts before anything starts."),
    ),
  );
}

/** @param {Rule} rule @param {Me} me @param {Values} values */
function ruleRow(rule, me, values) {
  const named = Object.entries(rule.kwargs).map(([name, value]) => `${name}=${value ?? "…"}`);
  const words = [...rule.args.map((value) => value ?? "…"), ...named];
  const fun = rule.function.replaceAll("\\.", ".");
  const use = () => {
    Object.assign(values, { fun, arg: words.map((word) => quoted(word.replace("…", ""))).join(" ") });
    if (rule.target) Object.assign(values, { tgt: rule.target, tgt_type: "compound" });
    redraw();
  };
  const limit = rule.any_arguments ? "any arguments" : words.length ? "just these arguments" : "no arguments";
  return h(
    "li.row",
    {},
    h(
      "div.grow",
      {},
      fun === ".*" ? h("strong", {}, "Any function") : h("code", {}, [fun, ...words].join(" ")),
      h("div.quiet", {}, "On ", rule.target ? h("code", {}, rule.target) : "any host", `, with ${limit}`),
    ),
    me.functions.includes(fun) && button("Use", use, { kind: "small" }),
  );
}

/** @param {Context} context */
export function startView({ me, query: { tgt = "", tgt_type = "glob", fun = "", tab } }) {
  const title = heading({ title: "New job" });
  if (!me.may_start && !me.may_orchestrate) {
    const why = "Your rules, or the server's settings, allow none.";
    return [title, card("none", null, empty("barred", "You may not start jobs", why))];
  }
  const isOrchestration = me.may_orchestrate && (tab === "orchestration" || !me.may_start);
  const values = draft(
    me.user,
    remembered(`start ${me.user} ${isOrchestration} ${tgt} ${fun}`, { tgt, tgt_type, fun }),
  );
  const rules = h("ul.rules", {}, me.rules.map((rule) => ruleRow(rule, me, values)));
  const tabs = { "On hosts": linkHere({ tab: null }), Orchestration: linkHere({ tab: "orchestration" }) };
  return [
    title,
    me.may_start && me.may_orchestrate &&
    sections("Kind of job", tabs, isOrchestration ? "Orchestration" : "On hosts"),
    h(
      "div.beside",
      {},
      isOrchestration
        ? orchestrationForm(values)
        : [form(me, values), card("rules", h("h2", {}, "What you may run"), rules)],
    ),
  ];
}
