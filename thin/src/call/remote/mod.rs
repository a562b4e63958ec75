//! The link to a controller.

mod large;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rsalt_secrets::in_decrypted;
use rsalt_tree::{
    Content, Digest, FileEntry, LARGE_FILE, Lookup, LookupKind, Manifest, imports, modules,
};
use rsalt_value::{Dict, Value};
use rsalt_wire::{Answer, CallId, Claims, MineQuery, PillarQuery, Progress, Question};

use super::channel::ControllerChannel;
use super::claims::ClaimLog;
use super::guard::GuardedJob;
use super::secrets::HostSecrets;
use crate::host::job_record::JobInfo;
use crate::host::link::{
    Call, Controller, LargeFiles, Link, LinkError, LockRequest, SourceUses, StateLock,
};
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
type Wanted<'a> = BTreeMap<(&'a str, &'a str), &'a FileEntry>;

enum KnownManifest {
    /// Not read yet. The controller may have told its digest.
    Expected(Option<Digest>),
    Read(Digest, Arc<Manifest>),
}

pub struct Remote {
    call: Call,
    job: JobInfo,
    channel: Arc<ControllerChannel>,
    secrets: Arc<HostSecrets>,
    guard: Option<Arc<GuardedJob>>,
    manifest: Mutex<KnownManifest>,
    claims: ClaimLog,
    lacks_pillar: AtomicBool,
    warnings: Mutex<Vec<String>>,
}

impl Remote {
    pub fn new(
        call: Call,
        job: JobInfo,
        channel: Arc<ControllerChannel>,
        secrets: Arc<HostSecrets>,
        guard: Option<Arc<GuardedJob>>,
        expected_manifest: Option<Digest>,
    ) -> Self {
        let (claims, warnings) = Default::default();
        Self {
            call,
            job,
            channel,
            secrets,
            guard,
            manifest: Mutex::new(KnownManifest::Expected(expected_manifest)),
            claims,
            lacks_pillar: AtomicBool::new(false),
            warnings,
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }

    /// Bounds the cache, once the job is over.
    pub fn trim_cache(&self) {
        self.channel.cache().drop_second_copies();
        if let KnownManifest::Read(digest, manifest) = &*self.manifest.lock() {
            self.channel.cache().trim(*digest, manifest);
        }
    }

    fn ask_manifest(
        &self,
        known: &mut KnownManifest,
        question: Question,
    ) -> Result<Arc<Manifest>, LinkError> {
        let Answer::Manifest { digest, manifest } = self.channel.ask(question)? else {
            return Err(wrong_answer());
        };
        // A controller that only collects the job may have another version of the tree.
        if let KnownManifest::Read(_, earlier) = known
            && let Some(path) = earlier.first_file_unlike(&manifest)
        {
            return Err(changed(path));
        }
        // A manifest that is not kept only costs the next run a round trip.
        let _ = self.channel.cache().store_manifest(digest, &manifest);
        let manifest = Arc::new(manifest);
        *known = KnownManifest::Read(digest, Arc::clone(&manifest));
        Ok(manifest)
    }

    /// Has the controller compile the job with all that the host has learnt by now.
    fn widen(&self) -> Result<Arc<Manifest>, LinkError> {
        let question = Question::WiderManifest(self.claims.so_far());
        self.ask_manifest(&mut self.manifest.lock(), question)
    }

    fn download<'a>(&self, entries: impl Iterator<Item = &'a FileEntry>) -> Result<(), LinkError> {
        let missing = entries.filter(|entry| self.channel.cache().find(entry).is_none());
        let sizes = missing.filter_map(|entry| Some((entry.content.key()?, entry.size)));
        let sizes = BTreeMap::from_iter(sizes);
        if !sizes.is_empty() {
            self.channel
                .cache()
                .make_room(sizes.values().sum(), &*self.manifest()?);
            let keys = Vec::from_iter(sizes.into_keys());
            self.ask_or_widen(|| Question::Files(keys.clone()))?;
        }
        Ok(())
    }

    /// The small files that these would import, if they are templates.
    fn imported_by<'a>(&self, files: &Wanted<'a>, manifest: &'a Manifest) -> Wanted<'a> {
        let is_small = |entry: &FileEntry| entry.size <= MAX_TEMPLATE_SIZE;
        let mut imported = Wanted::new();
        for (&(name, path), entry) in files.iter().filter(|(_, entry)| is_small(entry)) {
            let text = self.channel.cache().peek(entry).unwrap_or_default();
            let known = |path: &String| manifest.environment(name)?.files.get_key_value(path);
            let guessed = imports::guess(path, &text);
            let found = guessed.iter().filter_map(known);
            let found = found.filter(|(_, entry)| is_small(entry));
            imported.extend(found.map(|(path, entry)| ((name, path.as_str()), entry)));
        }
        imported
    }

