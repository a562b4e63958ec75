//! Names in `/etc/hosts`.

use crate::modules::file::args::OptionalText;
use crate::modules::hosts::{Hosts, check_pair};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "host",
    &[
        state::<Absent>("absent"),
        state::<Only>("only"),
        state::<Present>("present"),
    ],
);

/// Makes sure that a name has these addresses.
#[derive(Arguments)]
#[args(strict)]
pub struct Present {
    name: String,
    #[arg(required)]
    ip: Vec<String>,
    comment: OptionalText,
    /// Take the name from every other address.
    clean: bool,
}

impl Present {
    /// Makes the changes in memory. Returns the report, and the comment for a dry run.
    fn edit(&self, hosts: &mut Hosts) -> (Report, String) {
        let name = &self.name;
        let (changes, mut warnings) = (Dict::new(), Vec::new());
        let (had, missing): (Vec<_>, Vec<_>) =
            self.ip.iter().partition(|address| hosts.has(address, name));
        let mut done: Vec<String> = had
            .iter()
            .map(|address| format!("Host {name} ({address}) already present"))
            .collect();
        let mut pending = done.clone();
        let mut note = |kind: &str, address: &str, value: &str, real: String, dry: String| {
            let by_address = changes.get_dict(kind).unwrap_or_default();
            by_address.insert(address, list![value]);
            changes.insert(kind, by_address);
            done.push(real);
            pending.push(dry);
        };
        for address in missing {
            hosts.put(address, name, false);
            note(
                "added",
                address,
                name,
                format!("Added host {name} ({address})"),
                format!("Host {name} ({address}) would be added"),
            );
        }
        for address in &self.ip {
            if let Some(text) = self.comment.get()
                && hosts.set_comment(address, text)
            {
                note(
                    "comment_added",
                    address,
                    text,
                    format!("Set comment for host {address} ({text})"),
                    format!("Comment for {address} ({text}) would be added"),
                );
            }
        }
        let others = hosts
            .entries_with(name)
            .filter(|entry| entry.names.contains(name) && !self.ip.contains(&entry.address));
        for address in others
            .map(|entry| entry.address)
            .collect::<indexmap::IndexSet<_>>()
        {
            if self.clean {
                hosts.remove(&address, name);
                note(
                    "removed",
                    &address,
                    name,
                    format!("Removed host {name} ({address})"),
                    format!("Host {name} ({address}) would be removed"),
                );
            } else {
                warnings.push(format!("Host {name} present for IP address {address}. Set 'clean' to True to remove it, or add {address} to 'ip'."));
            }
        }
        (
            Report {
                warnings,
                ..Report::new(done.join("\n"), changes)
            },
            pending.join("\n"),
        )
    }
}

impl State for Present {
    type Plan = (Hosts, Report);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        self.ip
            .iter()
            .try_for_each(|address| check_pair(address, &self.name))?;
        let mut hosts = Hosts::open(run)?;
        let (report, comment) = self.edit(&mut hosts);
        Ok(if report.changes.is_empty() {
            Check::Done(report)
        } else {
            Check::Needs {
                plan: (hosts, report.clone()),
                preview: Report {
                    result: None,
                    comment,
                    ..report
                },
            }
        })
    }

    fn apply(&self, (hosts, report): Self::Plan, host: &Changer) -> Result<Report> {
        hosts.write(host).map(|()| report)
    }
}

/// Makes sure that a name does not have these addresses.
#[derive(Arguments)]
#[args(strict)]
pub struct Absent {
    name: String,
    #[arg(required)]
    ip: Vec<String>,
}

impl Absent {
    fn comment(&self, hosts: &Hosts, if_listed: impl Fn(&str) -> String) -> String {
        let lines = self.ip.iter().map(|address| {
            let pair = format!("{} ({address})", self.name);
            if hosts.has(address, &self.name) {
                if_listed(&pair)
            } else {
                format!("Host {pair} already absent")
            }
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

impl State for Absent {
    type Plan = (Hosts, Report);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let mut hosts = Hosts::open(run)?;
        let pending = self.comment(&hosts, |pair| format!("Host {pair} needs to be removed"));
        if !self.ip.iter().any(|address| hosts.has(address, &self.name)) {
            return Ok(Check::satisfied(pending));
        }
        let done = self.comment(&hosts, |pair| format!("Removed host {pair}"));
        for address in &self.ip {
            hosts.remove(address, &self.name);
        }
        let report = Report::new(done, dict! { "host" => &self.name });
        Ok(Check::needs((hosts, report), pending, Dict::new()))
    }

    fn apply(&self, (hosts, report): Self::Plan, host: &Changer) -> Result<Report> {
        hosts.write(host).map(|()| report)
    }
}

/// Makes sure that an address has these names and no others.
#[derive(Arguments)]
#[args(strict)]
pub struct Only {
    /// The address.
    name: String,
    #[arg(required)]
    hostnames: Vec<String>,
}

impl State for Only {
    type Plan = (Hosts, Report);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let address = &self.name;
        let mut hosts = Hosts::open(run)?;
        let old = hosts.names(address).join(" ");
        let new = self
            .hostnames
            .join(" ")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        check_pair(address, &new)?;
        if old == new {
            return Ok(Check::satisfied(format!(
                r#"IP address {address} already set to "{new}""#
            )));
        }
        let comment = format!(r#"Would change {address} from "{old}" to "{new}""#);
        hosts.put(address, &new, true);
        let report = Report::new(
            format!(r#"successfully changed {address} from "{old}" to "{new}""#),
            dict! { address => dict! { "old" => old, "new" => new } },
        );
        Ok(Check::needs((hosts, report), comment, Dict::new()))
    }

    fn apply(&self, (hosts, report): Self::Plan, host: &Changer) -> Result<Report> {
        hosts.write(host).map(|()| report)
    }
}
