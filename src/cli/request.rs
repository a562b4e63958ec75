//! Settings and words in, a target and a job out.

use rsalt_arguments::words;
use rsalt_value::{Args, Value};

use super::exit::Failure;
use super::site::takes_a_jid;
use crate::config::{as_flag, as_names};
use crate::jobs::is_state_run;
use crate::library::undo::UNDO;
use crate::library::{Job, settings};
use crate::model::{Config, Work};
use crate::roster::Target;

/// The target, and the words after it.
pub fn target<'a>(config: &Config, words: &'a [String]) -> Result<(Target, &'a [String]), Failure> {
    let (expression, rest) = words
        .split_first()
        .filter(|(first, _)| !first.is_empty())
        .ok_or_else(too_few)?;
    let mut target = Target::new(config.settings.selected_target_option, expression);
    target.delimiter = (config.settings.delimiter.clone()).unwrap_or(target.delimiter);
    Ok((target, rest))
}

pub fn job(config: &Config, target: Target, words: &[String]) -> Result<Job, Failure> {
    job_of(config, target, work(config, words)?)
}

pub fn job_of(config: &Config, target: Target, work: Work) -> Result<Job, Failure> {
    Ok(Job {
        jid: config.settings.jid.clone().transpose()?,
        ..Job::of(target, work)
    })
}

fn work(config: &Config, words: &[String]) -> Result<Work, Failure> {
    if let Some(path) = &config.settings.ssh_script {
        if config.settings.drift || config.settings.ssh_dry_run {
            return Err(Failure::Usage("a script has no dry run".into()));
        }
        return Ok(super::feed::script_work(path, words));
    }
    let (function, rest) = words.split_first().ok_or_else(too_few)?;
    let is_raw = config.settings.raw_shell;
    if config.settings.drift && (is_raw || !is_state_run(function)) {
        return Err(Failure::Usage(
            "--drift needs a state run, such as state.apply".into(),
        ));
    }
    if config.settings.ssh_dry_run && (is_raw || !is_state_run(function)) {
        let what = if is_raw { "a raw command" } else { function };
        return Err(Failure::Usage(format!(
            "--dry-run needs a state run, such as state.apply: {what} has no dry run"
        )));
    }
    if is_raw {
        return Ok(Work::Raw {
            command: words.join(" "),
        });
    }
    if !settings::is_function(function) {
        return Err(Failure::Usage(format!(
            "`{function}` is not a function such as test.ping. For a shell command, add -r. \
             If the shell expanded your target, put it in quotes"
        )));
    }
    check_test(rest)?;
    let mut args = arguments(config, rest);
    words::keep_versions(function, rest, &mut args);
    if takes_a_jid(function) {
        // As YAML, the jid `007` would be another.
        let typed = rest.iter().filter(|it| words::split_named(it).is_none());
        let jids = if function == UNDO { usize::MAX } else { 1 };
        for (value, word) in args.positional.iter_mut().zip(typed).take(jids) {
            *value = word.into();
        }
    }
    make_dry(config, &mut args)?;
    Ok(Work::Call {
        function: function.clone(),
        args,
    })
}

/// Adds `test=True` if a flag calls for it.
pub fn make_dry(config: &Config, args: &mut Args) -> Result<(), Failure> {
    let flag = match (config.settings.drift, config.settings.ssh_dry_run) {
        (true, _) => "--drift",
        (_, true) => "--dry-run",
        _ => return Ok(()),
    };
    let is_real = |(name, test): (&String, &Value)| {
        name.eq_ignore_ascii_case("test") && as_flag(test) != Some(true)
    };
    if args.named.iter().any(is_real) {
        return Err(Failure::Usage(format!(
            "{flag} is a dry run, so it cannot go with test=False"
        )));
    }
    args.named.insert("test".into(), true.into());
    Ok(())
}

pub fn check_test(words: &[String]) -> Result<(), Failure> {
    words::check_test(words).map_err(|error| Failure::Usage(error.to_string()))
}

pub fn arguments(config: &Config, words: &[String]) -> Args {
    let from_variable = || as_names(&std::env::var("SALT_NO_PARSE").ok()?.into());
    let listed = config.settings.no_parse.clone().or_else(from_variable);
    let is_text = |name: &str| listed.iter().flatten().any(|it| it == name);
    let kept = words
        .iter()
        .filter_map(|word| words::split_named(word))
        .filter(|(name, _)| is_text(name));
    kept.fold(words::parse(words), |args, (name, text)| {
        args.kwarg(name, text)
    })
}

fn too_few() -> Failure {
    Failure::Usage(
        "Insufficient arguments: give a target and a function, as in `rsalt-ssh '*' test.ping`"
            .into(),
    )
}
