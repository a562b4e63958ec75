//! The services that states have started. A start that is reported as a success may end in a
//! crash a moment later, so the engine looks at each again before its run ends.

use std::time::{Duration, Instant, SystemTime};

use super::{Handling, Service, systemd};
use crate::host::service_starts::{Start, Starts};
use crate::prelude::*;

/// The longest that a service which has crashed is given to show that it now stays up.
const LONGEST_PROBATION: Duration = Duration::from_secs(5);

/// What tells one state of a run from the others.
const STATE_KEYS: [&str; 3] = ["state", "__id__", "name"];

pub enum Health {
    Fine,
    /// Worth a warning.
    Odd(String),
    /// It has crashed, and is up again. Look once more at this time.
    OnProbation(Instant),
    Dead(Error),
}

impl Starts {
    pub(super) fn forget(&self, name: &str) {
        let unit = systemd::unit(name);
        (self.0.lock()).retain(|start| systemd::unit(&start.name) != unit);
    }

    pub(super) fn note(&self, service: &Service, asked: SystemTime) -> Result<()> {
        let Service { host, name, .. } = *service;
        let state = STATE_KEYS.map(|key| host.state_argument(key));
        let Some(family) = &state[0] else {
            return Ok(());
        };
        let must_stay = family.as_str() == Some("service");
        // An init script need not know its status.
        let is_watchable = must_stay || systemd::is_booted() || service.is_running()?;
        if service.handling.no_block || !is_watchable {
            return Ok(());
        }
        let start = Start {
            name: name.to_owned(),
            signature: service.handling.sig.clone(),
            state,
            must_stay,
            asked,
            answered: SystemTime::now(),
            since: Instant::now(),
            restarts: match systemd::is_booted() {
                true => systemd::unit_state(host, name)?.restarts,
                false => 0,
            },
        };
        self.0.lock().push(start);
        Ok(())
    }

    /// Whether the state with this low chunk has started a service.
    pub fn any_by(&self, low: &Dict) -> bool {
        self.0.lock().iter().any(|start| start.is_by(low))
    }

    pub fn take_by(&self, low: &Dict) -> Vec<Start> {
        let mut starts = self.0.lock();
        starts.extract_if(.., |start| start.is_by(low)).collect()
    }
}

impl Start {
    fn is_by(&self, low: &Dict) -> bool {
        self.state == STATE_KEYS.map(|key| low.get(key))
    }

    /// The first look. `settle` is how long a service must stay up to count as started.
    pub fn health(&mut self, host: &Host, settle: Duration) -> Result<Health> {
        let name = &self.name;
        if !systemd::is_booted() {
            let handling = self.handling();
            return Ok(match Service::new(host, name, &handling)?.is_running()? {
                true => Health::Fine,
                false => self.dead(host, "has died")?,
            });
        }
        let unit = systemd::unit_state(host, name)?;
        let crashes = unit.restarts.saturating_sub(self.restarts);
        if unit.awaits_restart {
            return self.dead(host, "keeps crashing");
        }
        if crashes > 0 && !unit.is_down {
            // It has recovered if it now outlives its earlier tries.
            let usual_life = self.since.elapsed() / crashes;
            self.restarts = unit.restarts;
            let probation = usual_life.min(LONGEST_PROBATION).max(settle);
            return Ok(Health::OnProbation(Instant::now() + probation));
        }
        let may_end = unit.ends_by_design || !self.must_stay;
        if !unit.is_down || (may_end && !unit.has_failed) {
            return Ok(Health::Fine);
        }
        if crashes == 0 && systemd::was_told_to_stop(host, name, self.answered) {
            let warning = format!("Service {name} was stopped later in the run");
            return Ok(Health::Odd(warning));
        }
        self.dead(host, "has died")
    }

    /// The look that ends a probation.
    pub fn recovery(&self, host: &Host) -> Result<Health> {
        let unit = systemd::unit_state(host, &self.name)?;
        if unit.is_down || unit.awaits_restart || unit.restarts > self.restarts {
            return self.dead(host, "keeps crashing");
        }
        Ok(Health::Odd(format!(
            "Service {} crashed after it was started. systemd has restarted it, and it is running",
            self.name
        )))
    }

    fn handling(&self) -> Handling {
        Handling {
            sig: self.signature.clone(),
            ..Handling::default()
        }
    }

    fn dead(&self, host: &Host, what: &str) -> Result<Health> {
        let (name, handling) = (&self.name, self.handling());
        let problem = format!("Service {name} was started, but {what}");
        let service = Service::new(host, name, &handling)?;
        Ok(Health::Dead(service.diagnosed(&problem, self.asked)))
    }
}
