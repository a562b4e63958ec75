//! Target expressions.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use rsalt_sls::functions::matching;
use rsalt_sls::{Context, Diagnostic, pattern};
use rsalt_value::{Dict, Value, dict};

use super::needs::{Needs, lacks};
use super::{Result, range};
use crate::config::as_texts;
use crate::model::{Config, Host};

/// The grain through which a compound expression sees a host's groups.
pub(super) const GROUPS_GRAIN: &str = "__groups";

/// Among cached grains, the list of those that a host has, but has never sent.
pub const UNKNOWN_GRAINS: &str = "__unknown";

#[derive(Clone, Debug)]
pub struct Target {
    pub kind: TargetKind,
    pub expression: String,
    /// What stands between the keys of a grain or pillar target.
    pub delimiter: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Glob,
    Pcre,
    List,
    Range,
    Nodegroup,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    Ipcidr,
    Compound,
}

/// What is known of hosts without asking them.
pub trait Facts {
    /// The grains that the host last sent.
    fn grains(&self, host: &Host) -> Option<Dict>;
    fn pillar(&self, host: &Host, grains: &Dict) -> Result<Dict, String>;
}

type IdTest<'a> = Box<dyn Fn(&str) -> bool + 'a>;

impl TargetKind {
    /// Salt's names for them, as in `tgt_type`.
    const NAMES: [(&str, Self); 11] = [
        ("glob", Self::Glob),
        ("pcre", Self::Pcre),
        ("list", Self::List),
        ("range", Self::Range),
        ("nodegroup", Self::Nodegroup),
        ("grain", Self::Grain),
        ("grain_pcre", Self::GrainPcre),
        ("pillar", Self::Pillar),
        ("pillar_pcre", Self::PillarPcre),
        ("ipcidr", Self::Ipcidr),
        ("compound", Self::Compound),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES
            .iter()
            .find(|row| row.0 == name)
            .map(|row| row.1)
    }

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

impl Target {
    pub fn new(kind: TargetKind, expression: impl Into<String>) -> Self {
        Self {
            kind,
            expression: expression.into(),
            delimiter: ":".to_owned(),
        }
    }

    pub fn list(ids: &[String]) -> Self {
        // Without a comma, the spaces in one id would part it.
        let lone = matches!(ids, [id] if id.contains(char::is_whitespace));
        Self::new(
            TargetKind::List,
            ids.join(",") + if lone { "," } else { "" },
        )
    }

    /// Those of these hosts that it means. It is never taken for an address.
    pub fn among(
        &self,
        config: &Config,
        mut hosts: Vec<Host>,
        facts: &dyn Facts,
    ) -> Result<Vec<Host>> {
        let Some(is_named) = self.by_id(config)? else {
            return self.by_facts(config, hosts, facts);
        };
        hosts.retain(|host| is_named(&host.id));
        Ok(hosts)
    }

    /// The items of a list: parted by commas if it has any, and else by spaces.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        let has_commas = self.expression.contains(',');
        let is_gap = move |letter: char| {
            if has_commas {
                letter == ','
            } else {
                letter.is_whitespace()
            }
        };
        self.expression
            .split(is_gap)
            .map(str::trim)
            .filter(|word| !word.is_empty())
    }

