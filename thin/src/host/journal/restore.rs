//! Takes one step of a journal back.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::entry::{Entry, Name};
use super::history::{Action, Files, History, Record, Step};
use super::log::Log;
use super::movement::{CUT_SHORT_SECONDS, Moved};
use super::node::Node;
use super::rewind::{Place, Rewind};
use crate::host::{Change, Changer, Host, fs};

/// So many of a folder's entries are named.
const NAMED_ENTRIES: usize = 5;

/// What came of a step, or in a dry run what would.
#[derive(Default)]
pub struct Restored {
    /// Each thing's name, and what became of it, such as `restored` or `removed`.
    pub changes: Vec<(String, String)>,
    pub paths: Vec<PathBuf>,
    /// A sentence for each thing that has to stay.
    pub left: Vec<String>,
    pub errors: Vec<String>,
}

impl Restored {
    fn add(&mut self, path: &Path, record: &Record) {
        let verb = if record.before.is_some() {
            "restored"
        } else {
            "removed"
        };
        self.changes.push((fs::path::show(path), verb.to_owned()));
        self.paths.push(path.to_owned());
    }

    fn spare(&mut self, name: impl std::fmt::Display) {
        self.left
            .push(format!("{name} has changed since, and was left as it is"));
    }
}

impl History {
    /// Leaves what has `moved` alone. With no changer it only tells what it would do.
    pub fn take_back(
        &self,
        host: &Host,
        step: &Step,
        moved: &Moved,
        changer: Option<&Changer>,
    ) -> Restored {
        let mut restored = Restored::default();
        let begin = || {
            let now = jiff::Timestamp::now().as_second();
            self.mark(step.log, &Entry::Restoring(step.id, now));
        };
        let end = |changer: &Changer, except, notes| {
            let by = changer.link().call().jid.clone();
            self.mark(
                step.log,
                &Entry::Restored {
                    step: step.id,
                    by,
                    except,
                    notes,
                },
            );
        };
        match &step.action {
            Action::Resource { resource, .. } if !moved.within(resource).is_empty() => {
                moved
                    .within(resource)
                    .into_iter()
                    .for_each(|it| restored.spare(it));
            }
            Action::Resource {
                resource,
                before,
                after,
            } => {
                if let Some(changer) = changer {
                    begin();
                    match resource.restore(changer, before, after.as_ref()) {
                        Ok(notes) => restored.left = notes,
                        Err(error) => {
                            restored.errors.push(format!("{}: {error}", resource.name));
                            return restored;
                        }
                    }
                    if restored.left.is_empty() || !resource.is_tried_again(host) {
                        end(changer, Vec::new(), restored.left.clone());
                    }
                }
                let fate = match restored.left.is_empty() {
                    true => resource.fate(host, before, after.as_ref()),
                    false => "undone as far as it can be".to_owned(),
                };
                restored.changes.push((resource.name.clone(), fate));
            }
            Action::Files(files) => {
                let all = files
                    .records
                    .iter()
                    .map(|(path, record)| (path.as_path(), record));
                let (spared, wanted): (Vec<_>, Vec<_>) =
                    all.partition(|it| moved.paths.contains(it.0));
                spared
                    .iter()
                    .for_each(|(path, _)| restored.spare(path.display()));
                let Some(changer) = changer else {
                    self.predict(&wanted, &mut restored);
                    return restored;
                };
                sweep_beside(files, step.restoring_since);
                begin();
                let mut except =
                    self.put_back(changer, &self.logs[step.log], &wanted, &mut restored);
                except.extend(spared.iter().map(|(path, _)| path.to_path_buf()));
                end(changer, except.into_iter().map(Name).collect(), Vec::new());
            }
        }
        restored
    }

    /// Removes the drafts that a killed job left.
    pub fn sweep_drafts(&self) {
        for draft in &self.drafts {
            if let Ok(place) = Place::of(draft) {
                let _ = fs::remove(&place.path);
            }
        }
    }

    fn predict(&self, wanted: &[(&Path, &Record)], restored: &mut Restored) {
        for (path, record) in wanted {
            let now = Node::at(path).ok().flatten();
            let is_emptied = record.before.is_none() && now.as_ref().is_some_and(Node::is_dir);
            let others = is_emptied.then(|| self.why_it_stays(path)).flatten();
            match others {
                Some(sentence) => restored.left.push(sentence),
                None if record.before.is_none() && now.is_none() => {}
                None => restored.add(path, record),
            }
        }
    }

