//! The controller as an orchestration's templates see it: with its own grains and pillar.

use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_sls::{CallError, Context};
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{LocalWork, PillarQuery};

use super::local_call::LocalCalls;
use super::pillar::{PillarServer, Rendered};
use super::pillar_calls::PillarCalls;
use super::{Snapshot, gpg_of, opts};
use crate::config::as_texts;
use crate::model::{Config, Host};
use crate::secrets::JobSecrets;

pub struct ControllerContext {
    pub context: Context,
    calls: Arc<PillarCalls>,
    of_pillar: Mutex<Vec<Value>>,
    secrets: Arc<JobSecrets>,
}

impl ControllerContext {
    /// `runner` does `saltutil.runner`. It blocks.
    pub fn new(
        config: &Arc<Config>,
        snapshot: &Arc<Snapshot>,
        secrets: &Arc<JobSecrets>,
        query: PillarQuery,
        runner: impl Fn(Args) -> Result<Value, CallError> + Send + Sync + 'static,
    ) -> Result<Self, Diagnostics> {
        let host = Host::controller(config);
        let local = LocalCalls::new(Arc::clone(config), gpg_of(config), snapshot);
        let server = PillarServer::new(Arc::clone(config), snapshot, local, Arc::clone(secrets));
        let opts = opts::for_pillar(config, &host);
        opts.insert("__cli", "salt-run");
        opts.extend(query.saltenv.as_ref().map(|env| ("saltenv", env)));
        opts.extend(query.pillarenv.as_ref().map(|env| ("pillarenv", env)));
        let calls = Arc::new(PillarCalls::for_orchestration(
            Arc::clone(server.local_calls()),
            Box::new(runner),
        ));
        let mut context = Context {
            id: host.id.clone(),
            saltenv: opts.get_str("saltenv").unwrap_or_else(|| "base".to_owned()),
            opts,
            files: snapshot.clone(),
            functions: calls.clone(),
            ..Context::default()
        };
        context.grains = grains(server.local_calls(), &context).map_err(Diagnostic::error)?;
        let render = || {
            let (sent, deferred) = (context.grains.loaded(), context.grains.deferred_names());
            server.render(&host, &sent, deferred, query.clone(), &Mutex::default())
        };
        let of_pillar = loop {
            match render()? {
                Rendered::Pillar(pillar) => {
                    context.pillar = pillar.to_dict();
                    break pillar.secrets;
                }
                // This reads them all, so the next round is the last.
                Rendered::NeedGrains(_) => drop(context.grains.values()),
            }
        };
        Ok(Self {
            context,
            calls,
            of_pillar: of_pillar.into(),
            secrets: Arc::clone(secrets),
        })
    }

    /// An execution function, on the controller.
    pub fn call(&self, function: &str, args: Args) -> Result<Value, CallError> {
        self.context.call(function, args)
    }

    /// The secrets that templates have met since it was last asked. It also logs what they said.
    pub fn take_secrets(&self) -> Vec<Value> {
        let mut found = std::mem::take(&mut *self.of_pillar.lock());
        found.extend(self.calls.take_decrypted());
        self.secrets.add(&found);
        for (level, message) in self.calls.take_messages() {
            log::log!(level, "{}", self.secrets.for_log(&message));
        }
        found
    }
}

fn grains(local: &Arc<LocalCalls>, context: &Context) -> Result<Dict, CallError> {
    let told = local.run(context, "grains.items", LocalWork::Grains)?;
    let grains = told
        .get("loaded")
        .and_then(|it| it.as_dict().cloned())
        .unwrap_or_default();
    for name in told
        .get("deferred")
        .and_then(|it| as_texts(&it))
        .unwrap_or_default()
    {
        let (local, context) = (Arc::clone(local), context.clone());
        grains.defer([name.clone()], move || {
            let read = local.call(&context, "grains.item", Args::new().arg(name));
            read.ok()
                .and_then(|it| it.as_dict().cloned())
                .unwrap_or_default()
        });
    }
    Ok(grains)
}
