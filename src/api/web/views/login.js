// The login. The address stays as it is, so a link leads to its view afterwards.

import { h } from "../core/dom.js";
import { connection, post, reason, Refusal } from "../core/request.js";
import { redraw } from "../core/screen.js";
import { button, field, submitting } from "../parts/controls.js";
import { problem } from "../parts/notices.js";
import { brand } from "../parts/shell.js";

const values = { username: "", password: "" };
let [isSending, refusal] = [false, ""];

async function logIn() {
  [isSending, refusal] = [true, ""];
  redraw();
  try {
    await post("login", { ...values, eauth: "file" });
    values.password = "";
    connection.needsLogin = false;
  } catch (error) {
    const isWrong = error instanceof Refusal && error.status === 401;
    refusal = isWrong ? "The user or the password is wrong." : reason(error);
  }
  isSending = false;
  redraw();
}

export function loginView() {
  const form = h(
    "form.card.stack",
    { onsubmit: submitting(logIn) },
    h("h1", {}, "Log in"),
    field(values, "username", "User", { autocomplete: "username", required: true, autofocus: true }),
    field(values, "password", "Password", {
      type: "password",
      autocomplete: "current-password",
      required: true,
    }),
    problem(refusal),
    button("Log in", null, { kind: "primary", isOff: isSending }),
  );
  return h("main.login", {}, h("div.brand", {}, brand()), form);
}
