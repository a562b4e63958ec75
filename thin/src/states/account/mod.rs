//! Users and groups.

mod group;
mod user;
mod user_absent;

use crate::prelude::*;

pub static GROUP: Family<StateFunction> = Family::new(
    "group",
    &[
        state::<group::Absent>("absent"),
        state::<group::Present>("present"),
    ],
);

pub static USER: Family<StateFunction> = Family::new(
    "user",
    &[
        state::<user_absent::Absent>("absent"),
        state::<user::Present>("present"),
    ],
);

/// Salt's comment for a list of pending changes.
fn pending(kind: &str, changes: &Dict) -> String {
    let lines = changes
        .iter()
        .map(|(key, value)| format!("{key}: {value}\n"));
    format!(
        "The following {kind} attributes are set to be changed:\n{}",
        lines.collect::<String>()
    )
}
