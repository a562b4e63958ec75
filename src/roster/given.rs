//! Hosts that a program gives in place of a roster.

use rsalt_diagnostic::Diagnostic;
use rsalt_value::Dict;

use super::Result;
use super::defaults::Defaults;
use super::entry::{Origin, RosterEntry, RosterKey};
use super::keys::KEYS;
use crate::model::{Config, Host};

/// `inventory` has the shape of a flat roster.
pub fn given(config: &Config, inventory: &Dict) -> Result<Vec<Host>> {
    let mut defaults = Defaults::for_strangers(config)?;
    let origin = Origin::named("the job's hosts");
    let mut host = |id: String, keys: Dict| {
        let mut settings = Vec::new();
        for (key, value) in keys {
            let key = key.to_string();
            if !KEYS.contains(&key.as_str()) {
                let fault = format!("`{key}` of host `{id}` is not a roster key");
                return Err(Diagnostic::error(fault).suggest(&key, KEYS));
            }
            settings.push(RosterKey::new(&key, value, &origin));
        }
        defaults.host(&RosterEntry { id, settings })
    };
    inventory
        .iter()
        .map(|(id, keys)| host(id.to_string(), keys.as_dict().cloned().unwrap_or_default()))
        .collect()
}
