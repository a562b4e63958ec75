//! Turns entries into hosts. An entry wins over `roster_defaults`, and those over flags.

use std::collections::HashSet;
use std::sync::Arc;

use rsalt_diagnostic::{Diagnostic, closest};

use super::Result;
use super::entry::{Origin, RosterEntry, RosterKey};
use super::keys::{HostBuilder, KEYS};
use crate::config::resolve_secret;
use crate::model::{Config, Host, HostKeyPolicy, Identity, Secret};

/// What other tools call some keys.
const SLIPS: [(&str, &str); 7] = [
    ("password", "passwd"),
    ("pass", "passwd"),
    ("username", "user"),
    ("hostname", "host"),
    ("ip", "host"),
    ("key", "priv"),
    ("identityfile", "priv"),
];

pub(super) struct Defaults<'a> {
    config: &'a Config,
    base: HostBuilder,
    /// The unknown keys that have had their warning.
    unknown: HashSet<Arc<str>>,
    /// Whether `sdb://` in a value is looked up.
    resolves_secrets: bool,
}

impl<'a> Defaults<'a> {
    pub fn new(config: &'a Config) -> Result<Self> {
        let mut host = Host::new("");
        if config.settings.no_host_keys {
            host.host_keys = HostKeyPolicy::Off;
        } else if config.settings.ignore_host_keys {
            host.host_keys = HostKeyPolicy::Ignore;
        }
        let mut base = HostBuilder::new(host, config.settings.ssh_minion_opts.clone());
        let mut defaults = Self {
            config,
            base: base.clone(),
            unknown: HashSet::new(),
            resolves_secrets: true,
        };

        let origin = Origin::named("a flag, the Saltfile or the master config");
        for (key, value) in &config.settings.host_defaults {
            let setting = RosterKey::new(&key.to_string(), value, &origin);
            defaults.apply(&mut base, "all hosts", &setting)?;
        }
        // Salt adds its general `timeout` to `ssh_timeout`.
        if let Some(extra) = config.settings.timeout {
            base.host.timeout = Some(
                base.host
                    .timeout
                    .unwrap_or(std::time::Duration::from_secs(60))
                    + extra,
            );
        }
        let origin = Origin::named("the master config");
        for (key, value) in &config.settings.roster_defaults {
            defaults.apply(
                &mut base,
                "`roster_defaults`",
                &RosterKey::new(&key.to_string(), value, &origin),
            )?;
        }
        Ok(Self { base, ..defaults })
    }

    /// For hosts that the operator did not write down. A login by key gives nothing away, but a
    /// password, a forward or a pre-flight script would go to whoever answers at the address.
    pub fn for_strangers(config: &'a Config) -> Result<Self> {
        let mut defaults = Self::new(config)?;
        defaults.resolves_secrets = false;
        let host = &mut defaults.base.host;
        (host.passwd, host.sudo_password, host.ssh_pre_flight) = (None, None, None);
        host.remote_port_forwards.clear();
        host.ssh_options.insert(0, "ForwardAgent=no".to_owned());
        if host.identity == Identity::AgentForwarding {
            host.identity = Identity::Default;
        }
        Ok(defaults)
    }

    pub fn host(&mut self, entry: &RosterEntry) -> Result<Host> {
        let RosterEntry { id, settings } = entry;
        if id.is_empty() || id.contains(char::is_control) {
            return Err(Diagnostic::error(format!(
                "{id:?} cannot be the name of a host"
            )));
        }
        let mut draft = self.base.clone();
        draft.host.id.clone_from(id);
        let label = format!("host `{id}`");
        for setting in settings {
            self.apply(&mut draft, &label, setting)?;
        }
        if draft.host.host.is_empty() {
            let fault = |_| {
                Diagnostic::error(format!(
                    "{label} needs a `host`: its name is not an address"
                ))
            };
            draft.set("host", &id.as_str().into()).map_err(fault)?;
        }
        Ok(draft.finish())
    }

    fn apply(&mut self, draft: &mut HostBuilder, whose: &str, setting: &RosterKey) -> Result<()> {
        let Some(key) = KEYS
            .into_iter()
            .find(|key| key.eq_ignore_ascii_case(&setting.key))
        else {
            self.warn_of_slip(whose, setting);
            return Ok(());
        };
        let mut value = setting.value();
        let stored = value
            .as_str()
            .filter(|_| self.resolves_secrets)
            .map_or(Ok(None), |text| resolve_secret(self.config, text));
        if let Some(text) =
            stored.map_err(|cause| setting.fault(format!("`{key}` of {whose}: {cause}")))?
        {
            draft.host.looked_up.push(Secret::new(&text));
            value = text.into();
        }
        draft
            .set(key, &value)
            .map_err(|kind| setting.fault(format!("`{key}` of {whose} must be {kind}")))
    }

    /// Rosters carry keys for other tools, so only a near miss is worth a warning.
    fn warn_of_slip(&mut self, whose: &str, setting: &RosterKey) {
        if !self.unknown.insert(Arc::clone(&setting.key)) {
            return;
        }
        let key = setting.key.to_ascii_lowercase();
        let known = SLIPS.iter().find(|slip| slip.0 == key).map(|slip| slip.1);
        if let Some(meant) = known.or_else(|| closest(&key, KEYS)) {
            let fault = setting.fault(format!("`{}` of {whose} is not a roster key", setting.key));
            log::warn!("{}: did you mean `{meant}`?", fault.summary());
        }
    }
}
