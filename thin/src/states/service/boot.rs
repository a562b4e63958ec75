//! `service.enabled` and `service.disabled`, and the `enable` argument of the other states.

use super::{not_available, not_present_yet};
use crate::modules::init::{Boot, Handling, Service};
use crate::prelude::*;

/// How a comment about booting ends when the state did nothing else.
pub const AS_DESIRED: &str = "in the desired state";

fn word(enabled: bool) -> &'static str {
    if enabled { "enabled" } else { "disabled" }
}

pub fn is_wrong(service: &Service, enabled: bool) -> Result<bool> {
    let boot = service.boot()?;
    Ok(boot != Boot::Fixed && (boot == Boot::Enabled) != enabled)
}

pub fn pending(name: &str, enabled: bool) -> String {
    format!("Service {name} set to be {}", word(enabled))
}

/// `condition` ends the comment: `running`, `dead` or [`AS_DESIRED`].
pub fn settle(service: &Changing<Service>, enabled: bool, condition: &str) -> Result<Report> {
    match is_wrong(service, enabled)? {
        true => set(service, enabled, condition),
        false => Ok(Report::new(
            already(service, enabled, condition),
            Dict::new(),
        )),
    }
}

fn already(service: &Service, enabled: bool, condition: &str) -> String {
    let (name, word) = (service.name, word(enabled));
    format!("Service {name} is already {word}, and is {condition}")
}

fn set(service: &Changing<Service>, enabled: bool, condition: &str) -> Result<Report> {
    let (name, word) = (service.name, word(enabled));
    let not = if enabled { "" } else { "not " };
    let failing = || format!("Failed when setting service {name} to {not}start at boot");
    service.set_boot(enabled).explain(failing)?;
    if is_wrong(service, enabled)? {
        bail!(
            "{}: the init system accepted the request, but the service is not {word}",
            failing()
        );
    }
    Ok(Report::new(
        format!("Service {name} has been {word}, and is {condition}"),
        dict! {name => true},
    ))
}

fn check(service: &Service, enabled: bool) -> Result<Check<()>> {
    let name = service.name;
    Ok(match service.status()?.exists {
        false if enabled => Check::blocked(
            Error::new(not_available(name)),
            not_present_yet(name, "enabled"),
            Dict::new(),
        ),
        false => Check::satisfied(not_available(name)),
        true if is_wrong(service, enabled)? => {
            Check::needs((), pending(name, enabled), Dict::new())
        }
        true => Check::satisfied(already(service, enabled, AS_DESIRED)),
    })
}

/// Makes sure that a service starts at boot, whether it is running or not.
#[derive(Arguments)]
pub struct Enabled {
    name: String,
    #[arg(flatten)]
    handling: Handling,
}

impl State for Enabled {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        check(&Service::new(run, &self.name, &self.handling)?, true)
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let service = Service::new(run, &self.name, &self.handling)?;
        set(&run.using(service), true, AS_DESIRED)
    }
}

/// Makes sure that a service does not start at boot, whether it is running or not.
#[derive(Arguments)]
pub struct Disabled {
    name: String,
    #[arg(flatten)]
    handling: Handling,
}

impl State for Disabled {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        check(&Service::new(run, &self.name, &self.handling)?, false)
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let service = Service::new(run, &self.name, &self.handling)?;
        set(&run.using(service), false, AS_DESIRED)
    }
}
