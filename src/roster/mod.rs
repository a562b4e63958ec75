//! Which hosts there are, and which of them a target means.

mod ansible;
mod defaults;
mod direct;
mod entry;
mod facts;
mod flat;
mod given;
mod index;
mod keys;
mod range;
mod scan;
mod selector;
mod ssh_files;
mod target;
#[cfg(test)]
mod tests;
mod unknown_names;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use rsalt_diagnostic::Diagnostic;
use rsalt_sls::Context;

use self::defaults::Defaults;
use self::entry::RosterEntry;
pub use self::facts::{Facts, UNKNOWN_GRAINS};
pub use self::given::given;
pub use self::keys::identity;
pub use self::selector::Selector;
pub use self::target::Target;
pub use self::unknown_names::with_unknown;
use crate::config::paths;
pub use crate::model::TargetKind;
use crate::model::{Config, Host, Secret};

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Says by a host's id alone whether it is worth reading.
type Wanted<'a> = &'a dyn Fn(&str) -> bool;

const BACKENDS: [&str; 6] = [
    "flat",
    "dir",
    "ansible",
    "sshconfig",
    "sshknownhosts",
    "scan",
];

/// The rosters that the `roster` setting names. They are read anew for each question.
pub struct Roster<'a> {
    config: &'a Config,
    /// What Jinja in a roster sees.
    context: Context,
    /// Takes what the context's functions have decrypted or looked up.
    take_secrets: Arc<dyn Fn() -> Vec<Secret> + Send + Sync>,
}

impl<'a> Roster<'a> {
    pub fn new(config: &'a Config, context: Context) -> Self {
        Self {
            config,
            context,
            take_secrets: Arc::new(Vec::new),
        }
    }

    #[must_use]
    pub fn with_secrets(self, take: impl Fn() -> Vec<Secret> + Send + Sync + 'static) -> Self {
        Self {
            take_secrets: Arc::new(take),
            ..self
        }
    }

    /// The flat roster or the Ansible inventory.
    pub fn file(&self) -> PathBuf {
        self.named_file()
            .unwrap_or_else(|| self.config.config_dir.join("roster"))
    }

    /// What `-H` calls it.
    pub fn name(&self) -> String {
        match self.uses("flat") || self.uses("ansible") {
            true => (self.config.settings.roster_file.clone())
                .unwrap_or_else(|| self.file())
                .display()
                .to_string(),
            false => self.backends().join(","),
        }
    }

    /// Where its hosts come from, for a message.
    pub fn sources(&self) -> String {
        let shown = |path: PathBuf| match path.exists() {
            true => path.display().to_string(),
            false => format!("{}, which does not exist", path.display()),
        };
        let source = |backend: &String| match backend.as_str() {
            "dir" => shown(flat::folder_of(self.config)),
            "sshconfig" => shown(ssh_files::config_file(self.config)),
            "sshknownhosts" => shown(paths::absolute(&self.config.settings.ssh_known_hosts_file)),
            "scan" => "a scan of the target's addresses".to_owned(),
            _ => shown(self.file()),
        };
        Vec::from_iter(self.backends().iter().map(source)).join(" and ")
    }

    fn named_file(&self) -> Option<PathBuf> {
        (self.config.settings.roster_file.as_ref())
            .filter(|path| !path.as_os_str().is_empty())
            .map(paths::absolute)
    }

    pub fn all(&self) -> Result<Vec<Host>> {
        self.hosts(None, &|_| true)
    }

    /// Its ids and its groups, as far as they can be read. One bad entry hides no other.
    pub fn names(&self) -> (Vec<String>, BTreeSet<String>) {
        let (mut defaults, mut groups) = (Defaults::new(self.config).ok(), BTreeSet::new());
        let read = |backend: &String| self.entries(backend, None, &|_| true).unwrap_or_default();
        let entries = Vec::from_iter(self.backends().iter().flat_map(read));
        for entry in &entries {
            let host = defaults.as_mut().and_then(|it| it.host(entry).ok());
            groups.extend(host.into_iter().flat_map(|host| host.groups));
        }
        (entries.into_iter().map(|it| it.id).collect(), groups)
    }

