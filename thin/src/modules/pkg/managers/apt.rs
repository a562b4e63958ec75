//! Debian, Ubuntu and their kin.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{dpkg, lines_of};
use crate::modules::pkg::inventory::collect;
use crate::modules::pkg::tool::ToolCommand;
use crate::modules::pkg::{Action, Inventory, Kind, Manager, Package, Scheme, Tool, Versions};
use crate::prelude::*;

const LISTS: &str = "/var/lib/apt/lists";

pub struct Apt;

fn release_option(tool: &Tool) -> Option<String> {
    tool.options
        .fromrepo
        .as_ref()
        .map(|release| format!("-oAPT::Default-Release={release}"))
}

/// `apt-get`, set up to change packages without asking.
fn unattended<'a>(tool: &'a Tool) -> ToolCommand<'a> {
    let options = tool.options;
    let configuration: &[&str] = match options.force_conf_new {
        true => &["-oDPkg::Options::=--force-confnew"],
        false => &[
            "-oDPkg::Options::=--force-confold",
            "-oDPkg::Options::=--force-confdef",
        ],
    };
    tool.line("apt-get")
        .args(["-q", "-y"])
        .args(configuration)
        .args(release_option(tool))
        .flag(options.force_yes, "--force-yes")
        .flag(options.skip_verify, "--allow-unauthenticated")
        .flag(options.downloadonly, "--download-only")
        .flag(options.allow_downgrades, "--allow-downgrades")
        .flag(
            options.install_recommends == Some(true),
            "--install-recommends",
        )
        .flag(
            options.install_recommends == Some(false),
            "--no-install-recommends",
        )
}

fn installer<'a>(tool: &'a Tool, action: Action) -> ToolCommand<'a> {
    unattended(tool)
        .flag(tool.options.only_upgrade, "--only-upgrade")
        .flag(action == Action::Downgrade, "--allow-downgrades")
        .flag(action == Action::Reinstall, "--reinstall")
        .flag(tool.options.keeps_others, "--no-remove")
        // Otherwise an unknown name with a `.` is a regular expression, and all matches are installed.
        .args(["-oAPT::Cmd::Pattern-Only=true", "install", "--"])
}

fn upgrade_verb(dist_upgrade: bool) -> &'static str {
    if dist_upgrade {
        "dist-upgrade"
    } else {
        "upgrade"
    }
}

/// The names, and what follows them, on the lines of a simulation that start with `step`.
fn simulated<'a>(output: &'a str, step: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    output
        .lines()
        .filter_map(move |line| line.strip_prefix(step)?.trim_start().split_once(' '))
}

/// The packages that nothing needs any more.
pub fn unneeded(tool: &Tool) -> Result<Vec<String>> {
    let output = tool
        .line("apt-get")
        .args(["--simulate", "autoremove"])
        .read()?;
    let names: BTreeSet<_> = simulated(&output, "Remv")
        .map(|(name, _)| name.to_owned())
        .collect();
    Ok(names.into_iter().collect())
}

pub fn autoremove(tool: &Changing<Tool>, purge: bool) -> Result<()> {
    unattended(tool)
        .flag(purge, "--purge")
        .args(["autoremove"])
        .apply(tool.changer)
}

impl Manager for Apt {
    fn kind(&self) -> Kind {
        Kind::Apt
    }

    fn scheme(&self) -> Scheme {
        Scheme::Debian
    }

    fn inventory(&self, host: &Host) -> Result<Inventory> {
        dpkg::inventory(host)
    }

