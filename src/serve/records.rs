//! What the controller knows of hosts before it dials any: the roster, cached grains and pillar.

use std::sync::Arc;

use rsalt_secrets::{Mask, Secrets};
use rsalt_sls::{Context, pillar};
use rsalt_value::{Dict, Value};

use super::local_call::LocalCalls;
use super::pillar_calls::PillarCalls;
use super::{Snapshot, gpg_of, grains_cache, opts};
use crate::model::{Config, Host, Secret};
use crate::roster::{Facts, Roster};

pub struct Records {
    config: Arc<Config>,
    /// A roster's Jinja imports from `salt://`, and its functions run on the controller.
    context: Context,
    calls: Arc<LocalCalls>,
    snapshot: Arc<Snapshot>,
}

impl Records {
    pub fn new(config: Arc<Config>) -> Self {
        let snapshot = Snapshot::new(&config);
        Self::of(config, snapshot)
    }

    /// As a job sees them.
    pub fn of(config: Arc<Config>, snapshot: Arc<Snapshot>) -> Self {
        let calls = Arc::new(LocalCalls::new(
            Arc::clone(&config),
            gpg_of(&config),
            &snapshot,
        ));
        let context = Context {
            opts: config.opts(),
            files: snapshot.for_templates(),
            ..Context::default()
        };
        Self {
            config,
            context,
            calls,
            snapshot,
        }
    }

    pub fn roster(&self) -> Roster<'_> {
        let calls = Arc::new(PillarCalls::new(Arc::clone(&self.calls)));
        let context = Context {
            functions: calls.clone(),
            ..self.context.clone()
        };
        Roster::new(&self.config, context).with_secrets(move || {
            let decrypted = log_messages(&calls, "roster");
            Vec::from_iter(decrypted.iter().map(|it| Secret::new(it.to_string())))
        })
    }
}

/// Logs what templates have said, and returns the secrets that were masked in it.
fn log_messages(calls: &PillarCalls, speaker: &str) -> Vec<Value> {
    let (decrypted, mut secrets) = (calls.take_decrypted(), Secrets::default());
    for (level, message) in calls.take_messages() {
        secrets.extend(&decrypted);
        log::log!(level, "{speaker}: {}", Mask::new([&secrets]).text(&message));
    }
    decrypted
}

impl Facts for Records {
    fn grains(&self, host: &Host) -> Option<Dict> {
        grains_cache::load(&self.config, &host.id)
    }

    fn pillar(&self, host: &Host, grains: &Dict) -> Result<Dict, String> {
        let found = self.snapshot.check_pillar_roots(None, None);
        found.map_err(|fault| fault.summary())?;
        let roots = self.snapshot.pillar_roots();
        let calls = Arc::new(PillarCalls::new(Arc::clone(&self.calls)));
        let context = Context {
            id: host.id.clone(),
            grains: grains.clone(),
            opts: opts::for_pillar(&self.config, host),
            files: Arc::clone(&roots),
            functions: calls.clone(),
            ..self.context.clone()
        };
        let compiled = pillar::compile(&context, roots, &pillar::Query::default());
        log_messages(&calls, &host.id);
        compiled.map_err(|faults| faults.details().join("\n"))
    }
}
