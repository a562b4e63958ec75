//! Names that a target spells out, and that no host has.

use std::collections::{HashSet, VecDeque};

use indexmap::IndexSet;
use rsalt_sls::Diagnostic;

use super::needs::words_of;
use super::target::listed_groups;
use super::{Result, Target, TargetKind};
use crate::model::{Cause, Config, Fault, Host};

/// Where the words of a compound expression stand.
#[derive(Clone, Copy)]
enum Source {
    Target,
    /// `ssh_list_nodegroups`.
    ListedGroup,
    /// `nodegroups`, which a Salt master may share, and fill with minions that no roster has.
    SharedGroup,
}

impl Target {
    /// Those that it would pick. One that the target itself leaves out is an error, since the
    /// host that was meant would get the job.
    pub fn unknown_names(&self, config: &Config, hosts: &[Host]) -> Result<Vec<String>> {
        let words = match self.kind {
            TargetKind::List => {
                return Ok(self.unlisted(hosts).into_iter().map(Into::into).collect());
            }
            TargetKind::Nodegroup => vec![format!("N@{}", self.expression)],
            TargetKind::Compound => words_of(&self.expression.as_str().into()),
            _ => return Ok(Vec::new()),
        };
        let ids = HashSet::<_>::from_iter(hosts.iter().map(|host| host.id.as_str()));
        let (mut wanted, mut doubtful) = (IndexSet::new(), IndexSet::new());
        for (name, source, is_negated) in names(config, hosts, words) {
            match (source, is_negated) {
                _ if ids.contains(name.as_str()) => {}
                (Source::Target, true) => {
                    let fault = format!("the target leaves out {name}, which is not in the roster");
                    let ids = hosts.iter().map(|host| host.id.as_str());
                    return Err(Diagnostic::error(fault).suggest(&name, ids));
                }
                (Source::Target | Source::ListedGroup, false) => drop(wanted.insert(name)),
                _ => drop(doubtful.insert(name)),
            }
        }
        warn_of(&Vec::from_iter(wanted.union(&doubtful).map(String::as_str)));
        Ok(wanted.into_iter().collect())
    }

    /// The names of a list that are not among these hosts.
    pub(super) fn unlisted(&self, found: &[Host]) -> Vec<&str> {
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
pub fn with_unknown(unknown: &[String], found: Vec<Host>) -> Vec<Host> {
    if found.is_empty() {
        return found;
    }
    let stand_in = |id: &String| Host {
        host: String::new(),
        ruled_out: Some(Fault::new(
            Cause::NotInRoster,
            format!("{id} is not in the roster"),
        )),
        ..Host::new(id.as_str())
    };
    unknown.iter().map(stand_in).chain(found).collect()
}

/// Each name in a compound expression and its groups, and whether a `not` governs it.
fn names(config: &Config, hosts: &[Host], words: Vec<String>) -> Vec<(String, Source, bool)> {
    let listed = listed_groups(config);
    let in_roster = HashSet::<_>::from_iter(hosts.iter().flat_map(|host| &host.groups));
    let (mut found, mut seen_groups) = (Vec::new(), HashSet::new());
    let mut expressions = VecDeque::from([(words, Source::Target, false)]);
    while let Some((words, source, is_negated)) = expressions.pop_front() {
        for (term, is_negated) in terms(&words, is_negated) {
            let Some(group) = term.strip_prefix("N@").map(str::to_owned) else {
                found.extend(names_in(term).map(|name| (name.to_owned(), source, is_negated)));
                continue;
            };
            if !seen_groups.insert((group.clone(), is_negated)) {
                continue;
            }
            if let Some(ids) = listed.get(&group) {
                let named = |id: &String| (id.clone(), Source::ListedGroup, is_negated);
                found.extend(ids.iter().map(named));
            } else if !in_roster.contains(&group)
                && let Some(definition) = config.nodegroups.get(&group)
            {
                expressions.push_back((words_of(&definition), Source::SharedGroup, is_negated));
            }
        }
    }
    found
}

/// The words that are no operators, and whether each is negated.
fn terms(words: &[String], is_negated: bool) -> Vec<(&str, bool)> {
    let (mut found, mut outer_brackets) = (Vec::new(), Vec::new());
    let (mut in_bracket, mut next) = (is_negated, is_negated);
    for word in words {
        match word.as_str() {
            "not" => {
                next = !next;
                continue;
            }
            "(" => outer_brackets.push(std::mem::replace(&mut in_bracket, next)),
            ")" => in_bracket = outer_brackets.pop().unwrap_or(is_negated),
            "and" | "or" => {}
            term => found.push((term, next)),
        }
        next = in_bracket;
    }
    found
}

/// Those of `L@a,b`, or a word that is no pattern.
fn names_in(term: &str) -> impl Iterator<Item = &str> {
    let is_name = !term.contains(['@', '*', '?', '[', '(', ')', '{', '\\']);
    let list = term.strip_prefix("L@").or(is_name.then_some(term));
    let names = list.into_iter().flat_map(|list| list.split(','));
    names.filter(|name| !name.is_empty())
}
