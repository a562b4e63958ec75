//! Red Hat, Fedora and their kin: dnf 4, dnf 5 and yum.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::rpm;
use crate::modules::pkg::inventory::collect;
use crate::modules::pkg::tool::ToolCommand;
use crate::modules::pkg::{Action, Inventory, Kind, Manager, Package, Scheme, Tool, Versions};
use crate::prelude::*;

/// The name of the program.
pub struct Dnf(pub &'static str);

impl Dnf {
    fn is_yum(&self) -> bool {
        self.0 == "yum"
    }

    fn line<'a>(&self, tool: &'a Tool) -> ToolCommand<'a> {
        let options = tool.options;
        let each = |flag: &str, values: &[String]| -> Vec<String> {
            values
                .iter()
                .map(|value| format!("--{flag}={value}"))
                .collect()
        };
        let repositories = match &options.fromrepo {
            Some(only) => vec!["--disablerepo=*".to_owned(), format!("--enablerepo={only}")],
            None => [
                each("disablerepo", &options.disablerepo),
                each("enablerepo", &options.enablerepo),
            ]
            .concat(),
        };
        let excludes = if self.0 == "dnf5" {
            "setopt=disable_excludes"
        } else {
            "disableexcludes"
        };
        tool.line(self.0)
            .args(["--quiet", "--assumeyes"])
            .args(repositories)
            .args(each(excludes, options.disableexcludes.as_slice()))
            .args(each("exclude", &options.exclude))
            .args(each("setopt", &options.setopt))
            .flag(options.skip_verify, "--nogpgcheck")
    }

    fn installer<'a>(&self, tool: &'a Tool, action: Action) -> ToolCommand<'a> {
        let verb = match action {
            Action::Install => "install",
            Action::Downgrade => "downgrade",
            Action::Reinstall => "reinstall",
        };
        self.line(tool)
            .flag(!self.is_yum(), "--best")
            .args([verb])
            .flag(
                !self.is_yum() && !tool.options.keeps_others,
                "--allowerasing",
            )
            .flag(tool.options.downloadonly, "--downloadonly")
    }

    fn list(&self, line: ToolCommand) -> Result<Versions> {
        let output = line.run()?;
        if !output.succeeded()
            && !output
                .stderr
                .to_lowercase()
                .contains("no matching packages")
        {
            return Err(line.failure(&output));
        }
        Ok(parse_list(&output.stdout))
    }
}

/// Rows of `name.arch version repository` under headings. yum folds a row that is too wide.
fn parse_list(text: &str) -> Versions {
    let words: Vec<&str> = text
        .lines()
        .take_while(|line| !line.starts_with("Obsoleting"))
        .flat_map(str::split_whitespace)
        .collect();
    let rows = words
        .windows(2)
        .filter(|pair| rpm::split_architecture(pair[0]).1.is_some() && pair[1].contains('-'));
    collect(rows.map(|pair| (rpm::normalize(pair[0]), rpm::plain_version(pair[1]))))
}

/// dnf 4 writes `name-0:1.0-1.*`, yum `0:name-1.0-1.*`, and dnf 5 `Package name: name`.
fn locked_name(line: &str) -> Option<&str> {
    if let Some(name) = line.strip_prefix("Package name: ") {
        return Some(name);
    }
    let lock = line
        .strip_suffix(".*")
        .filter(|lock| !lock.starts_with('!'))?;
    let name = lock.rsplitn(3, '-').nth(2)?;
    name.rsplit(':').next()
}

