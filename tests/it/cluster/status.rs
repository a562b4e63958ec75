//! `cluster.status`, for a person and for a monitor.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rsalt_testkit::{Host, Postgres, Ran, Site, program};
use serde_json::{Value, json};

use super::fixtures::site_on;

/// Killed when it is dropped.
struct Process(Child);

impl Process {
    fn start(site: &Site, name: &str, words: &[&str]) -> Self {
        let mut command = site.command_for(program(name));
        command
            .args(words)
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        Self(command.stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn shown(site: &Site, flags: &[&str]) -> Ran {
    Ran::of(
        site.command_for(program("rsalt-run"))
            .arg("cluster.status")
            .args(flags),
    )
}

/// Once it fits. Each answer's exit code must agree with its problems.
#[track_caller]
fn status_when(site: &Site, fits: impl Fn(&Value) -> bool) -> Value {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let ran = shown(site, &["--out", "json"]);
        let status: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
        let is_ok = status["problems"] == json!([]);
        assert_eq!(
            (ran.code, &status["ok"]),
            (if is_ok { 0 } else { 20 }, &json!(is_ok))
        );
        if fits(&status) {
            return status;
        }
        assert!(Instant::now() < deadline, "{status}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn tells(status: &Value, problem: &str) -> bool {
    status["problems"].to_string().contains(problem)
}

#[test]
fn status_shows_the_work_and_names_each_problem() {
    let lone = shown(&Site::new(&[]), &[]);
    assert!(
        lone.code == 1 && lone.stderr.contains("set job_store"),
        "{lone}"
    );

    let (database, host) = (Postgres::shared(), Host::debian());
    let mut site = site_on(&database);
    for id in ["eu1", "eu2"] {
        site.add(
            id,
            &host,
            json!({"zone": "eu", "state_dir": format!("/var/lib/{id}")}),
        );
    }
    let empty = status_when(&site, |_| true);
    assert!(
        tells(&empty, "no worker is alive") && tells(&empty, "zone eu has no worker"),
        "{empty}"
    );

    let words = ["cluster.worker", "name=first", "zone=eu", "max_hosts=1"];
    let worker = Process::start(&site, "rsalt-run", &words);
    status_when(&site, |it| it["ok"] == true);
    let words = ["--cluster", "--jid", "gated", "*", "cmd.run", "sleep 600"];
    let _job = Process::start(&site, "rsalt-ssh", &words);
    let busy = status_when(&site, |it| {
        it["ok"] == true && it["workers"][0]["running"] == 1 && it["zones"][0]["waiting"] == 1
    });
    assert_eq!(
        (&busy["jobs"][0]["jid"], &busy["jobs"][0]["lead"]),
        (&json!("gated"), &json!("first"))
    );
    let text = shown(&site, &[]).stdout;
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    assert!(
        words.contains("first alive eu 1/1 1") && words.contains("eu 1 1 1"),
        "{text}"
    );

    drop(worker);
    let elsewhere = site_on(&database);
    elsewhere.write("cluster.key", "6b".repeat(32));
    let words = ["cluster.worker", "name=stranger", "zone=us"];
    let _stranger = Process::start(&elsewhere, "rsalt-run", &words);
    let status = status_when(&site, |it| {
        it["workers"][0]["state"] == "silent" && it["workers"][1]["state"] == "other-key"
    });
    for problem in [
        "worker stranger takes no job from here: it has the cluster key",
        "zone eu has work for 2 hosts, and no worker",
        "job gated waits for a worker with version",
    ] {
        assert!(tells(&status, problem), "{status}");
    }
    database.sql("UPDATE cluster_workers SET version = '0.0.1' WHERE name = 'stranger'");
    status_when(&elsewhere, |it| tells(it, "it has version 0.0.1"));
}
