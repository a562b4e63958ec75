//! States of packages, on apt, dnf, yum, zypper, pacman and apk.

mod held;
mod installed;
mod latest;
mod removed;
mod share;
mod together;

pub use installed::Installed;
pub use latest::Latest;
pub use removed::{Purged, Removed};
pub use share::Share;
pub use together::{Joinable, Transaction};

use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "pkg",
    &[
        state::<held::Held>("held"),
        state::<held::Unheld>("unheld"),
        state::<Installed>("installed"),
        state::<Latest>("latest"),
        state::<latest::UpToDate>("uptodate"),
        state::<Purged>("purged"),
        state::<Removed>("removed"),
    ],
);

const NOTHING_NAMED: &str = "No packages to install provided";

fn version_change(old: impl Into<Value>, new: impl Into<Value>) -> Dict {
    dict! {"new" => new.into(), "old" => old.into()}
}

fn promising_all<Plan>(check: Check<Plan>, names: impl IntoIterator<Item = String>) -> Check<Plan> {
    names
        .into_iter()
        .fold(check, |check, name| check.promising(Promise::Package(name)))
}
