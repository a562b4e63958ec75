//! Names that a target spells out, and that no host has.

use std::collections::HashSet;

use indexmap::IndexSet;
use rsalt_diagnostic::Diagnostic;
use rsalt_sls::functions::matching::Subject;

use super::{Result, Selector, Target, TargetKind};
use crate::model::{Cause, Fault, Host};

impl Selector {
    /// Those that it would pick. One that the target itself leaves out is an error, since the
    /// host that was meant would get the job.
    pub fn unknown_names(&self, hosts: &[Host]) -> Result<Vec<&str>> {
        let all = || hosts.iter().map(|host| host.id.as_str());
        let ids = HashSet::<_>::from_iter(all());
        let (mut wanted, mut doubtful) = (IndexSet::new(), IndexSet::new());
        for term in self.matcher.terms() {
            match term.subject {
                Subject::Name(name) if ids.contains(name) => {}
                // A Salt master may share `nodegroups`, and fill it with minions that no roster has.
                Subject::Name(name) if term.is_in_group => drop(doubtful.insert(name)),
                Subject::Name(name) if term.is_negated => {
                    let fault = format!("the target leaves out {name}, which is not in the roster");
                    return Err(Diagnostic::error(fault).suggest(name, all()));
                }
                Subject::Name(name) => drop(wanted.insert(name)),
                Subject::Group(group) => {
                    let listed = self.listed.get(group).into_iter().flatten();
                    let names = listed.map(String::as_str).filter(|id| !ids.contains(id));
                    if term.is_negated {
                        &mut doubtful
                    } else {
                        &mut wanted
                    }
                    .extend(names);
                }
                _ => {}
            }
        }
        warn_of(&Vec::from_iter(wanted.union(&doubtful).copied()));
        Ok(wanted.into_iter().collect())
    }
}

impl Target {
    /// The names of a list that are not among these hosts.
    pub fn unlisted(&self, found: &[Host]) -> Vec<&str> {
        let mut seen: HashSet<_> = found.iter().map(|host| host.id.as_str()).collect();
        let words = self.words().filter(|_| self.kind == TargetKind::List);
        words.filter(|id| seen.insert(id)).collect()
    }
}

pub(super) fn warn_of(unknown: &[&str]) {
    if !unknown.is_empty() {
        log::warn!("Not in the roster: {}", unknown.join(", "));
    }
}

/// Adds unknown names as hosts that cannot be connected. They go first, so that a rollout that
/// stops at a failure stops before it has changed anything.
pub fn with_unknown(unknown: &[&str], found: Vec<Host>) -> Vec<Host> {
    if found.is_empty() {
        return found;
    }
    let stand_in = |id: &&str| Host {
        host: String::new(),
        ruled_out: Some(Fault::new(
            Cause::NotInRoster,
            format!("{id} is not in the roster"),
        )),
        ..Host::new(*id)
    };
    unknown.iter().map(stand_in).chain(found).collect()
}
