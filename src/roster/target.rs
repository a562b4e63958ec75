//! A target as it was given, and the kinds that go by ids alone.

use std::collections::HashSet;

use indexmap::IndexSet;
use rsalt_diagnostic::Diagnostic;

use super::{Facts, Result, Selector, range};
use crate::model::{Config, Host, TargetKind};

#[derive(Clone, Debug)]
pub struct Target {
    pub kind: TargetKind,
    pub expression: String,
    /// What stands between the keys of a grain or pillar target.
    pub delimiter: String,
}

type IdTest<'a> = Box<dyn Fn(&str) -> bool + 'a>;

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
            return Selector::new(self, config, &hosts)?.matching(hosts, facts);
        };
        hosts.retain(|host| is_named(&host.id));
        Ok(self.in_order(hosts))
    }

    /// A list's hosts are in the order in which it names them.
    pub(super) fn in_order(&self, mut hosts: Vec<Host>) -> Vec<Host> {
        if self.kind == TargetKind::List {
            let names = IndexSet::<_>::from_iter(self.words());
            hosts.sort_by_cached_key(|host| names.get_index_of(host.id.as_str()));
        }
        hosts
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
    pub fn by_id(&self, config: &Config) -> Result<Option<IdTest<'_>>> {
        let among = |ids: HashSet<String>| Box::new(move |id: &str| ids.contains(id)) as IdTest;
        Ok(Some(match self.kind {
            TargetKind::Glob => Box::new(|id| rsalt_pattern::glob(&self.expression, id)),
            TargetKind::Pcre => {
                let regex = rsalt_pattern::regex(&self.expression).map_err(Diagnostic::error)?;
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
}
