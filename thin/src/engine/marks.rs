//! Marks the results of a dry run: a change that cannot be undone, and one that it cannot predict.

use std::collections::HashSet;
use std::path::Path;

use rsalt_result::{NoUndo, StateResult, Unpredictable};
use rsalt_value::Value;

use super::task::Task;
use crate::host::fs;
use crate::host::journal::CHANGE_LIMIT;

/// The changes of a file that leave its content alone.
const ATTRIBUTES: [&str; 4] = ["mode", "user", "group", "attrs"];

/// What the earlier states of a dry run would have changed.
#[derive(Default)]
pub struct Pending {
    states: HashSet<usize>,
    files: HashSet<String>,
}

impl Pending {
    /// Adds to the marks that the state gave itself.
    pub fn mark(&mut self, index: usize, task: &Task, result: &mut StateResult) {
        if result.was_held_back || result.failed() {
            return;
        }
        let (family, name) = (task.chunk.state.as_str(), &task.declared.name);
        let is_on_file = ["file", "ini"].contains(&family) && name.starts_with('/');
        let has_condition = ["unless", "onlyif", "creates"]
            .iter()
            .any(|key| task.chunk.low.contains_key(key));
        let mut requisites = task.chunk.requisites.iter();
        let is_too_early = (is_on_file && self.files.contains(name))
            || (has_condition && requisites.any(|it| self.states.contains(&it.target)));
        let is_change = result.result.is_none() || result.changed();
        let too_large = is_change && is_on_file && replaces_too_much(name, &result.changes);
        let marks = &mut result.marks;
        if is_too_early {
            (marks.unpredictable).get_or_insert(Unpredictable::DependsOnEarlier);
        }
        if !is_change {
            marks.no_undo = None;
            return;
        }
        if task.chunk.low.get("undo").and_then(|it| it.as_bool()) == Some(false) {
            marks.no_undo = Some(NoUndo::Declined);
        } else if family.starts_with("mysql_") || family.starts_with("postgres_") {
            marks.no_undo = Some(NoUndo::Sql);
        } else if family == "module" {
            marks.no_undo = Some(NoUndo::Function);
            marks.unpredictable = Some(Unpredictable::Function);
        } else if has_no_inverse(task) {
            marks.no_undo.get_or_insert(NoUndo::NoInverse);
        } else if too_large {
            marks.no_undo.get_or_insert(NoUndo::TooLarge);
        }
        self.states.insert(index);
        self.files.extend(is_on_file.then(|| name.clone()));
    }
}

fn has_no_inverse(task: &Task) -> bool {
    let is_given = |key| task.flag(key);
    let name = &task.declared.name;
    match (task.chunk.state.as_str(), task.chunk.fun.as_str()) {
        ("pkg", "purged") | ("pip", "removed" | "uptodate") => true,
        ("pip", _) => ["target", "extra_args", "upgrade"]
            .into_iter()
            .any(is_given),
        ("pkgrepo", "managed") => {
            is_given("ppa")
                || is_given("copr")
                || name.starts_with("ppa:")
                || name.starts_with("copr:")
        }
        ("git", "present") => is_given("separate_git_dir"),
        _ => false,
    }
}

fn replaces_too_much(name: &str, changes: &Value) -> bool {
    let changes = changes.as_dict().cloned().unwrap_or_default();
    let is_attribute = |key: &Value| key.as_str().is_some_and(|key| ATTRIBUTES.contains(&key));
    let keeps_content = !changes.is_empty() && changes.keys().iter().all(is_attribute);
    let is_replaced = !keeps_content && Path::new(name).is_file();
    let mut paths = Vec::from_iter(is_replaced.then(|| Value::from(name)));
    if let Some(removed) = changes.get("removed") {
        paths = removed.to_vec().unwrap_or(vec![removed]);
    }
    // With `clean`, the changes are keyed by path.
    let cleaned = changes.iter().filter(|(_, it)| it.get("removed").is_some());
    paths.extend(cleaned.map(|(path, _)| path));
    let mut paths = paths.iter().filter_map(Value::as_str);
    paths.any(|path| size_of(path) > CHANGE_LIMIT)
}

fn size_of(path: &str) -> u64 {
    match fs::lstat(path) {
        Ok(Some(meta)) if meta.is_dir() => {
            let entries = fs::walk(path, None).unwrap_or_default();
            let files = entries.iter().filter(|it| it.meta.is_file());
            files.map(|it| it.meta.len()).sum()
        }
        Ok(Some(meta)) => meta.len(),
        _ => 0,
    }
}
