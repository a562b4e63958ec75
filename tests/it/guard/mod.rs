//! `--health` and `--rollback`: what a host does after its run, and what the operator hears.

mod healing;
mod timer;

use rsalt_testkit::{Host, Ran, Site};
use serde_json::json;

use crate::lifetime::BOOT_AGAIN;
use crate::outcome::{run, run_all};

const CONFIG: &str = "/etc/app.conf";
const NEW_CONFIG: &str = "/etc/app.conf:\n  file.managed: [{contents: new}]\n";
const IS_NEW: &str = "grep -qx new /etc/app.conf";
const IS_OLD: &str = "grep -qx old /etc/app.conf";

/// `app` changes the config from `old` to `new`.
fn app_site(host: &Host) -> Site {
    host.write(CONFIG, "old\n");
    let site = Site::new(&[host]);
    site.write("salt/app.sls", NEW_CONFIG);
    site
}

/// Neither the timer nor any of its files is left.
#[track_caller]
fn assert_no_guard(host: &Host) {
    let files = "find /var/lib /etc /home -name guard-1 -o -name 'rsalt-guard-*'";
    assert_eq!(host.sh(files), "");
    host.wait_until("! cat /proc/[0-9]*/cmdline | tr '\\0' ' ' | grep -q 'salt-call --[g]uard'");
}

#[test]
fn a_health_check_is_tried_until_it_passes() {
    let host = Host::busybox();
    let site = app_site(&host);
    let third_time = "echo >>/tmp/tries; test $(wc -l </tmp/tries) = 3";
    run(&site, &["*", "state.apply", "app", "--health", third_time]).ok();
    assert_eq!(host.read("/tmp/tries"), "\n\n\n");
}

#[test]
fn a_sick_host_fails_with_masked_last_lines_and_stops_the_rollout() {
    let host = Host::busybox();
    let mut site = app_site(&host);
    site.add("box2", &host, json!({}));
    site.pillar("db_password: hunter2-hunter2\n");
    host.write("/tmp/page", "login hunter2-hunter2 refused\n");
    let health = "seq 101 150; cat /tmp/page >&2; exit 7";
    let args = [
        "*",
        "state.apply",
        "app",
        "--jid",
        "1",
        "-b",
        "1",
        "--failhard",
    ];
    let flags = ["--health", health, "--health-timeout", "1"];
    let all = run_all(&site, &[&args[..], &flags].concat());

    all["box1"].is("failed/unhealthy", "exit code 7");
    let why = all["box1"].0["why"].as_str().unwrap();
    assert!(
        why.contains("150\n  login *") && !why.contains("141"),
        "{why}"
    );
    assert!(!all["box1"].0.to_string().contains("hunter2"));
    assert_eq!(all["box2"].outcome(), "not-connected/untouched");
    host.sh(IS_NEW);
}

#[test]
fn a_health_check_that_hangs_is_ended() {
    let host = Host::busybox();
    let flags = ["--health", "sleep 1000", "--health-timeout", "1"];
    let ended = run(
        &app_site(&host),
        &[&["*", "cmd.run", "echo hi"][..], &flags].concat(),
    );
    ended.is("failed/unhealthy", "hi");
    assert!(ended.0["why"].to_string().contains("it did not end"));
}

#[test]
fn a_host_that_is_rebooted_is_checked_once_it_is_back() {
    let host = Host::debian();
    let late = format!("#!/bin/sh\n(sleep 2; {BOOT_AGAIN}) >/dev/null 2>&1 &\n");
    host.write("/usr/local/sbin/shutdown", late);
    host.sh("chmod +x /usr/local/sbin/shutdown");
    let flags = [
        "--health",
        "cat /run/boot_id; exit 4",
        "--health-timeout",
        "1",
    ];
    let args = [&["*", "system.reboot", "wait=True"][..], &flags].concat();
    let ended = run(&Site::new(&[&host]), &args);
    let boot_id = host.read("/run/boot_id");
    ended.is("failed/unhealthy", boot_id.trim());
    assert!(
        ended.0["why"].to_string().contains(boot_id.trim()),
        "{ended:?}"
    );
}

#[test]
fn a_good_run_takes_a_second_login_and_an_unchanged_one_does_not() {
    let host = Host::busybox();
    let site = app_site(&host);
    for logins in [2, 1] {
        let before = host.connections();
        run(
            &site,
            &["*", "state.apply", "app", "--rollback", "--health", IS_NEW],
        )
        .ok();
        assert_eq!(host.connections() - before, logins);
        host.sh(IS_NEW);
        assert_no_guard(&host);
    }
}

#[test]
fn a_failed_run_is_undone() {
    let host = Host::busybox();
    let site = app_site(&host);
    site.append("salt/app.sls", "broken: test.fail_without_changes\n");
    run(
        &site,
        &["*", "state.apply", "app", "--rollback", "--health", IS_OLD],
    )
    .is("failed/rolled-back", "The health check passes now");
    host.sh(IS_OLD);
    assert_no_guard(&host);

    site.write("salt/app.sls", "broken: test.fail_without_changes\n");
    run(&site, &["*", "state.apply", "app", "--rollback"]).is("failed", "broken");
}

#[test]
fn a_plan_is_applied_under_guard() {
    let host = Host::busybox();
    let site = app_site(&host);
    site.rsalt(&["*", "state.apply", "app", "--plan", "--jid", "1"])
        .ok();
    let flags = ["--rollback", "--health", IS_OLD, "--health-timeout", "1"];
    run(&site, &[&["--apply-plan", "1"][..], &flags].concat()).is("failed/rolled-back", CONFIG);
    host.sh(IS_OLD);
}

#[test]
fn a_rollback_that_falls_short_has_the_last_word() {
    let host = Host::busybox();
    let site = app_site(&host);
    let command = "migrate:\n  cmd.run: [{name: 'touch /tmp/migrated'}]\n";
    let cases = [
        (
            "1",
            command,
            IS_OLD,
            "rolled-back-partly",
            "ROLLBACK INCOMPLETE",
            "migrate",
        ),
        (
            "2",
            "",
            "exit 3",
            "rollback-failed",
            "ROLLBACK FAILED",
            "exit code 3",
        ),
    ];
    for (jid, more, health, cause, headline, detail) in cases {
        site.write("salt/app.sls", format!("{NEW_CONFIG}{more}"));
        let args = ["*", "state.apply", "app", "--jid", jid, "--rollback"];
        let flags = ["--health", health, "--health-timeout", "1"];
        let ran = site.rsalt(&[&args[..], &flags].concat()).exits(20);
        let (_, alarm) = ran.stderr.split_once(headline).expect(&ran.stderr);
        assert!(alarm.contains("box1") && alarm.contains(detail), "{ran}");
        host.sh(IS_OLD);

        let report = |flags: &[&str]| {
            let mut command = site.command_for(rsalt_testkit::program("rsalt-run"));
            Ran::of(command.args(["jobs.report", jid]).args(flags))
        };
        let text = report(&[]).stdout;
        assert!(
            text.trim_end().ends_with(&format!("{headline} on box1")),
            "{text}"
        );
        let entry = &report(&["--out", "json"]).json()["Hosts"]["failed"]["box1"];
        assert_eq!(entry["cause"], cause);
        assert!(entry["why"].to_string().contains(detail), "{entry}");
    }
}