    /// The hosts that a target means, in the roster's order or a list's.
    pub fn select(&self, target: &Target, facts: &dyn Facts) -> Result<Vec<Host>> {
        if let Some(direct) = direct::Address::of(target).filter(|_| !self.uses("scan")) {
            return direct.select(self);
        }
        let Some(is_named) = target.by_id(self.config)? else {
            return target.among(self.config, self.hosts(Some(target), &|_| true)?, facts);
        };
        let hosts = self.hosts(Some(target), &*is_named)?;
        if !self.is_scan() {
            unknown_names::warn_of(&target.unlisted(&hosts));
        }
        Ok(target.in_order(hosts))
    }

    /// As `select`, with a warning of the hosts that a job would first ask for their grains.
    pub fn preview(&self, target: &Target, facts: &dyn Facts) -> Result<Vec<Host>> {
        if target.goes_by_id() {
            return self.select(target, facts);
        }
        let hosts = self.all()?;
        let selector = Selector::new(target, self.config, &hosts)?;
        selector.unknown_names(&hosts)?;
        let undecided = selector.undecided(&hosts, facts)?;
        if let Some(Host { id, .. }) = undecided.first() {
            log::warn!(
                "The grains are not cached for {} of the roster's hosts, such as {id}. A job would \
                 ask them first, and may pick others than this preview",
                undecided.len()
            );
        }
        selector.matching(hosts, facts)
    }

    /// Whether its hosts are those that answer, so that no name can be missing from it.
    pub fn is_scan(&self) -> bool {
        self.uses("scan")
    }

    fn hosts(&self, target: Option<&Target>, is_wanted: Wanted<'_>) -> Result<Vec<Host>> {
        if let Some(submitted) = &self.config.submitted {
            let mut hosts = submitted.roster().map_err(Diagnostic::error)?;
            hosts.retain(|host| is_wanted(&host.id));
            return Ok(hosts);
        }
        let hosts = self.read_hosts(target, is_wanted);
        let decrypted = Arc::<[Secret]>::from((self.take_secrets)());
        let mut hosts = hosts?;
        for host in &mut hosts {
            host.decrypted = Arc::clone(&decrypted);
        }
        Ok(hosts)
    }

    fn backends(&self) -> &[String] {
        &self.config.settings.roster
    }

    fn uses(&self, backend: &str) -> bool {
        self.backends().iter().any(|name| name == backend)
    }

    fn read_hosts(&self, target: Option<&Target>, wanted: Wanted) -> Result<Vec<Host>> {
        let mut defaults = Defaults::new(self.config)?;
        // A host is large, so each is written once, in its final place.
        let (mut hosts, mut ids) = (Vec::new(), IndexSet::new());
        for backend in self.backends() {
            let entries = self.entries(backend, target, wanted)?;
            hosts.reserve(entries.len());
            ids.reserve(entries.len());
            for entry in entries {
                let host = defaults.host(&entry)?;
                match ids.insert_full(entry.id) {
                    (_, true) => hosts.push(host),
                    (place, false) => hosts[place] = host,
                }
            }
        }
        Ok(hosts)
    }

    fn entries(
        &self,
        backend: &str,
        target: Option<&Target>,
        wanted: Wanted,
    ) -> Result<Vec<RosterEntry>> {
        match backend {
            "flat" => flat::file(&self.file(), &self.context, &self.config.cachedir, wanted),
            "dir" => flat::folder(self.config, &self.context, wanted),
            "ansible" => ansible::read(&self.file(), wanted),
            "sshconfig" => ssh_files::config(self.config, wanted),
            "sshknownhosts" => ssh_files::known_hosts(self.config, wanted),
            "scan" => target.map_or(Ok(Vec::new()), |target| scan::run(self.config, target)),
            _ => Err(
                Diagnostic::error(format!("there is no roster of the kind `{backend}`"))
                    .hint(format!(
                        "--roster takes {}; for a file, use --roster-file",
                        BACKENDS.join(", ")
                    ))
                    .suggest(backend, BACKENDS),
            ),
        }
    }
}
