//! One state's part of what a transaction has changed for several.

use std::sync::Arc;

use crate::modules::pkg::{Inventory, PackageSpec, differences};
use crate::prelude::*;

pub enum Share {
    /// The transaction has done all that the state had planned.
    Whole(Box<Report>),
    /// It has not. Another state's turn may yet finish what it has left unpacked.
    Begun {
        changes: Dict,
        awaited: Vec<PackageSpec>,
        before: Arc<Inventory>,
    },
}

impl Share {
    /// `own` is what the state has found, and done, in its own turn.
    pub fn add_to(self, own: Report, host: &Host) -> Report {
        match self {
            Self::Whole(report) if own.result == Some(true) && own.changes.is_empty() => {
                return *report;
            }
            Self::Whole(report) => lay_under(&own.changes, &report.changes),
            Self::Begun {
                changes,
                awaited,
                before,
            } => {
                if let Ok(now) = host.fact::<Inventory>() {
                    let since = differences(&before.installed, &now.installed);
                    lay_under(&own.changes, &take_changes(&since, &awaited));
                }
                if has_changes(&changes) {
                    lay_under(&own.changes, &changes);
                }
            }
        }
        own
    }
}

/// Makes one change of two: each package's old version is the earlier one's.
fn lay_under(later: &Dict, earlier: &Dict) {
    for (key, value) in earlier {
        match (later.get_value(&key), &value) {
            (Some(Value::Dict(later)), Value::Dict(earlier)) => lay_under(&later, earlier),
            (Some(_), _) if key.as_str() != Some("old") => {}
            _ => drop(later.insert(key, value)),
        }
    }
}

/// A purge on apt has its changes in two parts.
fn parts_of(changes: &Dict) -> Option<[(&'static str, Dict); 2]> {
    let part = |name| Some((name, changes.get_dict(name)?));
    Some([part("removed")?, part("installed")?])
}

pub fn has_changes(changes: &Dict) -> bool {
    match parts_of(changes) {
        Some(parts) => parts.iter().any(|(_, part)| !part.is_empty()),
        None => !changes.is_empty(),
    }
}

/// Moves the changes of these packages out of `changes`.
pub fn take_changes(changes: &Dict, targets: &[PackageSpec]) -> Dict {
    if let Some(parts) = parts_of(changes) {
        return Dict::from_iter(parts.map(|(name, part)| (name, take_changes(&part, targets))));
    }
    let mut names = PackageSpec::names(targets);
    names.sort_unstable();
    let taken = |name| Some((name, changes.remove(name)?));
    names.into_iter().filter_map(taken).collect()
}
