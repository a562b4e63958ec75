//! Takes back the install of new Python packages. Nothing tells where an earlier version came
//! from, and another index may have a stranger's package of that name, so none is fetched.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Pip;
use crate::host::resource::Restorable;
use crate::prelude::*;

#[derive(Serialize, Deserialize)]
pub struct PythonPackages {
    program: PathBuf,
    user: Option<String>,
    variables: BTreeMap<String, String>,
}

impl PythonPackages {
    pub(super) fn of(pip: &Pip) -> Self {
        let variables = pip.variables.iter();
        Self {
            program: pip.program.clone(),
            user: pip.user.clone().or(pip.host.runas().map(str::to_owned)),
            variables: (variables.map(|(name, it)| (name.to_string(), it.to_string()))).collect(),
        }
    }

    fn pip(&self, host: &Host) -> Pip {
        Pip {
            host: host.clone(),
            program: self.program.clone(),
            user: self.user.clone(),
            cwd: None,
            variables: self.variables.iter().collect(),
        }
    }
}

impl fmt::Display for PythonPackages {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the packages of {}", self.program.display())
    }
}

impl Restorable for PythonPackages {
    const KIND: &'static str = "python-packages";
    type State = BTreeMap<String, String>;

    fn read(&self, host: &Host) -> Result<Self::State> {
        self.pip(host).installed(None)
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        after: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        let now = self.read(changer)?;
        let replaced = before
            .iter()
            .filter(|(name, it)| now.get(*name) != Some(it));
        let replaced = Vec::from_iter(replaced.map(|(name, it)| format!("{name}=={it}")));
        if now == *before {
            return Ok(Vec::new());
        } else if !replaced.is_empty() {
            let replaced = replaced.join(" ");
            return Ok(vec![format!("To restore {self}, install {replaced}")]);
        } else if after != Some(&now) {
            return Ok(vec![format!("Later ones may need them, so {self} stay")]);
        }
        let new = Vec::from_iter(now.into_keys().filter(|name| !before.contains_key(name)));
        (self.pip(changer).uninstall(changer, &new, &[])?).or_complaint()?;
        Ok(Vec::new())
    }
}
