//! One connection to each bastion, shared by all the hosts behind it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::{Connector, Destination};
use crate::model::{Host, HostKeyPolicy};
use crate::ssh::client::Session;
use crate::ssh::error::{ConnectError, Result};
use crate::ssh::login::Credentials;
use crate::ssh::options::{Directive, Jump, Route, Settings};

const LONGEST_CHAIN: usize = 8;

/// Hosts share a bastion if they would reach it and log in to it in the same way.
#[derive(PartialEq, Eq, Hash)]
struct BastionKey {
    jumps: Vec<Jump>,
    key: Option<PathBuf>,
    host_keys: std::mem::Discriminant<HostKeyPolicy>,
}

#[derive(Default)]
enum State {
    #[default]
    Untried,
    Open(Arc<Session>),
    Failed(ConnectError, Instant),
}

#[derive(Default)]
pub struct Bastions(
    parking_lot::Mutex<indexmap::IndexMap<BastionKey, Arc<tokio::sync::Mutex<State>>>>,
);

impl Bastions {
    /// One host logs in while the others wait, and they share the outcome. A lasting failure is
    /// kept, so that a bastion does not see one bad login for each host.
    async fn get(
        &self,
        way: BastionKey,
        log_in: impl Future<Output = Result<Session>>,
    ) -> Result<Arc<Session>> {
        let asked = Instant::now();
        let state = self.0.lock().entry(way).or_default().clone();
        let mut state = state.lock().await;
        match &*state {
            State::Open(session) if !session.ended.is_cancelled() => return Ok(session.clone()),
            State::Failed(error, at) if !error.is_transient() || *at >= asked => {
                return Err(error.clone());
            }
            _ => {}
        }
        let outcome = log_in.await.map(Arc::new);
        *state = match &outcome {
            Ok(session) => State::Open(session.clone()),
            Err(error) => State::Failed(error.clone(), Instant::now()),
        };
        outcome
    }

    /// The farthest goes first, since its last bytes pass through the others.
    pub async fn close(&self) {
        let mut bastions = std::mem::take(&mut *self.0.lock());
        bastions.sort_by_key(|way, _| std::cmp::Reverse(way.jumps.len()));
        for state in bastions.into_values() {
            let Ok(state) = state
                .try_lock()
                .map(|mut state| std::mem::take(&mut *state))
            else {
                continue;
            };
            if let State::Open(session) = state
                && let Some(session) = Arc::into_inner(session)
            {
                session.close().await;
            }
        }
    }
}

impl Connector {
    /// The bastions before a target, nearest first. The nearest one's own options may add more.
    pub(super) async fn hops(
        &self,
        target: &Destination<'_>,
    ) -> Result<Vec<(Jump, Arc<Settings>)>> {
        let jumps = |settings: &Settings| match &settings.route {
            Route::Jumps(jumps) => jumps.clone(),
            _ => Vec::new(),
        };
        let mut pending = jumps(&target.settings);
        let mut hops = Vec::new();
        while let Some(jump) = pending.pop() {
            if hops.len() == LONGEST_CHAIN {
                let message = format!(
                    "ProxyJump leads round in a circle, or through more than {LONGEST_CHAIN} bastions"
                );
                return Err(ConnectError::config(message).hint("give the bastion `ProxyJump none`"));
            }
            // As with `ssh -J`, the target's options are not the bastion's.
            let Host {
                host_keys, timeout, ..
            } = *target.host;
            let host = Host {
                user: jump.user.clone(),
                port: jump.port,
                host_keys,
                timeout,
                ..Host::new(&jump.host)
            };
            let mut given = self.given_options(&host);
            if !pending.is_empty() {
                given.push(Directive::new("ProxyJump", "none"));
            }
            let mut settings = self.settings(&jump.host, self.local.user(), &given).await?;
            (settings.forwarded_agent, settings.remote_forwards) = (None, Vec::new());
            pending.extend(jumps(&settings));
            hops.insert(0, (jump, Arc::new(settings)));
        }
        Ok(hops)
    }

    /// Logs in to each bastion before a target, or finds that another host already has.
    pub(super) async fn pass_bastions(&self, target: &mut Destination<'_>) -> Result<()> {
        let host = target.host;
        let mut jumps = Vec::new();
        for (jump, settings) in self.hops(target).await? {
            let key = self.own_key(host).await;
            let credentials = Credentials {
                keys: self
                    .keys(None, &settings)
                    .into_iter()
                    .chain(key.clone())
                    .collect(),
                passphrase: host.priv_passwd.clone(),
                password: None,
                ask_password: self.operator.is_present(),
            };
            jumps.push(jump.clone());
            let way = BastionKey {
                jumps: jumps.clone(),
                key,
                host_keys: std::mem::discriminant(&host.host_keys),
            };
            let bastion = Destination {
                host,
                settings,
                through: target.through.take(),
                is_bastion: true,
            };
            let log_in = async { Ok(self.log_in(&bastion, &credentials).await?.0) };
            target.through = Some(self.bastions.get(way, log_in).await.map_err(|mut error| {
                error.message = format!("At the bastion {}: {}", jump.host, error.message);
                error
            })?);
        }
        Ok(())
    }
}
