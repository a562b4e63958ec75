//! Logins in the job store, where every server finds them.
//!
//! A row counts only with a proof that is keyed by the user's password hash and covers the token. The
//! store has neither, so nobody can make or alter a row there.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use jiff::Timestamp;
use parking_lot::Mutex;
use ring::hmac;
use rsalt_tree::Digest;
use rsalt_value::{Dict, dict};
use subtle::ConstantTimeEq;

use super::{EAUTH, Login, User};
use crate::api::Server;
use crate::api::exchange::{Problem, Result};
use crate::jobs::{StoreError, StoredLogin};

const MOST_UNSTORED: usize = 10_000;

/// What a full or locked store did not take, by the token's digest. It holds on this server alone.
#[derive(Default)]
pub struct Unstored(Mutex<HashMap<String, (StoredLogin, Presence)>>);

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    LoggedIn,
    LoggedOut,
}

impl Unstored {
    fn note(&self, login: &StoredLogin, presence: Presence) -> bool {
        let (mut all, now) = (self.0.lock(), Timestamp::now().as_microsecond());
        all.retain(|_, (other, _)| other.expiry > now);
        let has_room = all.len() < MOST_UNSTORED || presence == Presence::LoggedOut;
        all.extend(has_room.then(|| (login.digest.clone(), (login.clone(), presence))));
        has_room
    }
}

/// From now on, for `life` microseconds.
pub fn begin(name: &str, hash: &str, token: &str, life: i64) -> StoredLogin {
    let start = Timestamp::now().as_microsecond();
    let mut login = StoredLogin {
        digest: Digest::of(token.as_bytes()).to_string(),
        name: name.to_owned(),
        start,
        expiry: start.saturating_add(life),
        proof: Vec::new(),
    };
    login.proof = proof(&login, hash, token);
    login
}

fn proof(login: &StoredLogin, hash: &str, token: &str) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, hash.as_bytes());
    let (start, expiry, name) = (login.start, login.expiry, &login.name);
    let said = format!("login {start} {expiry} {} {token}{name}", token.len());
    hmac::sign(&key, said.as_bytes()).as_ref().to_vec()
}

impl Server {
    /// Makes a token of a login that [`Server::log_in`] gave, and returns salt-api's reply.
    pub(in crate::api) async fn admit(&self, user: &User, token: &str) -> Result<Dict> {
        // An operator must be able to log in and stop a job while the disk is full.
        if let Err(error) = self.store.add_login(user.stored.clone()).await {
            if !(self.authenticator.unstored).note(&user.stored, Presence::LoggedIn) {
                return Err(error.into());
            }
            log::warn!("{} is logged in on this server alone: {error}", user.name);
        }
        Ok(dict! {
            "token" => token,
            "expire" => user.stored.expiry as f64 / 1e6,
            "start" => user.stored.start as f64 / 1e6,
            "user" => &user.name,
            "eauth" => EAUTH,
            "perms" => user.rules.as_written.clone(),
        })
    }

    pub(in crate::api) async fn by_token(self: &Arc<Self>, token: String) -> Result<User> {
        let refusal = || Problem(StatusCode::UNAUTHORIZED, "Please log in".into());
        if token.is_empty() {
            return Err(refusal());
        }
        self.blocking(move |server| {
            let found = server.stored_login(&Digest::of(token.as_bytes()).to_string());
            // Whoever asks may be nobody, so the store's address stays in the log.
            let found = found.map_err(|error| {
                log::error!("{error}");
                let message = "the job store, which holds the logins, cannot be read";
                Problem(StatusCode::SERVICE_UNAVAILABLE, message.into())
            })?;
            (found.and_then(|stored| server.proven(stored, &token))).ok_or_else(refusal)
        })
        .await
    }

    /// It blocks.
    pub(in crate::api) fn still_admits(&self, user: &User) -> Result<bool, StoreError> {
        let hash = self.authenticator.passwords.hash_of(&user.name);
        Ok(Timestamp::now().as_microsecond() < user.stored.expiry
            && hash.as_ref() == Some(&user.hash)
            && self.stored_login(&user.stored.digest)?.is_some())
    }

    pub(in crate::api) async fn log_out(&self, user: &User) -> Result<()> {
        let (unstored, digest) = (&self.authenticator.unstored, &user.stored.digest);
        if unstored.0.lock().remove(digest).is_some() {
            // The store may have taken it, and failed only to say so.
            unstored.note(&user.stored, Presence::LoggedOut);
            let _ = self.store.end_login(digest.clone()).await;
            return Ok(());
        }
        let ended = self.store.end_login(digest.clone()).await;
        ended.map_err(|error| {
            unstored.note(&user.stored, Presence::LoggedOut);
            Problem::ours(format!(
                "the token has ended on this server alone, until it restarts: {error}"
            ))
        })
    }

    fn stored_login(&self, digest: &str) -> Result<Option<StoredLogin>, StoreError> {
        let unstored = self.authenticator.unstored.0.lock().get(digest).cloned();
        match unstored {
            Some((login, presence)) => Ok((presence == Presence::LoggedIn).then_some(login)),
            None => self.store.login(digest),
        }
    }

    /// With the rules and the longest life that this server has today.
    fn proven(&self, mut stored: StoredLogin, token: &str) -> Option<User> {
        let authenticator = &self.authenticator;
        let hash = authenticator.passwords.hash_of(&stored.name)?;
        let is_proven = bool::from(proof(&stored, &hash, token).ct_eq(&stored.proof));
        let latest = stored.start.saturating_add(authenticator.life(None));
        stored.expiry = stored.expiry.min(latest);
        if !is_proven || Timestamp::now().as_microsecond() >= stored.expiry {
            return None;
        }
        Some(User(Arc::new(Login {
            name: stored.name.clone(),
            rules: authenticator.rules_of(&stored.name)?,
            hash,
            stored,
        })))
    }
}
