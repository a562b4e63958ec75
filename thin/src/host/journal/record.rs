//! Puts each change of a state in the journal, or notes that it has no way back.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rsalt_wire::Journaling;

use super::entry::{Entry, Label, Name, StateId};
use super::survey::{Reach, Survey};
use crate::error::{Error, Result};
use crate::host::resource::{self, Resource};
use crate::host::{Change, Changer, Host};

const DECLINED: &str = "It has `undo: False`, so nothing was kept";

/// The state on whose behalf the host changes.
pub struct Author {
    pub state: StateId,
    pub label: Label,
    /// False under `undo: False`.
    pub keeps: bool,
    /// It runs only because another state has changed.
    pub is_reaction: bool,
    /// Whether any change of it has passed through the changer.
    pub has_acted: AtomicBool,
}

impl Host {
    /// Its changes are kept only from [`Host::journaled`] on, since what a condition or a template
    /// calls is taken to be harmless.
    pub fn with_author(mut self, author: Option<Arc<Author>>) -> Self {
        (self.scope.author, self.scope.is_journaled) = (author, false);
        self
    }

    /// False beneath a state with `undo: False`, as in a state run that it starts.
    pub fn may_keep(&self) -> bool {
        self.scope.author.as_ref().is_none_or(|it| it.keeps)
    }

    pub fn journaled(mut self) -> Self {
        self.scope.is_journaled = true;
        self
    }

    /// The author of the change that is about to be made, if the journal is to hear of it.
    fn acting_author(&self) -> Option<&Author> {
        let author = self
            .scope
            .author
            .as_deref()
            .filter(|_| self.scope.is_journaled)?;
        author.has_acted.store(true, Ordering::Relaxed);
        let journal = &self.job().journal;
        if resource::is_covered() || journal.is_suspended() {
            return None;
        }
        if self.link().call().journal == Journaling::Off {
            journal.writer.lock().note_off(self);
            return None;
        }
        Some(author)
    }

    /// For an act of which the journal can keep nothing, such as a command.
    pub fn note_not_undoable(&self, reason: impl Into<String>) {
        if let Some(author) = self.acting_author() {
            let reason = if author.keeps {
                reason.into()
            } else {
                DECLINED.to_owned()
            };
            let is_reaction = author.is_reaction && author.keeps;
            self.job()
                .journal
                .writer
                .lock()
                .note(self, author, reason, is_reaction);
        }
    }

    /// Notes a hidden folder that is about to be made, for an undo after a kill to remove.
    pub(in crate::host) fn note_draft(&self, folder: &Path) {
        if self.acting_author().is_some_and(|author| author.keeps) {
            // A full disk is told when the drafts are committed.
            let _ =
                (self.job().journal.writer.lock()).append(self, &Entry::Draft(Name(folder.into())));
        }
    }

    /// Under a rollback the change must not be made. Otherwise it goes ahead.
    fn cannot_keep(
        &self,
        author: &Author,
        what: &str,
        cause: &dyn std::fmt::Display,
    ) -> io::Result<()> {
        if self.link().call().journal == Journaling::Required {
            return Err(io::Error::other(format!(
                "{what} was left as it is, since a rollback could not restore it: {cause}. Give \
                 the state `undo: False` to change it all the same"
            )));
        }
        let is_hidden = author.label.hides(what);
        let what = if is_hidden { rsalt_secrets::MASK } else { what };
        let reason = format!("{what} was not kept: {cause}");
        self.job()
            .journal
            .writer
            .lock()
            .note(self, author, reason, false);
        Ok(())
    }
}

impl Changer {
    pub(in crate::host) fn journal_change<T, E: From<io::Error>>(
        &self,
        change: Change,
        act: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        match change {
            Change::Run { program, .. } => {
                let program = Path::new(program).file_name().unwrap_or(program).display();
                let is_undoing = self
                    .job()
                    .is_undoing
                    .load(std::sync::atomic::Ordering::Relaxed);
                self.note_not_undoable(match self.scope.author.as_deref() {
                    Some(it) if it.label.module == "cmd" && is_undoing && !it.is_reaction => {
                        "Its `undo` command cannot be taken back. Apply the state again".to_owned()
                    }
                    Some(it) if it.label.module == "cmd" => {
                        "The command has no `undo` argument".to_owned()
                    }
                    _ => format!("It ran {program}, which cannot be taken back"),
                });
                act()
            }
            Change::Signal(_) => {
                self.note_not_undoable("It sent a signal, which cannot be taken back");
                act()
            }
            _ => match self.acting_author() {
                Some(author) => self.journal_files(author, &Reach::of(change)?, act),
                None => act(),
            },
        }
    }

    fn journal_files<T, E: From<io::Error>>(
        &self,
        author: &Author,
        reach: &Reach,
        act: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let Some(first) = reach.roots().next() else {
            return act();
        };
        let writer = &self.job().journal.writer;
        let kept = author.keeps.then(|| -> io::Result<_> {
            let survey = Survey::take(reach)?;
            let step = writer.lock().keep(self, author, reach, &survey)?;
            Ok((step, survey))
        });
        let Some(Ok((step, survey))) = kept else {
            match kept {
                Some(Err(cause)) => self.cannot_keep(author, &first.to_string_lossy(), &cause)?,
                _ => self.note_not_undoable(DECLINED),
            }
            writer.lock().unkept.extend(reach.roots().cloned());
            return act();
        };
        let outcome = act();
        // Without this entry the step counts as cut short, which an undo can handle.
        if let Ok(changes) = survey.changes(reach) {
            let mut writer = writer.lock();
            writer.files.extend(changes.iter().cloned());
            let _ = writer.append_secrets_in(self, changes.iter().map(|(path, _)| path));
            let changes = changes.into_iter().map(|(path, node)| (Name(path), node));
            let _ = writer.append(self, &Entry::FilesChanged(step, changes.collect()));
        }
        outcome
    }

    pub(in crate::host) fn journal_resource<T>(
        &self,
        resource: &Resource,
        act: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(author) = self.acting_author() else {
            return act();
        };
        if !author.keeps {
            self.note_not_undoable(DECLINED);
            return act();
        }
        let writer = &self.job().journal.writer;
        let kept = resource.read(self).and_then(|before| {
            let entry = Entry::Resource {
                state: author.state.clone(),
                resource: resource.clone(),
                before,
            };
            let mut writer = writer.lock();
            writer.introduce(self, author)?;
            writer.append_hidden(self, author, [&resource.name].into_iter())?;
            let step = writer.append_with_secrets(self, &entry)?;
            writer.sync(self).map(|()| step).map_err(Error::from)
        });
        let step = match kept {
            Ok(step) => step,
            Err(cause) => {
                self.cannot_keep(author, &resource.name, &cause)?;
                return act();
            }
        };
        let outcome = act();
        if let Ok(after) = resource.read(self) {
            let mut writer = writer.lock();
            let _ = writer.append_with_secrets(self, &Entry::ResourceChanged(step, after));
            writer.resources.insert(resource.clone());
        }
        outcome
    }
}
