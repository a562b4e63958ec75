//! One job's journal while it is written. Its file is made for the first change.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexSet;
use parking_lot::Mutex;
use rsalt_value::Value;
use rsalt_wire::{JournalSummary, Journaling};

use super::entry::{Entry, Name, Reaction, StateId, StepId};
use super::log::Log;
use super::node::Node;
use super::survey::{Reach, Survey};
use super::{Author, folder};
use crate::host::resource::Resource;
use crate::host::{Host, scratch, state_dir};

/// The summary names no more things that cannot be undone.
const SUMMARY_LINES: usize = 100;

#[derive(Default)]
pub struct Journal {
    /// Parallel states take turns.
    pub(super) writer: Mutex<Writer>,
    is_suspended: AtomicBool,
}

#[derive(Default)]
pub(super) struct Writer {
    log: Option<Log>,
    size_of_others: u64,
    has_changes: bool,
    /// Those that the journal has.
    secrets: HashSet<String>,
    introduced: HashSet<StateId>,
    /// They are written once something changes.
    expected: Vec<Reaction>,
    noted: HashSet<(StateId, String)>,
    not_undoable: Vec<String>,
    /// As the last change left each.
    pub files: HashMap<PathBuf, Option<Node>>,
    /// What changed at or below these was not kept, so an undo must take it for another's work.
    pub unkept: HashSet<PathBuf>,
    pub resources: IndexSet<Resource>,
}

impl Journal {
    /// Nothing more is kept, as in a rollback, which must work on a full disk.
    pub fn suspend(&self) {
        self.is_suspended.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.is_suspended.load(Ordering::Relaxed)
    }

    /// Keeps a state that is to fire again when its triggers are undone.
    pub fn expect(&self, host: &Host, reaction: Reaction) {
        let mut writer = self.writer.lock();
        writer.expected.push(reaction);
        if writer.log.is_some() && !self.is_suspended() {
            let written = writer.write_expected(host);
            writer.or_incomplete(host, written);
        }
    }

    /// `None` if no state has changed anything.
    pub fn summary(&self) -> Option<JournalSummary> {
        let writer = self.writer.lock();
        writer.has_changes.then(|| JournalSummary {
            is_kept: writer.log.is_some(),
            not_undoable: writer.not_undoable.clone(),
        })
    }

    /// At the end of a state run, notes how it has left all that it changed.
    pub fn close(&self, host: &Host) {
        if self.is_suspended() {
            return;
        }
        folder::prune(&host.link().call().state_dir);
        // A reading may run commands, so no lock is held meanwhile.
        let resources = std::mem::take(&mut self.writer.lock().resources);
        let mut entries = Vec::from_iter(resources.into_iter().filter_map(|resource| {
            let reading = resource.read(host).ok()?;
            Some(Entry::ResourceLeft(resource, reading))
        }));
        let mut writer = self.writer.lock();
        let left = writer.changed_again();
        entries.extend((!left.is_empty()).then_some(Entry::FilesLeft(left)));
        if let Some(log) = &mut writer.log {
            // Without these an undo is only more wary.
            let _ = entries.iter().try_for_each(|it| log.append(it).map(drop));
            let _ = log.sync();
            let _ = log.file.unlock();
        }
    }
}

impl Writer {
    fn changed_again(&mut self) -> Vec<(Name, Option<Node>)> {
        let mut left = Vec::new();
        for (path, last) in std::mem::take(&mut self.files) {
            match (last, Node::at(&path)) {
                (None, Ok(None)) | (_, Err(_)) => {}
                (Some(last), Ok(Some(now))) if last.is_untouched(&now) => {}
                _ if path.ancestors().any(|it| self.unkept.contains(it)) => {}
                // The job did not make what has come to a path that it emptied.
                (None, Ok(Some(_))) => {}
                (_, Ok(now)) => {
                    let now = now.map(|it| it.with_digest(&path));
                    left.push((Name(path), now));
                }
            }
        }
        left
    }

