//! One try at a host, over a new connection or a held one.

use std::sync::atomic::Ordering;

use rsalt_wire::{Gone, Reply, ToHost};

use super::HostRun;
use crate::fleet::open_link::{Line, OpenLink};
use crate::fleet::reboot::Reboot;
use crate::fleet::station::PreFlight;
use crate::model::{Event, Work};
use crate::persist::{Borrowed, Loan};
use crate::session::{self, AttemptError, Boot, Install, RawCommand, Stage, Wire};
use crate::ssh::Connection;

pub(super) type Answered = (Result<Reply, Gone>, OpenLink);

/// A try that failed.
pub(super) struct Miss {
    pub error: AttemptError,
    /// Whether it got as far as the job.
    pub in_touch: bool,
}

impl HostRun<'_> {
    pub(super) async fn try_once(&self) -> Result<Answered, Miss> {
        let (connector, host) = (&self.shared.connector, self.host());
        self.clear_login().await.map_err(Miss::early)?;
        if host.is_controller {
            let wire = Box::pin(Wire::local(self.shared.server.own_program())).await;
            let (wire, opening) = (wire.map_err(Miss::early)?, self.opening().await);
            self.clear_sending().await.map_err(Miss::early)?;
            return Box::pin(self.converse(wire, opening, Line::Local)).await;
        }
        let mut terms = None;
        // A held connection gives a raw command the terminal that the roster asks for.
        let is_raw = matches!(self.shared.job.work, Work::Raw { .. });
        let may_borrow = !is_raw || self.raw().wants_tty() == host.tty;
        if let (Some(persist), None, true) = (&self.shared.persist, &self.reboot, may_borrow) {
            terms = Box::pin(connector.terms(host)).await.ok().flatten();
            if let Some(login) = terms.as_ref().and_then(|terms| connector.digest(terms)) {
                match persist
                    .borrow(host, login, !is_raw, self.shared.priority)
                    .await
                {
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
        let connecting = Box::pin(connector.connect(host, self.shared.priority));
        let connection = connecting.await.map_err(Miss::early)?;
        let login = terms.and_then(|terms| connector.digest(&terms));
        if let Work::Raw { command } = &self.shared.job.work {
            self.clear_sending().await.map_err(Miss::early)?;
            self.announce_raw().await;
            let reply = session::run_raw(&connection, &self.raw(), command, &self.tracker).await;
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
            let id = reboot.note_boot(&connection).await.map_err(Miss::early)?;
            let noted = self.note(|note| note.boot_id = Some(id)).await;
            noted.map_err(Miss::early)?;
        }
        let (opening, wire) = tokio::join!(self.opening(), self.boot(&connection));
        let wire = wire.map_err(Miss::early)?;
        self.clear_sending().await.map_err(Miss::early)?;
        let opening = match self.only_attaches() {
            true => self.attaching(),
            false => opening,
        };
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
        let reply = session::raw_reply(channel, &self.raw(), &self.tracker)
            .await
            .map_err(Miss::early);
        Some(reply.map(|reply| (Ok(reply), OpenLink { line, wire: None })))
    }

    fn raw(&self) -> RawCommand<'_> {
        RawCommand {
            host: self.host(),
            stdin: self.shared.job.feed.stdin.as_ref(),
            streaming: self.shared.job.policy.streaming,
            events: self.events,
        }
    }

    async fn announce_raw(&self) {
        let host = self.host().id.clone();
        self.events.emit(Event::HostRunning { host }).await;
    }

    pub(super) async fn converse(
        &self,
        mut wire: Wire,
        opening: ToHost,
        line: Line,
    ) -> Result<Answered, Miss> {
        self.has_conversed.store(true, Ordering::Relaxed);
        let answer =
            session::converse(&mut wire, opening, &self.tracker, &self.server, self.events);
        let answer = answer.await.map_err(|error| Miss {
            error,
            in_touch: true,
        })?;
        let wire = (answer.is_ok() && self.tracker.stage() != Stage::Harmless).then_some(wire);
        Ok((answer, OpenLink { line, wire }))
    }

    pub(super) async fn boot(&self, connection: &Connection) -> Result<Wire, AttemptError> {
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
        let is_first = self.is_first();
        if let Some(script) = &host.ssh_pre_flight
            && self.owes_pre_flight()?
        {
            if !job.policy.pre_flight {
                match boot(Install::Never).await {
                    Ok(wire) if !job.policy.thin.reinstall => return Ok(wire),
                    Ok(wire) => {
                        // The host may allow only one session.
                        drop(wire);
                        return boot(Install::Always).await;
                    }
                    Err(error) if error.transient => return Err(error),
                    Err(_) => {}
                }
            }
            self.note(|note| note.pre_flight = PreFlight::Begun).await?;
            let ran = session::pre_flight(connection, host, script, self.pre_flight_scripts).await;
            // Only a script that never got to the host is tried again.
            ran.inspect_err(|_| self.note.lock().pre_flight = PreFlight::NotRun)?;
            self.note(|note| note.pre_flight = PreFlight::Done).await?;
        }
        boot(if job.policy.thin.reinstall && is_first {
            Install::Always
        } else {
            Install::IfMissing
        })
        .await
    }

    /// A request that may have been lost is repeated, which the host's record makes safe.
    async fn opening(&self) -> ToHost {
        let job = &self.shared.job;
        let wipe = self.wipes();
        match &job.work {
            Work::Call { function, args } if self.tracker.stage() != Stage::Running => {
                let mut request = self.server.request(job, function, args, wipe).await;
                if self.reboot.is_some() {
                    Reboot::strip_own_arguments(&mut request);
                }
                ToHost::Run(Box::new(request))
            }
            _ => self.attaching(),
        }
    }

    fn attaching(&self) -> ToHost {
        ToHost::Attach {
            jid: self.shared.job.spec.jid.clone(),
            place: self.server.place(),
            wipe: self.wipes(),
        }
    }

    pub(super) fn wipes(&self) -> bool {
        let thin = self.shared.job.policy.thin;
        thin.random_dir || (thin.wipe && !self.host().disable_wipe)
    }
}

impl Miss {
    pub(super) fn early(error: impl Into<AttemptError>) -> Self {
        Self {
            error: error.into(),
            in_touch: false,
        }
    }
}
