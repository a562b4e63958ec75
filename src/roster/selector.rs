//! Applies a target that goes by groups, grains or pillar.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use rsalt_diagnostic::Diagnostic;
use rsalt_sls::functions::matching::{Candidate, Groups, Matcher, Subject};
use rsalt_value::{Dict, Value};

use super::facts::{self, Facts};
use super::{Result, Target, TargetKind};
use crate::config::as_names;
use crate::model::{Config, Host};

/// A target, read once against the groups of the config and of the roster.
pub struct Selector {
    pub(super) matcher: Matcher,
    /// The ids in each of `ssh_list_nodegroups`.
    pub(super) listed: IndexMap<String, Vec<String>>,
    listed_by_id: HashMap<String, Vec<String>>,
}

impl Selector {
    pub fn new(target: &Target, config: &Config, hosts: &[Host]) -> Result<Self> {
        use TargetKind::{Grain, GrainPcre, Nodegroup, Pillar, PillarPcre};
        let (expression, delimiter) = (&target.expression, &target.delimiter);
        let settings = &config.settings;
        let group =
            |(name, ids): (Value, Value)| (name.to_string(), as_names(&ids).unwrap_or_default());
        let listed: IndexMap<_, _> = settings.ssh_list_nodegroups.iter().map(group).collect();
        let names = listed
            .keys()
            .chain(hosts.iter().flat_map(|host| &host.groups));
        let groups = Groups {
            defined: settings.nodegroups.clone().unwrap_or_default(),
            of_hosts: HashSet::from_iter(names.clone().cloned()),
        };
        let is_group =
            groups.of_hosts.contains(expression) || groups.defined.contains_key(expression);
        if target.kind == Nodegroup && !is_group {
            let defined = groups.defined.iter().map(|(name, _)| name.to_string());
            let fault = Diagnostic::error(format!("there is no node group `{expression}`"));
            return Err(fault.suggest(
                expression,
                IndexSet::<_>::from_iter(defined.chain(names.cloned())),
            ));
        }
        let kind = target.kind.as_str();
        if matches!(target.kind, Grain | GrainPcre | Pillar | PillarPcre)
            && !expression.contains(delimiter)
        {
            return Err(Diagnostic::error(format!(
                "a {kind} target is `KEY{delimiter}VALUE`"
            )));
        }
        let mut listed_by_id = HashMap::<String, Vec<String>>::new();
        for (name, ids) in &listed {
            for id in ids {
                let groups = listed_by_id.entry(id.clone()).or_default();
                groups.push(name.clone());
            }
        }
        Ok(Self {
            matcher: Matcher::new(&groups, kind, expression, delimiter)
                .map_err(Diagnostic::error)?,
            listed,
            listed_by_id,
        })
    }

    /// Those of these hosts that it means.
    pub fn matching(&self, hosts: Vec<Host>, facts: &dyn Facts) -> Result<Vec<Host>> {
        let asked = self.facts_asked();
        let negates = self.matcher.terms().iter().any(|term| term.is_negated);
        let is_in_roster =
            |name: &str| name == "id" || hosts.iter().any(|host| host.grains.contains_key(name));
        let from_hosts = Vec::from_iter(asked.iter().filter_map(|subject| match *subject {
            Subject::Grain(name) if negates && !is_in_roster(name) => Some(name),
            _ => None,
        }));
        let mut matched = Vec::new();
        for host in hosts {
            let cached = (!asked.is_empty()).then(|| facts.grains(&host)).flatten();
            // Or else `not G@os:Debian` would take in every host that we know nothing of.
            if from_hosts
                .iter()
                .any(|name| facts::lacks(cached.as_ref(), name))
            {
                continue;
            }
            let grains = facts::grains(&host, cached.unwrap_or_default());
            let pillar = match asked.contains(&Subject::Pillar) {
                false => Dict::new(),
                true => facts.pillar(&host, &grains).map_err(|cause| {
                    let id = &host.id;
                    Diagnostic::error(format!(
                        "the target needs the pillar of {id}, which failed: {cause}"
                    ))
                })?,
            };
            if self.may_mean(&host, &grains, &pillar, &|_| false)? {
                matched.push(host);
            }
        }
        Ok(matched)
    }

    /// The hosts that it may mean, for all that their cached grains say.
    pub fn undecided(&self, hosts: &[Host], facts: &dyn Facts) -> Result<Vec<Host>> {
        let (asked, mut undecided) = (self.facts_asked(), Vec::new());
        for host in hosts.iter().filter(|_| !asked.is_empty()) {
            let cached = facts.grains(host);
            let is_unknown = |it: Subject<'_>| facts::is_unknown(it, host, cached.as_ref());
            if !asked.iter().copied().any(is_unknown) {
                continue;
            }
            let known = facts::grains(host, cached.iter().flatten().collect());
            let is_open = |it: Subject<'_>| matches!(it, Subject::Pillar) || is_unknown(it);
            if self.may_mean(host, &known, &Dict::new(), &is_open)? {
                undecided.push(host.clone());
            }
        }
        Ok(undecided)
    }

    fn facts_asked(&self) -> Vec<Subject<'_>> {
        let all = self.matcher.terms().into_iter().map(|term| term.subject);
        Vec::from_iter(
            all.filter(|it| matches!(it, Subject::Grain(_) | Subject::Pillar | Subject::Address)),
        )
    }

    fn may_mean(
        &self,
        host: &Host,
        grains: &Dict,
        pillar: &Dict,
        is_open: &dyn Fn(Subject<'_>) -> bool,
    ) -> Result<bool> {
        let listed = self.listed_by_id.get(&host.id).into_iter().flatten();
        let groups = Vec::from_iter(host.groups.iter().chain(listed).cloned());
        let host = Candidate {
            id: &host.id,
            groups: &groups,
            grains,
            pillar,
        };
        self.matcher
            .may_match(host, is_open)
            .map_err(Diagnostic::error)
    }
}
