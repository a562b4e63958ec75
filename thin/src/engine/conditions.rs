//! `onlyif`, `unless`, `creates` and `check_cmd`.

use std::path::Path;

use rsalt_sls::functions::traverse::traverse;
use rsalt_sls::signatures::CONDITION_ARGUMENTS;

use super::slots;
use crate::define::named;
use crate::modules::cmd::{Line, Options};
use crate::prelude::*;

/// If the state's conditions keep it from running, what each of them found.
pub fn objections(host: &Host, low: &Dict) -> Result<Option<Vec<String>>> {
    let mut comments = Vec::new();
    let mut stopped = false;
    // `onlyif` stops the state unless all of its tests pass, and `unless` stops it if they do.
    for (key, stops_on) in [("onlyif", false), ("unless", true)] {
        let tests = Vec::<Value>::from_value(low.get(key).unwrap_or(Value::None))?;
        if tests.is_empty() {
            continue;
        }
        let mut holds = true;
        for test in &tests {
            // Salt takes a command that cannot be started as a reason to leave the state alone.
            holds = passes(host, low, key, test)
                .explain(|| key)?
                .unwrap_or(stops_on);
            if !holds {
                break;
            }
        }
        stopped |= holds == stops_on;
        comments.push(format!("{key} condition is {holds}"));
    }
    if let Some(creates) = low.get("creates") {
        let paths = Vec::<String>::from_value(creates.clone()).explain(|| "creates")?;
        let exist = !creates.is_none() && paths.iter().all(|path| Path::new(path).exists());
        stopped |= exist;
        comments.push(match (exist, creates.as_str()) {
            (true, Some(path)) => format!("{path} exists"),
            (true, None) => "All files in creates exist".to_owned(),
            (false, _) => "Creates files not found".to_owned(),
        });
    }
    Ok(stopped.then_some(comments))
}

/// `None` if the command could not be started.
fn passes(host: &Host, low: &Dict, key: &str, test: &Value) -> Result<Option<bool>> {
    let id = low.get("__id__").unwrap_or(Value::None);
    match test {
        Value::Dict(call) if !call.is_empty() => function_passes(host, call).map(Some),
        Value::Str(line) => match succeeds(host, &command_options(low)?, line) {
            Ok(passed) => Ok(Some(passed)),
            Err(error) => {
                host.warn(format!(
                    "The state '{id}' was skipped, as its {key} could not run: {error}"
                ));
                Ok(None)
            }
        },
        _ => {
            host.warn(format!(
                "The {key} of the state '{id}' is not a command or a function, so it was ignored. \
                 Put quotes around `true` and `false`"
            ));
            Ok(Some(key == "onlyif"))
        }
    }
}

fn command_options(low: &Dict) -> Result<Options> {
    let excluded = Vec::<String>::from_value(low.get("cmd_opts_exclude").unwrap_or(Value::None))?;
    let mut args = named(low);
    args.named.retain(|key, value| {
        let is_saltenv = key == "env" && value.as_str().is_some();
        CONDITION_ARGUMENTS.contains(&key.as_str()) && !excluded.contains(key) && !is_saltenv
    });
    Options::bind(args.kwarg("python_shell", true))
}

fn succeeds(host: &Host, options: &Options, line: &str) -> Result<bool> {
    // The options hold the state's `runas`, unless `cmd_opts_exclude` names it.
    let host = &host.clone().with_runas(None);
    Ok(options
        .run_for(host, None, &Line::Text(line.to_owned()), true)?
        .succeeded())
}

fn function_passes(host: &Host, call: &Dict) -> Result<bool> {
    let mut args = named(call);
    let mut take = |key| args.named.shift_remove(key).unwrap_or(Value::None);
    let (function, part, positional) = (take("fun"), take("get_return"), take("args"));
    if function.is_none() {
        bail!("a dictionary must name its function with `fun`");
    }
    args.positional = Vec::from_value(positional)?;
    let answer = host.call_with_retcode(&function.to_string(), slots::fill(host, args)?)?;
    let value = match part.as_str() {
        Some(path) => traverse(&answer.value, path, ":").unwrap_or(Value::None),
        None => answer.value,
    };
    Ok(answer.retcode == 0 && value.is_truthy())
}

/// Whether every command of `check_cmd` succeeds; `None` if there is none.
pub fn check_cmd(host: &Host, low: &Dict) -> Result<Option<bool>> {
    let lines = Vec::<String>::from_value(low.get("check_cmd").unwrap_or(Value::None));
    let mut verdict = None;
    for line in lines.explain(|| "check_cmd")? {
        verdict = Some(host.shell(&line).merge_stderr(true).run()?.succeeded());
        if verdict == Some(false) {
            break;
        }
    }
    Ok(verdict)
}
