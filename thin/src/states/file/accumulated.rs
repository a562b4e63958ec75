use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::prelude::*;

/// Collects text for a `file.managed` template, as `accumulator`, or for a `file.blockreplace`.
/// It must name that state in `require_in` or `watch_in`.
#[derive(Arguments)]
pub struct Accumulated {
    name: String,
    /// The `name` of the state that uses the text.
    filename: String,
    /// A text, or a list of them.
    #[arg(required)]
    text: Vec<Value>,
}

#[derive(Default)]
struct Accumulator {
    items: Vec<Value>,
    /// The IDs of the states that wait for it.
    users: Vec<String>,
}

/// By file, then by name.
#[derive(Default)]
pub struct Accumulators(Mutex<IndexMap<String, IndexMap<String, Accumulator>>>);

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

impl State for Accumulated {
    type Plan = std::convert::Infallible;

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let Self {
            name,
            filename,
            text,
        } = self;
        if text.is_empty() {
            bail!("No text supplied for accumulator");
        }
        let users: Vec<_> = run
            .dependents
            .iter()
            .filter(|state| state.family == "file")
            .collect();
        if users.is_empty() {
            bail!(
                "Orphaned accumulator {name} in {}:{}",
                run.this.sls,
                run.this.id
            );
        }
        let all = run.shared::<Accumulators>();
        let mut all = all.0.lock();
        let accumulator = all
            .entry(filename.clone())
            .or_default()
            .entry(name.clone())
            .or_default();
        accumulator
            .users
            .extend(users.iter().map(|state| state.id.clone()));
        let mut comment = String::new();
        for item in text {
            if !accumulator.items.contains(item) {
                accumulator.items.push(item.clone());
                comment = format!("Accumulator {name} for file {filename} was charged by text");
            }
        }
        Ok(Check::satisfied(comment))
    }

    fn apply(&self, plan: Self::Plan, _: &Run) -> Result<Report> {
        match plan {}
    }
}
