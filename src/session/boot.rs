//! From a login to a running `salt-call`: the dialogue with the shim.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use rsalt_wire::GREETING;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout, timeout_at};

use super::AttemptError;
use super::command::{BECOME, SHIM, after_hook, sh, without_expansions};
use super::escalation::Escalator;
use super::inbox::Inbox;
use crate::bundle::{Archive, Thin, Thins, VERSION};
use crate::model::{Cause, Host};
use crate::ssh::{Channel, Connection, PasswordGuard, Writer};

/// The thin's folder in `/tmp` and the other candidates.
pub const USUAL_FOLDER: &str = ".salt";
/// The most that a host may print before `salt-call` greets us.
const MAX_NOISE: usize = 1 << 20;
/// Enough for the right CPU, a repair and each candidate folder.
const MAX_ROUNDS: usize = 8;
const UPLOAD_PIECE: usize = 128 << 10;
/// About 1 Gbit/s. What comes faster than sshd passes it on goes into a buffer that is copied for
/// each packet as it grows, which takes several times as long as the upload.
const UPLOAD_PACE: Duration = Duration::from_millis(1);

/// A channel with `salt-call` at its other end.
pub struct Wire {
    pub(super) writer: Writer,
    pub(super) inbox: Inbox,
}

impl Wire {
    /// For a channel on which `salt-call` has greeted someone else, and said no more.
    pub fn greeted(channel: Channel) -> Self {
        let (writer, reader) = channel.split();
        let inbox = Inbox::new(reader);
        Self { writer, inbox }
    }

    /// To the controller's own `salt-call`, which starts in our working directory.
    pub async fn local(program: io::Result<PathBuf>) -> Result<Self, AttemptError> {
        let cannot = |why: &dyn std::fmt::Display| {
            AttemptError::permanent(
                Cause::Thin,
                format!("cannot run salt-call on the controller: {why}"),
            )
        };
        let mut command = tokio::process::Command::new(program.map_err(|it| cannot(&it))?);
        let channel = Channel::local(command.args(["--wire", "local", "."]));
        let mut wire = Self::greeted(channel.map_err(|it| cannot(&it))?);
        while wire.inbox.take_line().is_none() {
            if !wire.inbox.fill().await {
                return Err(cannot(&format_args!("it ended{}", wire.inbox.last_words())));
            }
        }
        Ok(wire)
    }

    /// For a wire that has been sent nothing.
    pub fn into_channel(self) -> Channel {
        Channel::join(self.writer, self.inbox.into_reader())
    }

    /// Returns when a `salt-call` that waits for its request has ended. It is safe to cancel.
    pub async fn ended(&mut self) {
        while self.inbox.fill().await && self.inbox.buffer.is_empty() {}
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Install {
    Never,
    IfMissing,
    Always,
}

pub struct Boot<'a> {
    pub host: &'a Host,
    pub thins: &'a Thins,
    /// Keeps a wrong sudo password from being tried on the whole fleet.
    pub passwords: &'a PasswordGuard,
    pub install: Install,
    /// The folder's name in `/tmp` and the other candidates.
    pub folder: &'a str,
}

/// What the shim has reported in one round.
#[derive(Default)]
pub(super) struct Heard {
    escalating: bool,
    /// The CPU as we name it, and the system as `uname` does.
    probe: Option<(String, String)>,
    /// The number of the candidate folder that the thin was sent to.
    sent_to: Option<usize>,
    takes_xz: bool,
    ran_from: Option<String>,
    lacks: Option<String>,
    unfit: Vec<String>,
}

enum Round {
    Greeted(Box<Wire>),
    Ended(Heard, Box<Inbox>),
}

impl Boot<'_> {
    pub async fn start(mut self, connection: &Connection) -> Result<Wire, AttemptError> {
        let mut thin = Thin::embedded();
        let mut skip = 0;
        let mut unfit = Vec::<String>::new();
        // An upload may have failed for the host's xz, so gzip is tried if the host has it.
        let (mut failed_as_xz, mut has_gzip) = (None, true);
        for _ in 0..MAX_ROUNDS {
            let offers_xz = failed_as_xz.is_none() || !has_gzip;
            let offered = thin.clone().map(|thin| Thin {
                xz: thin.xz.filter(|_| offers_xz),
                ..thin
            });
            let (heard, inbox) = match self.round(connection, offered.as_ref(), skip).await? {
                Round::Greeted(wire) => return Ok(*wire),
                Round::Ended(heard, inbox) => (heard, inbox),
            };
            let Some((cpu, system)) = &heard.probe else {
                return Err(never_started(&inbox));
            };
            unfit.retain(|old| (heard.unfit.iter()).all(|new| folder_in(new) != folder_in(old)));
            unfit.extend(heard.unfit);
            if thin.as_ref().is_none_or(|thin| thin.arch != *cpu) {
                let found = self.thins.for_cpu(cpu, system).await;
                thin =
                    Some(found.map_err(|error| {
                        AttemptError::permanent(Cause::Thin, error.to_string())
                    })?);
            } else if let Some(candidate) = failed_as_xz.filter(|_| !offers_xz)
                && heard.lacks.is_some()
            {
                (has_gzip, skip) = (false, candidate);
            } else if let Some(tool) = heard.lacks {
                let message = format!(
                    "the host has no `{tool}` to unpack the thin with; install it, or use raw mode (-r)"
                );
                return Err(AttemptError::permanent(Cause::Thin, message));
            } else if self.install == Install::Never {
                return Err(AttemptError::permanent(Cause::Thin, "the host has no thin"));
            } else if let Some(candidate) = heard.sent_to {
                if heard.takes_xz && has_gzip && heard.ran_from.is_none() {
                    failed_as_xz = Some(candidate);
                    if self.host.thin_dir.is_some() {
                        continue;
                    }
                }
                skip = candidate;
                let failed =
                    |dir| format!("{dir}: salt-call would not run there{}", inbox.last_words());
                unfit.extend(heard.ran_from.map(failed));
            } else if heard.ran_from.is_some() {
                log::debug!(
                    "{}: the cached thin does not run; sending it again",
                    self.host.id
                );
                self.install = Install::Always;
            } else {
                break;
            }
        }
        unfit.extend((!has_gzip).then(|| "the host has no `gzip` to try in place of `xz`".into()));
        let reasons = String::from_iter(unfit.iter().map(|reason| format!("\n  {reason}")));
        let message = format!(
            "no folder on the host can hold the thin; set thin_dir in the roster to one that can, or install the rsalt-ssh {VERSION} package there{reasons}"
        );
        Err(AttemptError::permanent(Cause::Thin, message))
    }

