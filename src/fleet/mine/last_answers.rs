//! Each host's last answer to the mine: when it is kept, and when it may stand in for a new one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};
use rsalt_value::{Args, Value, dict};
use rsalt_wire::definition_digest;

use super::ANSWER;
use super::inquiry::{Inquiry, Response};
use crate::model::{Cause, Host, HostResult, Work};
use crate::roster::Facts;
use crate::secrets::JobSecrets;
use crate::serve::{Records, grains_cache, opts};

const MAX_LEN: usize = 1 << 20;
/// Answers stay at least this long, so that `mine_max_age` can be raised during an outage.
const SHORTEST_KEEPING: Duration = Duration::from_secs(7 * 24 * 3600);
/// For each step of a login to a host whose answer can be done without.
const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct MineAnswer {
    pub host: String,
    pub function: String,
    pub data: Value,
    pub time: Timestamp,
    /// A digest of the host's address, the way to it and the keys that it was known by.
    pub whereabouts: String,
    /// A digest of the function's entry in `mine_functions`.
    pub definition: String,
}

/// Where last answers are kept: one for each host and function.
pub trait MineStore: Send + Sync {
    /// It blocks.
    fn mine_answers(&self, function: &str) -> Result<Vec<MineAnswer>, String>;

    /// Replaces the host's last answer, and drops all answers from before `oldest`.
    fn keep_mine_answer(
        &self,
        answer: MineAnswer,
        oldest: Timestamp,
    ) -> BoxFuture<'_, Result<(), String>>;

    /// With no function, all of the host's.
    fn forget_mine_answers(
        &self,
        host: String,
        function: Option<String>,
    ) -> BoxFuture<'_, Result<(), String>>;
}

/// Those to one function.
pub(super) struct LastAnswers<'a> {
    inquiry: &'a Inquiry,
    function: &'a str,
    by_host: HashMap<String, MineAnswer>,
    /// What the roster holds for the hosts that are asked, which need not be the job's own.
    roster_secrets: JobSecrets,
}

pub(super) struct StandIn {
    /// `None` if the host does not offer the function.
    pub data: Option<Value>,
    pub warning: String,
}

impl<'a> LastAnswers<'a> {
    pub async fn read(inquiry: &'a Inquiry, function: &'a str, hosts: &[Host]) -> Self {
        let (store, name) = (inquiry.services.mine_store.clone(), function.to_owned());
        let read = move || store.map_or(Ok(Vec::new()), |store| store.mine_answers(&name));
        let answers = tokio::task::spawn_blocking(read).await;
        let answers = answers.unwrap_or_else(|error| Err(error.to_string()));
        let answers = answers.inspect_err(|error| log::warn!("the mine was not read: {error}"));
        let work = Work::Call {
            function: ANSWER.to_owned(),
            args: Args::new(),
        };
        Self {
            inquiry,
            function,
            by_host: (answers.into_iter().flatten())
                .map(|answer| (answer.host.clone(), answer))
                .collect(),
            roster_secrets: JobSecrets::new(&inquiry.config, &work, hosts),
        }
    }

    /// If it has an answer to stand in. A machine that is off would hold up the asking host for minutes.
    pub fn with_less_patience(&self, host: &Host) -> Option<Host> {
        self.fresh(host).is_ok().then(|| Host {
            timeout: host.timeout.or(Some(SHORT_TIMEOUT)),
            ..host.clone()
        })
    }

    /// Keeps the response, or else drops the answer that it outdates. The error says why data was
    /// not kept.
    pub async fn note(&self, host: &Host, response: &Response) -> Result<(), String> {
        let Some(store) = &self.inquiry.services.mine_store else {
            return Err("it needs the job store".to_owned());
        };
        if matches!(response, Response::Unreachable(_)) {
            return Ok(());
        }
        let keeping = self.max_age().max(SHORTEST_KEEPING);
        let oldest = (Timestamp::now().checked_sub(keeping)).unwrap_or(Timestamp::MIN);
        let kept = match self.to_keep(host, response).await {
            Ok(Some(answer)) => match store.keep_mine_answer(answer, oldest).await {
                Ok(()) => return Ok(()),
                Err(error) => {
                    log::warn!("{}: its answer to the mine was not kept: {error}", host.id);
                    Err(error)
                }
            },
            other => other.map(drop),
        };
        let function = Some(self.function.to_owned());
        forget(store.as_ref(), &host.id, function).await;
        kept
    }

