//! Alpine Linux.

use std::collections::BTreeMap;
use std::path::Path;

use crate::modules::pkg::inventory::collect;
use crate::modules::pkg::tool::ToolCommand;
use crate::modules::pkg::{Action, Inventory, Kind, Manager, Package, Scheme, Tool, Versions};
use crate::prelude::*;

const DATABASE: &str = "/lib/apk/db/installed";

pub struct Apk;

fn apk<'a>(tool: &'a Tool, verb: &str) -> ToolCommand<'a> {
    tool.line("apk")
        .args([verb, "--no-progress"])
        .flag(tool.options.skip_verify, "--allow-untrusted")
}

/// `py3-six-1.16.0-r9` gives `py3-six` and `1.16.0-r9`.
fn split_version(package: &str) -> Option<(&str, &str)> {
    let (at, _) = package.rmatch_indices('-').nth(1)?;
    Some((&package[..at], &package[at + 1..]))
}

fn field<'a>(record: &'a str, tag: &str) -> Option<&'a str> {
    record.lines().find_map(|line| line.strip_prefix(tag))
}

/// A record lists what it provides as `p:name=version other`.
fn providers_in(database: &str, name: &str) -> Vec<String> {
    let provides = |record: &&str| {
        let mut provided = field(record, "p:").unwrap_or_default().split(' ');
        provided.any(|it| it.split('=').next() == Some(name))
    };
    let records = database.split("\n\n").filter(provides);
    let names = records.filter_map(|record| field(record, "P:"));
    names.map(str::to_owned).collect()
}

fn parse_database(text: &str) -> Versions {
    collect(
        text.split("\n\n")
            .filter_map(|record| field(record, "P:").zip(field(record, "V:"))),
    )
}

impl Manager for Apk {
    fn kind(&self) -> Kind {
        Kind::Apk
    }

    fn scheme(&self) -> Scheme {
        Scheme::Apk
    }

    fn inventory(&self, _host: &Host) -> Result<Inventory> {
        let database = std::fs::read(DATABASE).explain(|| format!("Cannot read {DATABASE}"))?;
        Ok(Inventory::of(parse_database(&String::from_utf8_lossy(
            &database,
        ))))
    }

    fn refresh_lists(&self, tool: &Tool) -> Result<Value> {
        apk(tool, "update").read()?;
        Ok(true.into())
    }

    fn offered(&self, tool: &Tool, names: &[&str]) -> Result<Versions> {
        let output = apk(tool, "search")
            .args(["--exact", "--all"])
            .args(names)
            .read()?;
        Ok(collect(output.lines().filter_map(split_version)))
    }

    /// Asks the solver, since a version that is pinned in `world` stays where it is.
    fn upgrades(&self, tool: &Tool) -> Result<BTreeMap<String, String>> {
        let upgrade = |line: &str| {
            let (name, versions) = line.split_once(") Upgrading ")?.1.split_once(" (")?;
            let version = versions.split_once(" -> ")?.1.split(')').next()?;
            Some((name.to_owned(), version.to_owned()))
        };
        Ok(apk(tool, "upgrade")
            .args(["--simulate"])
            .read()?
            .lines()
            .filter_map(upgrade)
            .collect())
    }

    fn install(&self, tool: &Changing<Tool>, action: Action, items: &[Package]) -> Result<()> {
        if tool.options.downloadonly {
            bail!("The argument 'downloadonly' is not supported with apk");
        }
        if action == Action::Reinstall {
            return apk(tool, "fix")
                .args(["--reinstall"])
                .args(items.iter().map(|item| &item.name))
                .apply(tool.changer);
        }
        // `--upgrade` moves dependencies too, so it is kept for packages that are there already.
        let inventory = tool.host.fact::<Inventory>()?;
        let upgrade = items
            .iter()
            .any(|item| item.version.is_none() && inventory.installed.contains_key(&item.name));
        apk(tool, "add")
            .flag(upgrade, "--upgrade")
            .args(items.iter().map(|item| item.joined_by("=")))
            .apply(tool.changer)
    }

    fn install_files(&self, tool: &Changing<Tool>, _action: Action, files: &[&Path]) -> Result<()> {
        apk(tool, "add").args(files).apply(tool.changer)
    }

    fn file_suffix(&self) -> &'static str {
        ".apk"
    }

    fn version_of_file(&self, _host: &Host, file: &Path) -> Result<String> {
        let parts = flate2::read::MultiGzDecoder::new(std::fs::File::open(file)?);
        for entry in tar::Archive::new(parts).entries()? {
            let entry = entry?;
            if *entry.path_bytes() == *b".PKGINFO" {
                let info = std::io::read_to_string(entry)?;
                let version = info.lines().find_map(|line| line.strip_prefix("pkgver = "));
                return Ok(version.unwrap_or_default().to_owned());
            }
        }
        bail!("it has no .PKGINFO")
    }

    fn remove(&self, tool: &Changing<Tool>, items: &[Package], purge: bool) -> Result<()> {
        apk(tool, "del")
            .flag(purge, "--purge")
            .args(items.iter().map(|item| &item.name))
            .apply(tool.changer)
    }

    /// apk keeps a package that another needs, and calls that a success.
    fn remove_alone(&self, tool: &Changing<Tool>, items: &[Package]) -> Result<()> {
        self.remove(tool, items, false)?;
        let installed = self.inventory(tool.host)?.installed;
        if items.iter().any(|item| installed.contains_key(&item.name)) {
            bail!("Other packages need them");
        }
        Ok(())
    }

    fn upgrade_all(&self, tool: &Changing<Tool>) -> Result<()> {
        apk(tool, "upgrade").apply(tool.changer)
    }

    fn providers(&self, _host: &Host, name: &str) -> Result<Vec<String>> {
        let database = std::fs::read(DATABASE).explain(|| format!("Cannot read {DATABASE}"))?;
        Ok(providers_in(&String::from_utf8_lossy(&database), name))
    }

    fn owner(&self, host: &Host, path: &str) -> Result<Option<String>> {
        let found = host
            .command("apk")
            .args(["info", "--who-owns", "--", path])
            .run()?
            .stdout;
        let package = found
            .trim()
            .split_once(" is owned by ")
            .and_then(|(_, package)| split_version(package));
        Ok(package.map(|(name, _)| name.to_owned()))
    }

    fn files(&self, host: &Host, name: &str) -> Result<Vec<String>> {
        let listing = host
            .command("apk")
            .args(["info", "--quiet", "--contents", "--", name])
            .read()?;
        Ok(listing
            .lines()
            .filter(|line| !line.is_empty())
            .map(|line| format!("/{line}"))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_is_found_by_its_whole_name() {
        let database = "P:a\np:cmd:vi=1-r0 editor\n\nP:b\np:editors\n\nP:c\n";
        assert_eq!(providers_in(database, "editor"), ["a"]);
        assert_eq!(providers_in(database, "cmd:vi"), ["a"]);
    }

    #[test]
    fn names_may_have_dashes() {
        assert_eq!(
            split_version("py3-six-1.16.0-r9"),
            Some(("py3-six", "1.16.0-r9"))
        );
        let database = "C:Q1x\nP:py3-six\nV:1.16.0-r9\nF:usr\n\nP:musl\nV:1.2.5-r0\n\n";
        assert_eq!(
            parse_database(database),
            collect([("musl", "1.2.5-r0"), ("py3-six", "1.16.0-r9")])
        );
    }
}
