//! `service.running` and `service.dead`.

use std::time::{Duration, SystemTime};

use super::mask::Mask;
use super::{boot, not_available, not_present_yet};
use crate::modules::init::{self, Activity, Handling, Service, Verb};
use crate::prelude::*;

const OFFLINE: &str = "Running in OFFLINE mode. Nothing to do";

#[derive(Arguments)]
struct Target {
    name: String,
    /// Whether it is to start at boot. By default, that is left alone.
    enable: Option<bool>,
    /// Seconds to wait after starting or stopping it, before it is checked.
    init_delay: Option<Duration>,
    #[arg(flatten)]
    handling: Handling,
    /// An error: the argument is `enable`.
    enabled: Option<Value>,
}

pub enum Plan {
    /// Start or stop it, then see to `enable`.
    Switch,
    Boot(bool),
    /// Nothing is wrong with the service itself, but systemd has not read its new unit file, or
    /// it is to be unmasked.
    Tidy {
        comment: String,
    },
    /// A watched state has changed.
    React(Verb),
}

impl Target {
    fn service<'a>(&'a self, host: &'a Host) -> Result<Service<'a>> {
        let name = &self.name;
        if self.enabled.is_some() {
            bail!(
                "Service {name} uses non-existent option \"enabled\".  Perhaps \"enable\" option was intended?"
            );
        }
        Service::new(host, name, &self.handling)
    }

    /// The check of a service that is already running, or dead, as it should be.
    fn check_settled(
        &self,
        service: &Service,
        untidy: bool,
        comment: String,
        preview: String,
    ) -> Result<Check<Plan>> {
        Ok(match self.enable {
            Some(enable) if boot::is_wrong(service, enable)? => Check::needs(
                Plan::Boot(enable),
                boot::pending(&self.name, enable),
                Dict::new(),
            ),
            _ if untidy => Check::Needs {
                plan: Plan::Tidy { comment },
                preview: Report::new(preview, Dict::new()),
            },
            _ => Check::satisfied(preview),
        })
    }

    fn apply(&self, plan: Plan, up: bool, host: &Changer) -> Result<Report> {
        let service = &host.using(self.service(host)?);
        match plan {
            Plan::Switch => self.switch(up, service),
            Plan::Boot(enable) => boot::settle(service, enable, boot::AS_DESIRED),
            Plan::Tidy { comment } => service
                .catch_up()
                .map(|()| Report::new(comment, Dict::new())),
            Plan::React(verb) => {
                self.act(verb, service)?;
                let comment = format!("Service {}", participle(verb));
                Ok(Report::new(comment, dict! {self.name.as_str() => true}))
            }
        }
    }

    /// Carries out a verb, and makes sure that it had its effect: a daemon may exit right after
    /// its start was reported as a success.
    fn act(&self, verb: Verb, service: &Changing<Service>) -> Result<()> {
        let (name, began) = (&self.name, SystemTime::now());
        service.act(verb)?;
        std::thread::sleep(self.init_delay.unwrap_or_default());
        let up = verb != Verb::Stop;
        if !self.handling.no_block && service.is_running()? != up && !(up && service.has_run_once())
        {
            let problem = format!(
                "Service {name} failed to {}",
                if up { "start" } else { "die" }
            );
            return Err(service.diagnosed(&problem, began));
        }
        Ok(())
    }

    fn switch(&self, up: bool, service: &Changing<Service>) -> Result<Report> {
        let name = self.name.as_str();
        self.act(if up { Verb::Start } else { Verb::Stop }, service)?;
        let comment = if up {
            format!("Started service {name}")
        } else {
            format!("Service {name} was killed")
        };
        let mut report = Report::new(comment, dict! {name => up});
        if let Some(enable) = self.enable {
            let settled = boot::settle(service, enable, if up { "running" } else { "dead" });
            let settled = settled.map_err(|error| error.with_changes(report.changes.clone()))?;
            report.comment = settled.comment;
            if !settled.changes.is_empty() {
                report.changes = settled.changes;
            }
        }
        if let Some(delay) = self.init_delay.filter(|delay| up && !delay.is_zero()) {
            report.comment += &format!("\nDelayed return for {} seconds", delay.as_secs_f64());
        }
        Ok(report)
    }
}

fn participle(verb: Verb) -> &'static str {
    match verb {
        Verb::Start => "started",
        Verb::Stop => "stopped",
        Verb::Restart => "restarted",
        Verb::Reload => "reloaded",
        Verb::ForceReload => "forcefully reloaded",
    }
}

fn reaction(verb: Verb) -> Check<Plan> {
    let comment = format!("Service is set to be {}", participle(verb));
    Check::needs(Plan::React(verb), comment, Dict::new())
}