    async fn round(
        &self,
        connection: &Connection,
        thin: Option<&Thin>,
        skip: usize,
    ) -> Result<Round, AttemptError> {
        let mark = format!("rsalt{:016x}", rand::random::<u64>());
        // It is dropped once the shim has started, and no password leaves after that.
        let mut escalator = Escalator::new(self.host, self.passwords)
            .map(|it| it.withholding_password(connection.is_suspect()));
        let command = self.command(&mark, escalator.as_ref(), thin, skip)?;
        let terminal = self.host.tty || escalator.as_ref().is_some_and(Escalator::needs_terminal);
        let (mut writer, reader) = connection.exec(&command, terminal).await?.split();
        let mut inbox = Inbox::new(reader);
        let mut heard = Heard::default();
        let prefix = format!("{mark}: ");
        let mut deadline = Instant::now() + self.patience();
        let mut open = true;
        loop {
            while let Some(line) = inbox.take_line() {
                match line.strip_prefix(&prefix) {
                    Some(GREETING) => return Ok(Round::Greeted(Box::new(Wire { writer, inbox }))),
                    Some(report) => {
                        log::debug!("{}: shim: {report:?}", self.host.id);
                        let wants_thin = heard.note(report, &mut inbox);
                        if let Some(escalator) = escalator.take_if(|_| heard.probe.is_some()) {
                            escalator.succeeded();
                        }
                        if let Some(thin) = thin.filter(|_| wants_thin && open) {
                            let xz = thin.xz.as_ref().filter(|_| heard.takes_xz);
                            let archive = &xz.unwrap_or(&thin.gzip).bytes;
                            open = self.upload(&mut writer, &mut inbox, archive).await?;
                            deadline = Instant::now() + self.patience();
                        }
                    }
                    None => inbox.keep_stray(format!("{line}\n").as_bytes()),
                }
            }
            let escalator = escalator.as_mut().filter(|_| heard.escalating);
            if !open {
                return match (&inbox.exit, escalator) {
                    (None, _) => Err(AttemptError::link_lost()),
                    (Some(_), Some(escalator)) => Err(escalator.failure(&inbox)),
                    (Some(_), None) => Ok(Round::Ended(heard, Box::new(inbox))),
                };
            }
            // With a terminal, the host asks for a new password instead of refusing.
            if heard.probe.is_none()
                && inbox.asks_for_password()
                && let Some(expired) = inbox.expiry()
            {
                return Err(expired.into());
            }
            if let Some(escalator) = escalator
                && escalator
                    .answer_prompt(&mark, &mut inbox, &mut writer)
                    .await?
            {
                deadline = Instant::now() + self.patience();
            }
            limit_noise(&inbox)?;
            open = timeout_at(deadline, inbox.fill())
                .await
                .map_err(|_| self.hangs(&inbox))?;
        }
    }

