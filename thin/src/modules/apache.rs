//! Switches the modules, sites and configuration snippets of Debian's Apache.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::host::probe;
use crate::host::process::Command;
use crate::host::resource::Restorable;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "apache",
    &[
        A2DISCONF,
        A2DISMOD,
        A2DISSITE,
        A2ENCONF,
        A2ENMOD,
        A2ENSITE,
        CHECK_CONF_ENABLED,
        CHECK_MOD_ENABLED,
        CHECK_SITE_ENABLED,
        MODULES,
        SIGNAL,
        VERSION,
    ],
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Component {
    Module,
    Site,
    Conf,
}

impl Component {
    /// As in the names of the tools.
    pub fn label(self) -> &'static str {
        match self {
            Self::Module => "Mod",
            Self::Site => "Site",
            Self::Conf => "Conf",
        }
    }

    /// Where its links are, and how their names end.
    fn links(self) -> (&'static Path, &'static str) {
        match self {
            Self::Module => (Path::new("/etc/apache2/mods-enabled"), ".load"),
            Self::Site => (Path::new("/etc/apache2/sites-enabled"), ".conf"),
            Self::Conf => (Path::new("/etc/apache2/conf-enabled"), ".conf"),
        }
    }

    pub fn is_enabled(self, name: &str) -> bool {
        let (folder, suffix) = self.links();
        let suffix = if name.ends_with(suffix) || name.ends_with(".conf") {
            ""
        } else {
            suffix
        };
        let linked = |prefix: &str| folder.join(format!("{prefix}{name}{suffix}")).is_symlink();
        linked("") || (self == Self::Site && name == "default" && linked("000-"))
    }

    /// The inner error is the tool's refusal.
    pub fn switch(self, host: &Changer, name: &str, on: bool) -> Result<Result<(), String>> {
        let tool = format!(
            "a2{}{}",
            if on { "en" } else { "dis" },
            self.label().to_lowercase()
        );
        let command = host.command(tool).args(["--", name]);
        let output = host.tracked(&EnabledLinks(self.links().0.into()), || command.run())?;
        Ok(match output.complaint() {
            _ if output.succeeded() => Ok(()),
            said if said.contains(&format!("{name} does not exist")) => {
                Err(format!("{} {name} Not found", self.label()))
            }
            said => Err(said.to_owned()),
        })
    }

    fn report(self, host: &Changer, name: &str, on: bool) -> Result<Dict> {
        let label = self.label();
        let (verb, done) = if on {
            ("Enable", "enabled")
        } else {
            ("Disable", "disabled")
        };
        let status = self
            .switch(host, name, on)?
            .err()
            .unwrap_or_else(|| format!("{label} {name} {done}"));
        Ok(dict! {"Name" => format!("Apache2 {verb} {label}"), label => name, "Status" => status})
    }
}

/// Enables a module.
#[function(changing)]
pub fn a2enmod(host: &Changer, #[arg(name = "mod")] module: String) -> Result<Dict> {
    Component::Module.report(host, &module, true)
}

/// Disables a module.
#[function(changing)]
pub fn a2dismod(host: &Changer, #[arg(name = "mod")] module: String) -> Result<Dict> {
    Component::Module.report(host, &module, false)
}

/// Says whether a module is enabled.
#[function(read_only)]
pub fn check_mod_enabled(#[arg(name = "mod")] module: String) -> Result<bool> {
    Ok(Component::Module.is_enabled(&module))
}

/// Enables a site.
#[function(changing)]
pub fn a2ensite(host: &Changer, site: String) -> Result<Dict> {
    Component::Site.report(host, &site, true)
}

/// Disables a site.
#[function(changing)]
pub fn a2dissite(host: &Changer, site: String) -> Result<Dict> {
    Component::Site.report(host, &site, false)
}

/// Says whether a site is enabled.
#[function(read_only)]
pub fn check_site_enabled(site: String) -> Result<bool> {
    Ok(Component::Site.is_enabled(&site))
}

/// Enables a configuration snippet.
#[function(changing)]
pub fn a2enconf(host: &Changer, conf: String) -> Result<Dict> {
    Component::Conf.report(host, &conf, true)
}

/// Disables a configuration snippet.
#[function(changing)]
pub fn a2disconf(host: &Changer, conf: String) -> Result<Dict> {
    Component::Conf.report(host, &conf, false)
}

/// Says whether a configuration snippet is enabled.
#[function(read_only)]
pub fn check_conf_enabled(conf: String) -> Result<bool> {
    Ok(Component::Conf.is_enabled(&conf))
}

fn control(host: &Host, argument: &str) -> Command {
    let program = host
        .which("apache2ctl")
        .unwrap_or_else(|| "apachectl".into());
    host.command(program).arg(argument).merge_stderr(true)
}

/// Gives the server's version, such as `Apache/2.4.57 (Debian)`.
#[function(read_only)]
pub fn version(host: &Host) -> Result<Option<String>> {
    let said = control(host, "-v").read()?;
    Ok(said
        .lines()
        .find_map(|line| line.strip_prefix("Server version: "))
        .map(str::to_owned))
}

/// Lists the loaded modules, as `static` and `shared`.
#[function(read_only)]
pub fn modules(host: &Host) -> Result<Dict> {
    let said = control(host, "-M").read()?;
    let marked = |mark: &str| -> Value {
        said.lines()
            .filter_map(|line| line.trim().strip_suffix(mark))
            .collect()
    };
    Ok(dict! {"static" => marked(" (static)"), "shared" => marked(" (shared)")})
}

/// Sends `start`, `stop`, `restart`, `graceful`, `graceful-stop` or `configtest` to the server.
#[function(changing)]
pub fn signal(host: &Changer, signal: String) -> Result<String> {
    const SIGNALS: [&str; 6] = [
        "start",
        "stop",
        "restart",
        "graceful",
        "graceful-stop",
        "configtest",
    ];
    if !SIGNALS.contains(&signal.as_str()) {
        bail!("'signal' must be one of {}", SIGNALS.join(", "));
    }
    let said = control(host, &signal).changing(host).read()?;
    Ok(said.trim().to_owned())
}

/// The links of one of the `*-enabled` folders, for an undo. A module brings those that it needs.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct EnabledLinks(PathBuf);

impl fmt::Display for EnabledLinks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}

impl Restorable for EnabledLinks {
    const KIND: &'static str = "apache-links";
    type State = BTreeMap<String, PathBuf>;

    fn read(&self, _: &Host) -> Result<Self::State> {
        let target = |name: String| Some((self.0.join(&name).read_link().ok()?, name));
        let links = probe::names(&self.0).into_iter().filter_map(target);
        Ok(links.map(|(target, name)| (name, target)).collect())
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        after: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        let now = self.read(changer)?;
        let after = after.unwrap_or(&now);
        for name in after.keys().filter(|it| !before.contains_key(*it)) {
            if now.contains_key(name) {
                changer.remove(self.0.join(name))?;
            }
        }
        for (name, target) in before.iter().filter(|it| after.get(it.0) != Some(it.1)) {
            changer.symlink(target, self.0.join(name))?;
        }
        Ok(Vec::new())
    }

    fn moved(
        &self,
        host: &Host,
        before: &Self::State,
        after: &Self::State,
        left: &Self::State,
    ) -> Result<Vec<String>> {
        let (now, mut names) = (self.read(host)?, before.keys().chain(after.keys()));
        Ok(self.named_if(
            names.any(|it| before.get(it) != after.get(it) && now.get(it) != left.get(it)),
        ))
    }
}
