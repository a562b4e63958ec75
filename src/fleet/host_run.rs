//! One host's part in a job: tries and re-attaches, until there is exactly one result.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use rsalt_wire::{Gone, Reply, ToHost};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::open_link::{Line, OpenLink};
use super::reboot::Reboot;
use super::{Shared, mine};
use crate::model::{Cause, Ending, Event, Fault, Host, HostResult, Work};
use crate::persist::{Borrowed, Loan};
use crate::serve::HostServer;
use crate::session::{self, AttemptError, Boot, Emit, Install, Stage, StageTracker, Wire};
use crate::ssh::{Connection, Priority};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

pub(super) struct HostRun<'a> {
    shared: &'a Shared,
    server: Arc<HostServer>,
    tracker: StageTracker,
    attempts: AtomicU32,
    pre_flight_done: AtomicBool,
    /// The job was killed, and one of its commands was not.
    has_orphan: AtomicBool,
    reboot: Option<Reboot>,
}

/// How a host stands once its turn is over.
#[derive(PartialEq, Eq)]
pub(super) enum Afterwards {
    Idle,
    MayBeAtWork,
}

type Answered = (Result<Reply, Gone>, OpenLink);

/// A try that failed.
struct Miss {
    error: AttemptError,
    /// Whether it got as far as the job.
    in_touch: bool,
}

impl<'a> HostRun<'a> {
    pub(super) fn new(shared: &'a Shared, host: Host) -> Self {
        let tracker = StageTracker::default();
        let mut server = HostServer::new(Arc::clone(&shared.server), host);
        if let Work::Collect = shared.job.work {
            tracker.enter(Stage::Sent);
            server = server.collecting(shared.job.collected.as_ref());
        }
        Self {
            server: Arc::new(server),
            reboot: Reboot::awaited_by(&shared.job.work),
            attempts: AtomicU32::new(0),
            pre_flight_done: AtomicBool::new(false),
            has_orphan: AtomicBool::new(false),
            tracker,
            shared,
        }
    }

    /// With no `slot`, the host's turn never came.
    pub(super) async fn run(
        self,
        mut slot: Option<OwnedSemaphorePermit>,
        count: impl FnOnce(&HostResult),
    ) -> Afterwards {
        let (started, clock) = (jiff::Timestamp::now(), Instant::now());
        let control = &self.shared.control;
        let stopped_in_time = async {
            control.stop_starting.cancelled().await;
            if self.tracker.stage() != Stage::Unsent {
                control.abandon.cancelled().await;
            }
        };
        let work = async {
            if slot.is_none() {
                pending::<()>().await;
            }
            self.shared
                .emit(Event::HostStarted {
                    host: self.host().id.clone(),
                })
                .await;
            self.try_until_ended(&mut slot).await
        };
        let (mut ending, mut link) = tokio::select! {
            biased;
            () = stopped_in_time => (self.stopped(), None),
            ended = AssertUnwindSafe(work).catch_unwind() => ended.unwrap_or_else(|_| {
                (self.unanswered(Fault::new(Cause::Protocol, "an internal error ended this host's turn")), None)
            }),
        };
        if let Some(reboot) = self
            .reboot
            .as_ref()
            .filter(|_| Reboot::may_be_under_way(&ending))
        {
            if let Some(link) = link.take() {
                link.finish(true, self.shared, self.host()).await;
            }
            let back = reboot.wait(&self.shared.connector, self.host());
            ending = control
                .abandon
                .run_until_cancelled(back)
                .await
                .unwrap_or_else(|| self.stopped());
        }

        let afterwards = self.afterwards(&ending);
        let result = Arc::new(HostResult {
            host: self.host().id.clone(),
            ending,
            attempts: self.attempts.load(Ordering::Relaxed),
            started,
            duration: clock.elapsed(),
            fetched: self.server.fetched(),
        });
        count(&result);
        let kept = match &self.shared.ledger {
            Some(ledger) => {
                let will_forget = link.as_ref().is_some_and(|link| link.wire.is_some());
                ledger.keep(Arc::clone(&result), will_forget).await
            }
            None => true,
        };
        self.shared.emit(Event::HostDone(result)).await;
        if let Some(link) = link {
            link.finish(kept, self.shared, self.host()).await;
        }
        afterwards
    }

