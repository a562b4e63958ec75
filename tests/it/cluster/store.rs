//! The job store on PostgreSQL, as an operator meets it.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rsalt_testkit::{Host, Postgres, Ran, Site, program};
use serde_json::json;

use crate::jobs::{ask, runner};
use crate::outcome::{finish, start};

const GATED: &str = "echo run >>/tmp/runs; until [ -e /tmp/gate ]; do sleep 0.1; done; echo fine";

fn site_on(host: &Host, url: &str) -> Site {
    let site = Site::new(&[host]);
    site.append("master", &format!("job_store: {url}\n"));
    site
}

#[test]
fn a_job_outlives_a_crash_of_the_database_and_a_killed_controller_is_seen() {
    let (db, host) = (Postgres::own(), Host::busybox());
    let (site, colleague) = (site_on(&host, &db.url()), site_on(&host, &db.url()));
    let state = |jid| ask(&colleague, &["jobs.report", jid])["State"].clone();
    let running = start(&site, &["--jid=1", "*", "cmd.run", GATED]);
    host.wait_until("test -s /tmp/runs");
    let mut follower = colleague.command_for(program("rsalt-run"));
    let follower = follower.args(["jobs.follow", "1"]).stdout(Stdio::piped());
    let follower = follower.spawn().unwrap();
    let following = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%AS is_' || 'first%'";
    wait_until(|| db.sql(following) != "0");
    db.crash();
    host.sh("touch /tmp/gate");
    db.start();
    finish(running);
    let followed = follower.wait_with_output().unwrap();
    assert!(
        followed.status.success() && String::from_utf8_lossy(&followed.stdout).contains("fine")
    );
    assert_eq!(state("1"), "ok");

    host.sh("rm /tmp/gate /tmp/runs");
    let mut running = start(&site, &["--jid=2", "*", "cmd.run", GATED]);
    host.wait_until("test -s /tmp/runs");
    assert_eq!(state("2"), "running");
    running.kill().unwrap();
    running.wait().unwrap();
    wait_until(|| state("2") == "interrupted");
    host.sh("touch /tmp/gate");
    runner(&colleague, &["jobs.collect", "2"]).ok();
    assert_eq!(state("2"), "ok");
    assert_eq!(host.read("/tmp/runs"), "run\n");

    // One that was taken for dead starts no more hosts, though none would refuse a raw command.
    host.sh("rm /tmp/gate /tmp/runs");
    let mut pair = Site::new(&[]);
    pair.add("a", &host, json!({})).add("b", &host, json!({}));
    pair.append("master", &format!("job_store: {}\n", db.url()));
    let mut running = start(&pair, &["--jid=raw", "-b1", "*", "-r", GATED]);
    host.wait_until("test -s /tmp/runs");
    db.sql("INSERT INTO takeovers VALUES ('raw', 0); DELETE FROM claims");
    wait_until(|| db.sql("SELECT count(*) FROM claims WHERE name = 'raw'") == "1");
    host.sh("touch /tmp/gate");
    assert!(!running.wait().unwrap().success());
    assert_eq!(host.read("/tmp/runs"), "run\n");

    // `last` is looked up before the fork.
    site.rsalt(&["--async", "--jid=3", "*", "saltutil.find_job", "last"])
        .ok();
    wait_until(|| state("3") == "ok");
    assert!(!site.path("cache/jobs.sqlite").exists());

    db.stop();
    assert!(
        site.rsalt(&["*", "test.ping"])
            .ok()
            .stderr
            .contains("not recorded")
    );
    let refused = site.rsalt(&["*", "cmd.run", "true"]).exits(1);
    assert!(refused.stderr.contains("Nothing has run"));
}

#[test]
fn the_password_has_three_sources_and_is_shown_nowhere() {
    let (db, host) = (Postgres::shared(), Host::busybox());
    db.admin_sql("CREATE ROLE guarded LOGIN PASSWORD 'sesame' IN ROLE rsalt");
    ask(&site_on(&host, &db.url()), &["jobs.list_jobs"]);
    let site = site_on(&host, &db.url().replace("rsalt@", "guarded:sesame@"));
    site.append("master", "pillar_opts: True\n");
    site.pillar("seen: {{ opts.get('job_store', 'nothing') }}");
    let ran = site.rsalt(&["-l", "trace", "*", "pillar.items"]).ok();
    assert!(ran.stdout.contains("nothing"));
    assert_eq!(db.sql("SELECT status FROM hosts"), "ok");
    let all = [ran.stdout, ran.stderr, db.dump()].concat();
    assert!(!all.contains("sesame") && !all.contains("736573616d65"));

    let site = site_on(&host, &db.url().replace("rsalt@", "guarded@"));
    let mut list = site.command_for(program("rsalt-run"));
    list.arg("jobs.list_jobs");
    assert!(Ran::of(&mut list).exits(1).stderr.contains("PGPASSWORD"));
    Ran::of(list.env("PGPASSWORD", "sesame")).ok();
    site.write(".pgpass", "127.0.0.1:*:*:guarded:sesame\n");
    std::fs::set_permissions(site.path(".pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
    Ran::of(list.env_remove("PGPASSWORD")).ok();
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed().as_secs() < 60, "it never came about");
        std::thread::sleep(Duration::from_millis(50));
    }
}
