//! Proves who we are, by the methods that both sides allow.

pub mod agent;
mod key_file;
mod keys;
mod password;
pub(super) mod password_guard;
mod signing;

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;

use russh::MethodKind;
use russh::client::AuthResult;

use super::client::Session;
use super::error::{Cause, ConnectError, Result};
use super::options::Settings;
use super::prompt::Operator;
use crate::model::Secret;
pub use password::password_withheld;
pub use password_guard::PasswordGuard;

/// sshd hangs up at the sixth failure by default, so we stop before it and connect again.
const FAILURES_PER_CONNECTION: usize = 5;

/// What all the logins of a job share.
#[derive(Default)]
pub struct Keyring {
    pub files: key_file::KeyFiles,
    pub passwords: PasswordGuard,
    agents: agent::Agents,
}

/// What we may log in to one destination with.
#[derive(Clone, Default)]
pub struct Credentials {
    pub keys: Vec<PathBuf>,
    pub passphrase: Option<Secret>,
    pub password: Option<Secret>,
    /// Whether to ask the operator for a password, which a bastion has no other way to get.
    pub ask_password: bool,
}

pub enum Progress {
    /// With the key file that was accepted, if one was.
    LoggedIn(Option<PathBuf>),
    /// This connection has used up its tries, and we have more to offer.
    Reconnect,
}

/// One login, which may take more than one connection.
pub struct Login<'a> {
    settings: &'a Settings,
    credentials: &'a Credentials,
    keyring: &'a Keyring,
    operator: Option<&'a Operator>,
    /// The methods that the server would go on with, once it has told us.
    allowed: Option<Vec<MethodKind>>,
    offers: VecDeque<keys::Offer>,
    sources: VecDeque<keys::Source>,
    queued_keys: HashSet<Vec<u8>>,
    accepted_key: Option<PathBuf>,
    password_spent: bool,
    dialogue_spent: bool,
    /// The server took one method and wants another.
    is_half_done: bool,
    /// What was tried and how it went, for the error.
    story: Vec<String>,
}

impl<'a> Login<'a> {
    pub fn new(
        settings: &'a Settings,
        credentials: &'a Credentials,
        keyring: &'a Keyring,
        operator: &'a Operator,
    ) -> Self {
        Self {
            settings,
            credentials,
            keyring,
            operator: Some(operator)
                .filter(|operator| settings.may_prompt && operator.is_present()),
            allowed: None,
            offers: VecDeque::new(),
            sources: keys::sources(settings, credentials),
            queued_keys: HashSet::new(),
            accepted_key: None,
            password_spent: false,
            dialogue_spent: false,
            is_half_done: false,
            story: Vec::new(),
        }
    }

    pub async fn run(&mut self, session: &mut Session) -> Result<Progress> {
        let mut failures = 0;
        while let Some(method) = self.next_method(session).await {
            if failures == FAILURES_PER_CONNECTION && !self.is_half_done {
                return Ok(Progress::Reconnect);
            }
            let reply = match method {
                MethodKind::PublicKey => self.offer_key(session).await,
                MethodKind::Password => self.send_password(session).await,
                MethodKind::KeyboardInteractive => self.converse(session).await,
                _ => self.ask_for_methods(session).await,
            };
            match reply {
                Ok(None) => {}
                Ok(Some(AuthResult::Success)) => {
                    log::debug!(
                        "{}: logged in as {} by {}",
                        self.settings.address(),
                        self.settings.user,
                        name(&method)
                    );
                    return Ok(Progress::LoggedIn(self.accepted_key.take()));
                }
                Ok(Some(AuthResult::Failure {
                    remaining_methods,
                    partial_success,
                })) if !remaining_methods.is_empty() => {
                    self.allowed = Some(remaining_methods.to_vec());
                    if partial_success && !self.is_half_done && method != MethodKind::PublicKey {
                        // Keys that came before their turn were refused unseen.
                        self.sources = keys::sources(self.settings, self.credentials);
                        self.offers.clear();
                        self.queued_keys.clear();
                    }
                    self.is_half_done |= partial_success;
                    failures += usize::from(!partial_success && method != MethodKind::None);
                    log::debug!(
                        "{}: methods that can continue: {}",
                        self.settings.address(),
                        self.allowed_names()
                    );
                }
                Ok(Some(AuthResult::Failure { .. })) => {
                    return self.hung_up(session, method != MethodKind::None).await;
                }
                Err(error) if error.cause == Cause::Dropped => {
                    return self.hung_up(session, method != MethodKind::None).await;
                }
                // A password that may have been refused is not sent again.
                Err(error) if self.password_spent => return Err(error.transient(false)),
                Err(error) => return Err(error),
            }
        }
        Err(self.denied(session))
    }

