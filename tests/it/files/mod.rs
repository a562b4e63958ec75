//! What the file, archive and account states promise beyond Salt's answers, which the twin cases
//! hold.

mod accounts;
mod archives;
mod convergence;
mod crontabs;
mod foreign_archives;
mod interruptions;
mod replacing;
mod safety;
mod sources;
mod web;

use std::collections::BTreeMap;

use rsalt_testkit::{Host, Site};
use serde_json::Value;

/// The results of one run, by state ID.
struct Results(BTreeMap<String, Value>);

impl Results {
    #[track_caller]
    fn of(site: &Site, sls: &str, args: &[&str]) -> Self {
        site.write("salt/case.sls", sls);
        let ran = site.rsalt(
            &[
                &["*", "state.apply", "case", "--out=json", "--static"],
                args,
            ]
            .concat(),
        );
        let json = ran.json();
        let states = json
            .as_object()
            .and_then(|hosts| hosts.values().next()?.as_object());
        let states = states.unwrap_or_else(|| panic!("no states ran: {json}"));
        let id = |state: &Value| {
            state["__id__"]
                .as_str()
                .unwrap_or_else(|| panic!("{json}"))
                .to_owned()
        };
        Self(
            states
                .values()
                .map(|state| (id(state), state.clone()))
                .collect(),
        )
    }

    #[track_caller]
    fn all_succeeded(self) -> Self {
        for state in self.0.values() {
            assert_eq!(state["result"], true, "{state:#}");
        }
        self
    }

    fn changed(&self) -> Vec<&str> {
        let changed = self
            .0
            .iter()
            .filter(|(_, state)| state["changes"] != serde_json::json!({}));
        changed.map(|(id, _)| id.as_str()).collect()
    }

    #[track_caller]
    fn failed_with(&self, id: &str, words: &str) {
        let state = &self.0[id];
        assert_eq!(state["result"], false, "{state:#}");
        assert!(
            state["comment"].as_str().unwrap().contains(words),
            "{state:#}"
        );
    }
}

/// Applies `sls`, and checks that a second run changes nothing.
#[track_caller]
fn converge(site: &Site, sls: &str) -> Results {
    let first = Results::of(site, sls, &[]).all_succeeded();
    assert_eq!(
        Results::of(site, sls, &[]).all_succeeded().changed(),
        [""; 0]
    );
    first
}

fn debian(setup: &str) -> (Host, Site) {
    let host = Host::debian();
    host.sh(setup);
    let site = Site::new(&[&host]);
    (host, site)
}
