//! Runs one state, with its conditions, its reaction to `watch` and its retries.

use rsalt_sls::signatures::COMMON_ARGUMENTS;
use rsalt_sls::{Diagnostic, pattern};

use super::entry::Entry;
use super::retry::Retry;
use super::task::{Task, Tasks};
use super::{conditions, slots};
use crate::bridge::Outcome;
use crate::prelude::*;
use crate::registry::{self, Given, Mode, Pass, Signature, Umask, closest};

pub struct Execution<'a> {
    pub host: Host,
    pub tasks: &'a Tasks<'a>,
    pub task: &'a Task<'a>,
    pub mode: Mode,
    /// The watched states that changed.
    pub triggers: Vec<usize>,
}

impl Execution<'_> {
    /// The state itself, and then its reaction if a watched state changed and it did not.
    pub fn run(&self) -> Entry {
        Entry::timed(|| {
            let Some(entry) = self.pass(Pass::Main) else {
                return self.not_found(&self.task.chunk.function());
            };
            if self.triggers.is_empty() || entry.changed() || entry.skip_watch {
                return entry;
            }
            match self.pass(Pass::Watch) {
                Some(reaction) => Entry {
                    calls: entry.calls + reaction.calls,
                    ..reaction
                },
                None => entry,
            }
        })
    }

    /// The reaction alone, for `listen`.
    pub fn react(&self) -> Entry {
        let missing = || self.not_found(&format!("{}.mod_watch", self.task.chunk.state));
        Entry::timed(|| self.pass(Pass::Watch).unwrap_or_else(missing))
    }

    /// `None` if there is no such state, or it has no such pass.
    fn pass(&self, pass: Pass) -> Option<Entry> {
        if self.task.function.is_none() && self.task.need.is_none() {
            return None;
        }
        let attempt = || match registry::guarded(|| self.attempt(pass)) {
            Ok(entry) => entry,
            Err(error) => Some(Report::from(error).into()),
        };
        let retry = match Retry::of(&self.task.chunk.low) {
            Ok(Some(retry)) => retry,
            Ok(None) => return attempt(),
            Err(error) => return Some(Report::from(error).into()),
        };
        let mut entry = attempt()?;
        if self.mode == Mode::Dry {
            entry.comment = format!("{}  {}", entry.comment, retry.describe());
            return Some(entry);
        }
        let (mut attempts, mut history) = (1, String::new());
        while let Some(pause) = retry.pause(entry.result, attempts) {
            history += &format!(
                "Attempt {attempts}: Returned a result of \"{}\", with the following comment: \"{}\"\n",
                Value::from(entry.result),
                entry.comment,
            );
            std::thread::sleep(pause);
            self.host.forget_facts();
            entry = attempt()?;
            attempts += 1;
        }
        if attempts > 1 {
            entry.comment = format!("{history}{}", entry.comment);
        }
        Some(Entry {
            calls: attempts,
            ..entry
        })
    }

    fn attempt(&self, pass: Pass) -> Result<Option<Entry>> {
        let (host, low) = (&self.host, &self.task.chunk.low);
        if let Some(entry) = self.ruled_out()? {
            return Ok(Some(entry));
        }
        // After a main pass that changed nothing, the conditions are known to hold.
        let is_first = pass == Pass::Main || self.triggers.is_empty();
        let objections = if is_first {
            conditions::objections(host, low)?
        } else {
            None
        };
        let mut entry = match objections {
            Some(comments) => {
                let mut report = Report::new(comments.join("\n"), Dict::new());
                report.skip_watch = true;
                report.extra.insert("skip_watch", true);
                Entry::from(report)
            }
            None => match self.converge(pass) {
                Ok(Some(report)) => report.into(),
                Ok(None) => return Ok(None),
                Err(error) => Report::from(error).into(),
            },
        };
        let own = self.task.function.map(|function| function.signature);
        if !own.is_some_and(|signature| signature.takes("check_cmd")) {
            let verdict = conditions::check_cmd(host, low);
            if let Some(passed) =
                verdict.map_err(|error| error.with_changes(entry.changes.clone()))?
            {
                let word = if passed { "succeeded" } else { "failed" };
                entry.result = Some(passed);
                entry.comment = format!("check_cmd determined the state {word}");
            }
        }
        Ok(Some(entry))
    }

    fn converge(&self, pass: Pass) -> Result<Option<Report>> {
        if let Some(need) = &self.task.need {
            match (self.converge_in_python(need, pass)?, self.task.function) {
                (Outcome::Done(report), _) => return Ok(Some(report)),
                // A site's module that does not load leaves the name to us, as it would to Salt.
                (Outcome::Missing(_), Some(_)) => {}
                (Outcome::Missing(_), None) if pass == Pass::Watch => return Ok(None),
                (Outcome::Missing(reason), None) => {
                    return Err(self.missing(&need.subject, &reason));
                }
            }
        }
        match self.task.function {
            Some(function) => self.converge_natively(function, pass),
            None => Ok(None),
        }
    }

    fn converge_natively(&self, function: &StateFunction, pass: Pass) -> Result<Option<Report>> {
        let (task, callee) = (self.task, self.task.chunk.function());
        let args = task.arguments(function.signature);
        let is_missing = |param: &&registry::Param| {
            let is_given = |name: &str| args.named.contains_key(name);
            param.default.is_none()
                && !is_given(param.name)
                && !param.aliases.iter().any(|it| is_given(it))
        };
        if let Some(missing) = function.signature.params().find(is_missing) {
            bail!("Missing parameter {} for state {callee}\n", missing.name);
        }
        let args = slots::fill(&self.host, args)?;
        let name_is_slot = task.declared.name.starts_with(slots::PREFIX);
        let name = args
            .named
            .get("name")
            .filter(|_| name_is_slot)
            .map(Value::to_string);
        let slips = misspelt_keywords(&callee, function.signature, &args);
        let mut given = Given::bind(&callee, function.signature, args)?;
        given
            .warnings
            .retain(|(key, _)| slips.iter().all(|(slip, _)| slip != key));
        self.warn_of_strays([slips, std::mem::take(&mut given.warnings)].concat());

        let _umask = task.process_umask().map(ProcessUmask::set).transpose()?;
        let run = self.tasks.view(&self.host, task, &self.triggers);
        let report = (function.converge)(&mut given, &run, pass, self.mode)?;
        Ok(report.map(|report| Report {
            name: report.name.or(name),
            ..report
        }))
    }

    /// The host's own bans: the `state_runs_disabled` grain and `global_state_conditions`.
    fn ruled_out(&self) -> Result<Option<Entry>> {
        let function = self.task.chunk.function();
        let disabled = self
            .host
            .grains()
            .get("state_runs_disabled")
            .unwrap_or(Value::None);
        let disabled = Vec::<String>::from_value(disabled).explain(|| "state_runs_disabled")?;
        if let Some(ban) = disabled.iter().find(|ban| pattern::glob(ban, &function)) {
            bail!(
                "The state function \"{function}\" is currently disabled by \"{ban}\", to \
                 re-enable, run state.enable {ban}."
            );
        }
        let setting = "global_state_conditions";
        let rules = self
            .host
            .option(setting)
            .or(self.host.pillar()?.get(setting));
        let mut allowed = None;
        for (subject, targets) in
            Dict::from_value(rules.unwrap_or(Value::None)).explain(|| setting)?
        {
            if ["*", &function, &self.task.chunk.state].contains(&subject.to_string().as_str()) {
                for target in Vec::<String>::from_value(targets).explain(|| setting)? {
                    let matches = self.host.call("match.compound", Args::new().arg(target))?;
                    *allowed.get_or_insert(false) |= matches.is_truthy();
                }
            }
        }
        let comment = "Failed to meet global state conditions. State not called.";
        Ok((allowed == Some(false)).then(|| Report::pending(comment, Dict::new()).into()))
    }

    fn warn_of_strays(&self, warnings: Vec<(String, String)>) {
        let chunk = self.task.chunk;
        for (argument, warning) in warnings {
            if self
                .host
                .job()
                .stray_warnings
                .lock()
                .insert((chunk.sls.clone(), warning.clone()))
            {
                self.host.warn(
                    Diagnostic::warning(warning)
                        .at(chunk.arg_location(&argument))
                        .summary(),
                );
            }
        }
    }

    fn not_found(&self, function: &str) -> Entry {
        Report::from(self.missing(function, &format!("'{function}' is not available."))).into()
    }

    fn missing(&self, function: &str, reason: &str) -> Error {
        let chunk = self.task.chunk;
        let mut comment = match chunk.sls.as_str() {
            "" => format!("Specified state '{function}' was not found\n"),
            sls => format!("State '{function}' was not found in SLS '{sls}'\nReason: {reason}\n"),
        };
        if let Some(location) = chunk.location() {
            comment += &format!("It is named at {}:{}\n", location.file, location.line);
        }
        if let Some(known) = closest(function, crate::states::all().map(|(name, _)| name)) {
            comment += &format!("Did you mean '{known}'?\n");
        }
        Error::new(comment)
    }
}