    async fn next_method(&mut self, session: &Session) -> Option<MethodKind> {
        let may_answer = self.credentials.password.is_some() || self.credentials.ask_password;
        let has_password = may_answer && !self.password_spent && !session.is_suspect;
        for &method in &self.settings.methods {
            if self
                .allowed
                .as_ref()
                .is_some_and(|allowed| !allowed.contains(&method))
            {
                continue;
            }
            // A key goes out without asking what the server allows, which saves a round trip.
            let is_possible = match method {
                MethodKind::PublicKey => self.has_key_to_offer().await,
                _ if self.allowed.is_none() => break,
                MethodKind::Password => has_password,
                _ => {
                    !self.dialogue_spent
                        && !session.is_suspect
                        && (has_password || (self.is_half_done && self.operator.is_some()))
                }
            };
            if is_possible {
                return Some(method);
            }
        }
        self.allowed.is_none().then_some(MethodKind::None)
    }

    async fn ask_for_methods(&self, session: &mut Session) -> Result<Option<AuthResult>> {
        self.in_time(session.handle.authenticate_none(&self.settings.user))
            .await
            .map(Some)
    }

    async fn in_time<T>(
        &self,
        request: impl Future<Output = Result<T, russh::Error>>,
    ) -> Result<T> {
        let reply = tokio::time::timeout(self.settings.timeout, request).await;
        Ok(reply.map_err(|_| super::client::timed_out(self.settings, "while logging in"))??)
    }

    async fn hung_up(&mut self, session: &Session, was_offer: bool) -> Result<Progress> {
        let farewell = session.farewell().await;
        let is_over_limit = farewell
            .to_lowercase()
            .contains("too many authentication failures");
        // Each such round has used up a key or the password, so this cannot go on for ever.
        let has_more = self.next_method(session).await.is_some_and(|method| {
            method != MethodKind::None || self.credentials.password.is_some()
        });
        if is_over_limit && was_offer && !self.is_half_done && has_more {
            return Ok(Progress::Reconnect);
        }
        let denied = self.denied(session);
        if is_over_limit || self.password_spent || denied.cause == Cause::AccountExpired {
            return Err(denied);
        }
        let message = format!(
            "Connection closed by {} while logging in as {}. {farewell}",
            self.settings.address(),
            self.settings.user
        );
        Err(ConnectError::new(Cause::Dropped, message.trim_end())
            .hint("the host's log says why; PAM may have refused the account"))
    }

    fn denied(&self, session: &Session) -> ConnectError {
        if let Some(expired) = ConnectError::from_login_output(session.notices().as_bytes()) {
            return expired;
        }
        let Settings { user, hostname, .. } = self.settings;
        let mut message = format!(
            "Permission denied ({}) for {user}@{hostname}",
            self.allowed_names()
        );
        for event in &self.story {
            message += &format!("\n  {event}");
        }
        let takes_password = self.allowed.iter().flatten().any(|method| {
            matches!(
                method,
                MethodKind::Password | MethodKind::KeyboardInteractive
            )
        });
        ConnectError::new(Cause::Auth, message).hint(if session.is_suspect {
            "its host key has changed, so no password was sent; remove the old key from known_hosts"
        } else if takes_password
            && self.credentials.password.is_none()
            && !self.credentials.ask_password
        {
            "check `user` and `priv`, or install the key with --key-deploy --askpass"
        } else {
            "check `user`, `priv` and `passwd`; `-l debug` shows each step"
        })
    }

    fn allowed_names(&self) -> String {
        self.allowed
            .iter()
            .flatten()
            .map(name)
            .collect::<Vec<_>>()
            .join(",")
    }

    fn note(&mut self, event: String) {
        log::debug!("{}: {event}", self.settings.address());
        self.story.push(event);
    }

    /// Records the server's answer, and returns whether it took what was offered.
    fn note_reply(&mut self, offered: &str, reply: &AuthResult) -> bool {
        match reply {
            AuthResult::Success => return true,
            AuthResult::Failure {
                partial_success: true,
                ..
            } => self.note(format!("{offered}: accepted, but the host wants more")),
            AuthResult::Failure { .. } => self.note(format!("{offered}: refused")),
        }
        matches!(
            reply,
            AuthResult::Failure {
                partial_success: true,
                ..
            }
        )
    }
}

fn name(method: &MethodKind) -> &'static str {
    method.into()
}
