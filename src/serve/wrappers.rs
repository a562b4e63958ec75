//! Runs custom wrappers for one host. They have the controller's rights, so a host can start only
//! the job's own function and the calls that the job's templates make.

use std::collections::HashMap;

use parking_lot::Mutex;
use rsalt_sls::{CallError, Context};
use rsalt_value::{Args, Dict, Value, dict};
use rsalt_wire::{Answer, CallId, LocalWork, Reply, WrapperStep};

use super::local_call::{Progress, Waiting};
use super::scope::{FileScope, Served};
use super::{ServeError, grains_cache, opts};

/// How many wrappers may wait for one host, each in a process.
const MAX_WAITING: usize = 8;

/// What the host is told that the job's own wrapper returned.
const WITHHELD: &str = "The wrapper has run. Only the controller that ran it had its answer";

#[derive(Default)]
pub struct Wrappers {
    calls: HashMap<u64, Call>,
    /// The call that is the job itself.
    job: Option<u64>,
    jobs_value: Option<Value>,
}

/// The last step of a call. A host asks again after a lost link, and must get the same answer.
struct Call {
    number: u64,
    progress: Result<Progress, ServeError>,
}

impl Wrappers {
    /// Blocks until the wrapper ends, or calls the host.
    pub fn step(
        &mut self,
        served: Served,
        scope: &Mutex<FileScope>,
        (call, number): (u64, u64),
        step: WrapperStep,
    ) -> Result<Answer, ServeError> {
        let last = self.calls.get(&call).map(|known| known.number);
        if last != Some(number) {
            let progress = match (step, last) {
                (WrapperStep::Returned(returned), Some(last)) if last + 1 == number => {
                    let waiting = self.take_waiting(call)?;
                    let calls = served.server.pillar.local_calls();
                    calls.resume(waiting, &returned)
                }
                (first, None) if number == 0 => self.begin(served, scope, call, first)?,
                _ => return Err(not_waiting()),
            };
            let mut progress = progress.map_err(|error| ServeError::Failed(error.to_string()));
            match &mut progress {
                Ok(Progress::Waits(_, function, args)) => scope.lock().add_call(function, args),
                // Under salt-ssh it never reaches the host, so it may hold what the host must not.
                Ok(Progress::Done(value)) if self.job == Some(call) => {
                    self.jobs_value = Some(std::mem::replace(value, WITHHELD.into()));
                }
                _ => {}
            }
            self.calls.insert(call, Call { number, progress });
        }
        match &self.calls.get(&call).ok_or_else(not_waiting)?.progress {
            Ok(Progress::Done(value)) => Ok(Answer::Value(value.clone())),
            Ok(Progress::Waits(_, function, args)) => {
                Ok(Answer::Call(function.clone(), args.clone()))
            }
            Err(error) => Err(error.clone()),
        }
    }

    pub fn complete(&self, reply: &mut Reply) {
        if let Some(value) = &self.jobs_value {
            reply.value = value.clone();
        }
    }

    fn take_waiting(&mut self, call: u64) -> Result<Waiting, ServeError> {
        match self.calls.remove(&call).map(|known| known.progress) {
            Some(Ok(Progress::Waits(waiting, ..))) => Ok(waiting),
            _ => Err(not_waiting()),
        }
    }

    /// The outer error is a refusal, and the inner one the wrapper's.
    fn begin(
        &mut self,
        served: Served,
        scope: &Mutex<FileScope>,
        call: u64,
        step: WrapperStep,
    ) -> Result<Result<Progress, CallError>, ServeError> {
        let Served { server, host, .. } = served;
        let refuse = |why: &str| ServeError::Refused(why.to_owned());
        let job = served.job.filter(|_| !served.is_collecting);
        let job = job.ok_or_else(not_waiting)?;
        let is_waiting = |it: &&Call| matches!(it.progress, Ok(Progress::Waits(..)));
        if self.calls.values().filter(is_waiting).count() >= MAX_WAITING {
            return Err(refuse("wrappers are nested too deep"));
        }
        let (grains, (function, args)): (Dict, (String, Args)) = match step {
            WrapperStep::ForJob { grains } if self.job.is_none() => {
                self.job = Some(call);
                (grains, job.clone())
            }
            WrapperStep::ForTemplate {
                grains,
                claims,
                function,
                args,
            } => {
                let id = CallId::new(&function, &args);
                if !scope.lock().calls_wrapper(served, claims, &id)? {
                    return Err(refuse(
                        "a wrapper runs only as the job's SLS files call it, with these arguments",
                    ));
                }
                (grains, (function, args))
            }
            _ => return Err(not_waiting()),
        };
        if server.python.needs().of_wrapper(&function).is_none() {
            return Err(refuse("there is no such wrapper"));
        }
        let context = Context {
            id: host.id.clone(),
            grains: grains_cache::under_roster(host, &grains),
            opts: opts::for_pillar(&server.config, host),
            ..Context::default()
        };
        let work = LocalWork::Bridge {
            task: "wrapper".to_owned(),
            request: dict! {
                "name" => function.split('.').next(),
                "function" => &function,
                "args" => args.positional,
                "kwargs" => Dict::from_iter(args.named),
                "opts" => &context.opts,
                "pillar" => scope.lock().jobs_pillar(served),
            },
        };
        Ok((server.pillar.local_calls()).begin(&context, &function, work))
    }
}

fn not_waiting() -> ServeError {
    ServeError::Refused(
        "a wrapper runs only once, and only on the controller that began the job".to_owned(),
    )
}
