//! SUSE and openSUSE.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::rpm;
use crate::modules::pkg::inventory::collect;
use crate::modules::pkg::tool::ToolCommand;
use crate::modules::pkg::{Action, Inventory, Kind, Manager, Package, Scheme, Tool, Versions};
use crate::prelude::*;

const LOCKS: &str = "/etc/zypp/locks";

/// Exit codes that only inform: upgrades wait, a reboot or restart is due, a repository was skipped.
const INFORMATIVE: &[i32] = &[100, 101, 102, 103, 106];

const NOTHING_FOUND: i32 = 104;

pub struct Zypper;

fn zypper<'a>(tool: &'a Tool) -> ToolCommand<'a> {
    tool.line("zypper")
        .args(["--non-interactive", "--no-refresh", "--quiet"])
        .flag(tool.options.skip_verify, "--no-gpg-checks")
        .tolerating(INFORMATIVE)
}

fn from_repository(tool: &Tool, flag: &str) -> Vec<String> {
    tool.options
        .fromrepo
        .iter()
        .flat_map(|name| [flag.to_owned(), name.clone()])
        .collect()
}

fn unattended<'a>(tool: &'a Tool, verb: &str) -> ToolCommand<'a> {
    zypper(tool)
        .args([verb, "--auto-agree-with-licenses"])
        .flag(tool.options.no_recommends, "--no-recommends")
        .flag(tool.options.downloadonly, "--download-only")
}

fn installer<'a>(tool: &'a Tool, action: Action) -> ToolCommand<'a> {
    unattended(tool, "install")
        .flag(action == Action::Downgrade, "--oldpackage")
        .flag(action == Action::Reinstall, "--force")
}

/// The name and the version in each row of one of zypper's tables.
fn table(text: &str, version_heading: &str) -> Vec<(String, String)> {
    let mut rows = text
        .lines()
        .filter(|line| line.contains('|'))
        .map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let headings = rows.next().unwrap_or_default();
    let read = |row: Vec<&str>| {
        let cell = |heading| {
            row.get(headings.iter().position(|it| *it == heading)?)
                .copied()
        };
        let name = format!("{}.{}", cell("Name")?, cell("Arch")?);
        Some((
            rpm::normalize(&name).to_owned(),
            rpm::plain_version(cell(version_heading)?).to_owned(),
        ))
    };
    rows.filter_map(read).collect()
}

impl Manager for Zypper {
    fn kind(&self) -> Kind {
        Kind::Zypper
    }

    fn scheme(&self) -> Scheme {
        Scheme::Rpm
    }

    fn inventory(&self, host: &Host) -> Result<Inventory> {
        rpm::inventory(host)
    }

    fn normalize<'n>(&self, name: &'n str, _: &Inventory) -> &'n str {
        rpm::normalize(name)
    }

    /// For each repository, whether it was fetched.
    fn refresh_lists(&self, tool: &Tool) -> Result<Value> {
        let output = tool
            .line("zypper")
            .args(["--non-interactive", "refresh", "--force"])
            .read()?;
        let repositories = Dict::new();
        for line in output.lines() {
            if let Some(name) = line.split('\'').nth(1) {
                repositories.insert(name, !line.contains("is up to date"));
            }
        }
        Ok(repositories.into())
    }

    fn offered(&self, tool: &Tool, names: &[&str]) -> Result<Versions> {
        let line = zypper(tool)
            .args(["search", "--details", "--match-exact", "--type", "package"])
            .args(from_repository(tool, "--repo"))
            .args(names.iter().map(|name| rpm::split_architecture(name).0));
        Ok(collect(table(
            &line.tolerating(&[NOTHING_FOUND, 106]).read()?,
            "Version",
        )))
    }

    fn upgrades(&self, tool: &Tool) -> Result<BTreeMap<String, String>> {
        let output = zypper(tool)
            .args(["list-updates"])
            .args(from_repository(tool, "--repo"))
            .read()?;
        Ok(table(&output, "Available Version").into_iter().collect())
    }

    fn install(&self, tool: &Changing<Tool>, action: Action, items: &[Package]) -> Result<()> {
        let line = installer(tool, action)
            .args(from_repository(tool, "--from"))
            .args(["--name"]);
        line.args(items.iter().map(|item| item.joined_by("=")))
            .apply(tool.changer)
    }

    fn install_files(&self, tool: &Changing<Tool>, action: Action, files: &[&Path]) -> Result<()> {
        installer(tool, action).args(files).apply(tool.changer)
    }

    fn file_suffix(&self) -> &'static str {
        ".rpm"
    }

    fn version_of_file(&self, host: &Host, file: &Path) -> Result<String> {
        rpm::version_of_file(host, file)
    }

    fn remove(&self, tool: &Changing<Tool>, items: &[Package], _purge: bool) -> Result<()> {
        zypper(tool)
            .args(["remove"])
            .args(items.iter().map(|item| item.joined_by("=")))
            .apply(tool.changer)
    }

    fn remove_alone(&self, tool: &Changing<Tool>, items: &[Package]) -> Result<()> {
        rpm::erase(tool, items)
    }

    fn upgrade_all(&self, tool: &Changing<Tool>) -> Result<()> {
        let (verb, from) = match tool.options.dist_upgrade {
            Some(true) => ("dist-upgrade", "--from"),
            _ => ("update", "--repo"),
        };
        unattended(tool, verb)
            .args(from_repository(tool, from))
            .apply(tool.changer)
    }

    fn holds(&self, _tool: &Tool) -> Result<Option<BTreeSet<String>>> {
        let locks = match std::fs::read_to_string(LOCKS) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
            read => read.explain(|| format!("Cannot read {LOCKS}"))?,
        };
        let names = locks
            .lines()
            .filter_map(|line| line.strip_prefix("solvable_name:"));
        Ok(Some(names.map(|name| name.trim().to_owned()).collect()))
    }

    fn set_hold(&self, tool: &Changing<Tool>, name: &str, held: bool) -> Result<()> {
        zypper(tool)
            .args([if held { "addlock" } else { "removelock" }, name])
            .apply(tool.changer)
    }

    fn providers(&self, host: &Host, name: &str) -> Result<Vec<String>> {
        rpm::providers(host, name)
    }

    fn owner(&self, host: &Host, path: &str) -> Result<Option<String>> {
        rpm::owner(host, path)
    }

    fn files(&self, host: &Host, name: &str) -> Result<Vec<String>> {
        rpm::files(host, name)
    }
}
