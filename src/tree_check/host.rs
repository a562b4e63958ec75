//! The check of one host's pillar and states.

use std::sync::Arc;

use rsalt_diagnostic::{Diagnostic, Severity};
use rsalt_sls::top::Matches;
use rsalt_sls::{Chunk, Context, Files, TemplateCache, compile, pillar, top};
use rsalt_value::{Dict, Value};

use super::grains::GivenGrains;
use super::offline::{NO_HOST, Offline};
use super::{CheckOptions, Report, sources, states};
use crate::model::{Config, Host};
use crate::roster::UNKNOWN_GRAINS;
use crate::serve::Snapshot;
use crate::serve::bridge::SitePython;
use crate::serve::files::{FileServer, View};
use crate::serve::gpg::Gpg;
use crate::serve::local_call::LocalCalls;
use crate::serve::{grains_cache, opts};

pub struct Checker<'a> {
    config: &'a Config,
    request: &'a CheckOptions,
    files: FileServer,
    snapshot: Arc<Snapshot>,
    pillar_roots: Arc<dyn Files>,
    /// The runtime that hosts get. It is asked only to check the arguments of states.
    runtime: LocalCalls,
    templates: TemplateCache,
}

impl<'a> Checker<'a> {
    pub fn new(
        config: &'a Arc<Config>,
        snapshot: &Arc<Snapshot>,
        request: &'a CheckOptions,
    ) -> Self {
        let no_keys = Arc::new(Gpg::new(Default::default()));
        Self {
            config,
            request,
            files: FileServer::new(Arc::clone(config), snapshot),
            snapshot: Arc::clone(snapshot),
            pillar_roots: snapshot.pillar_roots(),
            runtime: LocalCalls::new(Arc::clone(config), no_keys, snapshot),
            templates: TemplateCache::default(),
        }
    }

    pub fn python(&self) -> Arc<SitePython> {
        self.runtime.python()
    }

    /// A template that calls for a host is first stopped at the call, so that every error is
    /// certain. Then it gets an empty answer, and what goes wrong after that is a warning.
    pub fn check(
        &self,
        host: &Host,
        grains: &GivenGrains,
        report: &mut Report,
    ) -> Result<(), Diagnostic> {
        let cached = grains_cache::load(self.config, &host.id);
        let given = grains.of(host).unwrap_or_else(|warning| {
            report.add(warning, Some(&host.id));
            Dict::new()
        });
        if cached.is_none() && self.request.grains.is_empty() {
            let warning =
                Diagnostic::warning("no grains are known but the id and those in the roster");
            let hint =
                "run `rsalt-ssh TARGET grains.items` once to cache them, or pass `grains=FILE`";
            report.add(warning.hint(hint), Some(&host.id));
        }
        let sent = cached.unwrap_or_default();
        let unread = sent.remove(UNKNOWN_GRAINS).and_then(|names| names.to_vec());
        let unread = Vec::from_iter(unread.iter().flatten().map(Value::to_string));
        sent.update(&given);
        let served = self.files.view(&host.id).map_err(Diagnostic::error)?;
        let mut certain = Vec::new();
        let mut count = 0;
        for guesses in [false, true] {
            let offline = Arc::new(Offline::new(
                self.request.answers.clone(),
                guesses,
                Arc::clone(&self.snapshot),
                self.python(),
            ));
            let mut faults = Vec::new();
            let mut context = self.context(host, &sent, &served, &offline);
            offline.watch_grains(&context.grains, &unread);
            if let Some(pillar) = self.pillar(&context, host, &mut faults) {
                context.pillar = pillar;
                let chunks = self.states(&context, &mut faults);
                let call = |name: &str, args| self.runtime.call(&Context::default(), name, args);
                faults.extend(states::check(call, &chunks, report));
                faults.extend(sources::check(&context, &served, &chunks));
                count = chunks.len();
                let rules = self.config.pillar_rules();
                (faults.iter_mut()).for_each(|fault| fault.mask_pillar(&rules, &context.pillar));
            }
            let was_stopped = faults.iter().any(|fault| fault.message.contains(NO_HOST));
            for fault in faults
                .into_iter()
                .filter(|fault| !fault.message.contains(NO_HOST))
            {
                if let Some(grain) = offline.unread_grain_in(&fault.message) {
                    let hint = format!(
                        "the host has not sent `{grain}` yet: run `rsalt-ssh TARGET grains.items` once"
                    );
                    report.add(
                        Diagnostic {
                            severity: Severity::Warning,
                            ..fault
                        }
                        .hint(hint),
                        Some(&host.id),
                    );
                } else if !guesses {
                    certain.push(fault.clone());
                    report.add(fault, Some(&host.id));
                } else if !certain.contains(&fault) {
                    let fault =
                        fault.note("this may come of an empty answer to a call that needs a host");
                    report.add(
                        Diagnostic {
                            severity: Severity::Warning,
                            ..fault
                        },
                        Some(&host.id),
                    );
                }
            }
            offline.tell(report);
            if !was_stopped {
                break;
            }
        }
        report.states.insert(host.id.clone(), count);
        Ok(())
    }

    fn context(
        &self,
        host: &Host,
        sent: &Dict,
        served: &Arc<View>,
        offline: &Arc<Offline>,
    ) -> Context {
        let opts = opts::for_host(self.config, host);
        opts.extend(self.request.saltenv.as_deref().map(|env| ("saltenv", env)));
        Context {
            id: host.id.clone(),
            grains: grains_cache::under_roster(host, &sent.deep_copy()),
            saltenv: opts.get_str("saltenv").unwrap_or_else(|| "base".to_owned()),
            opts,
            files: served.clone(),
            functions: offline.clone(),
            templates: self.templates.clone(),
            ..Context::default()
        }
    }

    fn pillar(&self, context: &Context, host: &Host, faults: &mut Vec<Diagnostic>) -> Option<Dict> {
        let roots = || Arc::clone(&self.pillar_roots);
        let context = Context {
            opts: opts::for_pillar(self.config, host),
            files: roots(),
            ..context.clone()
        };
        let is_fixed = |grain: &str| grain == "id" || host.grains.contains_key(grain);
        faults.extend(
            pillar::trusted_grains(&context, roots(), &is_fixed)
                .unwrap_or_else(|fault| vec![fault]),
        );
        let CheckOptions {
            saltenv,
            pillarenv,
            pillar: overrides,
            ..
        } = self.request;
        self.snapshot
            .check_pillar_roots(saltenv.as_deref(), pillarenv.as_deref())
            .map_err(|fault| faults.push(fault))
            .ok()?;
        let query = pillar::Query {
            saltenv: saltenv.clone(),
            pillarenv: pillarenv.clone(),
            overrides: overrides.clone(),
        };
        pillar::compile(&context, roots(), &query)
            .map_err(|errors| faults.extend(errors))
            .ok()
    }

    fn states(&self, context: &Context, faults: &mut Vec<Diagnostic>) -> Vec<Chunk> {
        let matches = match &self.request.mods[..] {
            [] => {
                faults.extend(top::slips(context));
                top::matches(context)
            }
            mods => Ok(Matches::from([(context.saltenv.clone(), mods.to_vec())])),
        };
        let Ok(matches) = matches.map_err(|errors| faults.extend(errors)) else {
            return Vec::new();
        };
        if matches.is_empty() {
            faults.push(Diagnostic::warning("the top file assigns no states"));
        }
        let compiled = compile::attempt(context, &matches, &[], &|_| true);
        faults.extend(compiled.errors.into_iter().chain(compiled.warnings));
        compiled.chunks
    }
}
