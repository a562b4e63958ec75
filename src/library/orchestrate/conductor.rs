//! An orchestration from its start to its one result.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexMap;
use parking_lot::Mutex;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_engine::{Mode, Options};
use rsalt_sls::{Chunk, High};
use rsalt_value::Value;
use rsalt_wire::{Progress, Reply, SecretValues};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::executor::Steps;
use super::memory::{Memory, Point};
use super::observer::{self, StepObserver};
use super::past::Past;
use super::request::{Request, Source};
use super::review::{self, Review};
use super::{check, compile, undo};
use crate::fleet::Reporter;
use crate::jobs::Store;
use crate::library::{Controller, Job};
use crate::model::{self, Cause, Ending, Event, Fault, Host, HostResult, Milestone};
use crate::persist::HolderTasks;
use crate::secrets::JobSecrets;
use crate::serve::{ControllerContext, Snapshot};

/// Room for a template at the nesting limit. Only what is used takes memory.
pub(super) const THREAD_STACK: usize = 64 << 20;
/// What `salt-run` exits with when an orchestration has failed.
const FAILURE: i32 = 1;

/// What all steps share.
pub(super) struct Conductor {
    /// It starts the child jobs.
    pub controller: Controller,
    pub asked: Job,
    pub job: model::Job,
    pub host: Host,
    pub store: Store,
    pub memory: Memory,
    pub runtime: Handle,
    pub reporter: Reporter,
    pub terminate: CancellationToken,
    pub secrets: Arc<JobSecrets>,
    /// The tree that the orchestration's own files come from.
    pub snapshot: Arc<Snapshot>,
    /// The secrets that may stand in a step's arguments.
    pub inheritance: Mutex<SecretValues>,
    pub remarks: Mutex<Remarks>,
    /// By host, the number of its next line of output.
    pub next_lines: Mutex<HashMap<String, u64>>,
}

/// What hosts said beside their answers. Each text is told once, with the first who said it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Remarks {
    pub warnings: IndexMap<String, String>,
    pub details: IndexMap<String, String>,
}

/// For the job's reader, and for the store.
type Endings = (Ending, Ending);

