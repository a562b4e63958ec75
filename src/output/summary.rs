//! The closing summary: how many hosts ended in each way, and which ones need a look.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rsalt_output::{Color, Style, harmless};
use rsalt_wire::Jid;

use super::answer::would_change;
use super::words::{hosts, some_of};
use crate::model::{Cause, Ending, HostResult, Outcome};

const NAMES_SHOWN: usize = 8;

/// The hosts of a job by how they ended.
#[derive(Default)]
pub struct Tally {
    /// By the names of the outcome and the cause.
    groups: BTreeMap<(&'static str, Option<&'static str>), BTreeSet<String>>,
    changed: BTreeSet<String>,
}

impl Tally {
    pub fn count(&mut self, result: &HostResult) {
        let cause = result.ending.cause().map(Cause::as_str);
        self.groups
            .entry((result.ending.outcome().as_str(), cause))
            .or_default()
            .insert(result.host.clone());
        if matches!(&result.ending, Ending::Replied(reply) if would_change(&reply.value)) {
            self.changed.insert(result.host.clone());
        }
    }

    /// The hosts on which a state changed something, or would.
    pub fn changed(&self) -> Vec<String> {
        self.changed.iter().cloned().collect()
    }

    pub fn with_cause(&self, cause: Cause) -> Vec<String> {
        let groups = self
            .groups
            .iter()
            .filter(|((_, name), _)| *name == Some(cause.as_str()));
        groups.flat_map(|(_, hosts)| hosts.clone()).collect()
    }

    pub fn render(&self, jid: &Jid, took: Duration, style: &Style) -> String {
        let mut counts = Vec::new();
        let mut details = String::new();
        let untouched = Some(Cause::Untouched.as_str());
        for outcome in Outcome::ALL {
            let (label, color) = match outcome {
                Outcome::Ok => ("ok", Color::Green),
                Outcome::Failed => ("failed", Color::Red),
                Outcome::NoReturn => ("no return", Color::LightYellow),
                Outcome::NotConnected => ("not connected", Color::LightRed),
            };
            let groups = || {
                let groups = self.groups.iter();
                groups.filter(|(key, _)| key.0 == outcome.as_str() && key.1 != untouched)
            };
            let count: usize = groups().map(|(_, names)| names.len()).sum();
            if count > 0 {
                counts.push(style.paint(color, &format!("{count} {label}")));
            }
            for ((_, cause), names) in groups().filter(|_| outcome != Outcome::Ok) {
                let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
                let label = style.paint(color, &format!("{label}{cause}"));
                details.push_str(&format!(
                    "\n  {label}: {}",
                    harmless(&some_of(&Vec::from_iter(names.clone()), NAMES_SHOWN))
                ));
            }
        }
        if let spared @ [_, ..] = &self.with_cause(Cause::Untouched)[..] {
            counts.push(format!("{} untouched", spared.len()));
            let names = some_of(spared, NAMES_SHOWN);
            details.push_str(&format!("\n  untouched: {}", harmless(&names)));
        }
        let total = hosts(self.groups.values().map(BTreeSet::len).sum());
        format!(
            "{total} in {:.1} s: {}{details}\n  jid: {jid}",
            took.as_secs_f64(),
            counts.join(", ")
        )
    }
}
