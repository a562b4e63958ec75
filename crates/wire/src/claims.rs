//! What a host says of itself, so that the controller can compile its job as the host does.

use rsalt_tree::Digest;
use rsalt_value::{Args, Dict, Value};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Claims {
    /// The grains that the host has read so far, as they were when the job began.
    pub grains: Dict,
    /// The same now, if the job has changed any.
    pub changed_grains: Option<Dict>,
    /// The names of the costly grains that it has not.
    pub deferred: Vec<String>,
    /// What its templates' calls gave, in order.
    pub answers: Vec<HostAnswer>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HostAnswer {
    pub call: CallId,
    pub result: Result<Value, String>,
}

/// Tells one call of a template from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallId {
    pub function: String,
    arguments: Digest,
}

impl CallId {
    pub fn new(function: &str, args: &Args) -> Self {
        let named = args.named.iter();
        let named = named.map(|(name, value)| format!("{name}={}", value.repr()));
        let all = Vec::from_iter(args.positional.iter().map(Value::repr).chain(named));
        Self {
            function: function.to_owned(),
            arguments: Digest::of(all.join(", ").as_bytes()),
        }
    }

    /// The test whether the host has a function.
    pub fn has(function: &str) -> Self {
        Self::new(&format!("has {function}"), &Args::new())
    }

    pub fn is_test(&self) -> bool {
        self.function.starts_with("has ")
    }

    /// A renderer or template engine of the bridge, by the request that it is given.
    pub fn bridge(task: &str, request: &Dict) -> Self {
        let known_by = ["name", "saltenv", "path"].map(|key| request.get(key).unwrap_or_default());
        Self::new(&format!("bridge {task}"), &Vec::from(known_by).into())
    }
}