    fn command(
        &self,
        mark: &str,
        escalator: Option<&Escalator>,
        thin: Option<&Thin>,
        skip: usize,
    ) -> Result<String, AttemptError> {
        let mode = match self.install {
            Install::Never => "warm",
            Install::IfMissing => "auto",
            Install::Always => "force",
        };
        let arch = thin.map_or("", |thin| &thin.arch);
        let offer = |archive: Option<&Archive>| {
            archive.map_or_else(String::new, |it| {
                format!("{}:{}", it.digest, it.bytes.len())
            })
        };
        let as_gzip = offer(thin.map(|thin| &thin.gzip));
        let as_xz = offer(thin.and_then(|thin| thin.xz.as_ref()));
        let skip = skip.to_string();
        let thin_dir = self.host.thin_dir.as_deref().unwrap_or_default();
        let arguments = [
            mark,
            mode,
            &skip,
            thin_dir,
            self.folder,
            arch,
            &as_gzip,
            &as_xz,
            VERSION,
        ];
        let line = match escalator {
            None => sh(&SHIM, arguments)?,
            Some(escalator) => {
                let flags = escalator.flags();
                let start = [&[mark][..], &escalator.arguments(), &[flags.as_str()]].concat();
                if flags.is_empty() {
                    sh(&BECOME, [&start[..], &[SHIM.as_str()], &arguments].concat())?
                } else {
                    let script = without_expansions(&SHIM, arguments)?;
                    sh(&BECOME, start.into_iter().chain([script.as_str()]))?
                }
            }
        };
        Ok(after_hook(self.host, &line))
    }

    /// Sends the thin while reading, and returns whether the channel is still open.
    async fn upload(
        &self,
        writer: &mut Writer,
        inbox: &mut Inbox,
        archive: &Bytes,
    ) -> Result<bool, AttemptError> {
        let send = async {
            let _turn = self.thins.turn_to_upload().await;
            let mut pace = interval(UPLOAD_PACE);
            pace.set_missed_tick_behavior(MissedTickBehavior::Skip);
            for piece in archive.chunks(UPLOAD_PIECE) {
                pace.tick().await;
                // A shim that stops reading says why, so a failed write is not the news.
                if timeout(self.patience(), writer.write_all(archive.slice_ref(piece)))
                    .await?
                    .is_err()
                {
                    break;
                }
            }
            Ok::<_, tokio::time::error::Elapsed>(())
        };
        tokio::pin!(send);
        loop {
            tokio::select! {
                sent = &mut send => return sent.map(|()| true).map_err(|_| self.hangs(inbox)),
                open = inbox.fill() => if !open { return Ok(false) },
            }
            limit_noise(inbox)?;
        }
    }

    fn patience(&self) -> Duration {
        self.host.timeout.unwrap_or(Host::DEFAULT_TIMEOUT)
    }

    fn hangs(&self, inbox: &Inbox) -> AttemptError {
        let (seconds, words) = (self.patience().as_secs_f64(), inbox.last_words());
        let message = format!(
            "timed out: the login worked, but salt-call did not start in {seconds} seconds; \
             look for a login script that waits, or raise the timeout{words}"
        );
        AttemptError::permanent(Cause::Timeout, message)
    }
}

fn folder_in(reason: &str) -> Option<&str> {
    reason.split(": ").next()
}

fn never_started(inbox: &Inbox) -> AttemptError {
    inbox.expiry().map_or_else(
        || {
            let words = inbox.last_words();
            let message = format!(
                "the login shell ended without running /bin/sh; raw mode (-r) may still work{words}"
            );
            AttemptError::permanent(Cause::Protocol, message)
        },
        AttemptError::from,
    )
}

impl Heard {
    /// Returns whether the shim now waits for the thin.
    pub(super) fn note(&mut self, report: &str, inbox: &mut Inbox) -> bool {
        let (verb, rest) = report.split_once(' ').unwrap_or((report, ""));
        match verb {
            "become" => {
                self.escalating = true;
                inbox.stray.clear();
            }
            "probe" => {
                let mut words = rest.splitn(3, ' ').map(str::to_owned);
                self.probe = words.next().zip(words.nth(1));
                inbox.stray.clear();
            }
            "send" if self.sent_to.is_none() => {
                let (candidate, packing) = rest.split_once(' ').unwrap_or_default();
                self.sent_to = candidate.parse().ok();
                self.takes_xz = packing == "xz";
                return self.sent_to.is_some();
            }
            "run" => self.ran_from = Some(rest.to_owned()),
            "lacks" => self.lacks = Some(rest.to_owned()),
            "unfit" if self.unfit.len() < MAX_ROUNDS => self.unfit.push(rest.to_owned()),
            _ => {}
        }
        false
    }
}

fn limit_noise(inbox: &Inbox) -> Result<(), AttemptError> {
    if inbox.unframed <= MAX_NOISE {
        return Ok(());
    }
    let message = format!(
        "the host printed over 1 MiB without starting salt-call; check its login scripts{}",
        inbox.last_words()
    );
    Err(AttemptError::permanent(Cause::Protocol, message))
}
