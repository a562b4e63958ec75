//! Reaching one destination: the key exchange, what to do about an unknown key, and the login.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::{Connector, Destination};
use crate::model::{Host, Transport};
use crate::ssh::client::{Session, timed_out};
use crate::ssh::error::{Cause, ConnectError, Result};
use crate::ssh::link::{self, Turn};
use crate::ssh::login::{Credentials, Login, Progress};
use crate::ssh::options::{Route, Strictness};
use crate::ssh::trust::{self, UnknownHost};

const SURVEYED_AT_ONCE: usize = 64;
/// A host slower than this gets a question of its own.
const SURVEY_WAIT: Duration = Duration::from_secs(5);

impl Connector {
    pub(super) async fn log_in(
        &self,
        to: &Destination<'_>,
        credentials: &Credentials,
    ) -> Result<(Session, Option<PathBuf>)> {
        let settings = &to.settings;
        let mut login = Login::new(settings, credentials, &self.keyring, &self.operator);
        let mut approved = None;
        loop {
            let (mut session, turn) = self.paced_handshake(to).await?;
            match session.unknown_key.take() {
                Some(key) if settings.strictness != Strictness::Ask => {
                    self.trust.remember(settings, &key)
                }
                Some(key) if approved.as_ref() != Some(&key) => {
                    // A question may stay open for long, and would keep one of sshd's few places.
                    drop((session, turn));
                    let stranger = UnknownHost {
                        settings: settings.clone(),
                        key: key.clone(),
                    };
                    if approved.is_some() || !self.approve(stranger, to).await {
                        return Err(trust::unknown(settings, &key, ""));
                    }
                    approved = Some(key);
                    continue;
                }
                _ => {}
            }
            match login.run(&mut session).await? {
                Progress::LoggedIn(key) => return Ok((session, key)),
                Progress::Reconnect => {
                    log::debug!("{}: connecting again, for MaxAuthTries", settings.address())
                }
            }
        }
    }

    async fn paced_handshake(&self, to: &Destination<'_>) -> Result<(Session, Turn)> {
        // A ProxyCommand is often `ssh -W`, and then its hosts all queue at one bastion.
        let server = match &to.settings.route {
            Route::Command { template, .. } => template.clone(),
            _ => to.settings.address(),
        };
        self.pacing.pace(&server, || self.handshake(to)).await
    }

    async fn handshake(&self, to: &Destination<'_>) -> Result<Session> {
        let settings = &to.settings;
        let record = self.trust.record(settings)?;
        let deadline = Instant::now() + settings.timeout;
        let ended = CancellationToken::new();
        let mut complaints = None;
        let dialling = async {
            match (&to.through, &settings.route) {
                (Some(bastion), _) => {
                    log::debug!(
                        "{}: connecting through {}",
                        settings.address(),
                        bastion.settings.address()
                    );
                    link::open_tunnel(bastion, settings).await
                }
                (None, Route::Command { command, .. }) => {
                    log::debug!("{}: connecting through ProxyCommand", settings.address());
                    let (stream, stderr) = link::spawn_proxy(command, ended.clone())?;
                    complaints = Some(stderr);
                    Ok(stream)
                }
                (None, _) => link::dial(settings).await,
            }
        };
        let stream = timeout_at(deadline, dialling)
            .await
            .map_err(|_| timed_out(settings, "with no answer"))??;
        let error = match timeout_at(
            deadline,
            Session::start(stream, settings.clone(), record, ended),
        )
        .await
        {
            Ok(Ok(mut session)) => {
                session.through.clone_from(&to.through);
                return Ok(session);
            }
            Ok(Err(error)) if error.cause != Cause::Dropped => return Err(error),
            Ok(Err(_)) => ConnectError::new(
                Cause::Dropped,
                format!(
                    "Connection closed by {} before the login",
                    settings.address()
                ),
            )
            .hint(
                "check that this is sshd's port, and its MaxStartups and any ban on this address",
            ),
            Err(_) => timed_out(settings, "during the SSH handshake"),
        };
        Err(match complaints {
            Some(complaints) => complaints.explain(error).await,
            None => error,
        })
    }

    /// The first unknown target has us look at all the others, so that one question covers them.
    /// A bastion is asked about alone, as the look may need it.
    fn approve<'a>(&'a self, stranger: UnknownHost, to: &'a Destination) -> BoxFuture<'a, bool> {
        async move {
            if !self.operator.is_present() || !to.settings.may_prompt {
                return false;
            }
            let survey = || async {
                let others = self.targets.iter().filter(|host| host.id != to.host.id);
                let looks: Vec<_> = others
                    .map(|host| self.unknown_key_of(host).boxed())
                    .collect();
                let found: Vec<_> = futures_util::stream::iter(looks)
                    .buffered(SURVEYED_AT_ONCE)
                    .collect()
                    .await;
                let strangers: Vec<_> = [stranger.clone()]
                    .into_iter()
                    .chain(found.into_iter().flatten())
                    .collect();
                self.questions
                    .ask(&strangers, &self.operator, &self.trust)
                    .await;
            };
            if !to.is_bastion {
                self.survey.get_or_init(survey).await;
            }
            self.questions
                .ask(&[stranger], &self.operator, &self.trust)
                .await
        }
        .boxed()
    }

    async fn unknown_key_of(&self, host: &Host) -> Option<UnknownHost> {
        if host.transport != Transport::Embedded {
            return None;
        }
        let mut to = Box::pin(self.target(host)).await.ok()?;
        let settings = to.settings.clone();
        if settings.strictness != Strictness::Ask
            || !settings.may_prompt
            || self.trust.record(&settings).ok()?.has_key()
        {
            return None;
        }
        Box::pin(self.pass_bastions(&mut to)).await.ok()?;
        let (session, _) = timeout(SURVEY_WAIT, Box::pin(self.paced_handshake(&to)))
            .await
            .ok()?
            .ok()?;
        Some(UnknownHost {
            settings,
            key: session.unknown_key?,
        })
    }
}