    fn normalize<'n>(&self, name: &'n str, inventory: &Inventory) -> &'n str {
        match name.rsplit_once(':') {
            Some((bare, suffix)) if ["all", "any", &inventory.architecture].contains(&suffix) => {
                bare
            }
            _ => name,
        }
    }

    /// For each list: True if it was fetched, None if it was up to date, False if it failed.
    fn refresh_lists(&self, tool: &Tool) -> Result<Value> {
        let lists = Dict::new();
        let age = std::fs::metadata(LISTS)
            .and_then(|it| it.modified())
            .ok()
            .and_then(|at| at.elapsed().ok());
        if age
            .zip(tool.options.cache_valid_time)
            .is_some_and(|(age, valid)| age < valid)
        {
            return Ok(lists.into());
        }
        for line in tool.line("apt-get").args(["-q", "update"]).read()?.lines() {
            let (outcome, list) = line.split_once(' ').unwrap_or_default();
            let list = list
                .rsplit_once(" [")
                .filter(|(_, size)| size.ends_with("B]"))
                .map_or(list, |it| it.0);
            match outcome.split_once(':').unwrap_or_default().0 {
                "Get" => lists.insert(list, true),
                "Hit" => lists.insert(list, Value::None),
                "Err" if tool.options.every_list => bail!("Error getting repos: {list}"),
                "Ign" | "Err" => lists.insert(list, false),
                _ => continue,
            };
        }
        Ok(lists.into())
    }

    fn offered(&self, tool: &Tool, names: &[&str]) -> Result<Versions> {
        let verb = if names.is_empty() {
            "dumpavail"
        } else {
            "show"
        };
        let output = tool
            .line("apt-cache")
            .args([verb, "--"])
            .args(names)
            .tolerating(&[100])
            .read()?;
        let inventory = tool.host.fact::<Inventory>()?;
        Ok(collect(
            dpkg::records(&output)
                .iter()
                .map(|it| (it.name(&inventory.architecture), it.version)),
        ))
    }

    fn candidates(&self, tool: &Tool, names: &[&str]) -> Result<BTreeMap<String, String>> {
        let line = tool
            .line("apt-cache")
            .args(release_option(tool))
            .args(["-q", "policy", "--"]);
        let mut candidates = BTreeMap::new();
        let mut package = String::new();
        for line in line.args(names).read()?.lines() {
            if let Some(name) = line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
                name.clone_into(&mut package);
            } else if let Some(version) = line
                .strip_prefix("  Candidate: ")
                .filter(|it| *it != "(none)")
            {
                candidates.insert(package.clone(), version.to_owned());
            }
        }
        Ok(candidates)
    }

    fn upgrades(&self, tool: &Tool) -> Result<BTreeMap<String, String>> {
        let verb = upgrade_verb(tool.options.dist_upgrade.unwrap_or(false));
        let output = tool
            .line("apt-get")
            .args(release_option(tool))
            .args(["--simulate", verb])
            .read()?;
        let version = |rest: &str| {
            rest.trim_start_matches('(')
                .split(' ')
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        Ok(simulated(&output, "Conf")
            .map(|(name, rest)| (name.to_owned(), version(rest)))
            .collect())
    }

    fn install(&self, tool: &Changing<Tool>, action: Action, items: &[Package]) -> Result<()> {
        installer(tool, action)
            .args(items.iter().map(|item| item.joined_by("=")))
            .apply(tool.changer)
    }

    fn install_files(&self, tool: &Changing<Tool>, action: Action, files: &[&Path]) -> Result<()> {
        installer(tool, action).args(files).apply(tool.changer)
    }

    fn file_suffix(&self) -> &'static str {
        ".deb"
    }

    fn version_of_file(&self, host: &Host, file: &Path) -> Result<String> {
        Ok(host
            .command("dpkg-deb")
            .arg("--field")
            .arg(file)
            .arg("Version")
            .read()?
            .trim()
            .to_owned())
    }

    fn remove(&self, tool: &Changing<Tool>, items: &[Package], purge: bool) -> Result<()> {
        unattended(tool)
            .args([if purge { "purge" } else { "remove" }, "--"])
            .args(items.iter().map(|item| &item.name))
            .apply(tool.changer)
    }

    fn remove_alone(&self, tool: &Changing<Tool>, items: &[Package]) -> Result<()> {
        let removal = |simulates| {
            unattended(tool)
                .flag(simulates, "--simulate")
                .args([
                    "-oAPT::Get::AutomaticRemove=false",
                    "-oAPT::Get::Purge=false",
                ])
                .args(["remove", "--"])
                .args(items.iter().map(|item| &item.name))
        };
        let (plan, inventory) = (removal(true).read()?, tool.host.fact::<Inventory>()?);
        let mut others = BTreeSet::new();
        for (name, _) in simulated(&plan, "Remv").chain(simulated(&plan, "Inst")) {
            let name = self.normalize(name, &inventory);
            others.extend(items.iter().all(|it| it.name != name).then_some(name));
        }
        if !others.is_empty() {
            bail!(
                "Removing them would change {}",
                Vec::from_iter(others).join(", ")
            );
        }
        removal(false).apply(tool.changer)
    }

    fn upgrade_all(&self, tool: &Changing<Tool>) -> Result<()> {
        unattended(tool)
            .args([upgrade_verb(tool.options.dist_upgrade.unwrap_or(false))])
            .apply(tool.changer)
    }

    fn holds(&self, tool: &Tool) -> Result<Option<BTreeSet<String>>> {
        let inventory = tool.host.fact::<Inventory>()?;
        let held = inventory
            .selections
            .iter()
            .filter(|(_, selection)| *selection == "hold");
        Ok(Some(held.map(|(name, _)| name.clone()).collect()))
    }

    fn set_hold(&self, tool: &Changing<Tool>, name: &str, held: bool) -> Result<()> {
        tool.line("apt-mark")
            .args([if held { "hold" } else { "unhold" }, "--", name])
            .apply(tool.changer)
    }

    fn providers(&self, host: &Host, name: &str) -> Result<Vec<String>> {
        // Without lists, a real package that another also provides would pass for a virtual one.
        let mut lists = std::fs::read_dir(LISTS).into_iter().flatten().flatten();
        let has_lists = lists.any(|it| it.file_name().to_string_lossy().contains("_Packages"));
        let inventory = host.fact::<Inventory>()?;
        let providers = inventory.providers.get(name).filter(|_| has_lists);
        Ok(providers.cloned().unwrap_or_default())
    }

    fn offered_providers(&self, tool: &Tool, name: &str) -> Result<BTreeSet<String>> {
        let line =
            tool.line("apt-cache")
                .args(["-oAPT::Cmd::Pattern-Only=true", "showpkg", "--", name]);
        let output = line.tolerating(&[100]).read()?;
        // The tool may take the name for a pattern, and show other packages.
        let own = output.strip_prefix(&format!("Package: {name}\n"));
        let rows = own.and_then(|own| own.split_once("\nReverse Provides:"));
        let rows = rows.unwrap_or_default().1.lines();
        Ok(rows
            .filter_map(|row| row.split_whitespace().next())
            .map(str::to_owned)
            .collect())
    }

    fn owner(&self, host: &Host, path: &str) -> Result<Option<String>> {
        let found = host
            .command("dpkg-query")
            .args(["--search", "--", path])
            .run()?
            .stdout;
        let line = found.lines().find(|line| !line.contains("diversion "));
        Ok(line
            .and_then(|line| line.split([':', ',']).next())
            .map(str::to_owned))
    }

    fn files(&self, host: &Host, name: &str) -> Result<Vec<String>> {
        let mut files = lines_of(
            &host
                .command("dpkg-query")
                .args(["--listfiles", "--", name])
                .read()?,
        );
        files.retain(|line| line.starts_with('/'));
        Ok(files)
    }
}
