//! The link to a controller.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_tree::{Content, Digest, Entry, Manifest, modules};
use rsalt_value::{Dict, Value};
use rsalt_wire::{Answer, MineQuery, PillarQuery, Progress, Question};

use super::imports;
use super::peer::Peer;
use crate::host::job_record::JobInfo;
use crate::host::link::{Call, Link, LinkError, StateLock};
use crate::host::state_lock;

/// Rendering learns of these one by one, so the first miss brings them all.
const TEMPLATE_ENDINGS: [&str; 8] = [
    ".sls", ".jinja", ".jinja2", ".j2", ".yaml", ".yml", ".json", ".tmpl",
];
const MAX_TEMPLATE_SIZE: u64 = 256 << 10;
/// The most that is fetched in the hope that it will be needed.
const READ_AHEAD: u64 = 16 << 20;
const PUSH_PIECE: u64 = 1 << 20;

/// Files by their environment and path.
type Wanted<'a> = BTreeMap<(&'a str, &'a str), &'a Entry>;

pub struct Remote {
    call: Call,
    job: JobInfo,
    peer: Arc<Peer>,
    expected_manifest: Option<Digest>,
    manifest: Mutex<Option<Arc<Manifest>>>,
    warnings: Mutex<Vec<String>>,
}

impl Remote {
    pub fn new(
        call: Call,
        job: JobInfo,
        peer: Arc<Peer>,
        expected_manifest: Option<Digest>,
    ) -> Self {
        let (manifest, warnings) = Default::default();
        Self {
            call,
            job,
            peer,
            expected_manifest,
            manifest,
            warnings,
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }

    fn download<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Result<(), LinkError> {
        let missing = entries.filter(|entry| self.peer.cache().find(entry).is_none());
        let keys = BTreeSet::from_iter(missing.filter_map(|entry| entry.content.key()));
        if !keys.is_empty() {
            self.peer.ask(Question::Files(keys.into_iter().collect()))?;
        }
        Ok(())
    }

    /// The small files that these would import, if they are templates.
    fn imported_by<'a>(&self, files: &Wanted<'a>, manifest: &'a Manifest) -> Wanted<'a> {
        let is_small = |entry: &Entry| entry.size <= MAX_TEMPLATE_SIZE;
        let mut imported = Wanted::new();
        for (&(name, path), entry) in files.iter().filter(|(_, entry)| is_small(entry)) {
            let text = self.peer.cache().peek(entry).unwrap_or_default();
            let known = |path: &String| manifest.environment(name)?.files.get_key_value(path);
            let guessed = imports::guess(path, &text);
            let found = guessed.iter().filter_map(known);
            let found = found.filter(|(_, entry)| is_small(entry));
            imported.extend(found.map(|(path, entry)| ((name, path.as_str()), entry)));
        }
        imported
    }

    fn ask_value(&self, question: Question) -> Result<Value, LinkError> {
        match self.peer.ask(question)? {
            Answer::Value(value) => Ok(value),
            _ => Err(wrong_answer()),
        }
    }
}

impl Link for Remote {
    fn call(&self) -> &Call {
        &self.call
    }

    fn manifest(&self) -> Result<Arc<Manifest>, LinkError> {
        let mut known = self.manifest.lock();
        if let Some(manifest) = &*known {
            return Ok(Arc::clone(manifest));
        }
        let cache = self.peer.cache();
        let manifest = match self
            .expected_manifest
            .and_then(|digest| cache.manifest(digest))
        {
            Some(cached) => cached,
            None => {
                let Answer::Manifest { digest, manifest } = self.peer.ask(Question::Manifest)?
                else {
                    return Err(wrong_answer());
                };
                // A manifest that is not kept only costs the next run a round trip.
                let _ = cache.store_manifest(digest, &manifest);
                manifest
            }
        };
        Ok(Arc::clone(known.insert(Arc::new(manifest))))
    }

    fn fetch(&self, env: &str, path: &str) -> Result<Option<PathBuf>, LinkError> {
        let manifest = self.manifest()?;
        let Some(entry) = manifest.entry(env, path) else {
            return Ok(None);
        };
        if entry.content == Content::Withheld {
            return Err(LinkError::failed(format_args!(
                "salt://{path} is reserved or holds a private key, so it is served only to the \
                 hosts that file_access in the master config names for it"
            )));
        }
        if let Some(cached) = self.peer.cache().find(entry) {
            return Ok(Some(cached));
        }
        let files = manifest
            .environment(env)
            .into_iter()
            .flat_map(|env| &env.files);
        let mut budget = if is_template(path, entry) {
            READ_AHEAD
        } else {
            0
        };
        let templates = files
            .filter(|(path, entry)| is_template(path, entry))
            .map(|(_, entry)| entry);
        let ahead = templates.take_while(|entry| {
            budget = budget.saturating_sub(entry.size);
            budget > 0
        });
        self.download([entry].into_iter().chain(ahead))?;
        let fetched = self.peer.cache().find(entry);
        let changed = || {
            LinkError::failed(format_args!(
                "salt://{path} changed or became unreadable on the controller during the run"
            ))
        };
        fetched.ok_or_else(changed).map(Some)
    }

