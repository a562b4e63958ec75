//! Seeded faults at random points of a job that appends to a file: no job runs twice, no finished
//! result is lost, and no outcome is wrong. `RSALT_FAULTS=1000` is the long form, and
//! `RSALT_FAULT_SEED` picks another series.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rsalt_testkit::{Host, Site};

use crate::jobs::{ask, runner};
use crate::outcome::{run, start};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    CutLink,
    KillController,
    KillSshd,
    KillRuntime,
    FillDisk,
    /// The result then exists only in the worker's memory.
    FillDiskAndKillController,
}

const FAULTS: [Fault; 6] = [
    Fault::CutLink,
    Fault::KillController,
    Fault::KillSshd,
    Fault::KillRuntime,
    Fault::FillDisk,
    Fault::FillDiskAndKillController,
];
pub const RUNTIMES: &str = "$(grep -ls salt-call /proc/[0-9]*/comm | cut -d/ -f3)";
const FILL: &str = "cat /dev/zero >/var/lib/rsalt/filler 2>/dev/null || true";

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn work(jid: &str) -> String {
    format!("echo {jid} >>/tmp/begun; sleep 0.03; echo {jid} >>/tmp/finished; echo result-{jid}")
}

#[test]
fn no_job_runs_twice_and_no_result_is_lost() {
    let host = Host::debian();
    host.sh("mkdir /var/lib/rsalt && mount -t tmpfs -o size=256k,mode=700 state /var/lib/rsalt && touch /tmp/begun /tmp/finished");
    let site = Site::new(&[&host]);
    run(&site, &["*", "test.ping"]).ok();
    let mut random = StdRng::seed_from_u64(setting("RSALT_FAULT_SEED", 1));
    let mut seen = BTreeMap::new();
    let mut span = Duration::ZERO;
    for round in 0..setting("RSALT_FAULTS", 60) {
        // Measured now and then, so that faults fall all over a job on a machine of any speed.
        if round % 20 == 0 {
            host.sh("rm -f /var/lib/rsalt/jobs/*");
            let began = Instant::now();
            run(&site, &["*", "cmd.run", &work("trial")]).ok();
            span = began.elapsed();
        }
        let fault = FAULTS[round as usize % FAULTS.len()];
        let outcome = play(
            &host,
            &site,
            &format!("j{round}"),
            fault,
            span.mul_f64(random.random()),
        );
        *seen.entry((fault, outcome)).or_insert(0) += 1;
    }
    println!("{seen:#?}");
}

/// Returns the outcome that was stored, having checked it against the host.
fn play(host: &Host, site: &Site, jid: &str, fault: Fault, delay: Duration) -> String {
    let mut controller = start(site, &["--jid", jid, "*", "cmd.run", &work(jid)]);
    std::thread::sleep(delay);
    match fault {
        Fault::CutLink => host.cut_connections(),
        Fault::KillController => controller.kill().unwrap(),
        Fault::KillSshd => host.kill_sshd(),
        Fault::KillRuntime => drop(host.run(&format!("kill -9 {RUNTIMES}"))),
        Fault::FillDisk => drop(host.sh(FILL)),
        Fault::FillDiskAndKillController => {
            host.sh(FILL);
            controller.kill().unwrap();
        }
    }
    controller.wait_with_output().unwrap();
    host.sh("rm -f /var/lib/rsalt/filler");

    let collected = runner(site, &["jobs.collect", jid]);
    let outcome = if collected.stderr.contains("there is no job") {
        "not stored".to_owned()
    } else {
        let hosts = ask(site, &["jobs.report", jid])["Hosts"].take();
        let mut groups = hosts.as_object().unwrap().iter();
        groups
            .find(|(_, hosts)| hosts.get("web1").is_some())
            .unwrap()
            .0
            .clone()
    };
    let count = |file| host.read(file).lines().filter(|line| *line == jid).count();
    let runs = (count("/tmp/begun"), count("/tmp/finished"));
    let story =
        format!("{jid}: {fault:?} after {delay:?} gave {outcome} with {runs:?} runs: {collected}");
    match outcome.as_str() {
        "ok" => {
            assert_eq!(runs, (1, 1), "{story}");
            assert_eq!(
                ask(site, &["jobs.lookup_jid", jid])["web1"],
                format!("result-{jid}"),
                "{story}"
            );
        }
        "not-connected" | "not stored" => assert_eq!(runs, (0, 0), "{story}"),
        // Only the death of the process that holds a result may lose it.
        "no-return" => assert!(fault == Fault::KillRuntime && runs.0 <= 1, "{story}"),
        _ => panic!("{story}"),
    }
    outcome
}
