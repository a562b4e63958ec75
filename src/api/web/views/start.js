// The form that starts a job, beside the rules that say what this user may start.

import { h } from "../core/dom.js";
import { quoted } from "../core/format.js";
import { remembered } from "../core/memory.js";
import { redraw } from "../core/screen.js";
import { button, field, submitting } from "../parts/controls.js";
import { RAW } from "../parts/jobs.js";
import { askToLaunch } from "../parts/launch.js";
import { card, heading } from "../parts/layout.js";
import { empty } from "../parts/notices.js";
import { noteControl, rolloutControls, rolloutFields } from "../parts/rollout.js";

/** @import { Context, Me, Rule } from "../core/types.js" */
/** @import { Values } from "../parts/controls.js" */

const STATE_RUN = /^state\.(apply|highstate|sls|sls_id|top|single|high|low)$/;
const TARGET_KINDS = {
  glob: "Glob",
  list: "List",
  compound: "Compound",
  nodegroup: "Group",
  grain: "Grain",
  pcre: "Regular expression",
};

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
    isKeyed: true,
  });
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
export function startView({ me, query: { tgt = "", tgt_type = "glob", fun = "" } }) {
  const values = remembered(`start ${tgt} ${fun}`, { tgt, tgt_type, fun });
  const rules = h("ul.rules", {}, me.rules.map((rule) => ruleRow(rule, me, values)));
  return [
    heading({ title: "New job" }),
    me.may_start
      ? h("div.beside", {}, form(me, values), card("rules", h("h2", {}, "What you may run"), rules))
      : card(
        "none",
        null,
        empty("barred", "You may not start jobs", "Your rules, or the server's settings, allow none."),
      ),
  ];
}
