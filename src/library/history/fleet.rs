//! The roster's hosts, each with how it stands.

use jiff::Timestamp;
use rsalt_value::{Dict, Value, dict};

use super::{Inquiry, shown_time, state_entry};
use crate::jobs::Store;
use crate::jobs::arguments::BadArgument;
use crate::jobs::history::{FindingKind, Standing, Status};
use crate::library::Refusal;
use crate::roster::Target;

pub struct FleetHost {
    pub id: String,
    pub standing: Standing,
}

impl Inquiry<'_> {
    /// By id.
    pub fn fleet(&self, target: &Target) -> Result<Vec<FleetHost>, Refusal> {
        let mut known = self.store.standings()?;
        let hosts = (self.visible)(self.targeted(target)?).into_iter();
        let mut hosts = Vec::from_iter(hosts.map(|host| FleetHost {
            standing: known.remove(&host.id).unwrap_or_default(),
            id: host.id,
        }));
        hosts.sort_by(|one, other| one.id.cmp(&other.id));
        Ok(hosts)
    }

    /// By the arguments `status` and `sort`.
    pub fn pick_and_sort(&self, hosts: &mut Vec<FleetHost>) -> Result<(), BadArgument> {
        let named = |name: &String| {
            let found = Status::ALL.into_iter().find(|it| it.as_str() == name);
            let all = Status::ALL.map(Status::as_str).join(", ");
            found.ok_or_else(|| BadArgument(format!("`{name}` is not a status; there are {all}")))
        };
        let wanted = self.arguments.texts("status");
        let wanted: Vec<_> = wanted.iter().map(named).collect::<Result<_, _>>()?;
        hosts.retain(|host| wanted.is_empty() || wanted.contains(&host.standing.status()));
        match self.arguments.text("sort").as_deref() {
            None | Some("status") => hosts.sort_by_key(|host| host.standing.status()),
            Some("age") => hosts.sort_by_key(|host| host.standing.as_of().map(|it| it.time)),
            Some("host") => {}
            Some(_) => return Err(BadArgument("sort must be status, host or age".into())),
        }
        Ok(())
    }

    pub fn offset(&self) -> Result<usize, BadArgument> {
        Ok(self.count("offset")?.unwrap_or(0))
    }
}

pub fn counts(hosts: &[FleetHost]) -> Dict {
    let count = |status| (hosts.iter().filter(|host| host.standing.status() == status)).count();
    Dict::from_iter(Status::ALL.map(|status| (status.as_str(), count(status))))
}

impl FleetHost {
    /// It names up to `most` states of each kind.
    pub fn entry(&self, store: &Store, most: usize) -> Result<Dict, Refusal> {
        let standing = &self.standing;
        let seen = standing.as_of();
        let time = seen.and_then(|seen| Timestamp::from_microsecond(seen.time).ok());
        let entry = dict! {
            "host" => &self.id,
            "status" => standing.status().as_str(),
            "as_of" => time.map(shown_time),
            "age_seconds" => time.map(|time| Timestamp::now().duration_since(time).as_secs().max(0)),
            "jid" => seen.map(|seen| &seen.jid),
            "scope" => standing.check.as_ref().map(|check| &check.scope),
            "why" => standing.why(),
        };
        let counts = FindingKind::ALL.map(|kind| (kind.as_str(), standing.count(kind)));
        let findings = match counts.iter().any(|(_, count)| *count > 0) {
            true => store.findings(&self.id)?,
            false => Vec::new(),
        };
        for kind in FindingKind::ALL {
            let states = findings.iter().filter(|it| it.kind == kind).take(most);
            let states = Value::from_iter(states.map(|it| state_entry(&it.state)));
            entry.insert(kind.as_str(), states);
        }
        entry.insert("counts", Dict::from_iter(counts));
        Ok(entry)
    }
}
