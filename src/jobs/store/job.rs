//! A job as the store holds it.

use jiff::Timestamp;
use rsalt_value::{Dict, Value};
use rsalt_wire::Jid;

use crate::model::{Job, MASK, Work, masked_inventory};

#[derive(Clone)]
pub struct StoredJob {
    pub jid: Jid,
    pub function: String,
    /// As [`Work::public_arguments`] gives them.
    pub arguments: Vec<Value>,
    pub target: String,
    pub target_type: String,
    pub user: String,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// With its secrets masked.
    pub provenance: Provenance,
}

/// Where a job comes from.
#[derive(Clone, Default)]
pub struct Provenance {
    /// The settings that find and reach the same hosts again.
    pub origin: Dict,
    pub retry_of: Option<Jid>,
    /// The hosts that stand in for the roster, in its shape.
    pub inventory: Option<Dict>,
    /// `eauth:name`, for a job that came through the HTTP API.
    pub owner: Option<String>,
    pub receipt: Option<Receipt>,
}

/// What tells a repeated request from a new one.
#[derive(Clone, PartialEq, Eq)]
pub struct Receipt {
    /// No two jobs of one owner have the same.
    pub key: String,
    pub mac: String,
}

impl StoredJob {
    pub fn new(job: &Job, mut provenance: Provenance) -> Self {
        provenance.inventory = provenance.inventory.as_ref().map(masked_inventory);
        Self {
            jid: job.jid.clone(),
            function: job.work.function().to_owned(),
            arguments: job.work.public_arguments(),
            target: job.target.clone(),
            target_type: job.target_type.clone(),
            user: job.user.clone(),
            started: Timestamp::now(),
            ended: None,
            provenance,
        }
    }

    /// The job as far as it was stored: its secrets are masked.
    pub fn job(&self) -> Job {
        Job {
            jid: self.jid.clone(),
            target: self.target.clone(),
            target_type: self.target_type.clone(),
            user: self.user.clone(),
            ..Job::new(Work::from_public(&self.function, &self.arguments))
        }
    }

    pub fn inventory_is_masked(&self) -> bool {
        self.usable_inventory().map(Value::from)
            != self.provenance.inventory.clone().map(Value::from)
    }

    /// The inventory without the keys that are masked.
    pub fn usable_inventory(&self) -> Option<Dict> {
        let host = |(id, keys): (Value, Value)| {
            let keys = keys.as_dict().into_iter().flatten();
            let known = keys.filter(|(_, value)| value.as_str() != Some(MASK));
            (id, Dict::from_iter(known))
        };
        Some(
            self.provenance
                .inventory
                .as_ref()?
                .iter()
                .map(host)
                .collect(),
        )
    }
}