    fn log(&mut self, host: &Host) -> io::Result<&mut Log> {
        let log = match self.log.take() {
            Some(log) => log,
            None => {
                let call = host.link().call();
                state_dir::ensure_child(&call.state_dir, folder::NAME).map_err(io::Error::other)?;
                let path = folder::path_of(&call.state_dir, &call.jid, &call.id, folder::LOG);
                self.size_of_others = folder::size_of_others(&path);
                let log = Log::create(path)?;
                // NFS may lock nothing, and does without.
                let _ = log.file.lock();
                let is_required = call.journal == Journaling::Required;
                if let Err(error) = log.append(&Entry::Head { is_required }) {
                    scratch::remove(&log.path)?;
                    return Err(error);
                }
                log
            }
        };
        Ok(self.log.insert(log))
    }

    pub fn append(&mut self, host: &Host, entry: &Entry) -> io::Result<StepId> {
        self.log(host)?.append(entry)
    }

    /// For an entry that holds arguments: the undo's output must mask the secrets in them too.
    pub fn append_with_secrets(&mut self, host: &Host, entry: &Entry) -> io::Result<StepId> {
        let text = serde_json::to_string(entry)?;
        let mut secrets = Vec::from_iter(host.link().secrets().iter().map(Value::to_string));
        secrets.retain(|secret| {
            let quoted = serde_json::to_string(secret).unwrap_or_default();
            text.contains(
                quoted
                    .get(1..quoted.len().saturating_sub(1))
                    .unwrap_or(secret),
            )
        });
        self.append_secrets(host, secrets)?;
        self.append(host, entry)
    }

