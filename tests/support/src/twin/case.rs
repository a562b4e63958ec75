//! A case file, and the steps that it asks for.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::compare::Difference;
use crate::{Kind, Salt, paths};

/// The keys that do not change what Salt answers.
const COMMENTARY: [&str; 3] = ["about", "mask", "differences"];

/// `docs/testing.md` describes each key.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub about: String,
    pub host: Kind,
    pub layers: Vec<String>,
    pub salt: Salt,
    pub bundle: bool,
    pub roster: Map<String, Value>,
    pub master: String,
    pub setup: String,
    pub site: Option<String>,
    pub files: BTreeMap<String, String>,
    pub prepare: Option<String>,
    pub pillar: Option<Value>,
    pub pillar_files: BTreeMap<String, String>,
    pub sls: Option<String>,
    pub args: Vec<String>,
    pub steps: Option<Vec<Stage>>,
    pub drift: Option<String>,
    pub calls: Vec<String>,
    pub probe: Option<String>,
    pub mask: Vec<String>,
    pub differences: Vec<Difference>,
    /// A digest of all that Salt's answers depend on, which tells when a recording is stale.
    #[serde(skip)]
    pub digest: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Dry,
    First,
    Second,
    Drifted,
}

/// One run of the program.
pub struct Step {
    pub name: String,
    /// `None` for a call.
    pub stage: Option<Stage>,
    /// What follows the target on the command line.
    pub args: Vec<String>,
}

impl Case {
    pub fn load(path: &Path) -> Result<Self, String> {
        let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
        let data = rsalt_yaml::load(&text).map_err(|error| error.to_string())?;
        let mut data = serde_json::to_value(&data).map_err(|error| error.to_string())?;
        let mut case = Self::deserialize(&data).map_err(|error| error.to_string())?;
        if case.about.is_empty() {
            return Err("`about` must say what the case shows".to_owned());
        }
        if let Some(keys) = data.as_object_mut() {
            keys.retain(|key, _| !COMMENTARY.contains(&key.as_str()));
        }
        let mut digest = Sha256::new_with_prefix(data.to_string());
        if let Some(site) = &case.site {
            for file in files_under(&paths::repository().join(site)) {
                digest.update(fs::read(file).map_err(|error| error.to_string())?);
            }
        }
        case.digest = hex::encode(&digest.finalize()[..8]);
        Ok(case)
    }

    /// The state runs, then the calls.
    pub fn steps(&self) -> Result<Vec<Step>, String> {
        let mut steps: Vec<Step> = self
            .stages()
            .into_iter()
            .map(|at| self.state_run(at))
            .collect();
        for (index, call) in self.calls.iter().enumerate() {
            let args = shlex::split(call).ok_or_else(|| format!("unclosed quote in `{call}`"))?;
            steps.push(Step {
                name: format!("call {}: {call}", index + 1),
                stage: None,
                args,
            });
        }
        if steps.is_empty() {
            return Err("a case needs `sls`, `site` or `calls`".to_owned());
        }
        Ok(steps)
    }

    fn stages(&self) -> Vec<Stage> {
        if let Some(stages) = &self.steps {
            return stages.clone();
        }
        if self.sls.is_none() && self.site.is_none() {
            return Vec::new();
        }
        let drifted = self.drift.as_ref().map(|_| Stage::Drifted);
        [Stage::Dry, Stage::First, Stage::Second]
            .into_iter()
            .chain(drifted)
            .collect()
    }

    fn state_run(&self, stage: Stage) -> Step {
        let mut args = vec!["state.apply".to_owned()];
        args.extend(self.sls.as_ref().map(|_| "case".to_owned()));
        args.extend(self.args.iter().cloned());
        if stage == Stage::Dry {
            args.push("test=True".to_owned());
        }
        Step {
            name: format!("{stage:?}").to_lowercase(),
            stage: Some(stage),
            args,
        }
    }
}

/// Every file below a folder, sorted.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.path() {
            path if path.is_dir() => files.extend(files_under(&path)),
            path => files.push(path),
        }
    }
    files.sort();
    files
}
