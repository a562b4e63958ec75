//! What the job store prunes, and what happens while it is full, locked or damaged.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use rsalt_ssh::{Controller, ErrorKind, Job};
use rsalt_testkit::{Host, Ran, Site, program};
use rusqlite::Connection;
use serde_json::json;

use crate::jobs::{ask, runner};
use crate::lifetime::{BEGUN, GATED};
use crate::outcome::{finish, start};

pub fn open(site: &Site) -> Connection {
    let store = Connection::open(site.path("cache/jobs.sqlite")).unwrap();
    store.busy_timeout(Duration::from_secs(60)).unwrap();
    store
}

/// Moves the times of the jobs that fit a glob, which is how they look once the clock has stepped
/// forward by these days.
pub fn age(site: &Site, jids: &str, days: i64) {
    let sql = "UPDATE jobs SET started = started - ?1, ended = ended - ?1 WHERE jid GLOB ?2";
    open(site)
        .execute(sql, (days * 86_400_000_000, jids))
        .unwrap();
}

/// Each job prunes as it ends. Returns the jobs that are left, of those with a number for a jid.
fn prune(site: &Site) -> String {
    site.rsalt(&["*", "-r", "true"]).ok();
    let listed = ask(site, &["jobs.list_jobs"]);
    let jids = listed.as_object().unwrap().keys();
    let mut left = Vec::from_iter(jids.filter(|jid| jid.len() == 1).cloned());
    left.sort();
    left.concat()
}

#[test]
fn a_family_is_ordered_and_pruned_as_one() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.rsalt(&[
        "--jid=1",
        "*",
        "cmd.run",
        "echo run >>/tmp/runs; test -e /tmp/mended",
    ])
    .exits(20);
    host.sh("touch /tmp/mended");
    site.rsalt(&["--jid=2", "--retry-failed=1"]).ok();
    // The clock had stepped back before the retry.
    age(&site, "2", 2);
    assert_eq!(prune(&site), "12");
    for jid in ["1", "2"] {
        assert!(
            site.rsalt(&["--retry-failed", jid])
                .ok()
                .stderr
                .contains("No host")
        );
    }
    assert_eq!(host.read("/tmp/runs"), "run\nrun\n");
    age(&site, "1", 2);
    assert_eq!(prune(&site), "");
}

#[test]
fn a_job_that_runs_is_not_pruned_whatever_the_clock_says() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let attended = start(&site, &["--jid=1", "*", "cmd.run", GATED]);
    let mut orphaned = start(&site, &["--jid=2", "*", "cmd.run", GATED]);
    host.wait_until(&format!("{BEGUN} && [ $(wc -l </tmp/runs) = 2 ]"));
    orphaned.kill().unwrap();
    orphaned.wait().unwrap();
    age(&site, "*", 40);
    // The first has really been running for that long.
    let outlive = "UPDATE jobs SET uptime = uptime - 40 * 86400 WHERE jid = ?";
    open(&site).execute(outlive, ["1"]).unwrap();
    assert_eq!(prune(&site), "12");
    host.sh("touch /tmp/go");
    finish(attended).ok();
    assert_eq!(
        ask(&site, &["jobs.lookup_jid", "1"]),
        json!({"box1": "done"})
    );
    assert_eq!(prune(&site), "12");

    // By now its host would have dropped the result too.
    open(&site).execute(outlive, ["2"]).unwrap();
    assert_eq!(prune(&site), "1");
}

/// `rsalt` runs a command line against a store that cannot be used.
fn assert_the_one_rule(host: &Host, advice: &str, rsalt: &(dyn Fn(&[&str]) -> Ran + Sync)) {
    let unrecorded: [&[&str]; 4] = [
        &["*", "test.ping"],
        &["*", "-r", "true"],
        &[
            "*",
            "state.single",
            "file.touch",
            "/tmp/refused",
            "test=True",
        ],
        &["--unrecorded", "*", "cmd.run", "touch /tmp/insisted"],
    ];
    let refused: [(&[&str], &str); 2] = [
        (&["*", "cmd.run", "touch /tmp/refused"], "--unrecorded"),
        (&["--async", "*", "-r", "touch /tmp/refused"], advice),
    ];
    std::thread::scope(|threads| {
        for args in unrecorded {
            threads.spawn(move || {
                let said = rsalt(args).ok().stderr;
                assert!(
                    said.contains("not recorded") && said.contains(advice),
                    "{said}"
                );
            });
        }
        for (args, hint) in refused {
            threads.spawn(move || {
                let said = rsalt(args).exits(1).stderr;
                assert!(said.contains(hint) && said.contains(advice), "{said}");
            });
        }
    });
    host.sh("rm /tmp/insisted && test ! -e /tmp/refused");
}

