//! The link of `salt-call --local`: this machine's own `file_roots` and `pillar_roots`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use rsalt_sls::{Folders, pillar};
use rsalt_tree::modules::SiteModules;
use rsalt_tree::{Digest, Manifest};
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{MineQuery, PillarQuery, Progress};

use super::secrets::HostSecrets;
use crate::catalog::Catalog;
use crate::host::job_record::JobInfo;
use crate::host::link::{Call, Link, LinkError, LockRequest, StateLock};
use crate::host::local_tree::LocalTree;
use crate::host::{Host, state_lock};

pub struct Local {
    call: Call,
    job: JobInfo,
    module_files: Vec<(String, PathBuf)>,
    bundle: Option<PathBuf>,
    wrapped: Option<WrappedHost>,
    secrets: Option<Arc<HostSecrets>>,
    tree: OnceLock<Result<LocalTree, LinkError>>,
}

/// Runs a function on the host that a wrapper works for.
pub type WrappedHost = Box<dyn Fn(&str, Args) -> Result<Value, LinkError> + Send + Sync>;

impl Local {
    pub fn new(call: Call, function: &str) -> Self {
        let user = std::env::var("SUDO_USER").or_else(|_| std::env::var("USER"));
        let started_by = format!("{}@{}", user.as_deref().unwrap_or("someone"), call.id);
        Self {
            job: JobInfo::of_this_process(&call.jid, &call.id, function, &started_by),
            call,
            module_files: Vec::new(),
            bundle: None,
            wrapped: None,
            secrets: None,
            tree: OnceLock::new(),
        }
    }

    pub fn with_modules(mut self, files: Vec<(String, PathBuf)>) -> Self {
        self.call.modules = SiteModules::read(&files);
        self.module_files = files;
        self
    }

    pub fn with_bundle(mut self, bundle: Option<(Digest, PathBuf)>) -> Self {
        (self.call.bundle, self.bundle) = bundle.unzip();
        self
    }

    pub fn with_wrapped_host(mut self, host: WrappedHost) -> Self {
        self.wrapped = Some(host);
        self
    }

    /// For work whose result goes to a controller.
    pub fn with_secrets(mut self, secrets: &Arc<HostSecrets>) -> Self {
        self.secrets = Some(Arc::clone(secrets));
        self
    }

    pub fn roots(&self, setting: &str) -> Result<Vec<(String, Vec<PathBuf>)>, LinkError> {
        let roots: Option<IndexMap<String, Vec<PathBuf>>> = rsalt_value::from_value(
            self.call.opts.get(setting).unwrap_or_default(),
        )
        .map_err(|error| {
            LinkError::failed(format_args!(
                "{setting} must map environments to lists of folders: {error}"
            ))
        })?;
        Ok(rsalt_tree::expand_roots(&roots.unwrap_or_default()))
    }

    fn tree(&self) -> Result<&LocalTree, LinkError> {
        let read = || LocalTree::scan(self.roots("file_roots")?);
        self.tree.get_or_init(read).as_ref().map_err(Clone::clone)
    }
}

impl Link for Local {
    fn call(&self) -> &Call {
        &self.call
    }

    fn call_for_wrapper(&self, function: &str, args: Args) -> Result<Value, LinkError> {
        let host = self.wrapped.as_ref();
        host.ok_or_else(|| needs_controller("a wrapper"))?(function, args)
    }

    fn manifest(&self) -> Result<Arc<Manifest>, LinkError> {
        Ok(Arc::clone(&self.tree()?.manifest))
    }

    fn fetch(&self, env: &str, path: &str) -> Result<Option<PathBuf>, LinkError> {
        Ok(self.tree()?.locate(env, path))
    }

    fn prefetch(&self, _sources: &[(String, String)]) -> Result<(), LinkError> {
        Ok(())
    }

    fn module_files(&self, _saltenv: &str) -> Result<Vec<(String, PathBuf)>, LinkError> {
        Ok(self.module_files.clone())
    }

    fn take_bundle(&self) -> Result<Vec<u8>, LinkError> {
        let file = self
            .bundle
            .as_ref()
            .ok_or_else(|| needs_controller("the bundle of Salt"))?;
        std::fs::read(file).map_err(LinkError::failed)
    }

    fn pillar(&self, grains: &Dict, query: &PillarQuery) -> Result<Dict, LinkError> {
        if !self.call.opts.contains_key("pillar_roots") {
            return Ok(Dict::new());
        }
        // The pillar's own templates see its tree as `salt://`, and an empty pillar.
        let opts = self.call.opts.shallow_copy();
        opts.insert(
            "file_roots",
            opts.remove("pillar_roots").unwrap_or_default(),
        );
        let call = Call {
            opts,
            // A copy of all the grains would read the costly ones.
            grains: grains.loaded(),
            ..self.call.clone()
        };
        let link = Self::new(call, &self.job.function).with_modules(self.module_files.clone());
        let mut context = Host::new(Arc::new(link), &Catalog)
            .context()
            .map_err(LinkError::failed)?;
        context.grains = grains.clone();
        let PillarQuery {
            saltenv,
            pillarenv,
            overrides,
        } = query.clone();
        let roots = Arc::new(Folders::new(self.roots("pillar_roots")?));
        let compiled = pillar::compile(
            &context,
            roots,
            &pillar::Query {
                saltenv,
                pillarenv,
                overrides,
            },
        );
        compiled.map_err(|faults| LinkError::Pillar(faults.details()))
    }

    fn decrypt(&self, _armored: &str) -> Result<Value, LinkError> {
        Err(needs_controller("decrypting a PGP message"))
    }

    fn mask(&self, values: Vec<Value>) {
        if let Some(secrets) = &self.secrets {
            secrets.add(values.into());
        }
    }

    fn mine(&self, _query: &MineQuery) -> Result<Value, LinkError> {
        Err(needs_controller("mine.get"))
    }

    fn push(&self, _file: &Path, _upload_path: &str) -> Result<(), LinkError> {
        Err(needs_controller("cp.push"))
    }

    fn progress(&self, progress: Progress) {
        if let Progress::Waiting(what) = progress {
            self.warn(what);
        }
    }

    fn warn(&self, message: String) {
        eprintln!("{}", rsalt_output::harmless(&message));
    }

    fn lock_states(&self, request: LockRequest) -> Result<StateLock, LinkError> {
        let report = |holder| self.warn(holder);
        state_lock::take(&self.persistent_dir()?, &self.job, request, &report)
    }
}

fn needs_controller(what: &str) -> LinkError {
    LinkError::failed(format_args!(
        "{what} needs a controller; run it through rsalt-ssh"
    ))
}
