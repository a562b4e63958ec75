//! What a dry run notes for a plan as it goes, and the package versions that a plan fixes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use indexmap::IndexSet;
use parking_lot::Mutex;
use rsalt_sls::unsteady;
use rsalt_tree::Digest;
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{HostPlan, NewFile, PlanStep};

use super::{Host, Job, Pillar};

const TEMPLATE: &str = "A template";
/// How much text of new files one host's plan holds.
const NEW_FILES_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Review {
    /// This is the dry run that checks a plan, and the controller hears nothing of its states.
    is_silent: AtomicBool,
    /// The `(env, path)` of the files and folders that states name.
    pub sources: Mutex<BTreeSet<(String, String)>>,
    /// What each state rendered or fetched, by [`state_identity`].
    pub contents: Mutex<HashMap<String, Vec<Digest>>>,
    /// The files that each state would overwrite.
    pub replaced: Mutex<HashMap<String, BTreeSet<String>>>,
    /// By [`state_identity`] and name.
    pub new_files: Mutex<BTreeMap<(String, String), NewFile>>,
    new_files_bytes: AtomicUsize,
    pub warnings: Mutex<IndexSet<String>>,
    pub made: Mutex<Option<HostPlan>>,
}

impl Review {
    pub fn is_silent(&self) -> bool {
        self.is_silent.load(Ordering::Relaxed)
    }
}

/// Tells a low chunk from the others of its run.
pub fn state_identity(low: &Dict) -> String {
    let fields = ["state", "__id__", "name", "fun"].map(|key| low.get(key).unwrap_or_default());
    Value::from_iter(fields).repr()
}

impl Host {
    pub fn plan_step(&self) -> Option<&PlanStep> {
        self.link().call().plan.as_ref()
    }

    /// Whether this is the dry run that makes a plan, or the one that checks it.
    pub fn is_under_review(&self) -> bool {
        matches!(self.plan_step(), Some(PlanStep::Make)) || self.job.review.is_silent()
    }

    /// The host for the dry run that checks a plan, within a run that holds the state lock. It
    /// shares nothing that a template or a state could leave changed for the real run.
    pub fn for_checking_a_plan(&self) -> Self {
        let job = Job {
            state_runs: AtomicUsize::new(1),
            ..Job::default()
        };
        job.review.is_silent.store(true, Ordering::Relaxed);
        let mut host = self.clone().with_option("test", true);
        (host.machine, host.job) = (Arc::default(), Arc::new(job));
        host.scope.pillar = Pillar::new(self.scope.pillar.query.clone());
        host
    }

    /// The version of a package in the plan that this run applies.
    pub fn reviewed_version(&self, package: &str) -> Option<&str> {
        match self.plan_step()? {
            PlanStep::Apply(plan) => plan.packages.get(package).map(String::as_str),
            PlanStep::Make => None,
        }
    }

    /// A dry run's report leaves out the text of a new or a hidden file, so a plan takes it here.
    pub fn note_content(&self, content: &[u8]) {
        let (digest, state) = (Digest::of(content), state_identity(&self.scope.state));
        (self.job.renderings.lock().entry(state).or_default()).insert(digest);
        if self.is_under_review() {
            self.note_digest(digest);
        }
    }

    pub fn note_content_of(&self, file: &Path) -> io::Result<()> {
        if self.is_under_review() && file.is_file() {
            self.note_digest(Digest::of_reader(File::open(file)?)?);
        }
        Ok(())
    }

    /// An edit by hand does not show in the diff of a hidden, binary or large file.
    pub fn note_replaced(&self, file: &Path) -> io::Result<()> {
        if self.is_under_review() {
            let digest = Digest::of_reader(File::open(file)?)?.to_string();
            let state = state_identity(&self.scope.state);
            let mut replaced = self.job.review.replaced.lock();
            replaced.entry(state).or_default().insert(digest);
        }
        Ok(())
    }

    /// Whether the state in scope has this argument, and it is on.
    pub fn state_has(&self, argument: &str) -> bool {
        (self.scope.state.get(argument)).is_some_and(|it| it.is_truthy())
    }

    pub fn note_new_file(
        &self,
        name: &str,
        describe: impl FnOnce() -> io::Result<NewFile>,
    ) -> io::Result<()> {
        if !matches!(self.plan_step(), Some(PlanStep::Make)) || self.state_has("no_log") {
            return Ok(());
        }
        let (review, mut file) = (&self.job.review, describe()?);
        let size: usize = file.lines.iter().map(String::len).sum();
        if review.new_files_bytes.fetch_add(size, Ordering::Relaxed) + size > NEW_FILES_BYTES {
            file.lines_left_out += std::mem::take(&mut file.lines).len();
        }
        file.name = name.to_owned();
        let key = (state_identity(&self.scope.state), name.to_owned());
        review.new_files.lock().insert(key, file);
        Ok(())
    }

    /// Warns a plan's reviewer if a template's call gives another answer each time.
    pub fn note_template_call(&self, name: &str, args: &Args) {
        if self.is_under_review() {
            let warning = unsteady::warning_for_call(TEMPLATE, name, args);
            self.job.review.warnings.lock().extend(warning);
        }
    }

    pub fn note_template_text(&self, text: &str) {
        if self.is_under_review() {
            let warning = unsteady::warning_for_text(TEMPLATE, text);
            self.job.review.warnings.lock().extend(warning);
        }
    }

    fn note_digest(&self, digest: Digest) {
        let state = state_identity(&self.scope.state);
        let mut contents = self.job.review.contents.lock();
        contents.entry(state).or_default().push(digest);
    }
}
