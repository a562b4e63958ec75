//! The settings that say how a job's work is checked and taken back.

use std::time::Duration;

use rsalt_value::{Dict, Value};

use super::read::{BadSetting, Deferred, Written, switch, within_limits};
use crate::model::{HealthCheck, Rollback, Safeguards};

const HEALTH: &str = "ssh_health";
const HEALTH_TIMEOUT: &str = "ssh_health_timeout";
const ROLLBACK: &str = "ssh_rollback";
const ROLLBACK_ALL: &str = "ssh_rollback_all";
const CONFIRM_TIMEOUT: &str = "ssh_confirm_timeout";
const NO_UNDO: &str = "ssh_no_undo";

/// [`Safeguards`] as they were asked for.
#[derive(Clone, Default)]
pub struct Caution {
    /// It may hold a secret.
    pub health: Option<String>,
    health_timeout: Deferred<Duration>,
    pub rollback: Option<bool>,
    pub rollback_all: Option<bool>,
    confirm_timeout: Deferred<Duration>,
    pub no_undo: Option<bool>,
}

/// What a job's work does to a host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    DryRun,
    StateRun,
    /// Any other function.
    Changes,
    ShellCommand,
}

impl Caution {
    pub const NAMES: [&str; 6] = [
        HEALTH,
        HEALTH_TIMEOUT,
        ROLLBACK,
        ROLLBACK_ALL,
        CONFIRM_TIMEOUT,
        NO_UNDO,
    ];

    pub fn of(all: &Dict) -> Self {
        let written = |name| Written { all, name };
        Self {
            health: written(HEALTH).text(),
            health_timeout: written(HEALTH_TIMEOUT).time(),
            rollback: written(ROLLBACK).checked(switch),
            rollback_all: written(ROLLBACK_ALL).checked(switch),
            confirm_timeout: written(CONFIRM_TIMEOUT).time(),
            no_undo: written(NO_UNDO).checked(switch),
        }
    }

    /// What [`Self::of`] reads back. It may hold a secret.
    pub fn to_dict(&self) -> Dict {
        let seconds = |time: &Deferred<Duration>| Some(time.clone()?.ok()?.as_secs_f64().into());
        let values = [
            (HEALTH, self.health.as_deref().map(Value::from)),
            (HEALTH_TIMEOUT, seconds(&self.health_timeout)),
            (ROLLBACK, self.rollback.map(Value::from)),
            (ROLLBACK_ALL, self.rollback_all.map(Value::from)),
            (CONFIRM_TIMEOUT, seconds(&self.confirm_timeout)),
            (NO_UNDO, self.no_undo.map(Value::from)),
        ];
        let named = values.into_iter();
        named.filter_map(|(name, it)| Some((name, it?))).collect()
    }

    /// What [`Self::of`] reads back, less the health command.
    pub fn stored(safeguards: &Safeguards, effect: Effect) -> Dict {
        let seconds = |time: Duration| Value::from(time.as_secs_f64());
        let when = |is_so: bool| is_so.then_some(Value::from(true));
        let rollback = safeguards.rollback;
        let confirm_timeout = seconds(safeguards.confirm_timeout);
        let health_timeout = safeguards.health.as_ref().map(|it| seconds(it.timeout));
        let is_unjournaled = effect == Effect::StateRun && !safeguards.keeps_journal;
        let values = [
            (HEALTH_TIMEOUT, health_timeout),
            (ROLLBACK, when(rollback == Rollback::Host)),
            (ROLLBACK_ALL, when(rollback == Rollback::All)),
            (CONFIRM_TIMEOUT, rollback.is_on().then_some(confirm_timeout)),
            (NO_UNDO, when(is_unjournaled)),
        ];
        let named = values.into_iter();
        named.filter_map(|(name, it)| Some((name, it?))).collect()
    }

    pub fn set_health_timeout(&mut self, time: Duration) {
        self.health_timeout = Some(within_limits(HEALTH_TIMEOUT, time));
    }

    pub fn set_confirm_timeout(&mut self, time: Duration) {
        self.confirm_timeout = Some(within_limits(CONFIRM_TIMEOUT, time));
    }