/// A warning for each argument that looks like one of the engine's, such as `requires`.
fn misspelt_keywords(
    callee: &str,
    signature: &'static Signature,
    args: &Args,
) -> Vec<(String, String)> {
    const ORDERING: [&str; 18] = [
        "listen",
        "listen_in",
        "onchanges",
        "onchanges_any",
        "onchanges_in",
        "onfail",
        "onfail_all",
        "onfail_any",
        "onfail_in",
        "order",
        "prereq",
        "prereq_in",
        "require",
        "require_any",
        "require_in",
        "watch",
        "watch_any",
        "watch_in",
    ];
    let warning = |key: &String| {
        let meant = closest(key, ORDERING.into_iter().chain(COMMON_ARGUMENTS))?;
        Some((
            key.clone(),
            format!("{callee} has no argument '{key}'. Did you mean '{meant}'?"),
        ))
    };
    args.named
        .keys()
        .filter(|key| !signature.knows(key))
        .filter_map(warning)
        .collect()
}

impl Task<'_> {
    /// The `umask` to set for the whole process, because the state does not take it itself.
    pub fn process_umask(&self) -> Option<Value> {
        let umask = self
            .chunk
            .low
            .get("umask")
            .filter(|umask| !umask.is_none())?;
        (self.need.is_none() && !self.function?.signature.takes("umask")).then_some(umask)
    }
}

/// Puts the old mask back when it is dropped.
struct ProcessUmask(rustix::fs::Mode);

impl ProcessUmask {
    fn set(umask: Value) -> Result<Self> {
        let bits = rustix::fs::Mode::from_raw_mode(Umask::from_value(umask)?.0);
        Ok(Self(rustix::process::umask(bits)))
    }
}

impl Drop for ProcessUmask {
    fn drop(&mut self) {
        rustix::process::umask(self.0);
    }
}
