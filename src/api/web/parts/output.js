// A host's own text: diffs, and what commands print.

import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { remembered } from "../core/memory.js";
import { redraw } from "../core/screen.js";
import { button } from "./controls.js";

/** @import { Command, Content } from "../core/types.js" */
/** @typedef {{kind: string, text: string, before?: number, after?: number, partner?: string}} DiffLine */

const LINES_AT_FIRST = 150;
const LINES_AT_A_TIME = 2000;
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
// deno-lint-ignore no-control-regex
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)/g;
const UNSEEN = /(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu;

/** Spells out the characters that would hide, or would reorder what is around them. @param {string} text */
export function visible(text) {
  return text.replace(UNSEEN, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `<U+${code.toString(16).toUpperCase()}>`;
  });
}

/** Without colours, and with only the last of the texts that a line was overwritten by. @param {string} text */
export function asPrinted(text) {
  const lines = text.replace(ESCAPES, "").split("\n");
  return visible(lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n"));
}

/** @param {string | null} text @param {string} [label] */
export function terminal(text, label) {
  if (!text) return null;
  const body = h("pre", { tabindex: 0 }, asPrinted(text).trimEnd());
  return h("div.terminal", { key: label ?? "" }, label && h("small", {}, label), body);
}

/** @param {Command | null} command */
export function commandOutput(command) {
  if (!command) return null;
  const { retcode, stdout, stderr } = command;
  const code = retcode !== null && h("p.inked", { class: retcode ? "bad" : "idle" }, `Exit code ${retcode}`);
  return [code, terminal(stdout, "stdout"), terminal(stderr, "stderr")];
}

/** @param {string} text @returns {DiffLine[]} */
function readDiff(text) {
  let [before, after, left] = [0, 0, 0];
  const lines = text.replace(/\n$/, "").split("\n");
  return lines.flatMap(/** @returns {DiffLine[]} */ (line, place) => {
    const hunk = HUNK.exec(line);
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[3])];
      left = Number(hunk[2] ?? 1) + Number(hunk[4] ?? 1);
      return [{ kind: "hunk", text: line }];
    }
    // The two lines of file names, known by the hunk that follows them.
    const isName =
      line.startsWith("---") && lines[place + 1]?.startsWith("+++") && HUNK.test(lines[place + 2]) ||
      line.startsWith("+++") && HUNK.test(lines[place + 1]);
    if (left <= 0 && isName) return [];
    const kind = { "+": "added", "-": "removed", " ": "same" }[line[0]] ?? "remark";
    if (left <= 0 || kind === "remark") return [{ kind, text: line }];
    left -= kind === "same" ? 2 : 1;
    const numbers = {
      ...kind !== "added" && { before: before++ },
      ...kind !== "removed" && { after: after++ },
    };
    return [{ kind, text: line, ...numbers }];
  });
}

/** Pairs the lines of each run of removals with those of as long a run of additions. @param {DiffLine[]} lines */
function pair(lines) {
  const signs = lines.map(({ kind }) => kind === "removed" ? "-" : kind === "added" ? "+" : " ").join("");
  for (const { index, 1: removed, 2: added } of signs.matchAll(/(-+)(\+*)/g)) {
    if (removed.length !== added.length) continue;
    for (let place = index; place < index + removed.length; place++) {
      const [old, young] = [lines[place], lines[place + removed.length]];
      [old.partner, young.partner] = [young.text, old.text];
    }
  }
}

/** Marks the words in which a line differs from its partner. @param {DiffLine} line @returns {Content} */
function marked({ text, partner }) {
  if (!partner) return visible(text);
  const [own, other] = [text, partner].map((line) => visible(line.slice(1)).split(/\b/));
  const most = Math.min(own.length, other.length);
  let [head, tail] = [0, 0];
  while (head < most && own[head] === other[head]) head++;
  while (head + tail < most && own.at(-1 - tail) === other.at(-1 - tail)) tail++;
  if (head + tail === 0) return visible(text);
  const words = (/** @type {number} */ from, /** @type {number} */ to) => own.slice(from, to).join("");
  const end = own.length - tail;
  return [text[0] + words(0, head), h("mark", {}, words(head, end)), words(end, own.length)];
}

/** @param {string} key @param {string | null} text */
export function diff(key, text) {
  if (!text) return null;
  const state = remembered(`diff ${key}`, { shown: LINES_AT_FIRST });
  const lines = readDiff(text);
  pair(lines);
  const row = (/** @type {DiffLine} */ line) =>
    h(
      "div",
      { class: line.kind, "data-before": line.before, "data-after": line.after },
      h("code", {}, marked(line)),
    );
  const more = () => {
    state.shown += LINES_AT_A_TIME;
    redraw();
  };
  const rest = lines.length - state.shown;
  return h(
    "div.diff",
    { class: lines.some((line) => line.kind === "hunk") && "numbered" },
    lines.slice(0, state.shown).map(row),
    rest > 0 && h("p", {}, button(`Show more (${counted(rest, "line")} left)`, more, { kind: "small" })),
  );
}
