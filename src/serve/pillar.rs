//! Renders one host's pillar from the grains that it sent.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_secrets::{Secrets, texts_of};
use rsalt_sls::{Context, TemplateCache, pillar};
use rsalt_value::{Dict, Value};
use rsalt_wire::{Answer, PillarQuery};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::local_call::LocalCalls;
use super::pillar_calls::PillarCalls;
use super::{Snapshot, grains_cache, opts};
use crate::model::{Config, Host};
use crate::secrets::JobSecrets;

/// More than any host has, so that a list of names cannot be used to fill memory.
const MAX_DEFERRED: usize = 256;

pub struct PillarServer {
    config: Arc<Config>,
    snapshot: Arc<Snapshot>,
    functions: Arc<LocalCalls>,
    secrets: Arc<JobSecrets>,
    templates: TemplateCache,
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
    ) -> Result<Answer, Diagnostics> {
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
        let calls = Arc::new(PillarCalls::new(Arc::clone(&self.functions)));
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
        let rendered = pillar::compile(
            &context,
            roots,
            &pillar::Query {
                saltenv,
                pillarenv,
                overrides,
            },
        );
        // A pillar may hold the grains dict itself, which is read only when it is copied.
        let rendered = rendered.map(|pillar| pillar.deep_copy());

        let wanted = Vec::from_iter(wanted.lock().iter().cloned());
        if !wanted.is_empty() {
            return Ok(Answer::NeedGrains(wanted));
        }
        unsteady.lock().extend(calls.take_unsteady());
        let pillar = Value::from(rendered.as_ref().ok());
        let secrets = self.note_secrets(&pillar, calls.take_decrypted(), &from_host);
        for (level, message) in calls.take_messages() {
            log::log!(level, "{}: {}", host.id, self.secrets.for_log(&message));
        }
        rendered.map(|pillar| Answer::Pillar(pillar, secrets))
    }

    /// Returns the secrets that are in the pillar, which are all that its host may be told of.
    fn note_secrets(&self, pillar: &Value, decrypted: Vec<Value>, from_host: &Value) -> Vec<Value> {
        let rules = self.config.pillar_rules();
        let secrets = rules.secrets(pillar, &decrypted);
        if secrets.is_empty() && decrypted.is_empty() {
            return secrets;
        }
        // What a host sends must not star out the results of others.
        let mut open = Secrets::default();
        open.extend(texts_of(from_host).iter().chain(&rules.unmasked(pillar)));
        let others = decrypted.into_iter().chain(secrets.iter().cloned());
        self.secrets
            .add(&Vec::from_iter(others.filter(|it| !open.has(it))));
        secrets
    }
}