    /// An undo prints the paths that it restores.
    pub fn append_secrets_in<'a>(
        &mut self,
        host: &Host,
        paths: impl Iterator<Item = &'a PathBuf>,
    ) -> io::Result<()> {
        let secrets = paths.flat_map(|path| host.link().secrets_in(&path.to_string_lossy()));
        self.append_secrets(host, secrets.collect())
    }

    /// An undo must not name what a state under `no_log` worked on.
    pub fn append_hidden(
        &mut self,
        host: &Host,
        author: &Author,
        names: impl Iterator<Item = impl Display>,
    ) -> io::Result<()> {
        let hidden = names
            .map(|it| it.to_string())
            .filter(|it| author.label.hides(it));
        self.append_secrets(host, hidden.collect())
    }

    fn append_secrets(&mut self, host: &Host, mut secrets: Vec<String>) -> io::Result<()> {
        secrets.retain(|it| !self.secrets.contains(it));
        secrets.sort();
        secrets.dedup();
        if !secrets.is_empty() {
            self.append(host, &Entry::Secrets(secrets.clone()))?;
            self.secrets.extend(secrets);
        }
        Ok(())
    }

    pub fn sync(&mut self, host: &Host) -> io::Result<()> {
        self.log(host)?.sync()
    }

    fn write_expected(&mut self, host: &Host) -> io::Result<()> {
        for reaction in std::mem::take(&mut self.expected) {
            self.append_with_secrets(host, &Entry::Reaction(reaction))?;
        }
        Ok(())
    }

    /// Comes before each entry of a state.
    pub fn introduce(&mut self, host: &Host, author: &Author) -> io::Result<()> {
        self.has_changes = true;
        if !self.introduced.contains(&author.state) {
            let mut label = author.label.clone();
            // An undo does not know the secrets of the job that it takes back.
            label.id = host.link().masked_text(&label.id);
            label.name = host.link().masked_text(&label.name);
            self.append(host, &Entry::State(author.state.clone(), label))?;
            self.introduced.insert(author.state.clone());
        }
        self.write_expected(host)
    }

    /// Keeps all that `survey` has found. After a failure the journal is as it was.
    pub fn keep(
        &mut self,
        host: &Host,
        author: &Author,
        reach: &Reach,
        survey: &Survey,
    ) -> io::Result<StepId> {
        self.introduce(host, author)?;
        self.append_secrets_in(host, survey.paths.keys())?;
        // Folders that are made on the way give a path away too.
        let missing = survey.paths.iter().filter(|(_, seen)| seen.node.is_none());
        let named = reach.roots().chain(missing.map(|(path, _)| path));
        self.append_hidden(host, author, named.map(|path| path.display()))?;
        let others = self.size_of_others;
        let log = self.log(host)?;
        let (start, mut freed) = (log.length(), 0);
        if survey.size > 0 || others + start > folder::TOTAL_LIMIT {
            freed = folder::make_room(&log.path, others + start, survey.size)?;
        }
        // A new file that a power cut keeps out of the journal loses no data, so it can wait for
        // the next sync, unless a rollback depends on it.
        let must_sync = survey.replaces || host.link().call().journal == Journaling::Required;
        let kept = write_survey(log, author, reach, survey).and_then(|step| {
            if must_sync {
                log.sync().map(|()| step)
            } else {
                Ok(step)
            }
        });
        if kept.is_err() {
            log.cut(start);
        }
        self.size_of_others = others.saturating_sub(freed);
        kept
    }

    /// Lists a change that goes ahead with no way back.
    pub fn note(&mut self, host: &Host, author: &Author, reason: String, is_reaction: bool) {
        if !self.noted.insert((author.state.clone(), reason.clone())) {
            return;
        }
        let reason = host.link().masked_text(&reason);
        if !is_reaction && self.not_undoable.len() < SUMMARY_LINES {
            let id = host.link().masked_text(&author.label.id);
            self.not_undoable.push(format!("{id}: {reason}"));
        }
        let entry = Entry::NotUndoable {
            state: author.state.clone(),
            reason,
            is_reaction,
        };
        let written = self
            .introduce(host, author)
            .and_then(|()| self.append(host, &entry));
        self.or_incomplete(host, written);
    }

    /// Leaves word that the job has changed things, for an undo that finds no journal.
    pub fn note_off(&mut self, host: &Host) {
        if !std::mem::replace(&mut self.has_changes, true) {
            leave_mark(host, folder::OFF);
        }
    }

    pub fn or_incomplete<T>(&mut self, host: &Host, written: io::Result<T>) {
        if let Err(error) = written {
            self.has_changes = true;
            leave_mark(host, folder::INCOMPLETE);
            host.warn(format!("This job cannot be wholly undone: {error}"));
        }
    }
}

fn write_survey(log: &Log, author: &Author, reach: &Reach, survey: &Survey) -> io::Result<StepId> {
    let (mut before, mut places) = (Vec::new(), HashMap::new());
    for (path, seen) in &survey.paths {
        let mut node = seen.node.clone();
        if let Some(file) = node.take_if(|it| seen.is_at_stake && it.is_file()) {
            // The names of one inode share its content, which makes them one inode again.
            let place = match places.get(&file.inode) {
                Some(place) => *place,
                None => log.keep(&mut file.open(path)?, file.size)?,
            };
            places.insert(file.inode, place);
            node = Some(Node {
                kept_at: Some(place),
                ..file.with_digest(path)
            });
        }
        before.push((Name(path.clone()), node));
    }
    log.append(&Entry::Files {
        state: author.state.clone(),
        time: jiff::Timestamp::now().as_second(),
        before,
        open_trees: reach.open_trees.iter().cloned().map(Name).collect(),
    })
}

/// An empty file, which a full disk still takes.
fn leave_mark(host: &Host, ending: &str) {
    let call = host.link().call();
    if state_dir::ensure_child(&call.state_dir, folder::NAME).is_ok() {
        let _ = scratch::create(&folder::path_of(
            &call.state_dir,
            &call.jid,
            &call.id,
            ending,
        ));
    }
}
