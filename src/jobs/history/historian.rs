//! Reads a host's masked result for what it changed, and for what it shows of the host.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rsalt_result::{RunResult, StateKey, StateOutcome, StateResult};
use rsalt_value::Value;
use rsalt_wire::{Divergence, Reason, Setback, did_nothing, has_typed_states};

use super::standing::{Finding, FindingKind, Observation, Reach, Sighting};
use super::{
    ChangeResult, Contact, JobKind, JobSummary, NewChange, NewHistory, Outage, Subject, caption,
    diff, outline,
};
use crate::jobs::store::{Result, Store};
use crate::model::{Cause, Effect, HostReturn, JobSpec, Outcome};

const UNDO: &str = "state.undo";
const HIGHSTATE: &str = "highstate";
/// Answers that tell of the moment, and not of the host or the tree: the state lock was taken, or a
/// plan was out of date.
const DECLINED: [&str; 2] = ["The function \"", "Nothing was changed here"];
/// A dry run with one of these tries something out, and does not tell how the host stands.
const TRIAL_INPUTS: [&str; 3] = ["pillar", "pillarenv", "saltenv"];
const INTERRUPTED: &str = "its controller ended first, so what it did is not known";

pub struct Historian {
    job: Arc<JobSummary>,
    effect: Effect,
    /// The job's own work, for a result that has no states.
    work: Vec<Subject>,
    is_trial: bool,
    /// `None` for a job whose states are not the tree's.
    scope: Option<(Reach, String)>,
    /// Whether the results were collected, and so are older than they look.
    is_late: bool,
}

impl Historian {
    pub fn new(job: &JobSpec, is_late: bool) -> Self {
        let (call, effect) = (&job.call, caption::effect(job));
        let kind = match effect {
            Effect::ShellCommand => JobKind::Command,
            _ if call.function == UNDO => JobKind::Undo,
            Effect::StateRun | Effect::DryRun => JobKind::States,
            Effect::Reads | Effect::Changes => JobKind::Function,
        };
        let work = caption::names_changed(call)
            .into_iter()
            .map(|name| Subject {
                function: call.function.clone(),
                id: None,
                name: diff::label(&name),
                sls: None,
            });
        let is_given = |name: &&str| call.named.contains_key(*name);
        Self {
            job: Arc::new(JobSummary {
                jid: job.jid.to_string(),
                started: job.started.as_microsecond(),
                kind,
                function: call.function.clone(),
                arguments: caption::arguments_line(call),
                user: job.user.clone(),
                owner: job.provenance.owner.clone(),
                note: job.provenance.note.clone(),
                undo_of: job.provenance.undo_of.as_ref().map(ToString::to_string),
                orchestration: None,
            }),
            effect,
            work: work.collect(),
            is_trial: TRIAL_INPUTS.iter().any(is_given) && !is_drift_check(job),
            scope: scope_of(job),
            is_late,
        }
    }

    pub fn within(mut self, orchestration: Option<String>) -> Self {
        Arc::make_mut(&mut self.job).orchestration = orchestration;
        self
    }

    /// What stands for each host that was at work when the job's controller died.
    pub fn presume(&self) -> Option<NewHistory> {
        let seen = Sighting {
            time: self.job.started,
            jid: self.job.jid.clone(),
        };
        let may_have_changed = !matches!(self.effect, Effect::Reads | Effect::DryRun);
        may_have_changed.then(|| NewHistory {
            job: Arc::clone(&self.job),
            tree: None,
            time: Timestamp::from_microsecond(self.job.started).unwrap_or_default(),
            is_late: true,
            changes: self.of_work(ChangeResult::Unknown, INTERRUPTED),
            contact: Contact::Unknown,
            observation: self.observe_unknown(seen, INTERRUPTED.to_owned()),
        })
    }

    /// A real run that may have got halfway. Unless it was a highstate, it stands as a failed state.
    fn observe_unknown(&self, seen: Sighting, why: String) -> Option<Observation> {
        let (reach, scope) = self.scope.clone().filter(|_| self.applies_tree())?;
        let is_highstate = reach == Reach::Highstate;
        let failed = self.work.iter().filter(|_| !is_highstate);
        Some(Observation {
            seen,
            is_late: self.is_late,
            reach,
            scope,
            error: is_highstate.then_some(why),
            states: HashSet::from_iter(self.work.clone()),
            findings: Vec::from_iter(failed.map(|state| Finding {
                kind: FindingKind::Failed,
                state: state.clone(),
            })),
        })
    }

    /// Whether the tree's version belongs with the job's changes.
    pub fn applies_tree(&self) -> bool {
        self.effect == Effect::StateRun && self.job.kind == JobKind::States
    }

