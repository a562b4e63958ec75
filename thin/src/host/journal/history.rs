//! The journals of a job and its retries, read back as the steps that are still to be undone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::TryLockError;
use std::path::PathBuf;

use indexmap::IndexMap;
use rsalt_wire::Jid;

use super::entry::{Entry, Label, Name, Reaction, StateId, StepId};
use super::folder::{self, KEPT_DAYS};
use super::log::Log;
use super::node::Node;
use crate::error::{Result, bail};
use crate::host::link::Call;
use crate::host::resource::{COMMAND, Reading, Resource};
use crate::host::{Host, state_dir};

/// How long a chain of undos of undos is followed.
const MAX_UNDOS: usize = 200;

pub struct Step {
    pub state: StateId,
    pub action: Action,
    /// When an undo began to take it back, and was killed.
    pub(super) restoring_since: Option<i64>,
    pub(super) log: usize,
    pub(super) id: StepId,
    pub(super) is_done: bool,
}

pub enum Action {
    Files(Files),
    Resource {
        resource: Resource,
        before: Reading,
        /// `None` if the job was killed first.
        after: Option<Reading>,
    },
}

pub struct Files {
    /// Each folder comes before what it holds.
    pub(super) records: BTreeMap<PathBuf, Record>,
    /// When it began, if the job was killed before it ended.
    pub(super) cut_short: Option<i64>,
    pub(super) open_trees: Vec<PathBuf>,
    /// Those that an undo has restored, each with its jid.
    done: Vec<(PathBuf, Jid)>,
}

pub struct Record {
    pub before: Option<Node>,
    /// Whether the change set the time. A `chmod` does not.
    pub has_new_time: bool,
}

impl Record {
    /// Whether the change left the content alone.
    pub fn is_of_attributes(&self) -> bool {
        self.before
            .as_ref()
            .is_some_and(|it| it.is_file() && it.kept_at.is_none())
    }
}

/// All that the jobs are known to have found or left at a path.
#[derive(Default)]
pub(super) struct Versions {
    /// The first is what was there before them.
    pub nodes: Vec<Option<Node>>,
    pub minds_content: bool,
}

pub struct Note {
    pub state: StateId,
    pub reason: String,
    pub is_reaction: bool,
}

#[derive(Default)]
pub struct History {
    /// Oldest first, with those that are done.
    pub(super) steps: Vec<Step>,
    pub labels: HashMap<StateId, Label>,
    pub reactions: IndexMap<StateId, Reaction>,
    pub secrets: Vec<String>,
    pub not_undoable: Vec<Note>,
    /// The jobs of which a part or all is missing, each as a sentence.
    pub gaps: Vec<String>,
    /// The states that an earlier undo restored, but did not get to fire the reactions of.
    pub unanswered: HashSet<StateId>,
    /// The last job that has undone any of this.
    pub undone_by: Option<Jid>,
    pub(super) logs: Vec<Log>,
    /// Each undo, with each of the logs of which it has taken a step back.
    undos: HashSet<(Jid, usize)>,
    pub(super) versions: HashMap<PathBuf, Versions>,
    pub(super) resources_left: HashMap<Resource, Reading>,
    pub(super) drafts: Vec<PathBuf>,
}

impl History {
    /// Whether a job has changed anything that an undo would have to restore or to name.
    pub fn exists(state_dir: &std::path::Path, jid: &Jid, id: &str) -> bool {
        let endings = [folder::LOG, folder::INCOMPLETE, folder::OFF];
        endings
            .iter()
            .any(|it| folder::path_of(state_dir, jid, id, it).exists())
    }

    /// `jids` are in the order in which they ran. A journal that has gone is an error.
    pub fn load(host: &Host, jids: &[Jid]) -> Result<Self> {
        let (mut history, call) = (Self::default(), host.link().call());
        if call.state_dir.exists() {
            state_dir::ensure(&call.state_dir)?;
        }
        for jid in jids {
            let path = |ending| folder::path_of(&call.state_dir, jid, &call.id, ending);
            if path(folder::INCOMPLETE).exists() {
                let gap = format!(
                    "Job {jid} made changes that its journal could not take, as on a full disk"
                );
                history.gaps.push(gap);
            }
            if path(folder::OFF).exists() {
                bail!("Job {jid} cannot be undone: it ran with --no-undo, and kept no journal");
            } else if path(folder::EVICTED).exists() {
                bail!(
                    "Job {jid} cannot be undone: its journal was removed to make room for newer ones"
                );
            } else if path(folder::EXPIRED).exists() || folder::has_expired(&path(folder::LOG)) {
                bail!("Job {jid} cannot be undone: its journal expired after {KEPT_DAYS} days");
            } else if path(folder::LOG).exists() {
                let log = Log::open(path(folder::LOG))?;
                if matches!(log.file.try_lock(), Err(TryLockError::WouldBlock)) && *jid != call.jid
                {
                    bail!("Job {jid} is still running, or is being undone. Wait for it to end");
                }
                let entries = log.read()?;
                history.logs.push(log);
                history.take_in(call, jid, entries);
            } else if is_older_than_journals(jid) {
                bail!(
                    "Job {jid} cannot be undone: it has no journal here, and journals expire after {KEPT_DAYS} days"
                );
            }
        }
        history.drop_what_is_done(host);
        history.adopt_strays()?;
        Ok(history)
    }