    /// For a host that is out of reach, and `why`. The error is `why`, and what else is wrong.
    pub async fn stand_in(&self, host: &Host, why: &str) -> Result<StandIn, String> {
        let (function, id) = (self.function, &host.id);
        let cause = why.lines().next().unwrap_or_default();
        let unusable = |reason: &str| format!("{why}\nNo last answer stands in, since {reason}.");
        let definition = match self.definition_now(host).await {
            Ok(Some(definition)) => Ok(definition_digest(&definition)),
            Ok(None) => {
                return Ok(StandIn {
                    data: None,
                    warning: format!("mine.get could not ask {id}: {cause}"),
                });
            }
            Err(reason) => Err(reason),
        };
        let (answer, age) = self.fresh(host).map_err(|reason| unusable(&reason))?;
        if answer.definition != definition.map_err(unusable)? {
            return Err(unusable("the function's definition has changed"));
        }
        if answer.whereabouts != self.inquiry.services.connector.whereabouts(host).await {
            return Err(unusable("the host's address or key has changed"));
        }
        Ok(StandIn {
            data: Some(answer.data.clone()),
            warning: format!(
                "mine.get uses the last {function} of {id}, which is {age:#} old: {cause}"
            ),
        })
    }

    fn max_age(&self) -> Duration {
        self.inquiry.config.settings.mine_max_age
    }

    /// The host's answer with its age, or why there is none.
    fn fresh(&self, host: &Host) -> Result<(&MineAnswer, SignedDuration), String> {
        let answer = self.by_host.get(&host.id).ok_or("none is kept")?;
        let exact = Timestamp::now().duration_since(answer.time);
        let age = SignedDuration::from_secs(exact.as_secs());
        match Duration::try_from(exact) {
            Ok(exact) if exact < self.max_age() => Ok((answer, age)),
            Ok(_) => Err(format!(
                "it is {age:#} old, and mine_max_age is {} seconds",
                self.max_age().as_secs()
            )),
            Err(_) => Err("the clock was set back after it was kept".to_owned()),
        }
    }

    async fn to_keep(
        &self,
        host: &Host,
        response: &Response,
    ) -> Result<Option<MineAnswer>, String> {
        let Response::Data {
            value,
            secrets,
            definition,
        } = response
        else {
            return Ok(None);
        };
        if self.max_age().is_zero() {
            return Err("mine_max_age is 0".to_owned());
        }
        if !rsalt_wire::encode(value).is_ok_and(|bytes| bytes.len() <= MAX_LEN) {
            return Err("it is over 1 MiB".to_owned());
        }
        // Under the function's name, which may itself say that it is a secret.
        if !secrets.is_empty() || self.holds_secret(&dict! {self.function => value}.into()) {
            return Err("it holds a secret".to_owned());
        }
        // A digest of a password can be guessed at.
        let is_open = (self.definition_in_settings(host)).is_none_or(|it| !self.holds_secret(&it));
        let definition = definition.clone().filter(|it| is_open && it.len() <= 64);
        Ok(Some(MineAnswer {
            host: host.id.clone(),
            function: self.function.to_owned(),
            data: value.clone(),
            time: Timestamp::now(),
            definition: definition.ok_or("its definition holds a secret")?,
            whereabouts: self.inquiry.services.connector.whereabouts(host).await,
        }))
    }

    fn holds_secret(&self, value: &Value) -> bool {
        let rules = self.inquiry.config.pillar_rules();
        !rules.secrets(value, &[]).is_empty()
            || self.inquiry.services.secrets.are_in(value)
            || self.roster_secrets.are_in(value)
    }

    fn definition_in_settings(&self, host: &Host) -> Option<Value> {
        let opts = opts::for_host(&self.inquiry.config, host);
        opts.get_dict("mine_functions")?.get(self.function)
    }

    /// As the host would find it, by the grains that it last sent.
    async fn definition_now(&self, host: &Host) -> Result<Option<Value>, &'static str> {
        if let Some(definition) = self.definition_in_settings(host) {
            return Ok(Some(definition));
        }
        let snapshot = Arc::clone(&self.inquiry.services.snapshot);
        let records = Records::of(Arc::clone(&self.inquiry.config), snapshot);
        let host = host.clone();
        let render = move || {
            let grains = grains_cache::under_roster(&host, &records.grains(&host)?);
            records.pillar(&host, &grains).ok()
        };
        let pillar = tokio::task::spawn_blocking(render).await.ok().flatten();
        let pillar = pillar.ok_or("the host's pillar cannot be rendered without it")?;
        Ok((pillar.get_dict("mine_functions")).and_then(|all| all.get(self.function)))
    }
}

/// Whichever job meets another key, what was said under the old one no longer counts.
pub(in crate::fleet) async fn forget_if_key_changed(store: &dyn MineStore, result: &HostResult) {
    if result.ending.cause() == Some(Cause::HostKey) {
        forget(store, &result.host, None).await;
    }
}

pub(super) async fn forget(store: &dyn MineStore, host: &str, function: Option<String>) {
    if let Err(error) = store.forget_mine_answers(host.to_owned(), function).await {
        log::warn!("{host}: its outdated answers are still in the mine: {error}");
    }
}