impl Conductor {
    pub async fn see_through(self, request: Option<Request>, own_holders: Option<HolderTasks>) {
        let (started, clock) = (jiff::Timestamp::now(), Instant::now());
        let (reporter, id) = (self.reporter.clone(), self.host.id.clone());
        let hosts = vec![id.clone()];
        reporter.tell(Event::JobStarted { hosts }).await;
        reporter.tell(Event::HostStarted { host: id.clone() }).await;
        let _deadline = self.job.policy.rollout.deadline.map(|time| {
            let control = reporter.control.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                tokio::time::sleep(time).await;
                log::warn!("The deadline has passed: no more steps start");
                control.abandon();
            }))
        });
        let (sender, receiver) = oneshot::channel();
        let thread = std::thread::Builder::new().stack_size(THREAD_STACK);
        let spawned = thread.spawn(crate::remarks::inherited_off_thread(move || {
            let endings = match request {
                Some(request) => self.run(&request),
                None => self.collect(),
            };
            // With it goes its share in the job's claim.
            drop(self);
            sender.send(endings).is_ok()
        }));
        let (shown, stored) = receiver.await.unwrap_or_else(|_| {
            let why = spawned.map_or_else(|it| it.to_string(), |_| "a bug ended it".to_owned());
            cut_short(format!("The orchestration did not get to its end: {why}"))
        });
        if let Some(holders) = own_holders {
            holders.let_go().await;
        }
        let result = |ending| HostResult {
            host: id.clone(),
            ending,
            attempts: 1,
            started,
            duration: clock.elapsed(),
            fetched: Vec::new(),
        };
        reporter.finish(result(shown), result(stored)).await;
    }

    fn run(&self, request: &Request) -> Endings {
        let (shown, stored, is_ok) = self.take_steps(request).unwrap_or_else(|errors| {
            let details = errors.details().into_iter().map(|it| (it, String::new()));
            self.remarks.lock().details.extend(details);
            (errors.messages().into(), errors.messages().into(), false)
        });
        let remarks = std::mem::take(&mut *self.remarks.lock());
        let told = |remarks: &IndexMap<String, String>| {
            Vec::from_iter(remarks.iter().map(|(text, who)| format!("{who}{text}")))
        };
        let reply = |value| {
            Ending::Replied(Reply {
                value,
                retcode: if is_ok { 0 } else { FAILURE },
                details: told(&remarks.details),
                outputter: Some("highstate".to_owned()),
                warnings: told(&remarks.warnings),
                plan: None,
                grains: None,
                journal: None,
                setback: None,
                divergences: Vec::new(),
            })
        };
        (reply(shown), reply(stored))
    }

    /// The run as it is shown and as it is stored, and whether it went well.
    fn take_steps(&self, request: &Request) -> Result<(Value, Value, bool), Diagnostics> {
        let (own, chunks) = match &request.source {
            Source::Undo { tries, is_forced } => (None, undo::chunks(self, tries, *is_forced)?),
            Source::Sls(_) | Source::High(_) => {
                let own =
                    compile::context(&self.controller, request, &self.snapshot, &self.secrets)?;
                let chunks = self.checked_steps(&own, request)?;
                (Some(own), chunks)
            }
        };
        let listed = observer::list(self, &chunks);
        let review = Review::of(self).map_err(Diagnostic::error)?;
        let as_planned = self.memory.of_job("as planned");
        if self.memory.recall::<()>(&as_planned).is_none() {
            review::check_unmoved(review.as_ref(), &listed)?;
            self.memory.decide(&as_planned, ());
        }
        let past = Past::of(&self.store, &self.job.spec).map_err(Diagnostic::error)?;
        self.tell(Event::Orchestrated(Milestone::Compiled(listed.clone())));

        let opts = self.controller.config.opts();
        let limit = opts.get("state_max_parallel").and_then(|it| it.as_u64());
        let options = Options {
            mode: if request.is_dry {
                Mode::Dry
            } else {
                Mode::Real
            },
            failhard: own.is_some() && opts.get("failhard").is_some_and(|it| it.is_truthy()),
            max_parallel: limit.and_then(|it| it.try_into().ok()).unwrap_or(0),
        };
        let steps = Steps {
            conductor: self,
            request,
            own: own.as_ref(),
            chunks: &chunks,
            listed: &listed,
            past,
            review,
            trail: Mutex::default(),
        };
        steps.check_plan()?;
        let mut observer = StepObserver::new(&steps);
        let order = rsalt_engine::steps(&chunks, None);
        let run = rsalt_engine::run(&chunks, &order, options, &steps, &mut observer);
        // To Salt, a run of no states is a failure too.
        let is_ok = run.counts().failed == 0 && (own.is_none() || !run.states.is_empty());
        // An undo that only left what cannot be undone has got to its end.
        let has_stopped =
            own.is_some() || steps.trail.lock().has_undo_failed || self.is_cancelled();
        if !is_ok && has_stopped && !request.is_dry && !run.states.is_empty() {
            self.warn(self.how_to_go_on());
        }
        let stored = observer.as_stored(&run).to_dict().into();
        Ok((run.to_dict().into(), stored, is_ok))
    }

    /// A template may read the clock or ask a runner, so only the first lead renders.
    fn checked_steps(
        &self,
        own: &ControllerContext,
        request: &Request,
    ) -> Result<Vec<Chunk>, Diagnostics> {
        let point = self.memory.of_job("steps");
        let (data, secrets) = match self.memory.recall::<(Value, SecretValues)>(&point) {
            Some(rendered) => rendered,
            None => {
                let high = compile::high(own, request);
                self.add_secrets(own.take_secrets().into());
                let high = high?;
                let chunks = compile::lower(own, &high)?;
                check::exclusions(request, &chunks)?;
                check::steps(self, &chunks)?;
                let (data, secrets) = (high.to_value(), self.inheritance.lock().clone());
                match self.memory.decide(&point, (data.clone(), secrets)) {
                    Some(first) if first.0.repr() != data.repr() => first,
                    _ => return Ok(chunks),
                }
            }
        };
        self.add_secrets(secrets);
        self.add_secrets(own.take_secrets().into());
        compile::lower(own, &High::from_value(&own.context, &data)?)
    }

    /// Its steps ran in a controller that is gone, so only its children can have more to tell.
    fn collect(&self) -> Endings {
        let jid = &self.job.spec.jid;
        let children = self.store.children(jid).map_err(|it| it.to_string());
        let collected = children.and_then(|all| all.iter().try_for_each(|it| self.settle(it)));
        if let Err(why) = collected {
            log::warn!("not every step of job {jid} is collected: {why}");
        }
        cut_short(format!(
            "It stopped before its end. To see its steps: rsalt-run jobs.steps {jid}\n{}",
            self.how_to_go_on()
        ))
    }

    fn how_to_go_on(&self) -> String {
        let spec = &self.job.spec;
        let lost = spec
            .call
            .named
            .iter()
            .filter(|(_, it)| it.plain().is_none());
        let again = String::from_iter(lost.map(|(name, _)| format!(" {name}=SAME_AS_BEFORE")));
        format!(
            "To go on where it stopped: rsalt-run --retry-failed {}{again}",
            spec.jid
        )
    }

    pub fn tell(&self, event: Event) {
        self.runtime.block_on(self.reporter.tell(event));
    }

    pub fn progress(&self, progress: Progress) -> Event {
        let host = self.host.id.clone();
        Event::Progress { host, progress }
    }

    pub fn warn(&self, text: String) {
        self.remarks.lock().warnings.entry(text).or_default();
    }

    pub fn add_secrets(&self, mut secrets: SecretValues) {
        for found in [&mut secrets.everywhere, &mut secrets.when_stored] {
            found.retain(|it| !rsalt_sls::slots::is_slot(it));
        }
        self.secrets.add_all(&secrets);
        let mut known = self.inheritance.lock();
        known.everywhere.extend(secrets.everywhere);
        known.when_stored.extend(secrets.when_stored);
    }

    pub fn is_cancelled(&self) -> bool {
        self.reporter.control.has_stopped()
    }

    /// What an earlier lead went on with must be seen through, although the job is now cancelled.
    pub fn goes_on(&self, point: &Point, is_wanted: bool) -> bool {
        self.memory.decide(point, is_wanted) == Some(true)
    }

    /// As [`Self::sleep`], but all leads together wait for `time`.
    pub fn wait(&self, point: &Point, time: std::time::Duration) -> bool {
        (self.memory).once(point, || self.sleep(self.memory.left_of(point, time)))
    }

    /// False if the job is cancelled first.
    pub fn sleep(&self, time: std::time::Duration) -> bool {
        self.runtime.block_on(async {
            let stopped = self.reporter.control.stopped();
            tokio::time::timeout(time, stopped).await.is_err()
        })
    }
}

fn cut_short(message: String) -> Endings {
    let ending = Ending::NoReturn(Fault::new(Cause::Killed, message));
    (ending.clone(), ending)
}