    fn afterwards(&self, ending: &Ending) -> Afterwards {
        let starts_nothing = self.tracker.stage() == Stage::Harmless
            || matches!(self.shared.job.work, Work::Collect);
        let is_unfinished = ending.is_open() || self.has_orphan.load(Ordering::Relaxed);
        match is_unfinished && !starts_nothing {
            true => Afterwards::MayBeAtWork,
            false => Afterwards::Idle,
        }
    }

    fn host(&self) -> &Host {
        self.server.host()
    }

    fn priority(&self) -> Priority {
        match self.shared.job.work.function() {
            mine::ANSWER => Priority::Reserve,
            _ => Priority::Main,
        }
    }

    async fn try_until_ended(
        &self,
        slot: &mut Option<OwnedSemaphorePermit>,
    ) -> (Ending, Option<OpenLink>) {
        if let Some(fault) = &self.host().ruled_out {
            return (Ending::NotConnected(fault.clone()), None);
        }
        let job = &self.shared.job;
        let mut misses = 0;
        let mut last_in_touch = None;
        loop {
            self.attempts.fetch_add(1, Ordering::Relaxed);
            let began = Instant::now();
            let miss = match self.try_once().await {
                Ok((answer, link)) => return (self.ending(answer), Some(link)),
                Err(miss) => miss,
            };
            let stage = self.tracker.stage();
            // A link that held for a while starts the count anew; one that drops at once does not.
            let held = stage == Stage::Running && began.elapsed() > LONGEST_BACKOFF;
            if miss.in_touch && (held || last_in_touch.is_none()) {
                last_in_touch = Some(Instant::now());
                misses = 0;
            }
            let may_try_again = match (stage, last_in_touch) {
                (Stage::Sent | Stage::Running, _) if matches!(job.work, Work::Raw { .. }) => false,
                (Stage::Sent | Stage::Running, Some(then)) => then.elapsed() < job.reattach_timeout,
                _ => misses < job.retries,
            };
            if !(miss.error.transient && may_try_again) {
                return (self.unanswered(miss.error.fault), None);
            }
            let (host, cause) = (self.host().id.clone(), miss.error.fault.message);
            self.shared.emit(Event::HostRetrying { host, cause }).await;
            // A host that may be at work keeps its slot. Others make way while they wait.
            if stage == Stage::Unsent {
                *slot = None;
            }
            tokio::time::sleep(backoff(misses)).await;
            misses += 1;
            if slot.is_none() {
                *slot = Arc::clone(&self.shared.slots).acquire_owned().await.ok();
            }
        }
    }

    async fn try_once(&self) -> Result<Answered, Miss> {
        let (connector, host) = (&self.shared.connector, self.host());
        let mut terms = None;
        if let (Some(persist), None) = (&self.shared.persist, &self.reboot) {
            terms = Box::pin(connector.terms(host)).await.ok().flatten();
            if let Some(login) = terms.as_ref().and_then(|terms| connector.digest(terms)) {
                let for_call = !matches!(self.shared.job.work, Work::Raw { .. });
                match persist.borrow(host, login, for_call, self.priority()).await {
                    Borrowed::Yes(loan) => {
                        if let Some(tried) = Box::pin(self.try_borrowed(loan)).await {
                            return tried;
                        }
                    }
                    Borrowed::Busy => terms = None,
                    Borrowed::No => {}
                }
            }
        }
        let connecting = Box::pin(connector.connect(host, self.priority()));
        let connection = connecting.await.map_err(Miss::early)?;
        let login = terms.and_then(|terms| connector.digest(&terms));
        if let Work::Raw { command } = &self.shared.job.work {
            self.announce_raw().await;
            let reply = session::run_raw(&connection, host, command, &self.tracker).await;
            let line = Line::Own(connection, login);
            return Ok((
                Ok(reply.map_err(Miss::early)?),
                OpenLink { line, wire: None },
            ));
        }
        if let Some(reboot) = self
            .reboot
            .as_ref()
            .filter(|_| self.tracker.stage() == Stage::Unsent)
        {
            reboot.note_boot(&connection).await.map_err(Miss::early)?;
        }
        let (opening, wire) = tokio::join!(self.opening(), self.boot(&connection));
        let wire = wire.map_err(Miss::early)?;
        self.converse(wire, opening, Line::Own(connection, login))
            .await
    }

