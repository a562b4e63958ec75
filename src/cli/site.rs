//! The settings of one command, and those that it takes over from an earlier job.

use std::sync::Arc;

use rsalt_value::Dict;

use super::exit::Failure;
use super::{ask, saltfile};
use crate::config::{self, paths};
use crate::jobs::{Provenance, StoredJob};
use crate::library::Controller;

/// The flags that a job keeps for its collection and its retries: how to find and reach its
/// hosts, and how fast to go. None of them is a secret.
const KEPT: [&str; 26] = [
    "delimiter",
    "ignore_host_keys",
    "no_host_keys",
    "rand_thin_dir",
    "return",
    "roster",
    "roster_file",
    "ssh_ask_sudo_pass",
    "ssh_askpass",
    "ssh_batch",
    "ssh_batch_wait",
    "ssh_failhard",
    "ssh_identities_only",
    "ssh_keepalive",
    "ssh_keepalive_count_max",
    "ssh_keepalive_interval",
    "ssh_max_failures",
    "ssh_max_procs",
    "ssh_options",
    "ssh_priv",
    "ssh_remote_port_forwards",
    "ssh_scan_ports",
    "ssh_scan_timeout",
    "ssh_sudo",
    "ssh_user",
    "ssh_wipe",
];

pub struct Site {
    pub controller: Controller,
    /// What the command line set.
    flags: Dict,
    /// Those flags over the Saltfile's.
    settings: Dict,
}

impl Site {
    pub fn load(flags: Dict) -> Result<Self, Failure> {
        Self::load_over(flags, &Dict::new())
    }

    /// This command's flags over those that a job was started with.
    pub fn as_for(&self, job: &StoredJob) -> Result<Self, Failure> {
        let mut site = Self::load_over(self.flags.clone(), &job.provenance.origin)?;
        site.controller.store = self.controller.store.clone();
        Ok(site)
    }

    /// Asks for the passwords that the flags call for, and lets jobs ask for more.
    pub fn meet_the_operator(&mut self) -> Result<(), Failure> {
        self.controller.prompter = ask::prompter();
        ask::passwords(&self.controller.config)
    }

    pub fn open_store(&mut self) -> Result<crate::jobs::Store, Failure> {
        self.controller.open_store()?;
        Ok(self.controller.store()?.clone())
    }

    pub fn provenance(&self) -> Provenance {
        let origin = Dict::from_iter(
            KEPT.into_iter()
                .filter_map(|name| Some((name, self.settings.get(name)?))),
        );
        // A later command may start in another folder.
        for name in ["roster_file", "ssh_priv"] {
            if let Some(path) = origin
                .get_str(name)
                .filter(|path| path != "agent-forwarding")
            {
                origin.insert(name, paths::absolute(path).display().to_string());
            }
        }
        if self.flags.contains_key("ssh_passwd") {
            origin.insert("ssh_askpass", true);
        }
        Provenance {
            origin,
            ..Provenance::default()
        }
    }

    fn load_over(flags: Dict, inherited: &Dict) -> Result<Self, Failure> {
        let settings = saltfile::read(flags.get_str("saltfile"))?;
        settings.update(inherited);
        if flags.contains_key("ssh_passwd") && !flags.contains_key("ssh_askpass") {
            settings.remove("ssh_askpass");
        }
        config::lay_over(&settings, &flags);
        let config_dir = settings.get_str("config_dir");
        let config = config::load(config_dir.as_deref().map(AsRef::as_ref), &settings)?;
        Ok(Self {
            controller: Controller::new(Arc::new(config)),
            flags,
            settings,
        })
    }
}