    /// A test of ids, for the kinds of target that need nothing else.
    pub(super) fn by_id(&self, config: &Config) -> Result<Option<IdTest<'_>>> {
        let among = |ids: HashSet<String>| Box::new(move |id: &str| ids.contains(id)) as IdTest;
        Ok(Some(match self.kind {
            TargetKind::Glob => Box::new(|id| pattern::glob(&self.expression, id)),
            TargetKind::Pcre => {
                let regex = pattern::regex(&self.expression).map_err(Diagnostic::error)?;
                Box::new(move |id| regex.matches_start(id) == Ok(true))
            }
            TargetKind::List => among(self.words().map(str::to_owned).collect()),
            TargetKind::Range => among(
                range::expand(config, &self.expression)?
                    .into_iter()
                    .collect(),
            ),
            _ => return Ok(None),
        }))
    }

    pub fn goes_by_id(&self) -> bool {
        use TargetKind::{Glob, List, Pcre, Range};
        matches!(self.kind, Glob | Pcre | List | Range)
    }

    pub(super) fn by_facts(
        &self,
        config: &Config,
        mut hosts: Vec<Host>,
        facts: &dyn Facts,
    ) -> Result<Vec<Host>> {
        let nodegroups = nodegroups(config, &mut hosts);
        if self.kind == TargetKind::Nodegroup && !nodegroups.contains_key(&self.expression) {
            let names = nodegroups
                .keys()
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>();
            let fault = Diagnostic::error(format!("there is no node group `{}`", self.expression));
            return Err(fault.suggest(&self.expression, names));
        }
        let needs = Needs::of(self, &nodegroups);
        let is_in_roster =
            |name: &str| name == "id" || hosts.iter().any(|host| host.grains.contains_key(name));
        let from_hosts = Vec::from_iter(needs.grains().filter(|name| !is_in_roster(name)));
        let base = Context {
            opts: dict! {"nodegroups" => nodegroups},
            ..Context::default()
        };

        let matcher = self.matcher(&base)?;
        let mut matched = Vec::new();
        for host in hosts {
            let cached = needs.reads_grains().then(|| facts.grains(&host)).flatten();
            // Or else `not G@os:Debian` would take in every host that we know nothing of.
            if needs.negates && from_hosts.iter().any(|name| lacks(cached.as_ref(), name)) {
                continue;
            }
            let grains = grains(&host, cached.unwrap_or_default());
            let mut context = Context {
                id: host.id.clone(),
                grains,
                ..base.clone()
            };
            if needs.reads_pillar() {
                context.pillar = facts.pillar(&host, &context.grains).map_err(|cause| {
                    Diagnostic::error(format!(
                        "the target needs the pillar of {}, which failed: {cause}",
                        host.id
                    ))
                })?;
            }
            if matcher
                .matches(&context, &host.id)
                .map_err(Diagnostic::error)?
            {
                matched.push(host);
            }
        }
        Ok(matched)
    }

    pub(super) fn matcher(&self, context: &Context) -> Result<matching::Matcher> {
        use TargetKind::{Grain, GrainPcre, Pillar, PillarPcre};
        let (kind, delimiter) = (self.kind.as_str(), &self.delimiter);
        let is_keyed = matches!(self.kind, Grain | GrainPcre | Pillar | PillarPcre);
        if is_keyed && !self.expression.contains(delimiter) {
            let message = format!("a {kind} target is `KEY{delimiter}VALUE`");
            return Err(Diagnostic::error(message));
        }
        matching::Matcher::new(&context.opts, kind, &self.expression, delimiter)
            .map_err(Diagnostic::error)
    }
}

/// The ids in each of `ssh_list_nodegroups`.
pub(super) fn listed_groups(config: &Config) -> IndexMap<String, Vec<String>> {
    let group = |(name, ids): (Value, Value)| {
        let texts = as_texts(&ids).unwrap_or_default();
        let ids = texts.iter().flat_map(|ids| ids.split(',')).map(str::trim);
        let ids = ids.filter(|id| !id.is_empty()).map(str::to_owned);
        (name.to_string(), Vec::from_iter(ids))
    };
    let groups = config.master.get_dict("ssh_list_nodegroups");
    groups.unwrap_or_default().into_iter().map(group).collect()
}

/// Every node group as a compound expression. Those that are lists of names join the hosts' groups.
pub(super) fn nodegroups(config: &Config, hosts: &mut [Host]) -> Dict {
    let mut listed: HashMap<String, Vec<String>> = HashMap::new();
    let mut names = IndexSet::new();
    for (name, ids) in listed_groups(config) {
        for id in ids {
            listed.entry(id).or_default().push(name.clone());
        }
        names.insert(name);
    }
    for host in hosts {
        host.groups
            .extend(listed.remove(&host.id).unwrap_or_default());
        names.extend(host.groups.iter().cloned());
    }
    let groups = config.nodegroups.shallow_copy();
    for name in names {
        let word = format!("G@{GROUPS_GRAIN}:{}", hex::encode(&name));
        groups.insert(name, word);
    }
    groups
}

/// A host's cached grains, under what the roster says of it.
pub(super) fn grains(host: &Host, grains: Dict) -> Dict {
    grains.update(&host.grains);
    grains.insert("id", host.id.as_str());
    // In hex, a name is safe from the matcher's globs and its blindness to letter case.
    grains.insert(
        GROUPS_GRAIN,
        host.groups.iter().map(hex::encode).collect::<Value>(),
    );
    if let Ok(address) = host.host.parse::<std::net::IpAddr>() {
        let name = if address.is_ipv4() { "ipv4" } else { "ipv6" };
        let known = grains.get_list(name).into_iter().flatten();
        grains.insert(
            name,
            known.chain([host.host.as_str().into()]).collect::<Value>(),
        );
    }
    grains
}
