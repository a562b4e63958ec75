//! Values that are either stored whole, or known to be left out.

use indexmap::IndexMap;
use rsalt_secrets::MASK;
use rsalt_value::{Dict, Value};
use serde::{Deserialize, Serialize};

use crate::model::Work;
use crate::model::arguments::masked_inventory;
use crate::model::secret_arguments::masked_arguments;

#[derive(Clone, Serialize, Deserialize)]
pub enum Argument {
    Plain(Value),
    /// Whoever runs the job again must give it again.
    Secret {
        shown: Value,
    },
}

/// Roster keys by host id.
#[derive(Clone, Serialize, Deserialize)]
pub struct Inventory(IndexMap<String, IndexMap<String, Argument>>);

impl Argument {
    /// A value is secret unless it may be shown just as it is.
    pub(super) fn new(value: Value, shown: Option<Value>) -> Self {
        match shown.unwrap_or_else(|| MASK.into()) {
            // As text, since NaN does not equal itself.
            shown if shown.repr() == value.repr() => Self::Plain(value),
            shown => Self::Secret { shown },
        }
    }

    /// `passwords` are those of hosts, which may stand in it.
    pub fn of_command(command: &str, passwords: &[Value]) -> Self {
        let mut shown = masked_arguments(&Work::shell(command), passwords);
        Self::new(command.into(), shown.positional.pop())
    }

    pub fn plain(&self) -> Option<Value> {
        match self {
            Self::Plain(value) => Some(value.clone()),
            Self::Secret { .. } => None,
        }
    }

    pub fn shown(&self) -> Value {
        let (Self::Plain(shown) | Self::Secret { shown }) = self;
        shown.clone()
    }
}

impl Inventory {
    /// From hosts in the shape of a flat roster.
    pub fn of(hosts: &Dict) -> Self {
        let shown = masked_inventory(hosts);
        Self::judged_by(hosts, |id, key, value| {
            Argument::new(value, shown.get_value(id).and_then(|keys| keys.get(key)))
        })
    }

    pub fn judged_by(hosts: &Dict, judge: impl Fn(&Value, &str, Value) -> Argument) -> Self {
        let host = |(id, keys): (Value, Value)| {
            let keys = keys.as_dict().into_iter().flatten().map(|(key, value)| {
                let key = key.to_string();
                let argument = judge(&id, &key, value);
                (key, argument)
            });
            (id.to_string(), keys.collect())
        };
        Self(hosts.iter().map(host).collect())
    }

    /// In the shape of a flat roster, without the keys that are secret.
    pub fn known(&self) -> Dict {
        let known = |keys: &IndexMap<String, Argument>| {
            let keys = keys.iter();
            Dict::from_iter(keys.filter_map(|(key, it)| Some((key.as_str(), it.plain()?))))
        };
        let hosts = self.0.iter();
        hosts.map(|(id, keys)| (id.as_str(), known(keys))).collect()
    }

    /// The host and key of a secret that is yet to be given.
    pub fn first_secret(&self) -> Option<(&str, &str)> {
        self.0.iter().find_map(|(id, keys)| {
            let (key, _) = keys.iter().find(|(_, it)| it.plain().is_none())?;
            Some((id.as_str(), key.as_str()))
        })
    }

    /// Fills in a secret, for this copy only. Returns whether the key now has this value.
    pub fn supply(&mut self, id: &str, key: &str, value: Value) -> bool {
        match self.0.get_mut(id).and_then(|keys| keys.get_mut(key)) {
            Some(Argument::Plain(known)) => *known == value,
            Some(secret) => {
                *secret = Argument::Plain(value);
                true
            }
            None => false,
        }
    }
}