    fn prefetch(&self, sources: &[(String, String)]) -> Result<(), LinkError> {
        if sources.is_empty() {
            return Ok(());
        }
        let manifest = self.manifest()?;
        let mut wanted = Wanted::new();
        for (name, path) in BTreeSet::from_iter(sources) {
            if let Some(env) = manifest.environment(name) {
                let file = env.files.get_key_value(path);
                let files = file.into_iter().chain(env.files_under(path));
                wanted.extend(files.map(|(path, entry)| ((name.as_str(), path.as_str()), entry)));
            }
        }
        let mut seen = BTreeSet::new();
        while !wanted.is_empty() {
            self.download(wanted.values().copied())?;
            seen.extend(wanted.keys().copied());
            wanted = self.imported_by(&wanted, &manifest);
            wanted.retain(|file, _| !seen.contains(file));
        }
        Ok(())
    }

    fn module_files(&self, saltenv: &str) -> Result<Vec<(String, PathBuf)>, LinkError> {
        if self.call.modules.0.is_empty() {
            return Ok(Vec::new());
        }
        let manifest = self.manifest()?;
        let environments = manifest.environment(saltenv).into_iter();
        let mut wanted = BTreeMap::new();
        for (path, entry) in environments
            .chain(&manifest.environments)
            .flat_map(|env| &env.files)
        {
            if let Some(name) = modules::name_in_tree(path) {
                wanted.entry(name).or_insert(entry);
            }
        }
        self.download(wanted.values().copied())?;
        let cached =
            |(name, entry): (&str, _)| Some((name.to_owned(), self.peer.cache().find(entry)?));
        Ok(wanted.into_iter().filter_map(cached).collect())
    }

    fn take_bundle(&self) -> Result<Vec<u8>, LinkError> {
        let digest = self.call.bundle.ok_or_else(wrong_answer)?;
        self.peer.ask(Question::Files(vec![digest]))?;
        self.peer.cache().take(digest).map_err(LinkError::failed)
    }

    fn pillar(&self, grains: &Dict, query: &PillarQuery) -> Result<Dict, LinkError> {
        loop {
            let deferred = grains.deferred_names();
            let question = Question::Pillar {
                grains: grains.loaded(),
                deferred: deferred.clone(),
                query: query.clone(),
            };
            match self.peer.ask(question)? {
                Answer::Pillar(pillar) => return Ok(pillar),
                Answer::PillarErrors(errors) => return Err(LinkError::Pillar(errors)),
                Answer::NeedGrains(names) if names.iter().any(|name| deferred.contains(name)) => {
                    for name in names {
                        grains.get(&name);
                    }
                }
                _ => return Err(wrong_answer()),
            }
        }
    }

    fn decrypt(&self, armored: &str) -> Result<Value, LinkError> {
        self.ask_value(Question::Decrypt(armored.to_owned()))
    }

    fn mine(&self, query: &MineQuery) -> Result<Value, LinkError> {
        self.ask_value(Question::Mine(query.clone()))
    }

    fn push(&self, file: &Path, upload_path: &str) -> Result<(), LinkError> {
        let unreadable =
            |error| LinkError::failed(format_args!("cannot read {}: {error}", file.display()));
        let mut source = File::open(file).map_err(unreadable)?;
        let mut offset = 0;
        loop {
            let mut bytes = Vec::new();
            let len = (&mut source)
                .take(PUSH_PIECE)
                .read_to_end(&mut bytes)
                .map_err(unreadable)? as u64;
            let last = len < PUSH_PIECE;
            self.peer.ask(Question::Push {
                path: upload_path.to_owned(),
                offset,
                bytes,
                last,
            })?;
            offset += len;
            if last {
                return Ok(());
            }
        }
    }

    fn progress(&self, progress: Progress) {
        self.peer.progress(progress);
    }

    fn warn(&self, message: String) {
        self.warnings.lock().push(message);
    }

    fn lock_states(&self, queue: bool) -> Result<StateLock, LinkError> {
        let report = |holder| self.progress(Progress::Waiting(holder));
        state_lock::take(&self.persistent_dir()?, &self.job, queue.then_some(&report))
    }
}

fn is_template(path: &str, entry: &Entry) -> bool {
    entry.size <= MAX_TEMPLATE_SIZE && TEMPLATE_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn wrong_answer() -> LinkError {
    LinkError::failed("the controller's answer does not fit the question")
}
