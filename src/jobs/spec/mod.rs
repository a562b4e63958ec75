//! What a job is, apart from any one run of it. The store holds this, and a retry repeats it.
//!
//! It is stored as CBOR, which keeps each value's type. So the names of the fields and variants in
//! this folder are part of the store's format.

mod argument;
mod effect;
mod settings;

use indexmap::IndexMap;
use rsalt_value::{Args, Dict, Value};
use serde::{Deserialize, Serialize};

pub use argument::{Argument, Inventory};
pub use effect::{changes_nothing, is_state_run};
pub use settings::{Inputs, kept_overrides};

use crate::model::{Job, RAW, Work};

/// It holds no secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobSpec {
    pub call: CallSpec,
    /// The target expression and its kind.
    pub target: String,
    pub target_type: String,
    /// The hosts that stand in for the roster.
    pub inventory: Option<Inventory>,
    /// The job's own settings for finding its hosts, reaching them and pacing them.
    pub overrides: Dict,
    /// `None` for a job from format 1, which did not record them.
    pub inputs: Option<Inputs>,
}

/// A function and its arguments. A shell command is the one argument of [`RAW`].
#[derive(Clone, Serialize, Deserialize)]
pub struct CallSpec {
    pub function: String,
    pub positional: Vec<Argument>,
    pub named: IndexMap<String, Argument>,
}

/// An argument that was not stored, since it may be secret.
pub enum Missing<'a> {
    /// From 1.
    Place(usize),
    Name(&'a str),
}

impl JobSpec {
    pub fn new(job: &Job, inventory: Option<&Dict>, overrides: Dict, inputs: Inputs) -> Self {
        Self {
            call: CallSpec::of(job),
            target: job.target.clone(),
            target_type: job.target_type.clone(),
            inventory: inventory.map(Inventory::of),
            overrides,
            inputs: Some(inputs),
        }
    }

    /// The inventory without its secrets.
    pub fn known_inventory(&self) -> Option<Dict> {
        self.inventory.as_ref().map(Inventory::known)
    }
}

impl CallSpec {
    pub fn of(job: &Job) -> Self {
        let work = &job.work;
        let real = arguments_of(work);
        // The named ones follow the positional ones, as one dict.
        let mut shown = job.public_arguments().into_iter();
        let positional = (real.positional.into_iter())
            .map(|value| Argument::new(value, shown.next()))
            .collect();
        let shown = shown.next().unwrap_or_default();
        let named = real.named.into_iter().map(|(name, value)| {
            let argument = Argument::new(value, shown.get(&name));
            (name, argument)
        });
        Self {
            function: work.function().to_owned(),
            positional,
            named: named.collect(),
        }
    }

    pub fn is_raw(&self) -> bool {
        self.function == RAW
    }

    /// The work as reports show it. It must never be run, since its secrets are stand-ins.
    pub fn shown(&self) -> Work {
        let named = self.named.iter();
        self.work(Args {
            positional: self.positional.iter().map(Argument::shown).collect(),
            named: named.map(|(name, it)| (name.clone(), it.shown())).collect(),
        })
    }

    /// The work itself, with each secret from `given`, or else by `ask`. Also returns what was
    /// given in vain.
    pub fn with_secrets<E>(
        &self,
        mut given: Args,
        ask: impl Fn(Missing) -> Result<Value, E>,
    ) -> Result<(Work, Args), E> {
        let mut spare = std::mem::take(&mut given.positional).into_iter();
        let mut args = Args::new();
        for (place, argument) in (1..).zip(&self.positional) {
            let value = argument.plain().or_else(|| spare.next());
            args.positional
                .push(value.map_or_else(|| ask(Missing::Place(place)), Ok)?);
        }
        for (name, argument) in &self.named {
            let value = argument.plain().or_else(|| given.named.shift_remove(name));
            let value = value.map_or_else(|| ask(Missing::Name(name)), Ok)?;
            args.named.insert(name.clone(), value);
        }
        given.positional = spare.collect();
        Ok((self.work(args), given))
    }

    fn work(&self, args: Args) -> Work {
        match args.positional.first().filter(|_| self.is_raw()) {
            Some(command) => Work::Raw {
                command: command.to_string(),
            },
            None => Work::Call {
                function: self.function.clone(),
                args,
            },
        }
    }
}

pub(super) fn arguments_of(work: &Work) -> Args {
    match work {
        Work::Call { args, .. } => args.clone(),
        Work::Raw { command } => Args::new().arg(command.as_str()),
        Work::Collect => Args::new(),
    }
}
