//! The texts that `file.accumulated` collects for later states.

use indexmap::IndexMap;
use parking_lot::Mutex;
use rsalt_value::{Dict, Value};

#[derive(Default)]
pub struct Accumulator {
    pub items: Vec<Value>,
    /// The IDs of the states that wait for it.
    pub users: Vec<String>,
}

/// By file, then by name.
#[derive(Default)]
pub struct Accumulators(pub Mutex<IndexMap<String, IndexMap<String, Accumulator>>>);

impl Accumulators {
    pub fn of_file(&self, file: &str) -> Option<Dict> {
        Some(
            self.0
                .lock()
                .get(file)?
                .iter()
                .map(|(name, found)| (name, found.items.clone()))
                .collect(),
        )
    }

    /// The lines for the block of state `id`: those collected for it, or else all of the file's.
    pub fn for_block(&self, file: &str, id: &str) -> Vec<String> {
        let all = self.0.lock();
        let of_file = || all.get(file).into_iter().flat_map(IndexMap::values);
        let is_own = |found: &Accumulator| found.users.iter().any(|user| user == id);
        let has_own = of_file().any(is_own);
        let chosen = of_file().filter(|found| !has_own || is_own(found));
        chosen
            .flat_map(|found| &found.items)
            .map(Value::to_string)
            .collect()
    }
}
