//! One table of `iptables`: how it is read, changed and saved.

use std::path::{Path, PathBuf};

use crate::host::fs::Perms;
use crate::host::resource::Restorable;
use crate::host::unfinished::Unfinished;
use crate::modules::access_undo::IptablesTable;
use crate::prelude::*;

#[derive(Arguments)]
pub struct Table {
    pub name: String,
    #[arg(default = "filter")]
    pub table: String,
    /// `ipv4` or `ipv6`.
    #[arg(default = "ipv4")]
    pub family: String,
}

impl Table {
    pub fn program(&self) -> Result<&'static str> {
        match self.family.as_str() {
            "ipv4" => Ok("iptables"),
            "ipv6" => Ok("ip6tables"),
            other => bail!("family must be ipv4 or ipv6, not {other}"),
        }
    }

    fn resource(&self) -> Result<IptablesTable> {
        Ok(IptablesTable {
            program: self.program()?.to_owned(),
            table: self.table.clone(),
        })
    }

    /// Lines such as `-P INPUT DROP`, `-N web` and `-A web -j ACCEPT`.
    pub fn listing(&self, host: &Host) -> Result<String> {
        Ok(self.resource()?.read(host)?.into_values().collect())
    }

    pub fn change(&self, host: &Changer, action: &[&str], rule: &[String]) -> Result<()> {
        let iptables = host.command(self.program()?).as_self();
        let iptables = iptables
            .args(["--wait", "-t", &self.table])
            .args(action)
            .args(rule);
        host.tracked(&self.resource()?, || {
            iptables.run()?.or_complaint().map(drop)
        })
    }

    /// The file that `save` means, if any.
    pub fn saved_in(&self, host: &Host, save: &Option<Value>) -> Result<Option<PathBuf>> {
        let system = host.grain_text("os_family").unwrap_or_default();
        let [v4, v6] = match (save, system.as_str()) {
            (None | Some(Value::Bool(false)), _) => return Ok(None),
            (Some(Value::Str(file)), _) if file.starts_with('/') => [&**file; 2],
            (Some(Value::Bool(true)), "Debian") => {
                ["/etc/iptables/rules.v4", "/etc/iptables/rules.v6"]
            }
            (Some(Value::Bool(true)), "RedHat") => {
                ["/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"]
            }
            (Some(Value::Bool(true)), "Arch" | "Void") => [
                "/etc/iptables/iptables.rules",
                "/etc/iptables/ip6tables.rules",
            ],
            (Some(Value::Bool(true)), "Alpine") => {
                ["/etc/iptables/rules-save", "/etc/iptables/rules6-save"]
            }
            (Some(Value::Bool(true)), "Gentoo") => [
                "/var/lib/iptables/rules-save",
                "/var/lib/ip6tables/rules-save",
            ],
            _ => bail!("On {system}, save must be False or the absolute path of a file"),
        };
        Ok(Some(if self.family == "ipv6" { v6 } else { v4 }.into()))
    }

    /// All tables, without the lines that match the setting `iptables.save_filters`.
    fn dump(&self, host: &Host) -> Result<String> {
        let mut dump = host
            .command(format!("{}-save", self.program()?))
            .as_self()
            .read()?;
        let filters = host.call(
            "config.option",
            Args::new().arg("iptables.save_filters").arg(List::new()),
        )?;
        for filter in Vec::<String>::from_value(filters)? {
            let (filter, mut kept) = (rsalt_pattern::regex(&filter)?, String::new());
            for line in dump.split_inclusive('\n') {
                kept.extend((!filter.is_match(line)?).then_some(line));
            }
            dump = kept;
        }
        Ok(dump)
    }

    pub fn is_saved(&self, host: &Host, file: &Path) -> Result<bool> {
        let rules = |dump: &str| {
            String::from_iter(
                dump.split_inclusive('\n')
                    .filter(|it| it.starts_with("-A ")),
            )
        };
        Ok(rules(&self.dump(host)?) == rules(&std::fs::read_to_string(file).unwrap_or_default()))
    }

    /// Spans a change and the saving of it.
    pub fn unsaved(&self, host: &Host, file: &Path) -> Unfinished {
        Unfinished::of(host, &["iptables", &self.name, &file.to_string_lossy()])
    }

    /// Whether a change of this state's was to be saved in `file`, and never was.
    pub fn owes_saving(&self, host: &Host, file: Option<&Path>) -> bool {
        file.is_some_and(|file| self.unsaved(host, file).is_noted())
    }

    /// Returns Salt's words for it.
    pub fn save(&self, host: &Changer, file: &Path) -> Result<String> {
        host.make_dirs(file.parent().unwrap_or(file), Perms::KEEP)?;
        host.write(file, self.dump(host)?.as_bytes(), Perms::KEEP)?;
        Ok(format!("Wrote 1 lines to \"{}\"", file.display()))
    }
}
