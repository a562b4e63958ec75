//! What a target goes by, as far as it is known without asking a host.

use std::net::IpAddr;

use rsalt_sls::functions::matching::Subject;
use rsalt_value::{Dict, Value};

use crate::model::Host;

/// Among cached grains, the list of those that a host has, but has never sent.
pub const UNKNOWN_GRAINS: &str = "__unknown";

/// What is known of hosts without asking them.
pub trait Facts {
    /// The grains that the host last sent.
    fn grains(&self, host: &Host) -> Option<Dict>;
    fn pillar(&self, host: &Host, grains: &Dict) -> Result<Dict, String>;
}

pub(super) fn is_unknown(subject: Subject<'_>, host: &Host, cached: Option<&Dict>) -> bool {
    match subject {
        Subject::Grain(name) => {
            name != "id" && !host.grains.contains_key(name) && lacks(cached, name)
        }
        // The pillar's top file and templates may go by any grain.
        Subject::Pillar => cached.is_none(),
        Subject::Address => host.host.parse::<IpAddr>().is_err() && lacks(cached, "ipv4"),
        Subject::Name(_) | Subject::IdPattern | Subject::Group(_) => false,
    }
}

/// Whether the cache cannot say what a grain is, or that the host has none of that name.
pub(super) fn lacks(cached: Option<&Dict>, name: &str) -> bool {
    cached.is_none_or(|grains| {
        let unknown = grains.get_list(UNKNOWN_GRAINS);
        unknown.is_some_and(|names| names.contains(&Value::from(name)))
    })
}

/// A host's cached grains, under what the roster says of it.
pub(super) fn grains(host: &Host, grains: Dict) -> Dict {
    grains.update(&host.grains);
    grains.insert("id", host.id.as_str());
    if let Ok(address) = host.host.parse::<IpAddr>() {
        let name = if address.is_ipv4() { "ipv4" } else { "ipv6" };
        let known = grains.get_list(name).into_iter().flatten();
        grains.insert(
            name,
            known.chain([host.host.as_str().into()]).collect::<Value>(),
        );
    }
    grains
}