    pub fn read(&self, done: &HostReturn, why: &[Divergence]) -> NewHistory {
        // Not the time of storing: a rollout may hold a result back until after its undo.
        let took = SignedDuration::try_from_secs_f64(done.seconds).unwrap_or_default();
        let ended = done.started.checked_add(took).unwrap_or(done.started);
        let started = Timestamp::from_microsecond(self.job.started).ok();
        let time = started.filter(|_| self.is_late).unwrap_or(ended);
        let seen = |time: Timestamp| Sighting {
            time: time.as_microsecond(),
            jid: self.job.jid.clone(),
        };
        let run = match self.effect {
            Effect::StateRun | Effect::DryRun => RunResult::read(&done.value),
            _ => RunResult::default(),
        };
        // A host's own options can make a run dry.
        let is_dry =
            self.effect == Effect::DryRun || run.states.values().any(|it| it.result.is_none());
        let contact = match (done.outcome, done.cause) {
            (Outcome::Ok | Outcome::Failed, _) => Contact::Answered,
            (Outcome::NoReturn, _)
            | (_, Some(Cause::Untouched | Cause::NotInRoster | Cause::NoWorker)) => {
                Contact::Unknown
            }
            (Outcome::NotConnected, _) => Contact::Failed(Outage {
                seen: seen(ended),
                why: why_not(done),
            }),
        };
        NewHistory {
            job: Arc::clone(&self.job),
            tree: None,
            time,
            is_late: self.is_late,
            changes: match is_dry || self.effect == Effect::Reads || self.did_not_run(done) {
                true => Vec::new(),
                false => self.changes(done, &run),
            },
            contact,
            observation: self.observe(done, &run, why, is_dry, seen(time)),
        }
    }

    fn did_not_run(&self, done: &HostReturn) -> bool {
        let has_failed = done.outcome == Outcome::Failed;
        done.outcome == Outcome::NotConnected
            || done.cause == Some(Cause::AlreadyRan)
            || (done.has_answered() && did_nothing(&self.job.function, &done.value, has_failed))
    }

    fn of_work(&self, result: ChangeResult, diff: &str) -> Vec<NewChange> {
        Vec::from_iter(self.work.iter().map(|subject| NewChange {
            subject: subject.clone(),
            result,
            diff: diff.to_owned(),
        }))
    }

    fn changes(&self, done: &HostReturn, run: &RunResult) -> Vec<NewChange> {
        let of_work = |result, diff: String| self.of_work(result, &diff);
        let answer = &done.value;
        match (self.effect, done.outcome) {
            (_, Outcome::NoReturn) => of_work(ChangeResult::Unknown, why_not(done)),
            // Its report was too large to send.
            (Effect::StateRun, Outcome::Ok) if answer.as_dict().is_none() => {
                of_work(ChangeResult::Unknown, why_not(done))
            }
            (Effect::StateRun, _) if has_typed_states(&self.job.function) => {
                Vec::from_iter(changes_of_run(done, run).into_iter().map(outlined))
            }
            (Effect::StateRun, _) => changes_of_run(done, run),
            (_, Outcome::Ok) => {
                // An edit's diff is not kept, since a job with no states has no pillar by which to
                // mask the lines around it.
                let packages = (answer.as_dict()).filter(|_| self.job.function.starts_with("pkg."));
                let diff = packages.map(|_| diff::of(answer));
                of_work(ChangeResult::Changed, diff.unwrap_or_default())
            }
            _ => of_work(ChangeResult::Failed, format!("retcode: {}", done.retcode)),
        }
    }

    fn observe(
        &self,
        done: &HostReturn,
        run: &RunResult,
        why: &[Divergence],
        is_dry: bool,
        seen: Sighting,
    ) -> Option<Observation> {
        let (reach, scope) = self.scope.clone()?;
        let is_undo = self.job.kind == JobKind::Undo;
        let error = run.states.is_empty().then(|| why_not(done));
        let is_declined = |why: &String| DECLINED.iter().any(|it| why.starts_with(it));
        let is_unanswered_check = is_dry && !done.has_answered();
        if self.did_not_run(done)
            || is_unanswered_check
            || (self.is_trial && (is_dry || (error.is_some() && done.has_answered())))
            || error.as_ref().is_some_and(is_declined)
            || (is_undo && (is_dry || error.is_some()))
        {
            return None;
        }
        if done.outcome == Outcome::NoReturn && !is_undo {
            return self.observe_unknown(seen, why_not(done));
        }
        let why = HashMap::<_, _>::from_iter(why.iter().map(|it| (it.run_number, it)));
        let (mut findings, mut states) = (Vec::new(), HashSet::from_iter(self.work.clone()));
        for (key, state) in &run.states {
            let why = why.get(&state.run_number);
            let kind = match (state.outcome(), why.map(|it| it.reason)) {
                (StateOutcome::Changed, _) if is_undo => Some(FindingKind::Drifted),
                _ if is_undo => continue,
                (StateOutcome::Failed, _) => Some(FindingKind::Failed),
                (StateOutcome::Changed, Some(Reason::TreeMoved)) if is_dry => {
                    Some(FindingKind::Pending)
                }
                (StateOutcome::Changed, Some(Reason::HostMoved) | None) if is_dry => {
                    Some(FindingKind::Drifted)
                }
                _ => None,
            };
            let is_restless = why.is_some_and(|it| it.changes_on_every_run);
            let kinds = [kind, is_restless.then_some(FindingKind::EveryRun)];
            let state = Subject::of(key, state);
            findings.extend(kinds.into_iter().flatten().map(|kind| Finding {
                kind,
                state: state.clone(),
            }));
            states.insert(state);
        }
        (!is_undo || !findings.is_empty()).then_some(Observation {
            seen,
            is_late: self.is_late,
            reach,
            scope,
            error,
            states,
            findings,
        })
    }
}

