//! The questions that history answers, for `rsalt-run` and the API. All of this blocks.

mod changes;
mod fleet;

use jiff::Timestamp;
use rsalt_value::{Dict, Value, dict};

pub use self::changes::{change_entry, job_entry};
pub use self::fleet::{FleetHost, counts};
use super::manage;
use super::{Controller, Refusal};
use crate::jobs::Store;
use crate::jobs::arguments::{Arguments, BadArgument};
use crate::jobs::history::Subject;
use crate::model::{Host, JobSpec};
use crate::roster::Target;

pub type HistoryQuery = fn(&Inquiry) -> Result<Value, Refusal>;

pub struct Inquiry<'a> {
    pub controller: &'a Controller,
    pub store: &'a Store,
    pub arguments: &'a Arguments,
    /// Set for an asker who may see only the jobs of this owner.
    pub owner: Option<String>,
    /// Whether the asker started a job.
    pub is_own: &'a dyn Fn(&JobSpec) -> bool,
    /// Keeps those of the roster's hosts whose standing the asker may know.
    pub visible: &'a dyn Fn(Vec<Host>) -> Vec<Host>,
}

impl Inquiry<'_> {
    /// No host is asked, so a target by grains goes by the cached ones.
    fn targeted(&self, target: &Target) -> Result<Vec<Host>, Refusal> {
        let (controller, all) = (self.controller, self.controller.hosts_in(None)?);
        let found = target.among(&controller.config, all, &controller.records());
        found.map_err(Refusal::Job)
    }

    fn count(&self, name: &str) -> Result<Option<usize>, BadArgument> {
        let wrong = || BadArgument(format!("{name} must be a whole number, 0 or more"));
        let given = self.arguments.text(name);
        given.map(|it| it.parse().map_err(|_| wrong())).transpose()
    }

    pub fn limit(&self, usual: usize, most: usize) -> Result<usize, BadArgument> {
        match self.count("limit")?.unwrap_or(usual) {
            limit if (1..=most).contains(&limit) => Ok(limit),
            _ => Err(BadArgument(format!("limit must be from 1 to {most}"))),
        }
    }
}

impl From<BadArgument> for Refusal {
    fn from(error: BadArgument) -> Self {
        Self::job(error.0)
    }
}

fn state_entry(state: &Subject) -> Dict {
    dict! {"function" => &state.function, "id" => state.id.as_ref(), "name" => &state.name, "sls" => state.sls.as_ref()}
}

fn shown_time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub fn changes(asked: &Inquiry) -> Result<Value, Refusal> {
    let target = manage::target(asked.arguments)?;
    let page = asked.changes(&target, 100_000)?;
    if page.changes.is_empty() {
        asked.check_is_known(&target)?;
    }
    let whole = |change| {
        let entry = change_entry(change);
        entry.insert("job", job_entry(change));
        entry.insert("diff", asked.store.diff(change.id)?);
        Ok::<_, Refusal>(entry)
    };
    let all: Vec<_> = page.changes.iter().map(whole).collect::<Result<_, _>>()?;
    Ok(dict! {"changes" => all, "next" => page.next}.into())
}

pub fn status(asked: &Inquiry) -> Result<Value, Refusal> {
    let mut hosts = asked.fleet(&manage::target(asked.arguments)?)?;
    let counts = counts(&hosts);
    asked.pick_and_sort(&mut hosts)?;
    let entries = hosts.iter().map(|host| host.entry(asked.store, usize::MAX));
    let entries: Vec<_> = entries.collect::<Result<_, _>>()?;
    Ok(dict! {"counts" => counts, "hosts" => entries}.into())
}