impl Manager for Dnf {
    fn kind(&self) -> Kind {
        Kind::Dnf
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

    /// True if there are upgrades, and None if not.
    fn refresh_lists(&self, tool: &Tool) -> Result<Value> {
        self.line(tool).args(["clean", "expire-cache"]).read()?;
        let line = self.line(tool).args(["check-update"]);
        let output = line.run()?;
        match output.code {
            0 => Ok(Value::None),
            100 => Ok(true.into()),
            _ => Err(line.failure(&output)),
        }
    }

    fn offered(&self, tool: &Tool, names: &[&str]) -> Result<Versions> {
        let which = if self.is_yum() {
            "available"
        } else {
            "--available"
        };
        self.list(
            self.line(tool)
                .args(["list", "--showduplicates", which])
                .args(names),
        )
    }

    fn upgrades(&self, tool: &Tool) -> Result<BTreeMap<String, String>> {
        let line = self
            .line(tool)
            .args(["check-update"])
            .flag(tool.options.security, "--security");
        let upgrades = parse_list(&line.tolerating(&[100]).read()?);
        Ok(upgrades
            .into_iter()
            .filter_map(|(name, mut versions)| Some((name, versions.pop()?)))
            .collect())
    }

    fn install(&self, tool: &Changing<Tool>, action: Action, items: &[Package]) -> Result<()> {
        let spec = |item: &Package| match (&item.version, rpm::split_architecture(&item.name)) {
            (Some(version), (name, Some(architecture))) => {
                format!("{name}-{version}.{architecture}")
            }
            _ => item.joined_by("-"),
        };
        self.installer(tool, action)
            .args(items.iter().map(spec))
            .apply(tool.changer)
    }

    fn install_files(&self, tool: &Changing<Tool>, action: Action, files: &[&Path]) -> Result<()> {
        self.installer(tool, action).args(files).apply(tool.changer)
    }

    fn file_suffix(&self) -> &'static str {
        ".rpm"
    }

    fn version_of_file(&self, host: &Host, file: &Path) -> Result<String> {
        rpm::version_of_file(host, file)
    }

    fn remove(&self, tool: &Changing<Tool>, items: &[Package], _purge: bool) -> Result<()> {
        self.line(tool)
            .args(["remove"])
            .args(items.iter().map(|item| item.joined_by("-")))
            .apply(tool.changer)
    }

    fn remove_alone(&self, tool: &Changing<Tool>, items: &[Package]) -> Result<()> {
        rpm::erase(tool, items)
    }

    fn upgrade_all(&self, tool: &Changing<Tool>) -> Result<()> {
        self.line(tool)
            .args([if tool.options.minimal {
                "upgrade-minimal"
            } else {
                "upgrade"
            }])
            .flag(tool.options.security, "--security")
            .flag(tool.options.downloadonly, "--downloadonly")
            .apply(tool.changer)
    }

    fn holds(&self, tool: &Tool) -> Result<Option<BTreeSet<String>>> {
        let locks = tool
            .line(self.0)
            .args(["--quiet", "versionlock", "list"])
            .read();
        let locks = locks
            .explain(|| "Cannot list the held packages; is the versionlock plugin installed?")?;
        Ok(Some(
            locks
                .lines()
                .filter_map(locked_name)
                .map(str::to_owned)
                .collect(),
        ))
    }

    fn set_hold(&self, tool: &Changing<Tool>, name: &str, held: bool) -> Result<()> {
        let (verb, spec) = match (held, self.is_yum()) {
            (true, _) => ("add", name.to_owned()),
            (false, false) => ("delete", name.to_owned()),
            (false, true) => ("delete", format!("*:{name}-[0-9]*")),
        };
        tool.line(self.0)
            .args(["--quiet", "versionlock", verb, &spec])
            .apply(tool.changer)
    }

    fn providers(&self, host: &Host, name: &str) -> Result<Vec<String>> {
        rpm::providers(host, name)
    }

    fn offered_providers(&self, tool: &Tool, name: &str) -> Result<BTreeSet<String>> {
        if self.is_yum() {
            return Ok(BTreeSet::new());
        }
        let line = self
            .line(tool)
            .args(["repoquery", "--queryformat=%{name}\n"]);
        let output = line.args([format!("--whatprovides={name}")]).read()?;
        Ok(output.split_whitespace().map(str::to_owned).collect())
    }

    fn owner(&self, host: &Host, path: &str) -> Result<Option<String>> {
        rpm::owner(host, path)
    }

    fn files(&self, host: &Host, name: &str) -> Result<Vec<String>> {
        rpm::files(host, name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folded_row_is_read() {
        let list = "Available Packages\npython3.11-a-long-name.noarch\n      0:1.0-1.el7   base\nb.noarch 2:3-4 epel\n\
                    Obsoleting Packages\nc.noarch 1-1 base\n";
        assert_eq!(
            parse_list(list),
            collect([("python3.11-a-long-name", "1.0-1.el7"), ("b", "2:3-4")])
        );
    }

    #[test]
    fn every_tool_names_its_locks() {
        for line in [
            "a-b-0:1.0-1.el9.*",
            "0:a-b-1.0-1.el7.*",
            "Package name: a-b",
        ] {
            assert_eq!(locked_name(line), Some("a-b"));
        }
        assert_eq!(locked_name("!a-b-0:1.0-1.*"), None);
    }
}
