//! States of packages, on apt, dnf, yum, zypper, pacman and apk.

mod held;
mod installed;
mod latest;
mod removed;

use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "pkg",
    &[
        state::<held::Held>("held"),
        state::<held::Unheld>("unheld"),
        state::<installed::Installed>("installed"),
        state::<latest::Latest>("latest"),
        state::<latest::UpToDate>("uptodate"),
        state::<removed::Purged>("purged"),
        state::<removed::Removed>("removed"),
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