#[test]
fn a_locked_store_stops_only_what_may_change_a_host() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.rsalt(&["*", "test.ping"]).ok();
    let lock = open(&site);
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_the_one_rule(&host, "End the program", &|args| site.rsalt(args));
    drop(lock);
    assert_eq!(site.rsalt(&["*", "cmd.run", "true"]).ok().stderr, "");
}

#[tokio::test]
async fn a_damaged_store_stops_only_what_may_change_a_host() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.append("master", "ssh_config_file: /dev/null\n");
    site.write("cache/jobs.sqlite", "not a database\n".repeat(500));
    assert_the_one_rule(&host, "Move it aside", &|args| site.rsalt(args));

    let controller = Controller::builder()
        .config_dir(site.folder())
        .open()
        .await
        .unwrap();
    let ping = controller.start(Job::new("*", "test.ping")).await.unwrap();
    assert_eq!(ping.finish().await.hosts["box1"].outcome.as_str(), "ok");
    let change = Job::new("*", "cmd.run").arg("true");
    let refusal = controller.start(change.clone()).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Store);

    std::fs::rename(site.path("cache/jobs.sqlite"), site.path("aside")).unwrap();
    let run = controller.start(change).await.unwrap();
    let jid = run.jid().to_owned();
    run.finish().await;
    runner(&site, &["jobs.report", &jid]).ok();
}

#[test]
fn a_full_store_is_pruned_first_and_then_stops_only_what_may_change_a_host() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    // The small disk exists only in this process's mount namespace, and ends with its stdin.
    let mut holder = Command::new("unshare");
    holder.args([
        "-m",
        "sh",
        "-ec",
        "mount -t tmpfs -o size=16m small cache; echo; exec cat",
    ]);
    holder
        .current_dir(site.folder())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut holder = holder.spawn().unwrap();
    BufReader::new(holder.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let pid = holder.id().to_string();
    let inside = || {
        let mut command = Command::new("nsenter");
        command
            .args(["-m", "-w", "-t", &pid])
            .env("HOME", site.folder())
            .env_remove("SSH_AUTH_SOCK");
        command
    };
    let rsalt = |args: &[&str]| {
        Ran::of(
            inside()
                .arg(program("rsalt-ssh"))
                .args(["-c", "."])
                .args(args),
        )
    };
    let fill = || Ran::of(inside().args(["sh", "-c", "cat /dev/zero >>cache/filler"])).exits(1);
    let large = [
        "--out=quiet",
        "*",
        "cmd.run",
        "head -c 1000000 /dev/zero | tr '\\0' x",
    ];
    for _ in 0..3 {
        rsalt(&large).ok();
    }

    fill();
    site.write("master.d/keep.conf", "keep_jobs_seconds: 0.001\n");
    assert_eq!(rsalt(&large).ok().stderr, "");
    let free = Ran::of(inside().args(["stat", "-f", "-c", "%a", "cache"]))
        .ok()
        .stdout;
    assert!(
        free.trim().parse::<u32>().unwrap() * 4096 > 1_000_000,
        "{free} blocks are free"
    );

    let reserve = Ran::of(inside().args(["stat", "-c", "%s", "cache/jobs.reserve"]));
    assert_eq!(reserve.ok().stdout, "2097152\n");

    // With nothing to prune, what room is left inside the files runs out.
    site.write("master.d/keep.conf", "keep_jobs_seconds: 86400\n");
    let is_refused = |_| {
        fill();
        rsalt(&["*", "cmd.run", "true"]).code == 1
    };
    assert!((0..200).any(is_refused));
    fill();
    assert_the_one_rule(&host, "free some space", &rsalt);
    // Once those jobs are past their time, it gets going by itself.
    fill();
    site.write("master.d/keep.conf", "keep_jobs_seconds: 0.001\n");
    assert_eq!(rsalt(&["*", "cmd.run", "true"]).ok().stderr, "");
    holder.wait().unwrap();
}