    /// The controller's compile may not have come this far, or another may have taken its place.
    fn ask_or_widen(&self, question: impl Fn() -> Question) -> Result<Answer, LinkError> {
        let ask = || self.channel.ask(question());
        ask().or_else(|_| self.widen().and_then(|_| ask()))
    }
}

impl Controller for Remote {
    fn ask(&self, question: Question) -> Result<Answer, LinkError> {
        self.channel.ask(question)
    }

    fn claims(&self) -> Claims {
        self.claims.so_far()
    }

    fn without_secrets(&self, value: &Value) -> Value {
        self.secrets.masked_value(value)
    }
}

impl Link for Remote {
    fn call(&self) -> &Call {
        &self.call
    }

    fn controller(&self) -> Option<&dyn Controller> {
        Some(self)
    }

    fn large_files(&self) -> Option<&dyn LargeFiles> {
        Some(self)
    }

    fn manifest(&self) -> Result<Arc<Manifest>, LinkError> {
        let mut known = self.manifest.lock();
        let expected = match &*known {
            KnownManifest::Read(_, manifest) => return Ok(Arc::clone(manifest)),
            KnownManifest::Expected(digest) => *digest,
        };
        let cached =
            expected.and_then(|digest| Some((digest, self.channel.cache().manifest(digest)?)));
        let Some((digest, manifest)) = cached else {
            return self.ask_manifest(&mut known, Question::Manifest);
        };
        let manifest = Arc::new(manifest);
        *known = KnownManifest::Read(digest, Arc::clone(&manifest));
        Ok(manifest)
    }

    fn look_up(&self, lookup: &Lookup) -> Result<Arc<Manifest>, LinkError> {
        let mut manifest = self.manifest()?;
        // No tree has a path that leaves it.
        let is_outside = lookup.path.starts_with("../");
        if !is_outside && !manifest.answers(lookup) {
            manifest = self.widen()?;
            if !manifest.answers(lookup) {
                return Err(LinkError::failed(format_args!(
                    "the controller refuses {lookup}: a host gets only the files that its job \
                     compiles to. Name it with --extra-filerefs, or set `file_scope: all` in the \
                     master config"
                )));
            }
        }
        Ok(manifest)
    }

    fn note_answer(&self, call: CallId, result: Result<&Value, String>) {
        self.claims.note_answer(call, result);
    }

