//! Arch Linux and its kin.

use std::collections::BTreeMap;
use std::path::Path;

use tempfile::TempDir;

use super::lines_of;
use crate::host::fs::{Mode, Perms};
use crate::host::scratch;
use crate::modules::pkg::inventory::collect;
use crate::modules::pkg::tool::ToolCommand;
use crate::modules::pkg::{Action, Inventory, Kind, Manager, Package, Scheme, Tool, Versions};
use crate::prelude::*;

pub struct Pacman;

fn unattended<'a>(tool: &'a Tool, operation: &str) -> ToolCommand<'a> {
    tool.line("pacman")
        .args([operation, "--noconfirm", "--noprogressbar"])
}

fn installer<'a>(tool: &'a Tool, operation: &str, action: Action) -> ToolCommand<'a> {
    unattended(tool, operation)
        .flag(action != Action::Reinstall, "--needed")
        .flag(tool.options.downloadonly, "--downloadonly")
}

/// A query that finds nothing fails without a word.
fn query(host: &Host, args: &[&str]) -> Result<String> {
    let output = host.command("pacman").args(args).run()?;
    if !output.succeeded() && output.stderr.contains("error:") {
        bail!("pacman failed: {}", output.complaint());
    }
    Ok(output.stdout)
}

/// A dry run fetches the lists into a folder of its own. With newer lists in their usual place, the
/// next install would upgrade only a part of the system.
fn trial_folder(host: &Host) -> Result<TempDir> {
    let usual = host.command("pacman-conf").arg("DBPath").read()?;
    let folder = scratch::folder()?;
    // pacman may download as a user of its own.
    scratch::set_perms(folder.path(), Perms::KEEP.with_mode(Some(Mode::new(0o755))))?;
    let installed = Path::new(usual.trim()).join("local");
    scratch::symlink(&installed, &folder.path().join("local"))?;
    Ok(folder)
}

/// The option that names the lists which this dry run has fetched.
fn trial_lists(tool: &Tool) -> Option<String> {
    let folder = tool.host.job().trial_package_lists.lock();
    let folder = folder.as_ref().filter(|_| tool.is_dry_run())?;
    Some(format!("--dbpath={}", folder.path().display()))
}

fn query_lists(tool: &Tool, args: &[&str]) -> Result<String> {
    let trial = trial_lists(tool);
    query(tool.host, &[args, trial.as_deref().as_slice()].concat())
}

fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.split(' ').collect())
}

impl Manager for Pacman {
    fn kind(&self) -> Kind {
        Kind::Pacman
    }

    fn scheme(&self) -> Scheme {
        Scheme::Pacman
    }

    fn inventory(&self, host: &Host) -> Result<Inventory> {
        let listing = query(host, &["--query"])?;
        Ok(Inventory::of(collect(
            listing.lines().filter_map(|line| line.split_once(' ')),
        )))
    }

    /// For each repository, whether it was fetched.
    fn refresh_lists(&self, tool: &Tool) -> Result<Value> {
        let repositories = Dict::new();
        if tool.is_dry_run() && trial_lists(tool).is_none() {
            *tool.host.job().trial_package_lists.lock() = Some(trial_folder(tool.host)?);
        }
        for line in unattended(tool, "--sync")
            .args(["--refresh"])
            .args(trial_lists(tool))
            .flag(tool.is_dry_run(), "--logfile=/dev/null")
            .read()?
            .lines()
        {
            if let Some((name, outcome)) = line
                .trim()
                .split_once(' ')
                .filter(|(name, _)| *name != "::")
            {
                repositories.insert(name, outcome.starts_with("downloading"));
            }
        }
        Ok(repositories.into())
    }

    fn offered(&self, tool: &Tool, names: &[&str]) -> Result<Versions> {
        let mut offered = Versions::new();
        for row in rows(&query_lists(tool, &["--sync", "--list"])?) {
            // The first repository that has a package hides the others.
            if let [_, name, version, ..] = row[..]
                && (names.is_empty() || names.contains(&name))
            {
                offered
                    .entry(name.to_owned())
                    .or_insert_with(|| vec![version.to_owned()]);
            }
        }
        Ok(offered)
    }

    fn upgrades(&self, tool: &Tool) -> Result<BTreeMap<String, String>> {
        // A package that is ignored has a fifth word.
        let upgrade = |row: Vec<&str>| match row[..] {
            [name, _, "->", version] => Some((name.to_owned(), version.to_owned())),
            _ => None,
        };
        Ok(rows(&query_lists(tool, &["--query", "--upgrades"])?)
            .filter_map(upgrade)
            .collect())
    }

    fn install(&self, tool: &Changing<Tool>, action: Action, items: &[Package]) -> Result<()> {
        let line = installer(tool, "--sync", action).flag(tool.options.sysupgrade, "--sysupgrade");
        line.args(["--"])
            .args(items.iter().map(|item| item.joined_by("=")))
            .apply(tool.changer)
    }

    fn install_files(&self, tool: &Changing<Tool>, action: Action, files: &[&Path]) -> Result<()> {
        installer(tool, "--upgrade", action)
            .args(files)
            .apply(tool.changer)
    }

    fn file_suffix(&self) -> &'static str {
        ""
    }

    fn version_of_file(&self, host: &Host, file: &Path) -> Result<String> {
        let line = host
            .command("pacman")
            .args(["--query", "--file"])
            .arg(file)
            .read()?;
        Ok(line
            .split_whitespace()
            .nth(1)
            .unwrap_or_default()
            .to_owned())
    }

    fn remove(&self, tool: &Changing<Tool>, items: &[Package], purge: bool) -> Result<()> {
        let line = unattended(tool, "--remove")
            .flag(purge, "--recursive")
            .args(["--"]);
        line.args(items.iter().map(|item| &item.name))
            .apply(tool.changer)
    }

    fn upgrade_all(&self, tool: &Changing<Tool>) -> Result<()> {
        installer(tool, "--sync", Action::Install)
            .args(["--sysupgrade"])
            .apply(tool.changer)
    }

    fn providers(&self, host: &Host, name: &str) -> Result<Vec<String>> {
        let command = host.command("pacman").args(["--query", "--quiet", "--"]);
        let found = command.arg(name).run()?.stdout;
        Ok(found.lines().map(str::to_owned).collect())
    }

    fn owner(&self, host: &Host, path: &str) -> Result<Option<String>> {
        let found = host
            .command("pacman")
            .args(["--query", "--quiet", "--owns", "--", path])
            .run()?;
        Ok(found.stdout.lines().next().map(str::to_owned))
    }

    fn files(&self, host: &Host, name: &str) -> Result<Vec<String>> {
        Ok(lines_of(&query(
            host,
            &["--query", "--quiet", "--list", "--", name],
        )?))
    }
}
