//! What a target asks about, and which hosts must be asked before it can be applied.

use indexmap::IndexSet;
use rsalt_sls::{Context, Diagnostic};
use rsalt_value::{Dict, Value, dict};

use super::target::{GROUPS_GRAIN, grains, nodegroups};
use super::{Facts, Result, Target, TargetKind, UNKNOWN_GRAINS};
use crate::config::as_texts;
use crate::model::{Config, Host};

/// With more terms of unknown truth than this, a host is asked without trying their combinations.
const MOST_GUESSES: usize = 6;
const ALWAYS: &str = "*";
const NEVER: &str = "E@^$";

#[derive(Default)]
pub(super) struct Needs {
    /// Each with its word, in a compound expression.
    terms: Vec<(String, Fact)>,
    pub negates: bool,
}

enum Fact {
    Grain(String),
    Pillar,
    Address,
}

impl Needs {
    pub fn of(target: &Target, nodegroups: &Dict) -> Self {
        let Target {
            kind,
            expression,
            delimiter,
        } = target;
        let mut needs = Self::default();
        let mut words = IndexSet::new();
        let whole = match kind {
            TargetKind::Grain | TargetKind::GrainPcre => Fact::grain(expression, delimiter),
            TargetKind::Pillar | TargetKind::PillarPcre => Some(Fact::Pillar),
            TargetKind::Ipcidr => Some(Fact::Address),
            TargetKind::Nodegroup => {
                words.insert(format!("N@{expression}"));
                None
            }
            _ => {
                words.extend(expression.split_whitespace().map(str::to_owned));
                None
            }
        };
        needs.terms.extend(whole.map(|fact| (String::new(), fact)));
        let mut next = 0;
        while let Some(word) = words.get_index(next).cloned() {
            next += 1;
            needs.negates |= word == "not";
            let (prefix, rest) = word.split_once('@').unwrap_or_default();
            let fact = match prefix.split_at_checked(1) {
                Some(("G" | "P", "")) => Fact::grain(rest, ":"),
                Some(("G" | "P", delimiter)) => Fact::grain(rest, delimiter),
                Some(("I" | "J", _)) => Some(Fact::Pillar),
                Some(("S", "")) => Some(Fact::Address),
                Some(("N", "")) => {
                    words.extend(nodegroups.get(rest).iter().flat_map(words_of));
                    None
                }
                _ => None,
            };
            needs.terms.extend(fact.map(|fact| (word.clone(), fact)));
        }
        needs
    }

    pub fn grains(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().filter_map(|(_, fact)| match fact {
            Fact::Grain(name) => Some(name.as_str()),
            Fact::Pillar | Fact::Address => None,
        })
    }

    pub fn reads_grains(&self) -> bool {
        !self.terms.is_empty()
    }

    pub fn reads_pillar(&self) -> bool {
        self.terms.iter().any(|term| matches!(term.1, Fact::Pillar))
    }
}

impl Fact {
    fn grain(expression: &str, delimiter: &str) -> Option<Self> {
        let name = expression.split(delimiter).next()?;
        (name != GROUPS_GRAIN).then(|| Self::Grain(name.to_owned()))
    }

    fn is_unknown(&self, host: &Host, cached: Option<&Dict>) -> bool {
        match self {
            Self::Grain(name) => {
                name != "id" && !host.grains.contains_key(name) && lacks(cached, name)
            }
            // The pillar's top file and templates may go by any grain.
            Self::Pillar => cached.is_none(),
            Self::Address => {
                host.host.parse::<std::net::IpAddr>().is_err() && lacks(cached, "ipv4")
            }
        }
    }
}

/// Whether the cache cannot say what a grain is, or that the host has none of that name.
pub(super) fn lacks(cached: Option<&Dict>, name: &str) -> bool {
    cached.is_none_or(|grains| {
        let unknown = grains.get_list(UNKNOWN_GRAINS);
        unknown.is_some_and(|names| names.contains(&Value::from(name)))
    })
}

pub(super) fn words_of(definition: &Value) -> Vec<String> {
    match definition.as_str() {
        Some(text) => text.split_whitespace().map(str::to_owned).collect(),
        None => as_texts(definition).unwrap_or_default(),
    }
}

impl Target {
    /// The hosts that it may mean, for all that their cached grains say.
    pub fn undecided(
        &self,
        config: &Config,
        hosts: &[Host],
        facts: &dyn Facts,
    ) -> Result<Vec<Host>> {
        if self.goes_by_id() {
            return Ok(Vec::new());
        }
        let mut hosts = hosts.to_vec();
        let groups = nodegroups(config, &mut hosts);
        let needs = Needs::of(self, &groups);
        if !needs.reads_grains() {
            return Ok(Vec::new());
        }
        let is_compound = matches!(self.kind, TargetKind::Compound | TargetKind::Nodegroup);
        if !is_compound {
            // A malformed target is refused before any host is asked.
            self.matcher(&Context::default())?;
        }
        let mut undecided = Vec::new();
        for host in hosts {
            let cached = facts.grains(&host);
            let is_unknown = |fact: &Fact| fact.is_unknown(&host, cached.as_ref());
            if !needs.terms.iter().any(|(_, fact)| is_unknown(fact)) {
                continue;
            }
            let open = needs.terms.iter();
            let open = open.filter(|(_, fact)| matches!(fact, Fact::Pillar) || is_unknown(fact));
            let open = Vec::from_iter(open.map(|(word, _)| word.as_str()));
            let known = grains(&host, cached.unwrap_or_default());
            if !is_compound || self.may_match(&host.id, &known, &groups, &open)? {
                undecided.push(host);
            }
        }
        Ok(undecided)
    }

    /// Whether any truth of the `open` words makes the expression true.
    fn may_match(&self, id: &str, grains: &Dict, groups: &Dict, open: &[&str]) -> Result<bool> {
        if open.len() > MOST_GUESSES {
            return Ok(true);
        }
        for truths in 0..1_u32 << open.len() {
            let guess = |word: String| match open.iter().position(|it| *it == word) {
                Some(place) if truths & (1 << place) != 0 => ALWAYS.to_owned(),
                Some(_) => NEVER.to_owned(),
                None => word,
            };
            let guessed = |words: &Value| Vec::from_iter(words_of(words).into_iter().map(guess));
            let groups =
                Dict::from_iter(groups.iter().map(|(name, words)| (name, guessed(&words))));
            let expression = match self.kind {
                TargetKind::Compound => guessed(&self.expression.as_str().into()).join(" "),
                _ => self.expression.clone(),
            };
            let context = Context {
                id: id.to_owned(),
                grains: grains.clone(),
                opts: dict! {"nodegroups" => groups},
                ..Context::default()
            };
            let matcher = Self::new(self.kind, expression).matcher(&context)?;
            if matcher.matches(&context, id).map_err(Diagnostic::error)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