    fn fetch(&self, env: &str, path: &str) -> Result<Option<PathBuf>, LinkError> {
        let manifest = self.look_up(&Lookup::new(LookupKind::File, env, path))?;
        let Some(entry) = manifest.entry(env, path) else {
            return Ok(None);
        };
        if entry.content == Content::Withheld {
            return Err(LinkError::failed(format_args!(
                "salt://{path} is reserved or holds a private key, so it is served only to the \
                 hosts that file_access in the master config names for it"
            )));
        }
        if entry.size > LARGE_FILE {
            self.channel.cache().retain(entry);
        }
        if let Some(cached) = self.channel.cache().find(entry) {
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
        let fetched = self.channel.cache().find(entry);
        fetched.ok_or_else(|| changed(path)).map(Some)
    }

    fn prefetch(&self, sources: &[(String, String)]) -> Result<(), LinkError> {
        self.prefetch_for(sources, &|| SourceUses {
            read: sources.iter().cloned().collect(),
            ..SourceUses::default()
        })
    }

    fn prefetch_for(
        &self,
        sources: &[(String, String)],
        uses: &dyn Fn() -> SourceUses,
    ) -> Result<(), LinkError> {
        if sources.is_empty() {
            return Ok(());
        }
        let mut manifest = self.manifest()?;
        let is_known = |(env, path): &(String, String)| {
            let kinds = [LookupKind::File, LookupKind::Folder, LookupKind::PassedOver];
            kinds
                .iter()
                .any(|kind| manifest.answers(&Lookup::new(*kind, env, path)))
        };
        if !sources.iter().all(is_known) {
            manifest = self.widen()?;
        }
        let mut wanted = Wanted::new();
        for (name, path) in BTreeSet::from_iter(sources) {
            if let Some(env) = manifest.environment(name) {
                let file = env.files.get_key_value(path);
                let files = file.into_iter().chain(env.files_under(path));
                wanted.extend(files.map(|(path, entry)| ((name.as_str(), path.as_str()), entry)));
            }
        }
        self.spare_large_files(&mut wanted, uses)?;
        let mut seen = BTreeSet::new();
        while !wanted.is_empty() {
            self.download(wanted.values().copied())?;
            let is_lost = |entry: &FileEntry| {
                entry.content.key().is_some() && self.channel.cache().find(entry).is_none()
            };
            if let Some(((_, path), _)) = wanted.iter().find(|(_, entry)| is_lost(entry)) {
                return Err(changed(path));
            }
            seen.extend(wanted.keys().copied());
            wanted = self.imported_by(&wanted, &manifest);
            wanted.retain(|file, _| !seen.contains(file));
        }
        Ok(())
    }

    fn module_files(&self, saltenv: &str) -> Result<Vec<(String, PathBuf)>, LinkError> {
        if (self.call.modules.0.iter()).all(|it| !modules::is_for_hosts(&it.kind)) {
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
            |(name, entry): (&str, _)| Some((name.to_owned(), self.channel.cache().find(entry)?));
        Ok(wanted.into_iter().filter_map(cached).collect())
    }

    fn take_bundle(&self) -> Result<Vec<u8>, LinkError> {
        let digest = self.call.bundle.ok_or_else(wrong_answer)?;
        self.channel.ask(Question::Files(vec![digest]))?;
        let mut bundle = Vec::new();
        let file = self.channel.cache().take(digest);
        (file.and_then(|mut it| it.read_to_end(&mut bundle))).map_err(LinkError::failed)?;
        Ok(bundle)
    }

    fn pillar(&self, grains: &Dict, query: &PillarQuery) -> Result<Dict, LinkError> {
        self.claims.note_grains(grains);
        loop {
            let deferred = grains.deferred_names();
            let question = Question::Pillar {
                grains: grains.loaded(),
                deferred: deferred.clone(),
                query: query.clone(),
            };
            let mut answer = self.channel.ask(question)?;
            if let Answer::WithoutPillarFolder(rest) = answer {
                self.lacks_pillar.store(true, Ordering::Relaxed);
                answer = *rest;
            }
            match answer {
                Answer::Pillar(pillar, secrets) => {
                    self.secrets.add_pillar(&pillar, secrets);
                    return Ok(pillar);
                }
                Answer::PillarAndManifest(digest, pillar, secrets) => {
                    self.secrets.add_pillar(&pillar, secrets);
                    let mut known = self.manifest.lock();
                    if !matches!(*known, KnownManifest::Read(read, _) if read == digest) {
                        *known = KnownManifest::Expected(Some(digest));
                    }
                    return Ok(pillar);
                }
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

    fn lacks_pillar(&self) -> bool {
        self.lacks_pillar.load(Ordering::Relaxed)
    }

    fn decrypt(&self, armored: &str) -> Result<Value, LinkError> {
        let Answer::Value(plain) = self.ask_or_widen(|| Question::Decrypt(armored.into()))? else {
            return Err(wrong_answer());
        };
        self.mask(in_decrypted(&plain));
        Ok(plain)
    }

    fn mask(&self, secrets: Vec<Value>) {
        self.secrets.add(secrets.into());
    }

    fn secrets(&self) -> Vec<Value> {
        self.secrets.all()
    }

    fn masked_text(&self, text: &str) -> String {
        self.secrets.masked_text(text)
    }

    fn secrets_in(&self, text: &str) -> Vec<String> {
        self.secrets.found_in(text)
    }

    fn mask_pillar_in(&self, error: &str) {
        self.secrets.add_quoted(error);
    }

    fn mine(&self, query: &MineQuery) -> Result<Value, LinkError> {
        match self.channel.ask(Question::Mine(query.clone()))? {
            Answer::Mine(data, secrets) => {
                self.mask(secrets);
                Ok(data)
            }
            _ => Err(wrong_answer()),
        }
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
            self.channel.ask(Question::Push {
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
        if !matches!(progress, Progress::Waiting(_)) {
            self.claims.note_progress();
        }
        self.channel.progress(progress);
    }

    fn hurry_progress(&self) {
        self.channel.hurry();
    }

    fn warn(&self, message: String) {
        self.warnings.lock().push(message);
    }

    fn may_roll_back(&self) -> bool {
        self.guard.as_ref().is_some_and(|it| it.may_roll_back())
    }

    fn lock_states(&self, request: LockRequest) -> Result<StateLock, LinkError> {
        let report = |holder| self.progress(Progress::Waiting(holder));
        let lock = state_lock::take(&self.persistent_dir()?, &self.job, request, &report)?;
        if let Some(guard) = self.guard.as_ref().filter(|_| !request.is_dry) {
            let warning = guard.arm()?;
            self.warnings.lock().extend(warning);
        }
        Ok(lock)
    }
}

fn is_template(path: &str, entry: &FileEntry) -> bool {
    entry.size <= MAX_TEMPLATE_SIZE && TEMPLATE_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn changed(path: &str) -> LinkError {
    LinkError::failed(format_args!(
        "salt://{path} changed or became unreadable on the controller during the run"
    ))
}

fn wrong_answer() -> LinkError {
    LinkError::failed("the controller's answer does not fit the question")
}
