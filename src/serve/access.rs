//! Which host may have which `salt://` file.
//!
//! ```yaml
//! file_access:
//!   'certs/web/*': 'web*'
//!   'keys/deploy': ['ci1', 'app*']
//! ```
//!
//! A path that fits a pattern is served only to the ids that fit one of its globs. Grains play no
//! part, since a host can claim any.

use rsalt_pattern::glob;
use rsalt_tree::Address;
use rsalt_value::Value;

use super::ServeError;
use crate::model::Config;

pub struct Rules(Vec<Rule>);

struct Rule {
    paths: String,
    ids: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// No rule speaks of the path.
    Open,
    Granted,
    Denied,
}

/// For each rule, whether it names a host. Hosts with equal grants see the same files.
pub type Grants = Vec<bool>;

impl Rules {
    pub fn of(config: &Config) -> Result<Self, ServeError> {
        let malformed = || {
            ServeError::Config("file_access in the master config must map each path pattern to a glob of host ids, or to a list of them".to_owned())
        };
        let Some(setting) = config.settings.file_access.clone() else {
            return Ok(Self(Vec::new()));
        };
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let rule = |(paths, ids): (Value, Value)| {
            let ids = ids
                .as_list()
                .map_or_else(|| vec![ids.clone()], |list| list.to_vec());
            let paths = Address::without_scheme(&text(&paths)?)
                .trim_matches('/')
                .to_owned();
            Some(Rule {
                paths,
                ids: ids.iter().map(text).collect::<Option<_>>()?,
            })
        };
        let entries = setting.as_dict().ok_or_else(malformed)?.entries();
        entries
            .into_iter()
            .map(rule)
            .collect::<Option<_>>()
            .map(Self)
            .ok_or_else(malformed)
    }

    pub fn grants(&self, id: &str) -> Grants {
        self.0
            .iter()
            .map(|rule| rule.ids.iter().any(|pattern| glob(pattern, id)))
            .collect()
    }

    pub fn access(&self, grants: &Grants, path: &str) -> Access {
        // A rule for a folder covers what is in it.
        let covers = |rule: &Rule| {
            let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            folders.chain([path]).any(|part| glob(&rule.paths, part))
        };
        let verdicts = self.0.iter().zip(grants).filter(|(rule, _)| covers(rule));
        match verdicts.map(|(_, granted)| *granted).max() {
            None => Access::Open,
            Some(true) => Access::Granted,
            Some(false) => Access::Denied,
        }
    }
}