    /// `None` if the held connection turned out to be of no use, and nothing has run.
    async fn try_borrowed(&self, loan: Loan) -> Option<Result<Answered, Miss>> {
        let Work::Raw { command } = &self.shared.job.work else {
            let (wire, _permit) = loan.into_wire();
            let opening = self.opening().await;
            return Some(
                self.converse(wire, opening, Line::Borrowed { _permit })
                    .await,
            );
        };
        self.tracker.enter(Stage::Sent);
        let Some((channel, _permit)) = loan.exec(&session::after_hook(self.host(), command)).await
        else {
            self.tracker.enter(Stage::Unsent);
            return None;
        };
        self.announce_raw().await;
        let line = Line::Borrowed { _permit };
        let reply = session::raw_reply(channel, &self.tracker)
            .await
            .map_err(Miss::early);
        Some(reply.map(|reply| (Ok(reply), OpenLink { line, wire: None })))
    }

    async fn announce_raw(&self) {
        let host = self.host().id.clone();
        self.shared.emit(Event::HostRunning { host }).await;
    }

    async fn converse(
        &self,
        mut wire: Wire,
        opening: ToHost,
        line: Line,
    ) -> Result<Answered, Miss> {
        let answer =
            session::converse(&mut wire, opening, &self.tracker, &self.server, self.shared);
        let answer = answer.await.map_err(|error| Miss {
            error,
            in_touch: true,
        })?;
        let wire = (answer.is_ok() && self.tracker.stage() != Stage::Harmless).then_some(wire);
        Ok((answer, OpenLink { line, wire }))
    }

    async fn boot(&self, connection: &Connection) -> Result<Wire, AttemptError> {
        let (job, host) = (&self.shared.job, self.host());
        let boot = |install| {
            Boot {
                host,
                thins: &self.shared.thins,
                passwords: &self.shared.sudo_passwords,
                install,
                folder: &self.shared.folder,
            }
            .start(connection)
        };
        let is_first = self.tracker.stage() == Stage::Unsent;
        if let Some(script) = &host.ssh_pre_flight
            && is_first
            && !self.pre_flight_done.load(Ordering::Relaxed)
        {
            if !job.pre_flight {
                match boot(Install::Never).await {
                    Ok(wire) if !job.thin.reinstall => return Ok(wire),
                    Ok(wire) => {
                        // The host may allow only one session.
                        drop(wire);
                        return boot(Install::Always).await;
                    }
                    Err(error) if error.transient => return Err(error),
                    Err(_) => {}
                }
            }
            session::pre_flight(connection, host, script, &self.shared.pre_flight_scripts).await?;
            self.pre_flight_done.store(true, Ordering::Relaxed);
        }
        boot(if job.thin.reinstall && is_first {
            Install::Always
        } else {
            Install::IfMissing
        })
        .await
    }