    /// For a dry run, in which the job's own files are still there.
    fn why_it_stays(&self, folder: &Path) -> Option<String> {
        self.others_in(folder).or_else(|| {
            let entries = fs::walk(folder, Some(1)).ok()?;
            let mut folders = entries
                .iter()
                .filter(|it| it.meta.is_dir() && it.path != folder);
            (folders.any(|it| self.why_it_stays(&it.path).is_some())).then(|| not_empty(folder))
        })
    }

    /// Says what a folder holds that the job did not put there.
    fn others_in(&self, folder: &Path) -> Option<String> {
        let entries = fs::walk(folder, Some(1)).ok()?;
        let others = entries
            .iter()
            .filter(|it| !self.versions.contains_key(&it.path) && !is_draft(&it.path));
        let mut names = Vec::from_iter(
            others
                .filter_map(|it| it.path.file_name())
                .map(fs::path::show),
        );
        let more = names
            .len()
            .checked_sub(NAMED_ENTRIES)
            .filter(|more| *more > 0);
        names.truncate(NAMED_ENTRIES);
        names.extend(more.map(|more| format!("and {more} more")));
        let (folder, names) = (folder.display(), names.join(", "));
        (!names.is_empty()).then(|| {
            format!("{folder} stays, since it holds what the job did not put there: {names}")
        })
    }

    /// Returns the paths that are not restored.
    fn put_back(
        &self,
        changer: &Changer,
        log: &Log,
        wanted: &[(&Path, &Record)],
        restored: &mut Restored,
    ) -> BTreeSet<PathBuf> {
        let paths_of = |is_of_attributes: bool| {
            let chosen = wanted
                .iter()
                .filter(|it| it.1.is_of_attributes() == is_of_attributes);
            Vec::from_iter(chosen.map(|it| it.0.to_owned()))
        };
        let (paths, attributes) = (paths_of(false), paths_of(true));
        let change = match wanted {
            [
                (
                    path,
                    Record {
                        before: Some(Node { flags: Some(_), .. }),
                        ..
                    },
                ),
            ] => Change::Flags(path),
            _ => Change::Restore {
                paths: &paths,
                attributes: &attributes,
            },
        };
        let mut work = Rewind::new(log);
        let made = changer.make(change, || {
            work.run(wanted);
            Ok::<_, io::Error>(())
        });
        if let Err(error) = made {
            restored.errors.push(error.to_string());
            return paths.iter().chain(&attributes).cloned().collect();
        }
        let mut except = BTreeSet::new();
        for (path, error) in work.failed {
            let first = self
                .versions
                .get(path)
                .and_then(|it| it.nodes.first()?.as_ref());
            match (error.kind(), first) {
                // An earlier step has it stay anyway.
                (ErrorKind::DirectoryNotEmpty, Some(first)) if first.is_dir() => continue,
                (ErrorKind::DirectoryNotEmpty, _) => {
                    let why = self.others_in(path).unwrap_or_else(|| not_empty(path));
                    restored.left.push(why);
                }
                _ => restored.errors.push(error.to_string()),
            }
            except.insert(path.to_owned());
        }
        for (path, record) in wanted {
            if work.touched.contains(path) && !except.contains(*path) {
                restored.add(path, record);
                restored.left.extend(lost_owner(path, record));
            }
        }
        except
    }
}

fn not_empty(folder: &Path) -> String {
    format!("{} stays, since it is not empty", folder.display())
}

fn lost_owner(path: &Path, record: &Record) -> Option<String> {
    let (old, now) = (
        record.before.as_ref()?.perms(),
        Node::at(path).ok()??.perms(),
    );
    let (uid, gid, mode, path) = (old.uid?, old.gid?, old.mode?, path.display());
    ((old.uid, old.gid) != (now.uid, now.gid)).then(|| {
        format!("{path} is back, but only root can give it its owner {uid}:{gid} and mode {mode}")
    })
}

/// Removes the hidden files that a killed change, or a killed undo of it, left beside its paths.
fn sweep_beside(files: &Files, restoring_since: Option<i64>) {
    let folders = BTreeSet::from_iter(files.records.keys().filter_map(|it| it.parent()));
    for start in files.cut_short.into_iter().chain(restoring_since) {
        let entries = folders
            .iter()
            .flat_map(|it| fs::walk(it, Some(1)).unwrap_or_default());
        for fs::Entry { path, meta } in entries {
            if is_draft(&path)
                && (start - 1..=start + CUT_SHORT_SECONDS).contains(&meta.ctime())
                && !files.records.contains_key(&path)
                && let Ok(place) = Place::of(&path)
            {
                let _ = fs::remove(&place.path);
            }
        }
    }
}

fn is_draft(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".rsalt-") && (name.ends_with('~') || name.ends_with(".moving"))
}