    fn take_in(&mut self, call: &Call, jid: &Jid, entries: Vec<(StepId, Entry)>) {
        let (log, mut places, mut verdicts) = (self.logs.len() - 1, HashMap::new(), HashMap::new());
        let mut counts = |by: &Jid| {
            *verdicts
                .entry(by.clone())
                .or_insert_with(|| by == jid || !is_undone(call, by, 0))
        };
        let mut unanswered = HashSet::new();
        for (id, entry) in entries {
            let mut begin = |state, action| {
                places.insert(id, self.steps.len());
                let (restoring_since, is_done) = (None, false);
                self.steps.push(Step {
                    state,
                    action,
                    restoring_since,
                    log,
                    id,
                    is_done,
                });
            };
            match entry {
                Entry::Files {
                    state,
                    time,
                    before,
                    open_trees,
                } => {
                    let mut records = BTreeMap::new();
                    for (Name(path), before) in before {
                        let record = Record {
                            before,
                            has_new_time: true,
                        };
                        let versions = self.versions.entry(path.clone()).or_default();
                        versions.nodes.push(record.before.clone());
                        versions.minds_content |= !record.is_of_attributes();
                        records.insert(path, record);
                    }
                    let open_trees = open_trees.into_iter().map(|it| it.0).collect();
                    let (cut_short, done) = (Some(time), Vec::new());
                    begin(
                        state,
                        Action::Files(Files {
                            records,
                            cut_short,
                            open_trees,
                            done,
                        }),
                    );
                }
                Entry::Resource {
                    state,
                    resource,
                    before,
                } => {
                    self.resources_left.remove(&resource);
                    begin(
                        state,
                        Action::Resource {
                            resource,
                            before,
                            after: None,
                        },
                    );
                }
                Entry::FilesChanged(step, changes) => {
                    if let Some(Action::Files(files)) =
                        places.get(&step).map(|it| &mut self.steps[*it].action)
                    {
                        files.end(changes, &mut self.versions);
                    }
                }
                Entry::ResourceChanged(step, reading) => {
                    if let Some(Action::Resource { after, .. }) =
                        places.get(&step).map(|it| &mut self.steps[*it].action)
                    {
                        *after = Some(reading);
                    }
                }
                Entry::FilesLeft(left) => {
                    for (Name(path), node) in left {
                        self.versions.entry(path).or_default().nodes.push(node);
                    }
                }
                Entry::ResourceLeft(resource, reading) => {
                    self.resources_left.insert(resource, reading);
                }
                Entry::Restoring(step, time) => {
                    if let Some(place) = places.get(&step) {
                        self.steps[*place].restoring_since.get_or_insert(time);
                    }
                }
                Entry::Restored {
                    step,
                    by,
                    except,
                    notes,
                } => {
                    let Some(step) = places.get(&step).map(|it| &mut self.steps[*it]) else {
                        continue;
                    };
                    step.restoring_since = None;
                    if counts(&by) {
                        step.restored(except, &by);
                        self.undos.insert((by.clone(), log));
                        unanswered.insert(step.state.clone());
                        self.not_undoable
                            .extend(notes.into_iter().map(|reason| Note {
                                state: step.state.clone(),
                                reason,
                                is_reaction: false,
                            }));
                        self.undone_by = Some(by);
                    } else if let Action::Resource { resource, .. } = &step.action {
                        // The command was not run again, so neither is the one that undoes it.
                        step.is_done |= resource.kind == COMMAND;
                    }
                }
                Entry::Finished(_) => unanswered.clear(),
                Entry::NotUndoable {
                    state,
                    reason,
                    is_reaction,
                } => {
                    self.not_undoable.push(Note {
                        state,
                        reason,
                        is_reaction,
                    });
                }
                Entry::Reaction(mut reaction) => {
                    let earlier = self.reactions.get(&reaction.state);
                    // A service is noted before its turn, and again if it fires.
                    if let Some(earlier) = earlier {
                        reaction.has_fired |= earlier.has_fired;
                        reaction.triggers.extend(earlier.triggers.iter().cloned());
                    }
                    self.reactions.insert(reaction.state.clone(), reaction);
                }
                Entry::State(state, label) => drop(self.labels.insert(state, label)),
                Entry::Secrets(secrets) => self.secrets.extend(secrets),
                Entry::Draft(Name(path)) => self.drafts.push(path),
                Entry::Head { .. } | Entry::Content(_) => {}
            }
        }
        self.unanswered.extend(unanswered);
    }

