//! Workers on loopback: what a turn carries, and what a worker refuses.

mod faults;

use std::collections::BTreeMap;
use std::process::Child;

use rsalt_testkit::{Host, Postgres, Ran, Site};
use serde_json::json;

use super::fixtures::{Worker, runner, site_on, until_sql};
use crate::lifetime::{BEGUN, GATED};
use crate::outcome::{Ended, endings, run, run_all, start};

const SECRET: &str = "Zq8-XK4w-Vm2-QY7p";

pub fn finish_all(job: Child) -> BTreeMap<String, Ended> {
    endings(&String::from_utf8(job.wait_with_output().unwrap().stdout).unwrap())
}

#[test]
fn a_turn_carries_all_that_a_lone_controller_does() {
    let (database, host) = (Postgres::shared(), Host::debian());
    let mut site = site_on(&database);
    let mine = json!({"who": [{"mine_function": "grains.get"}, "id"]});
    for (id, zone) in [("eu1", "eu"), ("us1", "us"), ("far1", "far")] {
        let state_dir = format!("/var/lib/{id}");
        let entry = json!({"zone": zone, "state_dir": state_dir, "mine_functions": mine});
        site.add(id, &host, entry);
    }
    site.pillar(&format!(
        "db_password: {SECRET}\n{{% do salt.log.warning('mind the gap') %}}\n"
    ));
    site.write(
        "salt/app.sls",
        "app:\n  cmd.run:\n    - name: echo {{ pillar.db_password }} \
         {{ salt['mine.get']('[eu][us]1', 'who') | join('+') }} | tee /tmp/{{ grains.id }}\n",
    );
    let workers = ["eu", "us"].map(|zone| {
        let own = site_on(&database);
        own.write(".ssh/known_hosts", host.known_hosts_line());
        let arguments = [&format!("zone={zone}"), "max_hosts=1"];
        (Worker::start(&own, zone, &arguments), own)
    });

    // Each worker is full with a host that waits for the other's.
    let applied = site.rsalt(&["[eu][us]1", "state.apply", "app"]).ok();
    assert_eq!(host.read("/tmp/us1"), format!("{SECRET} eu1+us1\n"));
    assert!(applied.stdout.contains("********** eu1+us1"), "{applied}");
    assert!(applied.stderr.contains("eu1: mind the gap"), "{applied}");
    let shown = run(&site, &["--show-secrets", "eu1", "cmd.run", "cat /tmp/eu1"]);
    shown.is("ok", SECRET);
    host.wait_until("! ls /var/lib/*1/jobs/*.reply");

    // Each machine has its own cache of grains.
    for role in ["old", "new"] {
        run(&site, &["us1", "grains.setval", "role", role]).ok();
        let target = format!("role:{role}");
        let chosen = run(
            &site,
            &["-C", &format!("[eu][us]1 and G@{target}"), "test.ping"],
        );
        assert_eq!(chosen.0["id"], "us1");
        let target = format!("[eu][us]1 and G@{target}");
        let mined = run(&site, &["eu1", "mine.get", &target, "who", "compound"]);
        assert_eq!(mined.ok(), &json!({"us1": "us1"}));
    }

    let mut fed = site.command();
    fed.args(["--stdin", "--stream", "eu1", "-r", "tr a-z A-Z"]);
    let fed = Ran::with_input(&mut fed, b"one\ntwo\n").ok();
    assert!(fed.stdout.contains("TWO"), "{fed}");

    let pinged = run_all(&site, &["*", "test.ping"]);
    pinged["eu1"].ok();
    pinged["far1"].is("not-connected/no-worker", "the zone far has no worker");
    let _late = Worker::start(&site, "late", &["zone=far,other"]);
    assert_eq!(run(&site, &["--retry", "last"]).0["id"], "far1");

    for (worker, _) in &workers {
        assert!(!worker.log().contains(SECRET), "{}", worker.log());
    }
}

#[test]
fn an_order_that_was_altered_or_withdrawn_runs_nothing_and_blocks_nothing() {
    let (database, host) = (Postgres::shared(), Host::debian());
    let mut site = site_on(&database);
    for id in ["a", "b", "c"] {
        site.add(id, &host, json!({}));
    }
    let worker = Worker::start(&site, "only", &["max_hosts=1"]);
    let open = "SELECT count(*) FROM cluster_tasks WHERE host IS NOT NULL AND ending IS NULL";
    let begin = |jid: &str| {
        host.sh("rm -f /tmp/go /tmp/runs");
        let job = start(&site, &["--jid", jid, "*", "cmd.run", GATED]);
        host.wait_until(BEGUN);
        until_sql(&database, open, "3");
        job
    };
    let outcomes = |job| {
        let mut all = Vec::from_iter(finish_all(job).values().map(Ended::outcome));
        all.sort();
        all
    };

    let job = begin("1");
    database.sql(
        "WITH turns AS (SELECT * FROM cluster_tasks WHERE host IS NOT NULL ORDER BY message)
         UPDATE cluster_tasks SET sealed = (SELECT sealed FROM turns LIMIT 1)
         WHERE host = (SELECT host FROM turns OFFSET 1 LIMIT 1)",
    );
    host.sh("touch /tmp/go");
    assert_eq!(outcomes(job), ["not-connected/protocol", "ok", "ok"]);
    assert_eq!(host.read("/tmp/runs"), "run\nrun\n");
    worker.wait_for("refused the order, since it was altered");

    // The signal to a host gets past a worker that is full.
    let job = begin("2");
    Ran::of(runner(&site).args(["jobs.cancel", "2", "terminate=True"])).ok();
    let untouched = "not-connected/untouched";
    assert_eq!(outcomes(job), ["no-return/killed", untouched, untouched]);
    assert_eq!(host.read("/tmp/runs"), "run\n");
}

#[test]
fn a_worker_says_what_it_lacks() {
    let site = Site::new(&[]);
    let refusal = |words: &[&str]| Ran::of(runner(&site).arg("cluster.worker").args(words));
    for (words, text) in [
        (&["zone=e u"][..], "zone=\"e u\""),
        (&["max_hosts=0"], "max_hosts must be from 1"),
        (&["zone=eu"], "cluster_key_file"),
    ] {
        let ran = refusal(words);
        assert!(ran.code != 0 && ran.stderr.contains(text), "{ran}");
    }
}
