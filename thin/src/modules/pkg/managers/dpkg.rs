//! dpkg's database, read directly: a run that changes nothing starts no process for it.

use std::fs;

use crate::modules::pkg::Inventory;
use crate::prelude::*;

const STATUS: &str = "/var/lib/dpkg/status";

/// Changes that dpkg has not yet merged into the status file.
const JOURNAL: &str = "/var/lib/dpkg/updates";

pub fn inventory(host: &Host) -> Result<Inventory> {
    let unmerged = fs::read_dir(JOURNAL).is_ok_and(|mut entries| entries.next().is_some());
    let status = if unmerged {
        host.command("dpkg-query")
            .arg("--status")
            .output_limit(256 << 20)
            .read()?
    } else {
        let bytes = fs::read(STATUS).explain(|| format!("Cannot read {STATUS}"))?;
        String::from_utf8_lossy(&bytes).into_owned()
    };
    Ok(parse_status(&status))
}

/// The fields that matter of one package in dpkg's or apt's lists.
#[derive(Default)]
pub struct Record<'a> {
    pub package: &'a str,
    pub version: &'a str,
    architecture: &'a str,
    status: &'a str,
    provides: &'a str,
}

impl Record<'_> {
    /// The name, with the architecture if that is a foreign one.
    pub fn name(&self, native: &str) -> String {
        if native.is_empty() || ["", "all", native].contains(&self.architecture) {
            self.package.to_owned()
        } else {
            format!("{}:{}", self.package, self.architecture)
        }
    }
}

pub fn records(text: &str) -> Vec<Record<'_>> {
    let mut records: Vec<Record> = Vec::new();
    for line in text
        .lines()
        .filter(|line| line.starts_with(['P', 'V', 'A', 'S']))
    {
        match (line.split_once(": "), records.last_mut()) {
            (Some(("Package", package)), _) => records.push(Record {
                package,
                ..Record::default()
            }),
            (Some(("Version", value)), Some(record)) => record.version = value,
            (Some(("Architecture", value)), Some(record)) => record.architecture = value,
            (Some(("Status", value)), Some(record)) => record.status = value,
            (Some(("Provides", value)), Some(record)) => record.provides = value,
            _ => {}
        }
    }
    records
}

fn parse_status(text: &str) -> Inventory {
    let records = records(text);
    let dpkg = records.iter().find(|record| record.package == "dpkg");
    let native = dpkg.map_or("", |record| record.architecture);
    let mut inventory = Inventory {
        architecture: native.to_owned(),
        ..Inventory::default()
    };
    for record in &records {
        let mut words = record.status.split(' ');
        let (selection, state) = (words.next().unwrap_or_default(), words.nth(1));
        let name = record.name(native);
        let list = match state {
            Some("installed" | "triggers-pending" | "triggers-awaited") => {
                Some(&mut inventory.installed)
            }
            Some("config-files") => Some(&mut inventory.leftovers),
            Some("not-installed") | None => None,
            Some(_) => Some(&mut inventory.unfinished),
        };
        if let Some(list) = list {
            list.insert(name.clone(), vec![record.version.to_owned()]);
        }
        if inventory.installed.contains_key(&name) {
            // Such as `awk, editor (= 2)`.
            let provided = record.provides.split(',');
            for other in provided.filter_map(|it| it.split_whitespace().next()) {
                let providers = inventory.providers.entry(other.to_owned()).or_default();
                providers.push(name.clone());
            }
        }
        inventory.selections.insert(name, selection.to_owned());
    }
    inventory
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_finished_packages_are_installed() {
        let record = |name, status, architecture| {
            format!(
                "Package: {name}\nStatus: {status}\nArchitecture: {architecture}\nVersion: 1\nDescription: x\n Package: no\n\n"
            )
        };
        let inventory = parse_status(
            &[
                record("libc6", "install ok installed", "armhf"),
                record("dpkg", "hold ok installed", "arm64"),
                record("gone", "deinstall ok config-files", "all"),
                record("torn", "install reinstreq half-installed", "arm64"),
            ]
            .concat(),
        );
        assert_eq!(
            inventory.installed.keys().collect::<Vec<_>>(),
            ["dpkg", "libc6:armhf"]
        );
        assert!(
            inventory.leftovers.contains_key("gone") && inventory.unfinished.contains_key("torn")
        );
        assert_eq!(inventory.selections["dpkg"], "hold");
    }
}
