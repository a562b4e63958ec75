//! `rsalt-run state.orchestrate`.

mod again;
mod as_salt;
mod example;
mod steps;

use std::process::Command;

use rsalt_testkit::{Host, Kind, Ran, Site, program};
use serde_json::Value;

const CONTROLLER: &str = "ctl";

/// The steps of a run, by ID.
struct Steps(Value);

impl Steps {
    #[track_caller]
    fn of(ran: &Ran) -> Self {
        let run = ran.json()["data"][CONTROLLER].clone();
        let steps = run.as_object().unwrap_or_else(|| panic!("{run}")).values();
        let by_id = steps.map(|it| (it["__id__"].as_str().unwrap().to_owned(), it.clone()));
        Self(by_id.collect())
    }

    #[track_caller]
    fn comment(&self, id: &str) -> &str {
        self.0[id]["comment"].as_str().unwrap()
    }

    fn answers(&self, id: &str) -> &Value {
        &self.0[id]["changes"]["ret"]
    }
}

fn hosts<const N: usize>(names: [&str; N]) -> ([Host; N], Site) {
    let hosts = names.map(|name| Host::builder(Kind::BusyBox).name(name).start());
    let site = site_of(&hosts);
    (hosts, site)
}

fn site_of(hosts: &[Host]) -> Site {
    let site = Site::new(&Vec::from_iter(hosts));
    site.append("master", &format!("id: {CONTROLLER}\nssh_retries: 0\n"));
    site
}

fn command(site: &Site, words: &[&str]) -> Command {
    let mut command = site.command_for(program("rsalt-run"));
    command.args(words);
    command
}

#[track_caller]
fn run(site: &Site, words: &[&str]) -> Ran {
    Ran::of(command(site, words).arg("--out=json"))
}

/// Runs these steps as the job `first`.
#[track_caller]
fn orchestrate(site: &Site, sls: &str, more: &[&str]) -> Ran {
    site.write("salt/orch.sls", sls);
    run(
        site,
        &[&["state.orchestrate", "orch", "--jid=first"], more].concat(),
    )
}

/// What a host's commands wrote to `/tmp/log`.
fn log(host: &Host) -> String {
    host.sh("cat /tmp/log 2>/dev/null | xargs")
        .trim()
        .to_owned()
}
