//! A worker is killed, frozen or stopped in mid-turn, or the database goes away.

use rsalt_testkit::{Host, Postgres, Ran, Site};
use rustix::process::Signal;
use serde_json::json;

use super::{Worker, finish_all, runner, site_on, until_sql};
use crate::lifetime::{BEGUN, BOOT_AGAIN, GATED};
use crate::outcome::{finish, start};

const EU: &[&str] = &["zone=eu"];

fn one_host(database: &Postgres, host: &Host) -> Site {
    let mut site = site_on(database);
    site.add("web1", host, json!({"zone": "eu"}));
    site
}

#[test]
fn another_worker_takes_the_host_over_and_answers_its_questions() {
    let (database, host) = (Postgres::shared(), Host::debian());
    let site = one_host(&database, &host);
    site.pillar("page: index\n");
    site.write("salt/index.txt", "{% include 'part.txt' %}");
    site.write(
        "salt/app.sls",
        format!(
            "gate:\n  cmd.run:\n    - name: '{GATED}'\n\
             /tmp/page:\n  file.managed:\n    - source: salt://{{{{ pillar.page }}}}.txt\n    - template: jinja\n\
             late:\n  module.run:\n    - cp.get_file:\n      - salt://{{{{ pillar.page }}}}.bin\n      - /tmp/late\n"
        ),
    );
    let mut first = Worker::start(&site, "0", EU);
    for (round, fault) in (1..).zip([Signal::KILL, Signal::STOP, Signal::TERM]) {
        site.write("salt/part.txt", format!("part {round}"));
        site.write("salt/index.bin", format!("late {round}"));
        host.sh("rm -f /tmp/go /tmp/runs");
        let job = start(&site, &["*", "state.apply", "app"]);
        host.wait_until(BEGUN);
        first.signal(fault);
        if fault == Signal::TERM {
            assert_eq!(first.exit_code(), Some(0));
        }
        host.sh("touch /tmp/go");
        let second = Worker::start(&site, &round.to_string(), EU);
        finish(job).ok();
        assert_eq!(host.read("/tmp/runs"), "run\n");
        assert_eq!(host.read("/tmp/page"), format!("part {round}"));
        assert_eq!(host.read("/tmp/late"), format!("late {round}"));
        host.wait_until("! ls /var/lib/rsalt/jobs/*.reply");
        if fault == Signal::STOP {
            first.signal(Signal::CONT);
            first.wait_for("its turn is no longer this worker's");
        }
        first = second;
    }
    let returns = "SELECT count(*) FROM events WHERE tag LIKE '%/ret/web1'";
    assert_eq!(database.sql(returns), "3");
}

#[test]
fn a_raw_command_is_sent_once_and_its_result_is_waited_for() {
    let (database, host) = (Postgres::shared(), Host::debian());
    let site = one_host(&database, &host);
    let begin = |patience| {
        host.sh("rm -f /tmp/go /tmp/runs");
        let job = start(&site, &["--reattach-timeout", patience, "*", "-r", GATED]);
        host.wait_until(BEGUN);
        job
    };
    let mut first = Worker::start(&site, "first", EU);
    let job = begin("60");
    first.signal(Signal::STOP);
    let _lead = Worker::start(&site, "lead", &[]);
    let lapsed = "SELECT count(*) FROM cluster_messages() WHERE zone = 'eu' AND until < now()";
    until_sql(&database, lapsed, "1");
    let second = Worker::start(&site, "second", EU);
    first.signal(Signal::TERM);
    first.signal(Signal::CONT);
    first.wait_for("Stopping");
    host.sh("touch /tmp/go");
    finish(job).is("ok", "done");
    assert_eq!(first.exit_code(), Some(0));
    assert_eq!(host.read("/tmp/runs"), "run\n");

    let job = begin("1");
    drop(second);
    let _third = Worker::start(&site, "third", EU);
    finish(job).is("no-return/link-lost", "The command may have run");
    assert_eq!(host.read("/tmp/runs"), "run\n");
}

#[test]
fn a_zone_that_loses_its_last_worker_is_given_up_and_can_be_collected() {
    let (database, host) = (Postgres::shared(), Host::debian());
    let mut site = one_host(&database, &host);
    site.add("web2", &host, json!({"zone": "eu"}));
    let _lead = Worker::start(&site, "lead", &[]);
    let only = Worker::start(&site, "only", &["zone=eu", "max_hosts=1"]);
    let flags = ["--jid", "1", "--reattach-timeout", "1"];
    let job = start(&site, &[&flags[..], &["*", "cmd.run", GATED]].concat());
    host.wait_until(BEGUN);
    drop(only);
    let mut ends = Vec::from_iter(finish_all(job).into_values());
    ends.sort_by_key(|end| end.outcome());
    ends[0].is("no-return/no-worker", "rsalt-run jobs.collect 1");
    ends[1].is("not-connected/no-worker", "the zone eu has no worker");

    host.sh("touch /tmp/go");
    let _back = Worker::start(&site, "back", EU);
    let collected = Ran::of(runner(&site).args(["jobs.collect", "1"]));
    assert!(collected.stdout.contains("done"), "{collected}");
    assert_eq!(host.read("/tmp/runs"), "run\n");
}

#[test]
fn a_reboot_and_its_pre_flight_script_are_not_repeated() {
    let (database, host) = (Postgres::shared(), Host::debian());
    let mut site = site_on(&database);
    site.write("ready.sh", "echo script >>/tmp/runs\n");
    let entry = json!({"zone": "eu", "ssh_pre_flight": site.path("ready.sh")});
    site.add("web1", &host, entry);
    let shutdown = "/usr/local/sbin/shutdown";
    host.write(shutdown, "#!/bin/sh\necho reboot >>/tmp/runs\n");
    host.sh(&format!("chmod +x {shutdown}"));
    let first = Worker::start(&site, "first", EU);
    let job = start(&site, &["--pre-flight", "*", "system.reboot", "wait=True"]);
    host.wait_until("grep reboot /tmp/runs");
    first.signal(Signal::KILL);
    host.sh(BOOT_AGAIN);
    let _second = Worker::start(&site, "second", EU);
    assert_eq!(
        finish(job).ok()["boot_id"],
        host.read("/run/boot_id").trim()
    );
    assert_eq!(host.read("/tmp/runs"), "script\nreboot\n");
}

#[test]
fn while_the_database_is_down_a_host_finishes_and_none_starts() {
    let (database, host) = (Postgres::own(), Host::debian());
    let mut site = one_host(&database, &host);
    // It is let in only once the database is down.
    let hook = "until [ -e /tmp/go ]; do touch /tmp/held; sleep 0.05; done";
    site.add("web2", &host, json!({"zone": "eu", "ssh_pre_hook": hook}));
    let workers = ["a", "b"].map(|name| Worker::start(&site, name, EU));
    let job = start(&site, &["*", "cmd.run", GATED]);
    host.wait_until(&format!("{BEGUN} && test -e /tmp/held"));
    database.crash();
    host.sh("touch /tmp/go");
    host.wait_until("ls /var/lib/rsalt/jobs/*.reply");
    host.sh("sleep 1.2 && ls /var/lib/rsalt/jobs/*.reply");
    assert_eq!(host.read("/tmp/runs"), "run\n");

    database.start();
    let ends = finish_all(job);
    for id in ["web1", "web2"] {
        assert_eq!(ends[id].ok(), "done");
    }
    assert_eq!(host.read("/tmp/runs"), "run\nrun\n");
    for worker in workers {
        assert!(!worker.log().contains("no longer"), "{}", worker.log());
    }
}
