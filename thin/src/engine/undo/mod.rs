//! Takes a job back from its journal: its steps in reverse order, then the reactions to them.

pub mod authors;
mod reactions;
mod report;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rsalt_result::RunResult;
use rsalt_wire::Jid;

use crate::define::Mode;
use crate::host::journal::{Action, Author, History, Moved, Restored, StateId, Step};
use crate::host::resource::Resource;
use crate::modules::init::undo::{reread_units, resume, start_services};
use crate::prelude::*;
use report::Tally;

/// What to do about things that have changed since the job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMoved {
    /// Touch nothing at all.
    Refuse,
    /// Restore the rest.
    Spare,
    Overwrite,
}

pub enum Outcome {
    /// With the names of what has moved.
    Refused(Vec<String>),
    Done(Undone),
}

#[derive(Default)]
pub struct Undone {
    /// An item for each state that was undone, each reaction, and each state that left something.
    pub run: RunResult,
    /// What stays as the job or another left it, each as `ID: why`.
    pub not_undone: Vec<String>,
    /// What should have been restored or fired again, and failed, each as `ID: why`.
    pub failed: Vec<String>,
}

/// Restores all that `jid` changed and that has not moved since. It needs no controller, keeps no
/// journal of its own, and can be called again after a kill. The caller holds the state lock.
pub fn roll_back(host: &Host, jid: &Jid) -> Result<Undone> {
    host.job().journal.suspend();
    let host = host.clone().with_option("test", false);
    match undo(&host, std::slice::from_ref(jid), IfMoved::Spare, Mode::Real)? {
        Outcome::Done(undone) => Ok(undone),
        Outcome::Refused(names) => bail!("These have changed since: {}", names.join(", ")),
    }
}

/// `jids` are a job and its retries, in the order in which they ran.
pub fn undo(host: &Host, jids: &[Jid], if_moved: IfMoved, mode: Mode) -> Result<Outcome> {
    let history = History::load(host, jids)?;
    host.link()
        .mask(history.secrets.iter().map(Value::from).collect());
    host.forget_facts();
    let moved = match if_moved {
        IfMoved::Overwrite => Moved::default(),
        _ => history.moved(host)?,
    };
    if if_moved == IfMoved::Refuse && !moved.names().is_empty() {
        return Ok(Outcome::Refused(moved.names()));
    }
    let journal = &host.job().journal;
    if mode == Mode::Real {
        host.job().is_undoing.store(true, Ordering::Relaxed);
        // So that an undo of this undo fires them too.
        history
            .reactions
            .values()
            .for_each(|it| journal.expect(host, it.clone()));
        history.sweep_drafts();
    }
    let mut restorer = Restorer {
        host,
        history: &history,
        moved,
        mode,
        tally: Tally::new(&history, mode),
        restored: history.unanswered.clone(),
        with_resources: HashSet::new(),
    };
    for step in history.unanswered_steps() {
        if let Action::Resource {
            resource,
            before,
            after,
        } = &step.action
            && after.as_ref() != Some(before)
        {
            resume(host, resource, before)?;
        }
    }
    restorer.take_all_back();
    let Restorer {
        mut tally,
        restored,
        with_resources,
        ..
    } = restorer;
    let (whole, is_resumed) = (StateId::new(), !history.unanswered.is_empty());
    let reread = |changer: &Changer| reread_units(changer, &tally.paths, is_resumed);
    if mode == Mode::Real
        && let Err(error) = changing_for(host, &history, &whole, reread)
    {
        tally.fail(&whole, error.message);
    }
    let mut is_answered =
        reactions::fire(host, &history, restored, &with_resources, mode, &mut tally);
    if mode == Mode::Real {
        for failure in changing_for(host, &history, &whole, start_services) {
            is_answered = false;
            tally.fail(&whole, failure);
        }
        if is_answered && tally.has_items() {
            history.finish(&host.link().call().jid);
        }
        journal.close(host);
    }
    Ok(Outcome::Done(tally.close(jids)))
}

/// The undo's own journal puts what `work` changes down to this state.
#[expect(clippy::disallowed_methods, reason = "a real undo restores")]
fn changing_for<T>(
    host: &Host,
    history: &History,
    state: &StateId,
    work: impl FnOnce(&Changer) -> T,
) -> T {
    let author = Author {
        state: state.clone(),
        label: history.labels.get(state).cloned().unwrap_or_default(),
        keeps: true,
        is_reaction: false,
        has_acted: false.into(),
    };
    let host = host.clone().with_author(Some(Arc::new(author)));
    Changer::grant(&host.journaled(), work)
}

struct Restorer<'a> {
    host: &'a Host,
    history: &'a History,
    moved: Moved,
    mode: Mode,
    tally: Tally<'a>,
    /// The states of which something has been restored.
    restored: HashSet<StateId>,
    /// Those of which it was more than files.
    with_resources: HashSet<StateId>,
}

impl Restorer<'_> {
    /// A resource that fails gets a second try at the end: a service may need its old files.
    fn take_all_back(&mut self) {
        let history = self.history;
        let mut deferred = Vec::<(&Resource, &Step)>::new();
        for step in history.pending() {
            let Action::Resource { resource, .. } = &step.action else {
                let restored = self.take_back(step);
                self.count(step, restored);
                continue;
            };
            let waits = deferred.iter().any(|(other, _)| *other == resource);
            match (!waits).then(|| self.take_back(step)) {
                Some(restored) if restored.errors.is_empty() => self.count(step, restored),
                _ => deferred.push((resource, step)),
            }
        }
        for (_, step) in deferred {
            let restored = self.take_back(step);
            self.count(step, restored);
        }
    }

    fn take_back(&self, step: &Step) -> Restored {
        if self.mode == Mode::Dry {
            return self.history.take_back(self.host, step, &self.moved, None);
        }
        changing_for(self.host, self.history, &step.state, |changer| {
            self.history
                .take_back(self.host, step, &self.moved, Some(changer))
        })
    }

    fn count(&mut self, step: &Step, restored: Restored) {
        if !restored.changes.is_empty() {
            self.restored.insert(step.state.clone());
            if matches!(step.action, Action::Resource { .. }) {
                self.with_resources.insert(step.state.clone());
            }
        }
        self.tally.add(&step.state, restored);
    }
}
