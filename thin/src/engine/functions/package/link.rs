//! The link of a state package: its files, pillar and grains, in the place of the job's own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rsalt_sls::functions::merge;
use rsalt_tree::Manifest;
use rsalt_tree::modules::{self, SiteModules};
use rsalt_wire::{MineQuery, PillarQuery, Progress};

use crate::host::fs::{self, path};
use crate::host::link::{Call, Link, LinkError, LockRequest, StateLock};
use crate::host::local_tree::LocalTree;
use crate::prelude::{Dict, Host, Result, Value};

pub struct PackageLink {
    outer: Host,
    call: Call,
    tree: LocalTree,
    module_files: Vec<(String, PathBuf)>,
    pillar: Dict,
}

impl PackageLink {
    /// `root` is the unpacked package.
    pub fn new(host: &Host, root: &Path, pillar: Dict, grains: &Dict) -> Result<Self> {
        let entries = fs::walk(root, Some(1))?.into_iter();
        let folders = Vec::from_iter(entries.filter(|it| it.meta.is_dir()).map(|it| it.path));
        let environment = |folder: &PathBuf| {
            let name = path::basename(&path::show(folder)).to_owned();
            (name, vec![folder.clone()])
        };
        let module_files = modules::files(&modules::folders(&folders, "_"));
        let mut call = host.link().call().clone();
        call.modules = SiteModules::read(&module_files);
        call.grains = call.grains.shallow_copy();
        call.grains.update(grains);
        Ok(Self {
            outer: host.clone(),
            call,
            tree: LocalTree::scan(folders.iter().map(environment).collect())?,
            module_files,
            pillar,
        })
    }
}

impl Link for PackageLink {
    fn call(&self) -> &Call {
        &self.call
    }

    fn manifest(&self) -> Result<Arc<Manifest>, LinkError> {
        Ok(Arc::clone(&self.tree.manifest))
    }

    fn fetch(&self, env: &str, path: &str) -> Result<Option<PathBuf>, LinkError> {
        Ok(self.tree.locate(env, path))
    }

    fn prefetch(&self, _sources: &[(String, String)]) -> Result<(), LinkError> {
        Ok(())
    }

    fn module_files(&self, _saltenv: &str) -> Result<Vec<(String, PathBuf)>, LinkError> {
        Ok(self.module_files.clone())
    }

    fn pillar(&self, _grains: &Dict, query: &PillarQuery) -> Result<Dict, LinkError> {
        let pillar = self.pillar.deep_copy();
        if let Some(overrides) = &query.overrides {
            merge::update(&pillar, overrides, false);
        }
        Ok(pillar)
    }

    fn take_bundle(&self) -> Result<Vec<u8>, LinkError> {
        self.outer.link().take_bundle()
    }

    fn decrypt(&self, armored: &str) -> Result<Value, LinkError> {
        self.outer.link().decrypt(armored)
    }

    fn mask(&self, secrets: Vec<Value>) {
        self.outer.link().mask(secrets);
    }

    fn secrets(&self) -> Vec<Value> {
        self.outer.link().secrets()
    }

    fn masked_text(&self, text: &str) -> String {
        self.outer.link().masked_text(text)
    }

    fn secrets_in(&self, text: &str) -> Vec<String> {
        self.outer.link().secrets_in(text)
    }

    fn mine(&self, query: &MineQuery) -> Result<Value, LinkError> {
        self.outer.link().mine(query)
    }

    fn push(&self, file: &Path, upload_path: &str) -> Result<(), LinkError> {
        self.outer.link().push(file, upload_path)
    }

    fn progress(&self, progress: Progress) {
        self.outer.link().progress(progress);
    }

    fn warn(&self, message: String) {
        self.outer.link().warn(message);
    }

    fn may_roll_back(&self) -> bool {
        self.outer.link().may_roll_back()
    }

    fn lock_states(&self, request: LockRequest) -> Result<StateLock, LinkError> {
        self.outer.link().lock_states(request)
    }
}
