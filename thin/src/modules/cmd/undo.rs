//! The `undo` argument of a command's state.

use std::collections::BTreeSet;
use std::fmt;

use parking_lot::Mutex;
use rsalt_secrets::MASK;
use rsalt_value::json;
use serde::{Deserialize, Serialize};

use super::{Line, Options};
use crate::define::named;
use crate::host::resource::{COMMAND, Restorable};
use crate::prelude::*;

/// Shorter values would mask common words, and are no secrets.
const SHORTEST_SECRET: usize = 4;

/// The commands of this process that have run. The host cannot be asked that.
static HAVE_RUN: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

#[derive(Serialize, Deserialize)]
pub struct UndoCommand {
    id: u64,
    line: String,
    /// The arguments of [`Options`], as JSON.
    setting: String,
}

impl UndoCommand {
    pub fn new(host: &Host, options: &Options, line: &str) -> Result<Self> {
        Ok(Self {
            id: rand::random(),
            line: line.to_owned(),
            setting: json::dump(&options.setting(host).into())?,
        })
    }

    /// Runs a state's command. One that failed may have done a part of its work, so only one that
    /// did not start, or says that it changed nothing, has nothing to take back.
    pub fn covering(
        &self,
        changer: &Changer,
        run: impl FnOnce() -> Result<Report>,
    ) -> Result<Report> {
        changer.tracked(self, || {
            let report = run()?;
            if !report.changes.is_empty() || report.result != Some(true) {
                HAVE_RUN.lock().insert(self.id);
            }
            Ok(report)
        })
    }
}

/// The line may hold a secret.
impl fmt::Display for UndoCommand {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a command")
    }
}

impl Restorable for UndoCommand {
    const KIND: &'static str = COMMAND;
    const COVERS_RESTORE: bool = false;
    type State = bool;

    fn read(&self, _: &Host) -> Result<bool> {
        Ok(HAVE_RUN.lock().contains(&self.id))
    }

    fn restore(&self, changer: &Changer, _: &bool, _: Option<&bool>) -> Result<Vec<String>> {
        let setting = Dict::from_value(json::parse(&self.setting)?)?;
        let line = Line::Text(self.line.clone());
        let finished = Options::bind(named(&setting))?.run(changer, &line, true)?;
        if finished.timed_out {
            bail!("The undo command timed out");
        }
        let Some(status) = finished.retcode.filter(|status| *status != 0) else {
            return Ok(Vec::new());
        };
        // This job was not told the secrets of the one that it undoes.
        let mut said = finished.stdout;
        for value in setting.get_dict("env").unwrap_or_default().values() {
            if value.to_string().len() >= SHORTEST_SECRET {
                said = said.replace(&value.to_string(), MASK);
            }
        }
        changer.link().mask_pillar_in(&said);
        bail!("The undo command failed with status {status}: {said}")
    }

    fn fate(&self, _: &bool, _: Option<&bool>) -> String {
        "taken back by its `undo` command".to_owned()
    }

    fn moved(&self, _: &Host, _: &bool, _: &bool, _: &bool) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
