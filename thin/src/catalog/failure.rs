//! What a job answers when its function raises an error, in salt-ssh's words and shapes.

use rsalt_arguments::Bound;
use rsalt_diagnostic::{Diagnostic, closest_name};
use rsalt_value::{Args, dict};

use super::{find, function_names};
use crate::error::{Error, ErrorKind};
use crate::host::{Host, Return};

/// `salt-call`'s exit code for a function that it does not have.
const NOT_AVAILABLE: i32 = 255;

/// How the names start that salt-ssh runs on the controller. Their errors are plain text.
const WRAPPED: [&str; 15] = [
    "cmd.script",
    "config.",
    "cp.",
    "defaults.",
    "grains.filter_by",
    "grains.get",
    "grains.has_value",
    "grains.item",
    "grains.ls",
    "log.",
    "mine.",
    "pillar.",
    "publish.",
    "slsutil.",
    "state.",
];

pub fn answer(host: &Host, name: &str, args: Args, error: &Error) -> Return {
    let is_by_hand = host.option("__master_opts__").is_none();
    if error.kind == ErrorKind::Unknown {
        return unknown(name, error, is_by_hand);
    }
    let is_invalid = error.kind == ErrorKind::Invalid;
    let misfit = is_invalid.then(|| misfit(name, args)).flatten();
    let cause = misfit.as_deref().unwrap_or(&error.message).trim_end();
    if !is_by_hand && WRAPPED.iter().any(|start| name.starts_with(start)) {
        let text = match is_invalid {
            true => format!("TypeError encountered executing {name}: {cause}"),
            false => format!("An Exception occurred while executing {name}: {cause}"),
        };
        return Return::new(text, 1);
    }
    let text = if is_invalid {
        let cause = cause.trim_end_matches('.');
        let stop = if cause.ends_with('?') { "" } else { "." };
        format!("Passed invalid arguments: {cause}{stop}")
    } else if cause.starts_with("Traceback (most recent call last)") {
        cause.to_owned()
    } else {
        format!("Error running '{name}': {cause}")
    };
    on_stderr(text, 1, is_by_hand)
}

fn unknown(name: &str, error: &Error, is_by_hand: bool) -> Return {
    let plain = format!("'{name}' is not available.");
    let meant = closest_name(name, function_names()).filter(|meant| meant != name);
    let Some(meant) = meant.filter(|_| error.message.starts_with(&plain)) else {
        return on_stderr(error.message.clone(), NOT_AVAILABLE, is_by_hand);
    };
    let fault = Diagnostic::error(&plain).hint(format!("did you mean `{meant}`?"));
    Return {
        details: vec![fault.detail()],
        ..on_stderr(plain, NOT_AVAILABLE, is_by_hand)
    }
}

/// salt-ssh reports a `salt-call` that died as it does a raw command.
fn on_stderr(text: String, retcode: i32, is_by_hand: bool) -> Return {
    if is_by_hand {
        return Return::new(text, retcode);
    }
    let report = dict! {
        "stdout" => "",
        "stderr" => text,
        "retcode" => retcode,
        "parsed" => rsalt_value::Value::None,
        "_error" => "The command resulted in a non-zero exit code",
    };
    Return::new(report, retcode)
}

/// Python's words for arguments that do not fit the function's parameters.
fn misfit(name: &str, args: Args) -> Option<String> {
    let (_, function) = name.split_once('.')?;
    let given = args.positional.len();
    let bound = Bound::new(find(name)?.signature.flat(), args);
    let required = || bound.params.iter().filter(|it| it.0.default.is_none());
    let plural = |count: usize| if count == 1 { "" } else { "s" };
    if !bound.surplus.is_empty() {
        let takes = match (required().count(), bound.params.len()) {
            (least, most) if least < most => format!("from {least} to {most} positional arguments"),
            (_, most) => format!("{most} positional argument{}", plural(most)),
        };
        let were = if given == 1 { "was" } else { "were" };
        return Some(format!(
            "{function}() takes {takes} but {given} {were} given"
        ));
    }
    if let Some(name) = bound.repeated {
        return Some(format!(
            "{function}() got multiple values for argument '{name}'"
        ));
    }
    // A stray name may be the missing one, misspelt, and then the error says so.
    if !bound.strays.is_empty() {
        return None;
    }
    let missing = required().filter(|(_, value)| value.is_none());
    let missing = Vec::from_iter(missing.map(|(param, _)| format!("'{}'", param.name)));
    let names = match missing.as_slice() {
        [] => return None,
        [only] => only.clone(),
        [first, last] => format!("{first} and {last}"),
        [most @ .., last] => format!("{}, and {last}", most.join(", ")),
    };
    let count = missing.len();
    Some(format!(
        "{function}() missing {count} required positional argument{}: {names}",
        plural(count)
    ))
}
