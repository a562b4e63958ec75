//! The last word of a job in which a rollback did not bring a host back to how it was.

use std::collections::BTreeMap;

use rsalt_output::{Color, Style, harmless};

use super::words::{hosts, some_of};
use crate::model::HostResult;

const NAMES_SHOWN: usize = 20;
const ACCOUNTS_SHOWN: usize = 5;

#[derive(Default)]
pub struct Alarm {
    /// The hosts, by the headline and then by what happened.
    hosts: BTreeMap<&'static str, BTreeMap<String, Vec<String>>>,
}

impl Alarm {
    pub fn count(&mut self, result: &HostResult) {
        let headline = result.ending.cause().and_then(|cause| cause.alarm());
        if let (Some(headline), Some(account)) = (headline, result.ending.account()) {
            let accounts = self.hosts.entry(headline).or_default();
            let alike = accounts.entry(account.to_owned()).or_default();
            alike.push(result.host.clone());
        }
    }

    /// `None` if all is well.
    pub fn render(&self, jid: &str, style: &Style) -> Option<String> {
        let mut lines = Vec::new();
        // The worst comes last, where the eye is.
        for (headline, accounts) in self.hosts.iter().rev() {
            let mut all = Vec::from_iter(accounts.values().flatten().cloned());
            all.sort();
            let (count, names) = (hosts(all.len()), some_of(&all, NAMES_SHOWN));
            let title = harmless(&format!("{headline} on {count}: {names}")).to_string();
            lines.push(format!("\n{}", style.paint(Color::LightRed, &title)));
            for (account, alike) in accounts.iter().take(ACCOUNTS_SHOWN) {
                let text = format!("{}:\n{account}", some_of(alike, NAMES_SHOWN));
                lines.push(format!("  {}", harmless(&text).replace('\n', "\n    ")));
            }
        }
        let advice = format!("These hosts need a look. To see each: rsalt-run jobs.report {jid}");
        (!lines.is_empty()).then(|| format!("{}\n{advice}", lines.join("\n")))
    }
}
