//! Tells what has changed since a job, of the things that the job changed.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::history::{Action, History, Record, Step};
use super::node::Node;
use super::survey;
use crate::error::{Explain, Result};
use crate::host::Host;
use crate::host::fs;
use crate::host::resource::Resource;

/// A change that a kill cut short has no record of what it made. What was written up to so many
/// seconds after its start counts as its work.
pub(super) const CUT_SHORT_SECONDS: i64 = 30;

#[derive(Default)]
pub struct Moved {
    pub(super) paths: BTreeSet<PathBuf>,
    /// Each with the names of what has moved in it.
    resources: HashMap<Resource, Vec<String>>,
}

impl Moved {
    pub fn names(&self) -> Vec<String> {
        let resources = BTreeSet::from_iter(self.resources.values().flatten().cloned());
        self.paths
            .iter()
            .map(fs::path::show)
            .chain(resources)
            .collect()
    }

    /// The names of what has moved in a resource.
    pub fn within(&self, resource: &Resource) -> BTreeSet<&str> {
        let names = self.resources.get(resource).into_iter().flatten();
        names.map(String::as_str).collect()
    }
}

impl History {
    /// Gives each step that was cut short the paths that have appeared in its trees meanwhile.
    pub(super) fn adopt_strays(&mut self) -> io::Result<()> {
        for step in self.steps.iter_mut().filter(|it| !it.is_done) {
            let Action::Files(files) = &mut step.action else {
                continue;
            };
            let Some(start) = files.cut_short else {
                continue;
            };
            for fs::Entry { path, meta } in survey::below(&files.open_trees)? {
                if meta.ctime() <= start + CUT_SHORT_SECONDS && !self.versions.contains_key(&path) {
                    self.versions
                        .entry(path.clone())
                        .or_default()
                        .nodes
                        .push(None);
                    files.records.insert(
                        path,
                        Record {
                            before: None,
                            has_new_time: true,
                        },
                    );
                }
            }
        }
        Ok(())
    }

    pub fn moved(&self, host: &Host) -> Result<Moved> {
        let mut steps_of: HashMap<&Path, Vec<&Step>> = HashMap::new();
        let mut steps_on: HashMap<&Resource, Vec<&Step>> = HashMap::new();
        for step in &self.steps {
            if let Action::Resource { resource, .. } = &step.action {
                steps_on.entry(resource).or_default().push(step);
            }
        }
        let mut moved = Moved::default();
        for step in self.pending() {
            match &step.action {
                Action::Files(files) => {
                    for path in files.records.keys() {
                        steps_of.entry(path).or_default().push(step);
                    }
                }
                Action::Resource { resource, .. } => {
                    let names = self.moved_in(host, step, &steps_on[resource]);
                    let names = names.explain(|| format!("Cannot examine {}", resource.name))?;
                    moved
                        .resources
                        .entry(resource.clone())
                        .or_default()
                        .extend(names);
                }
            }
        }
        for (path, steps) in steps_of {
            if !self.is_ours(path, &steps)? {
                moved.paths.insert(path.to_owned());
            }
        }
        Ok(moved)
    }

    /// Whether what is at `path` is something that the job found or made.
    fn is_ours(&self, path: &Path, steps: &[&Step]) -> io::Result<bool> {
        let Some(versions) = self.versions.get(path) else {
            return Ok(false);
        };
        let now = Node::at(path)?.map(|it| match versions.minds_content {
            true => it.with_digest(path),
            false => it,
        });
        let is_known = versions.nodes.iter().any(|version| match (version, &now) {
            (Some(version), Some(now)) => version.is_like(now, versions.minds_content),
            (version, now) => version.is_none() && now.is_none(),
        });
        if is_known {
            return Ok(true);
        }
        let touched = now.and(path.symlink_metadata().ok()).map(|it| it.ctime());
        let is_within = |from: i64, start: i64| {
            touched.is_none_or(|time| (from..=start + CUT_SHORT_SECONDS).contains(&time))
        };
        Ok(steps.iter().any(|step| {
            // What a move or a batch brings keeps the time at which it was made.
            let by_job = matches!(&step.action, Action::Files(files)
                if files.cut_short.is_some_and(|start| is_within(i64::MIN, start)));
            by_job
                || step
                    .restoring_since
                    .is_some_and(|start| is_within(start - 1, start))
        }))
    }

    /// `siblings` are all the steps on the resource of `step`, oldest first.
    fn moved_in(&self, host: &Host, step: &Step, siblings: &[&Step]) -> Result<Vec<String>> {
        let Action::Resource {
            resource,
            before,
            after: Some(after),
        } = &step.action
        else {
            return Ok(Vec::new());
        };
        // How the resource should be now: as the newest of its steps that is still to be undone
        // left it, or as the job did if an undo has not been at it.
        let mut left = after;
        let mut is_untouched = true;
        for other in siblings.iter().rev() {
            let Action::Resource { before, after, .. } = &other.action else {
                continue;
            };
            let Some(after) = after.as_ref().filter(|_| other.restoring_since.is_none()) else {
                if other.is_done {
                    is_untouched = false;
                    continue;
                }
                return Ok(Vec::new());
            };
            if !other.is_done {
                left = after;
                break;
            }
            is_untouched &= !resource.differs(host, before, after);
        }
        let at_the_end = self.resources_left.get(resource);
        let left = at_the_end.filter(|_| is_untouched).unwrap_or(left);
        let later = self.pending().take_while(|it| !std::ptr::eq(*it, step));
        let later = later.filter_map(|it| match &it.action {
            Action::Resource {
                resource: other, ..
            } if other != resource => Some(other),
            _ => None,
        });
        let later = Vec::from_iter(later.take_while(|_| at_the_end.is_none()));
        let names = resource.moved(host, before, after, left, &later)?;
        // What someone has put back already is no obstacle.
        match !names.is_empty() && resource.read(host)? == *before {
            true => Ok(Vec::new()),
            false => Ok(names),
        }
    }
}
