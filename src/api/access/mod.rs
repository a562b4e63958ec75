//! Who is asking, and what they may do.

pub mod cookie;
mod htpasswd;
mod logins;
mod rules;
mod throttle;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use parking_lot::Mutex;
use rsalt_diagnostic::Diagnostic;
use rsalt_pattern::glob;
use rsalt_value::{Dict, Value};
use tokio::sync::Semaphore;

use self::htpasswd::Htpasswd;
pub use self::rules::Reach;
use self::rules::Rules;
use self::throttle::Throttle;
use super::Server;
use super::exchange::{Peer, Problem, Result, form, text_of};
use super::order::typed;
use crate::config::{as_seconds, paths};
use crate::jobs::StoredLogin;
use crate::library::off_thread;
use crate::model::{Config, JobSpec};

/// The one `eauth` that there is.
const EAUTH: &str = "file";
const HASHES_AT_ONCE: usize = 2;

pub struct Authenticator {
    passwords: Htpasswd,
    /// Each user's rules, under a glob of names.
    rules: Vec<(String, Value)>,
    token_life: Duration,
    /// Then all requests come from one address.
    is_behind_proxy: bool,
    hashing: Semaphore,
    throttle: Mutex<Throttle>,
    unstored: logins::Unstored,
}

#[derive(Clone)]
pub struct User(Arc<Login>);

pub struct Login {
    pub name: String,
    pub rules: Rules,
    /// The login ends when the password file no longer has this.
    hash: String,
    pub stored: StoredLogin,
}

impl Authenticator {
    pub fn new(
        config: &Config,
        token_life: Duration,
        is_behind_proxy: bool,
    ) -> Result<Self, Diagnostic> {
        let fault = |message: String| {
            Diagnostic::error(format!("`external_auth`: {message}")).hint("see docs/api.md")
        };
        let all = config.settings.external_auth.clone().unwrap_or_default();
        for other in all.keys().iter().filter(|it| it.as_str() != Some(EAUTH)) {
            log::warn!("`external_auth: {other}` lets nobody in: rsalt-api has only `{EAUTH}`");
        }
        let section = all.get_dict(EAUTH).unwrap_or_default().shallow_copy();
        let (path, kind) = (section.remove("^filename"), section.remove("^filetype"));
        let (Some(path), Some("htpasswd")) = (path, kind.as_ref().and_then(Value::as_str)) else {
            return Err(fault(format!(
                "`{EAUTH}` needs `^filename`, and `^filetype: htpasswd`"
            )));
        };
        let rules = Vec::from_iter(section.iter().map(|(name, it)| (name.to_string(), it)));
        for (name, list) in &rules {
            if name.starts_with('^') || name.ends_with('%') {
                return Err(fault(format!("`{name}` is not a user's name")));
            }
            let checked = Rules::default().add(list);
            checked.map_err(|cause| fault(format!("the rules of `{name}`: {cause}")))?;
        }
        Ok(Self {
            passwords: Htpasswd::open(paths::absolute(path.to_string()))?,
            rules,
            token_life,
            is_behind_proxy,
            hashing: Semaphore::new(HASHES_AT_ONCE),
            throttle: Mutex::default(),
            unstored: logins::Unstored::default(),
        })
    }

    /// Of a token, in microseconds.
    fn life(&self, asked: Option<Duration>) -> i64 {
        let life = asked.map_or(self.token_life, |life| life.min(self.token_life));
        i64::try_from(life.as_micros()).unwrap_or(i64::MAX)
    }

    fn rules_of(&self, name: &str) -> Option<Rules> {
        let mut rules = Rules::default();
        for (_, list) in self.rules.iter().filter(|(names, _)| glob(names, name)) {
            rules.add(list).ok()?;
        }
        (!rules.as_written.is_empty()).then_some(rules)
    }
}

impl Server {
    /// Checks `username`, `password` and `eauth`. The token is of use only after [`Server::admit`].
    pub(super) async fn log_in(
        self: &Arc<Self>,
        given: &Dict,
        peer: Peer,
    ) -> Result<(User, String)> {
        let authenticator = &self.authenticator;
        let refusal = || {
            let message = "Could not authenticate using provided credentials";
            Problem(StatusCode::UNAUTHORIZED, message.into())
        };
        let [Some(name), Some(password), Some(eauth)] =
            ["username", "password", "eauth"].map(|field| given.get_str(field))
        else {
            return Err(refusal());
        };
        let address = (!authenticator.is_behind_proxy).then_some(peer.address);
        // In a task, so that a client that hangs up is counted all the same.
        let (server, asked) = (Arc::clone(self), name.clone());
        let checked = tokio::spawn(async move {
            let _turn = server.authenticator.hashing.acquire().await;
            if !server.authenticator.throttle.lock().allows(&asked, address) {
                return Err(Problem::too_many("too many failed logins; wait a minute"));
            }
            let (checker, name) = (Arc::clone(&server), asked.clone());
            let hash =
                off_thread(move || checker.authenticator.passwords.check(&name, &password)).await;
            if hash.is_none() {
                server
                    .authenticator
                    .throttle
                    .lock()
                    .count_failure(&asked, address);
                log::warn!("a login from {} failed", peer.address);
            }
            Ok(hash)
        });
        let hash = checked.await.map_err(Problem::ours)??;
        let hash = hash.filter(|_| eauth == EAUTH).ok_or_else(refusal)?;
        let asked_life = typed(given, "token_expire", "a number of seconds", as_seconds)?;
        let token = hex::encode(rand::random::<[u8; 20]>());
        let login = Login {
            rules: authenticator.rules_of(&name).ok_or_else(refusal)?,
            stored: logins::begin(&name, &hash, &token, authenticator.life(asked_life)),
            name,
            hash,
        };
        Ok((User(Arc::new(login)), token))
    }
}

impl Login {
    /// The name that the user's jobs are stored under.
    pub fn owner(&self) -> String {
        format!("{EAUTH}:{}", self.name)
    }

    pub fn owns(&self, job: &JobSpec) -> bool {
        job.provenance.owner == Some(self.owner())
    }

    /// A job's results are for its owner, and for those who may look up any job.
    pub fn may_see(&self, job: &JobSpec) -> bool {
        self.owns(job) || self.sees_all_jobs()
    }

    pub fn sees_all_jobs(&self) -> bool {
        self.rules.may_use_runner("jobs.lookup_jid")
    }
}

impl std::ops::Deref for User {
    type Target = Login;

    fn deref(&self) -> &Login {
        &self.0
    }
}

impl FromRequestParts<Arc<Server>> for User {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self> {
        let header = |name| text_of(&parts.headers, name);
        // A browser's `EventSource` cannot set a header.
        let in_query = || {
            let query = parts.uri.query();
            form(query.filter(|_| parts.uri.path().ends_with("/events"))?).get_str("token")
        };
        let in_cookie = || cookie::token(&parts.method, &parts.headers);
        let token = header("x-auth-token").or_else(in_cookie).map(str::to_owned);
        let token = token.or_else(in_query).unwrap_or_default();
        server.by_token(token).await
    }
}
