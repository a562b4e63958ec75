//! Freezes a submitter's site: as much of its tree, pillar and roster as a job needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use rsalt_tree::modules;
use rsalt_value::Value;
use serde::{Deserialize, Serialize};

use super::blobs::{Name, Packer, wait_for};
use super::hosts::{self, Logins};
use super::needs::{self, Needs};
use super::own_keys::OwnKeys;
use super::pillar::{self, SentPillar};
use super::{ParcelError, Result, tree};
use crate::config::paths;
use crate::fleet::Services;
use crate::jobs::history::TreeVersion;
use crate::model::{Config, Host, Job, SentContent, SiteSummary, arguments_of};
use crate::serve::bridge::SitePython;
use crate::serve::bridge::bundle::Bundle;
use crate::serve::git;

/// Where a part is an error, only the hosts that ask for it fail, as on one controller.
#[derive(Serialize, Deserialize)]
pub(super) struct Site {
    pub summary: SiteSummary,
    pub tree: Result<Name, String>,
    pub pillar: Result<SentPillar, String>,
    pub roster: Result<Vec<Name>, String>,
    /// What was decrypted to render the roster.
    pub decrypted: BTreeSet<String>,
    pub logins: Logins,
    pub pre_flight: BTreeMap<PathBuf, Result<Value, String>>,
}

/// It blocks.
pub(super) fn freeze(
    packer: &mut Packer,
    config: &Arc<Config>,
    job: &Job,
    hosts: &[Host],
    services: &Services,
) -> Result<Name> {
    let snapshot = &services.snapshot;
    let python = SitePython::new(config, snapshot);
    let needs = needs::of(&job.work, &python);
    let left_out = |what: &str| format!("{} takes no {what} to workers", job.work.function());
    let roster = match needs {
        Needs::All => (services.mine_hosts)(),
        Needs::Nothing | Needs::Pillar => Err(left_out("roster")),
    };
    let all_hosts = || hosts.iter().chain(roster.iter().flatten());
    let keys = OwnKeys::of(config, all_hosts());
    let mut summary = SiteSummary {
        controller: Host::controller(config).id,
        ..SiteSummary::default()
    };
    if needs > Needs::Nothing {
        let folders = config.settings.extension_modules.iter();
        let folders = folders.chain(&config.settings.module_dirs);
        summary.module_folders = folders.map(paths::absolute).collect();
        summary.has_modules = !python.read().controller_files.is_empty();
        let bundle = python.read().bundle.as_ref();
        summary.bundle = bundle.map(|it| send_bundle(packer, it)).transpose()?;
    }
    let environments = match needs == Needs::All || summary.has_modules {
        true => snapshot.environments().map_err(|it| it.to_string()),
        false => Err(left_out("state tree")),
    };
    let mut envs = named_environments(config, job, hosts);
    if job.spec.is_orchestration() {
        let all = environments.iter().flat_map(|it| it.iter());
        envs.extend(all.map(|(name, _)| name.clone()));
        envs.extend(config.pillar_roots.keys().cloned());
    }
    let tree = match environments {
        Ok(all) => {
            let wanted = |path: &str| needs == Needs::All || modules::name_in_tree(path).is_some();
            let sent = tree::freeze(packer, config, all, wanted, &keys)?;
            Ok(packer.add(&sent)?)
        }
        Err(why) => Err(why),
    };
    let pillar = match needs {
        Needs::Nothing => Err(left_out("pillar")),
        Needs::Pillar | Needs::All => {
            summary.checkouts = git::all_checkouts(snapshot.git(), &envs);
            Ok(pillar::freeze(packer, config, &summary, &keys)?)
        }
    };
    for env in envs.into_iter().filter(|_| needs == Needs::All) {
        let (config, snapshot, asked) = (Arc::clone(config), Arc::clone(snapshot), env.clone());
        let version = async move { Ok(TreeVersion::of(&config, &snapshot, &asked).await) };
        let version = wait_for(&packer.runtime, version)?;
        (summary.versions).extend(version.map(|it| (env, (it.commit, it.is_dirty))));
    }
    let site = Site {
        summary,
        tree,
        pillar,
        roster: match &roster {
            Ok(all) => Ok(hosts::freeze(packer, config, all)?),
            Err(why) => Err(why.clone()),
        },
        decrypted: hosts::decrypted(all_hosts()),
        logins: Logins::of(config),
        pre_flight: pre_flight_scripts(all_hosts()),
    };
    packer.add(&site)
}

fn named_environments(config: &Config, job: &Job, hosts: &[Host]) -> BTreeSet<String> {
    let (opts, args) = (config.opts(), arguments_of(&job.work));
    let mut envs = BTreeSet::from(["base".to_owned()]);
    for name in ["saltenv", "pillarenv"] {
        let of_hosts = hosts.iter().map(|host| host.minion_opts.get(name));
        let given = [opts.get(name), args.named.get(name).cloned()];
        let given = given.into_iter().chain(of_hosts).flatten();
        envs.extend(given.filter(Value::is_truthy).map(|it| it.to_string()));
    }
    envs
}

fn send_bundle(packer: &mut Packer, bundle: &Bundle) -> Result<SentContent> {
    let unread =
        |why: String| ParcelError::Unfit(format!("cannot read {}: {why}", bundle.file.display()));
    let source = bundle.source().map_err(|it| unread(it.to_string()))?;
    let size = bundle
        .file
        .metadata()
        .map_err(|it| unread(it.to_string()))?;
    let content = SentContent {
        digest: bundle.digest,
        size: size.len(),
    };
    let faults = tree::upload(packer, &[(content, &source.place)])?;
    faults
        .into_values()
        .next()
        .map_or(Ok(content), |it| Err(unread(it)))
}

fn pre_flight_scripts<'a>(
    hosts: impl Iterator<Item = &'a Host>,
) -> BTreeMap<PathBuf, Result<Value, String>> {
    let paths = BTreeSet::from_iter(hosts.filter_map(|host| host.ssh_pre_flight.as_ref()));
    let read = |path: &PathBuf| {
        std::fs::read(path)
            .map(Value::bytes)
            .map_err(|it| it.to_string())
    };
    paths.into_iter().map(|it| (it.clone(), read(it))).collect()
}