/// The hosts on which a `--drift` job found something to change.
pub fn drifted_hosts(store: &Store, job: &JobSpec) -> Result<Vec<String>> {
    match is_drift_check(job) {
        true => store.hosts_with_changes(&job.jid),
        false => Ok(Vec::new()),
    }
}

fn is_drift_check(job: &JobSpec) -> bool {
    job.overrides.get("drift").is_some_and(|it| it.is_truthy())
}

fn outlined(mut change: NewChange) -> NewChange {
    let subject = &mut change.subject;
    if subject.function.starts_with("cmd.") {
        subject.name = outline::of(&subject.name);
        subject.id = subject.id.as_deref().map(outline::of);
    }
    change
}

fn why_not(done: &HostReturn) -> String {
    diff::label(&match &done.value {
        Value::List(errors) => Vec::from_iter(errors.iter().map(|it| it.to_string())).join("\n"),
        Value::Dict(states) if states.is_empty() => "No states ran".to_owned(),
        _ => (done.details.first().cloned()).unwrap_or_else(|| done.value.to_string()),
    })
}

fn changes_of_run(done: &HostReturn, run: &RunResult) -> Vec<NewChange> {
    let mut states = Vec::from_iter(&run.states);
    states.sort_by_key(|(_, state)| state.run_number);
    let is_rolled_back = done.cause == Some(Cause::RolledBack);
    let mut changes = Vec::new();
    for (key, state) in states {
        // With no states before it, the run was killed, and what it did is not known.
        let follows_changes = !changes.is_empty() || run.states.len() == 1;
        if key.module == Setback::MODULE && done.account.is_some() && follows_changes {
            changes.push(NewChange {
                subject: Subject::of(key, state),
                result: match is_rolled_back {
                    true => ChangeResult::Changed,
                    false => ChangeResult::Failed,
                },
                diff: diff::limited(&state.comment),
            });
        } else if state.changed() {
            let result = match state.failed() {
                _ if is_rolled_back => ChangeResult::RolledBack,
                true => ChangeResult::Failed,
                false => ChangeResult::Changed,
            };
            changes.extend(by_path(key, state).map(|(subject, diff)| NewChange {
                subject,
                result,
                diff,
            }));
        }
    }
    changes
}

/// A state of a whole folder gives a change for each file, so that a search by path finds it.
fn by_path(key: &StateKey, state: &StateResult) -> impl Iterator<Item = (Subject, String)> {
    let subject = Subject::of(key, state);
    let entries = state.changes.as_dict().map(|it| it.entries());
    let is_path = |it: &(Value, Value)| it.0.as_str().is_some_and(|it| it.starts_with('/'));
    let (paths, rest): (Vec<_>, Vec<_>) = entries.into_iter().flatten().partition(is_path);
    let own = match paths.is_empty() {
        // A function's answer, like a command's output, may be anything.
        _ if key.module == "module" => Some(String::new()),
        true => Some(diff::of(&state.changes)),
        false if rest.is_empty() => None,
        false => Some(diff::of(&Value::Dict(rest.into_iter().collect()))),
    };
    let own = own.map(|diff| (subject.clone(), diff));
    let files = paths.into_iter().map(move |(path, changes)| {
        let file = Subject {
            name: diff::label(&path.to_string()),
            ..subject.clone()
        };
        (file, diff::of(&changes))
    });
    own.into_iter().chain(files)
}

fn scope_of(job: &JobSpec) -> Option<(Reach, String)> {
    let call = &job.call;
    let given = |name: &str| call.named.get(name).filter(|it| it.shown().is_truthy());
    let mods = call.positional.first().or(given("mods"));
    let is_narrowed = given("exclude").or(given("whitelist")).is_some();
    let names = mods.map(|it| diff::label(&it.shown().to_string()));
    Some(match (call.function.strip_prefix("state.")?, names) {
        ("apply" | "test", None) | ("highstate", _) if !is_narrowed => {
            (Reach::Highstate, HIGHSTATE.to_owned())
        }
        ("apply" | "test" | "sls", Some(names)) if !is_narrowed => (Reach::Files, names),
        ("apply" | "test" | "sls" | "highstate" | "sls_id" | "top" | "run_request", _) => {
            (Reach::States, diff::label(&caption::arguments_line(call)))
        }
        ("undo", _) => (Reach::States, "undo".to_owned()),
        _ => return None,
    })
}