    /// A path that is back as it was before one step needs no later step undone, unless that is of
    /// a retry which came after the undo.
    fn drop_what_is_done(&mut self, host: &Host) {
        let mut done = HashMap::<PathBuf, HashSet<Jid>>::new();
        for step in &mut self.steps {
            match &mut step.action {
                Action::Files(files) => {
                    let log = step.log;
                    let came_later = |undo: &Jid| self.undos.contains(&(undo.clone(), log));
                    let is_back =
                        |path: &PathBuf| done.get(path).is_some_and(|by| by.iter().any(came_later));
                    files.records.retain(|path, _| !is_back(path));
                    for (path, by) in std::mem::take(&mut files.done) {
                        done.entry(path).or_default().insert(by);
                    }
                    step.is_done |= files.records.is_empty();
                }
                Action::Resource {
                    resource,
                    before,
                    after,
                } => {
                    step.is_done |= after
                        .as_ref()
                        .is_some_and(|after| !resource.differs(host, before, after));
                }
            }
        }
    }

    /// Those that are still to be undone, newest first.
    pub fn pending(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().rev().filter(|step| !step.is_done)
    }

    /// The steps that an undo took back before it failed or was killed, newest first.
    pub fn unanswered_steps(&self) -> impl Iterator<Item = &Step> {
        let steps = self.steps.iter().rev();
        steps.filter(|step| step.is_done && self.unanswered.contains(&step.state))
    }

    /// Adds to a journal that is being undone. Without it, as on a full disk, the next undo only
    /// looks at more than it needs to.
    pub(super) fn mark(&self, log: usize, entry: &Entry) {
        let log = &self.logs[log];
        // A torn entry may follow the last whole one.
        log.cut(log.length());
        let _ = log.append(entry);
    }

    /// Notes that the reactions to all that was restored have fired.
    pub fn finish(&self, by: &Jid) {
        for (index, log) in self.logs.iter().enumerate() {
            self.mark(index, &Entry::Finished(by.clone()));
            let _ = log.file.sync_data();
        }
    }
}

impl Step {
    fn restored(&mut self, except: Vec<Name>, by: &Jid) {
        match &mut self.action {
            Action::Files(files) => {
                let except: HashSet<_> = except.into_iter().map(|it| it.0).collect();
                let paths = files.records.keys().filter(|it| !except.contains(*it));
                files.done.extend(paths.map(|it| (it.clone(), by.clone())));
                files.records.retain(|path, _| except.contains(path));
            }
            Action::Resource { .. } => self.is_done = true,
        }
    }
}

impl Files {
    /// Keeps only the paths that have changed.
    fn end(
        &mut self,
        changes: Vec<(Name, Option<Node>)>,
        versions: &mut HashMap<PathBuf, Versions>,
    ) {
        let mut surveyed = std::mem::take(&mut self.records);
        for (Name(path), after) in changes {
            let known = versions.entry(path.clone()).or_default();
            let before = surveyed.remove(&path).map(|it| it.before);
            if before.is_none() {
                known.nodes.push(None);
                known.minds_content = true;
            }
            let before = before.flatten();
            let time = |node: &Option<Node>| node.as_ref().map(|it| it.mtime);
            let has_new_time = time(&before) != time(&after);
            known.nodes.push(after);
            self.records.insert(
                path,
                Record {
                    before,
                    has_new_time,
                },
            );
        }
        self.cut_short = None;
    }
}

/// Whether an undo has itself been undone, so that what it did no longer counts.
fn is_undone(call: &Call, undo: &Jid, depth: usize) -> bool {
    let path = folder::path_of(&call.state_dir, undo, &call.id, folder::LOG);
    let entries = Log::open(path)
        .and_then(|log| log.read())
        .unwrap_or_default();
    entries.iter().any(|(_, entry)| match entry {
        Entry::Finished(by) => by == undo || (depth < MAX_UNDOS && !is_undone(call, by, depth + 1)),
        _ => false,
    })
}

/// A jid that is a time, and one so long ago that no trace of its journal need be left.
fn is_older_than_journals(jid: &Jid) -> bool {
    let day = jid
        .as_str()
        .get(..8)
        .map(|it| jiff::civil::Date::strptime("%Y%m%d", it));
    let today = jiff::Timestamp::now()
        .to_zoned(jiff::tz::TimeZone::UTC)
        .date();
    let Some(Ok(day)) = day else { return false };
    today.duration_since(day).as_hours() > 24 * i64::from(KEPT_DAYS + 1)
}
