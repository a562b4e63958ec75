// The one dialog. The browser keeps the focus in it, closes it on Escape, and gives the focus back.

import { h } from "../core/dom.js";
import { redraw } from "../core/screen.js";
import { button, submitting } from "./controls.js";

/** @import { Content } from "../core/types.js" */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Content} body
 * @property {Content} confirm The button that submits it.
 * @property {() => void} submit
 */

/** @type {(() => Question) | null} */
let asking = null;

/** @param {() => Question} question Called at each drawing. */
export function openDialog(question) {
  asking = question;
  redraw();
}

export function closeDialog() {
  if (!asking) return;
  asking = null;
  document.querySelector("dialog")?.close();
  redraw();
}

/** To be called once the dialog is in the document. */
export function showDialog() {
  const element = document.querySelector("dialog");
  if (element && !element.open) element.showModal();
}

export function dialog() {
  if (!asking) return null;
  const { title, body, confirm, submit } = asking();
  const form = h(
    "form",
    { onsubmit: submitting(submit) },
    h("div.stack", {}, h("h2", { id: "question", tabindex: -1, autofocus: true }, title), body),
    h("footer.row", {}, button("Go back", closeDialog), confirm),
  );
  return h("dialog", { oncancel: closeDialog, "aria-labelledby": "question" }, form);
}