    pub fn without_health(&self) -> Self {
        Self {
            health: None,
            health_timeout: None,
            ..self.clone()
        }
    }

    /// Whether to roll back and whether to keep a journal is one choice, made by the stronger.
    pub fn over(&self, weaker: &Self) -> Self {
        let has_chosen = self.rolls_back() || self.no_undo == Some(true);
        let choice = if has_chosen { self } else { weaker };
        let (own, weaker) = (self.clone(), weaker.clone());
        Self {
            health: own.health.or(weaker.health),
            health_timeout: own.health_timeout.or(weaker.health_timeout),
            rollback: own.rollback.or(choice.rollback),
            rollback_all: own.rollback_all.or(choice.rollback_all),
            confirm_timeout: own
                .confirm_timeout
                .or(weaker.confirm_timeout.filter(|_| own.no_undo != Some(true))),
            no_undo: own.no_undo.or(choice.no_undo),
        }
    }

    /// These are a job's own, and each must fit it. `usual` ones are for state runs alone.
    pub fn safeguards(&self, usual: &Self, effect: Effect) -> Result<Safeguards, BadSetting> {
        let all = match effect {
            Effect::StateRun | Effect::DryRun => self.over(usual),
            _ => self.clone(),
        };
        self.check(&all, effect)?;
        let rollback = match (all.rollback_all, all.rollback) {
            (Some(true), _) => Rollback::All,
            (_, Some(true)) => Rollback::Host,
            _ => Rollback::Off,
        };
        let timeout = all.health_timeout.transpose()?;
        let timeout = timeout.unwrap_or(HealthCheck::USUAL_TIMEOUT);
        let (confirm_timeout, none) = (all.confirm_timeout.transpose()?, Safeguards::default());
        // So that the very line of a rollout can be tried with `test=True`.
        if effect == Effect::DryRun {
            return Ok(none);
        }
        Ok(Safeguards {
            health: all.health.map(|command| HealthCheck { command, timeout }),
            rollback,
            confirm_timeout: confirm_timeout.unwrap_or(none.confirm_timeout),
            keeps_journal: effect == Effect::StateRun && all.no_undo != Some(true),
        })
    }

    fn rolls_back(&self) -> bool {
        self.rollback == Some(true) || self.rollback_all == Some(true)
    }

    fn check(&self, all: &Self, effect: Effect) -> Result<(), BadSetting> {
        let rollback = match all.rollback_all {
            Some(true) => ROLLBACK_ALL,
            _ => ROLLBACK,
        };
        let has_states = matches!(effect, Effect::StateRun | Effect::DryRun);
        let has_health = all.health.is_some();
        let is_empty = (all.health.as_ref()).is_some_and(|it| it.trim().is_empty());
        // A flag that lost its value has taken the next flag for it.
        let is_flag = (all.health.as_ref()).is_some_and(|it| it.starts_with('-'));
        let (name, cause) = if is_empty || is_flag {
            (HEALTH, "give a command, such as 'curl -f localhost:8080'")
        } else if has_health && effect == Effect::ShellCommand {
            (HEALTH, "a raw command has no health check; use cmd.run")
        } else if has_health && effect == Effect::Reads {
            (
                HEALTH,
                "this function changes nothing that could be checked",
            )
        } else if self.health_timeout.is_some() && !has_health {
            (HEALTH_TIMEOUT, "there is no health command to wait for")
        } else if all.rolls_back() && !has_states {
            (
                rollback,
                "only a state run keeps a journal to undo it by; use state.apply or state.single",
            )
        } else if all.rolls_back() && all.no_undo == Some(true) {
            (NO_UNDO, "it keeps no journal, and a rollback needs one")
        } else if self.confirm_timeout.is_some() && !all.rolls_back() {
            (
                CONFIRM_TIMEOUT,
                "hosts wait for a confirmation only under a rollback",
            )
        } else if matches!(all.confirm_timeout, Some(Ok(Duration::ZERO))) {
            (
                CONFIRM_TIMEOUT,
                "with no time to confirm, every host would roll back",
            )
        } else {
            return Ok(());
        };
        Err(BadSetting::new(name, "", cause))
    }
}
