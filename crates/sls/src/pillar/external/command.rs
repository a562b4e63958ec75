//! `cmd_json` and `cmd_yaml`: pillar that a command prints.

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Args, Dict, Value};

use super::bind;
use crate::{Context, Source, render};

const TIMEOUT_SECONDS: i64 = 300;

pub(super) fn json(context: &Context, args: &Args) -> Result<Dict, Diagnostic> {
    let output = run(context, args, false)?;
    mapping(render::plain_json(&output)?)
}

/// As in Salt, only this one goes through a shell.
pub(super) fn yaml(context: &Context, args: &Args) -> Result<Dict, Diagnostic> {
    let output = run(context, args, true)?;
    mapping(render::plain_yaml(&output)?)
}

fn mapping(data: Value) -> Result<Dict, Diagnostic> {
    match data {
        Value::Dict(data) => Ok(data),
        data if !data.is_truthy() => Ok(Dict::new()),
        data => Err(Diagnostic::error(format!(
            "the command printed a {}, not a mapping",
            data.type_name()
        ))),
    }
}

fn run(context: &Context, args: &Args, in_shell: bool) -> Result<Source, Diagnostic> {
    let command = bind(args, &["command"])?.get_str("command");
    let command = command.ok_or_else(|| Diagnostic::error("it needs a command"))?;
    if command.contains("%s") && !is_one_plain_word(&context.id) {
        let message = format!("the id {:?} is not safe in a command line", context.id);
        return Err(Diagnostic::error(message).hint(
            "`%s` takes ids of letters, digits and `_.@:+-` that do not start with `-` or `.`",
        ));
    }
    let mut call = Args::new();
    call.positional
        .push(command.replace("%s", &context.id).into());
    call.named.insert("python_shell".into(), in_shell.into());
    call.named.insert("timeout".into(), TIMEOUT_SECONDS.into());
    let ran = context
        .call("cmd.run_all", call)
        .map_err(Diagnostic::error)?;
    let text = |name| ran.get(name).map(|it| it.to_string()).unwrap_or_default();
    if ran.get("retcode").is_some_and(|code| code.is_truthy()) {
        let mut fault = Diagnostic::error(format!("the command exited with {}", text("retcode")))
            .hint("for a host that has no data, it must print nothing and exit with 0");
        fault
            .notes
            .extend(text("stderr").lines().last().map(str::to_owned));
        return Err(fault);
    }
    let output = Source::bytes("the command's output", text("stdout").as_bytes())?;
    Ok(output.secret())
}

/// `%s` may stand inside quotes of either kind, so no quoting of ours could be trusted.
fn is_one_plain_word(id: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "_.@:+-".contains(c);
    !id.is_empty() && !id.starts_with(['-', '.']) && id.chars().all(is_plain)
}
