//! Packet filters, each with its own tool.

mod firewalld;
mod iptables;
mod iptables_rule;
mod iptables_table;
mod nftables;
mod nftables_rule;

pub use firewalld::STATES as FIREWALLD;
pub use iptables::STATES as IPTABLES;
pub use nftables::STATES as NFTABLES;

use crate::prelude::*;

/// A tool that an earlier state may install or start does not fail a dry run.
fn or_pending<Plan>(name: &str, asked: Result<Check<Plan>>) -> Result<Check<Plan>> {
    let comment = || format!("{name} would be set once its tool can be asked");
    Ok(asked.unwrap_or_else(|error| Check::unreachable(error, comment())))
}

/// Salt's `changes` for a rule, a chain or a table.
fn changed(name: &str, comment: String) -> Report {
    Report::new(comment, dict! {"locale" => name})
}

/// An argument as a tool reads it. The items of a list are parted by commas.
fn listed(value: &Value) -> String {
    match value.to_vec() {
        Some(items) => Vec::from_iter(items.iter().map(Value::to_string)).join(","),
        None => value.to_string(),
    }
}
