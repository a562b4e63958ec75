//! Reads how each host ended from `--out events`.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};

use rsalt_testkit::{Ran, Site};
use serde_json::Value;

/// A host's `ret` event.
#[derive(Debug, Clone)]
pub struct Ended(pub Value);

impl Ended {
    /// Asserts that the host ended ok, and gives its value.
    #[track_caller]
    pub fn ok(&self) -> &Value {
        assert_eq!(self.0["outcome"], "ok", "{:#}", self.0);
        &self.0["return"]
    }

    /// Asserts `outcome` or `outcome/cause`, and that the value holds `text`.
    #[track_caller]
    pub fn is(&self, outcome: &str, text: &str) -> &Self {
        assert_eq!(self.outcome(), outcome, "{:#}", self.0);
        assert!(
            self.0["return"].to_string().contains(text),
            "no {text:?} in {:#}",
            self.0
        );
        self
    }

    /// Asserts that the details hold `text`, and that the value does not.
    #[track_caller]
    pub fn explains(&self, text: &str) -> &Self {
        let holds = |field: &str| self.0[field].to_string().contains(text);
        assert!(
            holds("details") && !holds("return"),
            "{text:?}: {:#}",
            self.0
        );
        self
    }

    pub fn outcome(&self) -> String {
        let parts = ["outcome", "cause"]
            .into_iter()
            .filter_map(|key| self.0[key].as_str());
        Vec::from_iter(parts).join("/")
    }
}

pub fn endings(stdout: &str) -> BTreeMap<String, Ended> {
    let events = stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).expect(line));
    let returns = events.filter(|event| event["tag"].as_str().unwrap().contains("/ret/"));
    returns
        .map(|event| {
            (
                event["data"]["id"].as_str().unwrap().to_owned(),
                Ended(event["data"].clone()),
            )
        })
        .collect()
}

#[track_caller]
pub fn run_all(site: &Site, args: &[&str]) -> BTreeMap<String, Ended> {
    let ran = Ran::of(site.command().args(["--out", "events"]).args(args));
    let all = endings(&ran.stdout);
    assert!(!all.is_empty(), "{ran}");
    all
}

/// Runs a job that has one target.
#[track_caller]
pub fn run(site: &Site, args: &[&str]) -> Ended {
    only(run_all(site, args))
}

pub fn start(site: &Site, args: &[&str]) -> Child {
    let mut command = site.command();
    command
        .args(["--out", "events"])
        .args(args)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

#[track_caller]
pub fn finish(child: Child) -> Ended {
    only(endings(
        &String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap(),
    ))
}

#[track_caller]
fn only(all: BTreeMap<String, Ended>) -> Ended {
    assert_eq!(all.len(), 1, "{all:?}");
    all.into_values().next().unwrap()
}