/// Makes sure that a service is running, and restarts it when a watched state changes. If it will
/// not start, the comment has the end of its log, and names a process that holds its port.
#[derive(Arguments)]
#[args(ignores(full_restart))]
pub struct Running {
    #[arg(flatten)]
    target: Target,
    /// On a watch, reload it instead of restarting it.
    reload: bool,
    /// With `reload`: restart it if it cannot reload.
    force: bool,
}

pub struct RunningPlan {
    service: Plan,
    /// What the check of the `unmask` argument found, if it is given.
    unmasking: Option<Check<()>>,
}

impl Running {
    fn mask(&self) -> Mask {
        Mask {
            name: self.target.name.clone(),
            runtime: self.target.handling.unmask_runtime,
        }
    }
}

fn comment_of(check: &Check<()>) -> &str {
    match check {
        Check::Done(report) => &report.comment,
        Check::Needs { preview, .. } | Check::Blocked { preview, .. } => &preview.comment,
    }
}

impl State for Running {
    type Plan = RunningPlan;

    fn check(&self, run: &Run) -> Result<Check<RunningPlan>> {
        let (service, name) = (self.target.service(run)?, &self.target.name);
        if init::is_offline(run) {
            return Ok(Check::satisfied(OFFLINE));
        }
        let status = service.status()?;
        if !status.exists {
            let (error, comment) = (not_available(name), not_present_yet(name, "started"));
            return Ok(Check::blocked(Error::new(error), comment, Dict::new()));
        }
        let unmasks = service.handling.unmask && init::systemd::is_booted();
        let unmasking = unmasks.then(|| self.mask().check(false, run)).transpose()?;
        let note = unmasking.as_ref().map(comment_of);
        let note = note.map(|note| format!("\n{note}")).unwrap_or_default();
        let mut check = if status.activity == Activity::Running {
            let comment = format!("The service {name} is already running");
            let untidy = status.stale || matches!(unmasking, Some(Check::Needs { .. }));
            self.target
                .check_settled(&service, untidy, comment.clone(), comment + &note)?
        } else {
            let comment = format!("Service {name} is set to start{note}");
            Check::needs(Plan::Switch, comment, Dict::new())
        };
        // Salt's dry run tells only of the restart.
        if let Check::Needs {
            plan: Plan::Boot(_),
            preview,
        } = &mut check
        {
            preview.marks.still_reacts = run.is_under_review();
        }
        Ok(check.map(|service| RunningPlan { service, unmasking }))
    }

    fn apply(&self, plan: RunningPlan, run: &Changer) -> Result<Report> {
        let keeps_running = matches!(plan.service, Plan::Boot(_));
        let is_noted = matches!(plan.service, Plan::Switch | Plan::Tidy { .. });
        let note = match &plan.unmasking {
            Some(Check::Needs { .. }) => Some(self.mask().apply(false, run)?.comment),
            other => other.as_ref().map(|check| comment_of(check).to_owned()),
        };
        let mut report = self.target.apply(plan.service, true, run)?;
        report.marks.still_reacts = keeps_running;
        if let Some(note) = note.filter(|_| is_noted) {
            report.comment += &format!("\n{note}");
        }
        Ok(report)
    }

    fn on_watch(&self, run: &Run) -> Result<Option<Check<RunningPlan>>> {
        if init::is_offline(run) {
            return Ok(Some(Check::satisfied(OFFLINE)));
        }
        let is_running = self.target.service(run)?.is_running()?;
        let check = reaction(match (is_running, self.reload, self.force) {
            (false, ..) => Verb::Start,
            (true, false, _) => Verb::Restart,
            (true, true, false) => Verb::Reload,
            (true, true, true) => Verb::ForceReload,
        });
        // Each of these verbs unmasks the service itself.
        let unmasking = None;
        Ok(Some(
            check.map(|service| RunningPlan { service, unmasking }),
        ))
    }
}

/// Makes sure that a service is not running.
#[derive(Arguments)]
pub struct Dead {
    #[arg(flatten)]
    target: Target,
}

impl State for Dead {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let (service, name) = (self.target.service(run)?, &self.target.name);
        if init::is_offline(run) {
            return Ok(Check::satisfied(OFFLINE));
        }
        let status = service.status()?;
        if !status.exists {
            let (comment, preview) = (not_available(name), not_present_yet(name, "stopped"));
            return Ok(Check::needs(Plan::Tidy { comment }, preview, Dict::new()));
        }
        if status.activity != Activity::Stopped {
            return Ok(Check::needs(
                Plan::Switch,
                format!("Service {name} is set to be killed"),
                Dict::new(),
            ));
        }
        let comment = format!("The service {name} is already dead");
        self.target
            .check_settled(&service, status.stale, comment.clone(), comment)
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        self.target.apply(plan, false, run)
    }

    fn on_watch(&self, run: &Run) -> Result<Option<Check<Plan>>> {
        Ok(Some(match self.target.service(run)?.status()?.activity {
            Activity::Stopped => Check::satisfied("Service is already stopped"),
            _ => reaction(Verb::Stop),
        }))
    }
}
