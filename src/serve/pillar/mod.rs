//! Renders one host's pillar from the grains that it sent.

mod packing;
mod shared;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_secrets::{PillarRules, Secrets, texts_of};
use rsalt_sls::{Context, TemplateCache, pillar};
use rsalt_value::{Dict, Value};
use rsalt_wire::{Encoded, PillarQuery};
use tokio::sync::{Semaphore, SemaphorePermit};

use self::packing::{Packed, Unreported};
use self::shared::{SharedFiles, Shares};
use super::local_call::LocalCalls;
use super::pillar_calls::PillarCalls;
use super::{Snapshot, grains_cache, opts};
use crate::model::{Config, Host};
use crate::secrets::JobSecrets;

/// More than any host has, so that a list of names cannot be used to fill memory.
const MAX_DEFERRED: usize = 256;

pub enum Rendered {
    Pillar(HostPillar),
    /// The pillar reads these costly grains.
    NeedGrains(Vec<String>),
}

pub struct HostPillar {
    /// Parts of it are other hosts' too.
    data: Dict,
    pub encoded: Encoded,
    /// Those in the pillar, which are all that its host may be told of.
    pub secrets: Vec<Value>,
}

impl HostPillar {
    pub fn to_dict(&self) -> Dict {
        self.data.deep_copy()
    }
}

/// It lasts for one job, and so do the files that it shares among the hosts.
pub struct PillarServer {
    config: Arc<Config>,
    snapshot: Arc<Snapshot>,
    functions: Arc<LocalCalls>,
    secrets: Arc<JobSecrets>,
    templates: TemplateCache,
    shared: Arc<SharedFiles>,
    rules: PillarRules,
    cores: Semaphore,
}

impl PillarServer {
    pub fn new(
        config: Arc<Config>,
        snapshot: &Arc<Snapshot>,
        functions: LocalCalls,
        secrets: Arc<JobSecrets>,
    ) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            functions: Arc::new(functions),
            snapshot: Arc::clone(snapshot),
            templates: TemplateCache::default(),
            shared: Arc::default(),
            rules: config.pillar_rules(),
            // More than one each, as a pillar may wait for gpg or a command.
            cores: Semaphore::new(cores * 4),
            config,
            secrets,
        }
    }

    pub fn local_calls(&self) -> &Arc<LocalCalls> {
        &self.functions
    }

    /// Bounds the threads and memory that a thousand hosts asking at once would take.
    pub async fn wait_for_a_core(&self) -> Option<SemaphorePermit<'_>> {
        self.cores.acquire().await.ok()
    }

    pub fn check_roots(
        &self,
        saltenv: Option<&str>,
        pillarenv: Option<&str>,
    ) -> Result<(), Diagnostic> {
        self.snapshot.check_pillar_roots(saltenv, pillarenv)
    }

    /// `unsteady` gets the warnings for a plan.
    pub fn render(
        &self,
        host: &Host,
        sent: &Dict,
        deferred: Vec<String>,
        query: PillarQuery,
        unsteady: &Mutex<BTreeSet<String>>,
    ) -> Result<Rendered, Diagnostics> {
        grains_cache::store(
            &self.config,
            host,
            sent,
            &deferred[..deferred.len().min(MAX_DEFERRED)],
        );
        let grains = grains_cache::under_roster(host, sent);

        let wanted = Arc::new(Mutex::new(BTreeSet::new()));
        for name in deferred.into_iter().take(MAX_DEFERRED) {
            let wanted = Arc::clone(&wanted);
            grains.defer([name.clone()], move || {
                wanted.lock().insert(name);
                Dict::new()
            });
        }
        let roots = self.snapshot.pillar_roots();
        let shares = Arc::new(Shares::new(&self.shared, &self.functions));
        let calls = PillarCalls::new(Arc::clone(&self.functions)).sharing(shares.clone());
        let calls = Arc::new(calls);
        let context = Context {
            id: host.id.clone(),
            grains,
            opts: opts::for_pillar(&self.config, host),
            files: Arc::clone(&roots),
            functions: calls.clone(),
            templates: self.templates.clone(),
            ..Context::default()
        };
        let PillarQuery {
            saltenv,
            pillarenv,
            overrides,
        } = query;
        let from_host = Value::from(overrides.clone());
        let query = pillar::Query {
            saltenv,
            pillarenv,
            overrides,
        };
        let rendered = pillar::compile_sharing(&context, roots, &query, &*shares);
        let used = shares.take_used();

        let wanted = Vec::from_iter(wanted.lock().iter().cloned());
        if !wanted.is_empty() {
            return Ok(Rendered::NeedGrains(wanted));
        }
        unsteady.lock().extend(calls.take_unsteady());
        let decrypted = calls.take_decrypted();
        let mut packed = Packed::default();
        let rendered = rendered.and_then(|pillar| {
            packed = packing::pack(&pillar, &used, &decrypted, &self.rules).map_err(|error| {
                // Its templates' messages are logged all the same.
                let found = self.rules.secrets(&Value::from(&pillar), &decrypted);
                packed.unreported = found.into_iter().map(Unreported::new).collect();
                Diagnostic::error(format!("The pillar cannot be sent: {error}"))
            })?;
            Ok(pillar)
        });
        let of_shared = used.iter().flat_map(|file| &file.decrypted);
        let unreported = of_shared.filter(|it| !it.is_reported()).cloned();
        let unreported = unreported.chain(decrypted.into_iter().map(Unreported::new));
        let unreported = unreported.chain(packed.unreported).collect();
        self.report(unreported, &from_host, &packed.unmasked);
        for (level, message) in calls.take_messages() {
            log::log!(level, "{}: {}", host.id, self.secrets.for_log(&message));
        }
        Ok(Rendered::Pillar(HostPillar {
            data: rendered?,
            encoded: packed.encoded,
            secrets: packed.secrets,
        }))
    }

    /// Tells the job of its secrets.
    fn report(&self, mut secrets: Vec<Unreported>, from_host: &Value, unmasked: &[Value]) {
        if secrets.is_empty() {
            return;
        }
        // What a host sends must not star out the results of others.
        let mut open = Secrets::default();
        open.extend(texts_of(from_host).iter().chain(unmasked));
        secrets.retain(|it| !open.has(&it.value));
        let values = Vec::from_iter(secrets.iter().map(|it| it.value.clone()));
        self.secrets.add(&values);
        secrets.iter().for_each(Unreported::set_reported);
    }
}
