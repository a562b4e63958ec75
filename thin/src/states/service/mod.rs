//! States of services, under systemd, OpenRC or SysV init scripts.

mod activity;
mod boot;
mod mask;

use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "service",
    &[
        state::<activity::Dead>("dead"),
        state::<activity::Running>("running"),
        state::<boot::Disabled>("disabled"),
        state::<boot::Enabled>("enabled"),
        state::<mask::Masked>("masked"),
        state::<mask::Unmasked>("unmasked"),
    ],
);

fn not_available(name: &str) -> String {
    format!("The named service {name} is not available")
}

fn not_present_yet(name: &str, done: &str) -> String {
    format!("Service {name} not present; if created in this state run, it would have been {done}")
}
