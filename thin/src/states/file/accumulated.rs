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
        let mut all = run.job().accumulators.0.lock();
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

    fn apply(&self, plan: Self::Plan, _: &Changer) -> Result<Report> {
        match plan {}
    }
}
