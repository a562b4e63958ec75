//! The one description of a job. It is made as the job starts, and the fleet, the printer, the store
//! and a retry all go by it.
//!
//! The names of the fields and variants in this folder are part of the store's format.

mod argument;

use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::Timestamp;
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::Jid;
use serde::{Deserialize, Serialize};

pub use argument::{Argument, Inventory};

use super::arguments::in_salts_form;
use super::secret_arguments::{arguments_of, masked_arguments};
use super::{RAW, Roots, Work, fresh_jid};

/// It holds no secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobSpec {
    pub jid: Jid,
    pub call: CallSpec,
    /// The target expression and its kind.
    pub target: String,
    pub target_type: String,
    /// Whether its one host is the controller itself.
    #[serde(default)]
    pub is_on_controller: bool,
    /// The hosts that stand in for the roster.
    pub inventory: Option<Inventory>,
    /// The job's own settings for finding its hosts, reaching them and pacing them.
    pub overrides: Dict,
    /// The command that checks each host.
    #[serde(default)]
    pub health: Option<Argument>,
    /// Whether its command was given input, which is not stored.
    #[serde(default)]
    pub has_stdin: bool,
    /// `None` for a job from format 1, which did not record them.
    pub inputs: Option<Inputs>,
    /// The login name of whoever asked for the job.
    pub user: String,
    pub provenance: Provenance,
    #[serde(skip)]
    pub started: Timestamp,
    #[serde(skip)]
    pub ended: Option<Timestamp>,
    /// The site that started it, if a shared store says that it was another than the reader's.
    #[serde(skip)]
    pub elsewhere: Option<String>,
    /// Whether the reader has a cluster key, and a shared store's row was not written with it.
    #[serde(skip)]
    pub is_unvouched: bool,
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

/// Where a job's states and pillar come from, and how they are rendered and run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Inputs {
    /// These two are read again for what cannot be stored, such as passwords.
    pub config_dir: PathBuf,
    pub saltfile: Option<PathBuf>,
    /// Where relative paths in those and in the roster started.
    pub working_dir: Option<PathBuf>,
    pub file_roots: Roots,
    pub pillar_roots: Roots,
    /// The settings that decide what the job does, as far as they were set.
    pub options: Dict,
    /// The settings by which the job named another roster or tree than the master config's.
    #[serde(default)]
    pub own_paths: Vec<String>,
}

/// Where a job comes from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Provenance {
    pub retry: Option<Retry>,
    /// The job that this one undoes.
    #[serde(default)]
    pub undo_of: Option<Jid>,
    /// Whether `--rollback-all` started it, and nobody asked for it by itself.
    #[serde(default)]
    pub is_automatic: bool,
    #[serde(default)]
    pub plan: Option<super::PlanRole>,
    /// Whether `rsalt-cp` began it. No other job may read or write the operator's own files.
    #[serde(default)]
    pub is_copy: bool,
    /// Whether workers run it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub on_cluster: bool,
    /// `eauth:name`, for a job that came through the HTTP API.
    pub owner: Option<String>,
    pub receipt: Option<Receipt>,
    /// Why it was run, in its user's words.
    #[serde(default)]
    pub note: Option<String>,
    /// For a job that an orchestration started.
    #[serde(default)]
    pub parent: Option<super::Parent>,
}

/// A retry's place in its family: a job, with all retries of it and of them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Retry {
    /// The member that was named.
    pub of: Jid,
    /// The first member.
    pub family: Jid,
    /// From 1. The store takes a retry only if it follows the family's last turn, so of two that
    /// were planned from the same results, one runs.
    pub turn: i64,
}

/// What tells a repeated request from a new one.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// No two jobs of one owner have the same.
    pub key: String,
    pub mac: String,
}

impl JobSpec {
    /// A job with a fresh jid, for all hosts.
    pub fn new(call: CallSpec, user: String) -> Self {
        Self {
            jid: fresh_jid(),
            call,
            target: "*".to_owned(),
            target_type: "glob".to_owned(),
            is_on_controller: false,
            inventory: None,
            overrides: Dict::new(),
            health: None,
            has_stdin: false,
            inputs: None,
            user,
            provenance: Provenance::default(),
            started: Timestamp::now(),
            ended: None,
            elsewhere: None,
            is_unvouched: false,
        }
    }

    /// The inventory without its secrets.
    pub fn known_inventory(&self) -> Option<Dict> {
        self.inventory.as_ref().map(Inventory::known)
    }

    /// Whether this user of the controller started it, and no namesake through the API or at another site.
    pub fn is_by(&self, user: &str) -> bool {
        self.user == user && self.provenance.owner.is_none() && self.elsewhere.is_none()
    }

    pub fn family(&self) -> &Jid {
        let retry = self.provenance.retry.as_ref();
        retry.map_or(&self.jid, |retry| &retry.family)
    }

    pub fn turn(&self) -> i64 {
        self.provenance.retry.as_ref().map_or(0, |retry| retry.turn)
    }
}

impl CallSpec {
    /// `passwords` are those of hosts, which may stand in the arguments too.
    pub fn of(work: &Work, passwords: &[Value]) -> Self {
        let (real, shown) = (arguments_of(work), masked_arguments(work, passwords));
        let positional = (real.positional.iter().enumerate()).map(|(place, value)| {
            Argument::new(value.clone(), shown.positional.get(place).cloned())
        });
        let named = real.named.iter().map(|(name, value)| {
            let argument = Argument::new(value.clone(), shown.named.get(name).cloned());
            (name.clone(), argument)
        });
        Self {
            function: work.function().to_owned(),
            positional: positional.collect(),
            named: named.collect(),
        }
    }

    pub fn is_raw(&self) -> bool {
        self.function == RAW
    }

    /// The work as reports show it. It must never be run, since its secrets are stand-ins.
    pub fn shown(&self) -> Work {
        self.work(self.shown_arguments())
    }

    pub fn public_arguments(&self) -> Vec<Value> {
        in_salts_form(self.shown_arguments())
    }

    fn shown_arguments(&self) -> Args {
        let named = self.named.iter();
        Args {
            positional: self.positional.iter().map(Argument::shown).collect(),
            named: named.map(|(name, it)| (name.clone(), it.shown())).collect(),
        }
    }

    /// The work itself, unless an argument of it is secret.
    pub fn known(&self) -> Option<Work> {
        let whole = self.with_secrets(Args::new(), |_| Err(()));
        whole.ok().map(|(work, _)| work)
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