    /// A request that may have been lost is repeated, which the host's record makes safe.
    async fn opening(&self) -> ToHost {
        let job = &self.shared.job;
        let wipe = job.thin.random_dir || (job.thin.wipe && !self.host().disable_wipe);
        match &job.work {
            Work::Call { function, args } if self.tracker.stage() != Stage::Running => {
                let mut request = self.server.request(job, function, args, wipe).await;
                if self.reboot.is_some() {
                    Reboot::strip_own_arguments(&mut request);
                }
                ToHost::Run(Box::new(request))
            }
            _ => ToHost::Attach {
                jid: job.jid.clone(),
                place: self.server.place(),
                wipe,
            },
        }
    }

    fn ending(&self, answer: Result<Reply, Gone>) -> Ending {
        let ledger = self.shared.ledger.as_ref();
        let has_begun = || ledger.is_some_and(|ledger| ledger.has_begun(&self.host().id));
        let (cause, message) = match answer {
            Ok(mut reply) => {
                self.server.receive(self.shared.job.work.function(), &mut reply);
                return Ending::Replied(reply);
            }
            Err(Gone::NeverStarted) if self.tracker.stage() != Stage::Running && !has_begun() => {
                return Ending::NotConnected(Fault::new(Cause::Untouched, "the job never started on this host, and now cannot"));
            }
            Err(Gone::NeverStarted) => (Cause::RecordLost, "the job started, but the host has lost its record of it. If the job ran as another user or with another state_dir, put the roster right and run jobs.collect again".to_owned()),
            Err(Gone::Collected) => (Cause::AlreadyRan, "this jid has run on the host before, and its result was collected".to_owned()),
            Err(Gone::Rebooted) => (Cause::Rebooted, "the host rebooted while the job ran; its work may be half done".to_owned()),
            Err(Gone::Signalled(signal)) => (Cause::Killed, format!("the job was stopped with signal {signal}; its work may be half done")),
            Err(Gone::Killed) => (Cause::Killed, "the job's process was killed, or ran out of memory; its work may be half done".to_owned()),
            Err(Gone::KilledMidCommand(pid)) => {
                self.has_orphan.store(true, Ordering::Relaxed);
                (Cause::Killed, format!("the job's process was killed, or ran out of memory, and its command still runs as PID {pid}; its work may be half done"))
            }
            Err(Gone::KilledAtLogout) => (
                Cause::Killed,
                "logind killed the job when its login ended (KillUserProcesses=yes); its work may be half done. \
                 Add the login user to KillExcludeUsers in logind.conf"
                    .to_owned(),
            ),
        };
        Ending::NoReturn(Fault::new(cause, message))
    }

    fn stopped(&self) -> Ending {
        self.unanswered(match self.tracker.stage() {
            Stage::Unsent => Fault::new(
                Cause::Untouched,
                "the job was stopped before this host's turn",
            ),
            _ => Fault::new(Cause::Abandoned, "the controller stopped waiting"),
        })
    }

    fn unanswered(&self, mut fault: Fault) -> Ending {
        let job = &self.shared.job;
        fault.message += &match (self.tracker.stage(), &job.work) {
            (Stage::Unsent, _) => return Ending::NotConnected(fault),
            (Stage::Harmless, _) => {
                "\nThe job changes nothing, so it is safe to run again.".to_owned()
            }
            (_, Work::Raw { .. }) => {
                "\nThe command may have run. Raw mode keeps no result on the host.".to_owned()
            }
            _ => format!(
                "\nThe job may still be running. Get its result with: rsalt-run jobs.collect {}",
                job.jid
            ),
        };
        Ending::NoReturn(fault)
    }
}

impl Miss {
    fn early(error: impl Into<AttemptError>) -> Self {
        Self {
            error: error.into(),
            in_touch: false,
        }
    }
}

/// Doubles each time. The jitter keeps hosts that failed together from returning together.
fn backoff(misses: u32) -> Duration {
    let full = FIRST_BACKOFF
        .saturating_mul(1 << misses.min(16))
        .min(LONGEST_BACKOFF);
    full.mul_f64(rand::random_range(0.5..1.0))
}
