//! The host's timer, when the controller, the worker or the host itself goes away.

use std::process::{Child, Stdio};

use rsalt_testkit::{Host, Kind, Ran, Site, program};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{IS_NEW, IS_OLD, app_site, assert_no_guard};
use crate::outcome::{Ended, endings, finish, run, run_all, start};

/// Says that it has begun, then waits to be let go.
const GATE: &str = "touch /tmp/begun; until [ -e /tmp/go ]; do sleep 0.05; done";
const BEGUN: &str = "test -e /tmp/begun";
const KILL_WORKER: &str =
    r#"kill -9 $(sed -n 's/.*"pid":\([0-9]*\).*/\1/p' /var/lib/rsalt/jobs/1@*.job)"#;
const GUARDED: [&str; 6] = ["--jid", "1", "--rollback", "*", "state.apply", "app"];

/// Starts job 1, and returns when its run is over and its health check waits at the gate.
fn start_held(site: &Site, host: &Host, flags: &[&str]) -> Child {
    let job = start(site, &[&GUARDED[..], &["--health", GATE], flags].concat());
    host.wait_until(BEGUN);
    host.sh(IS_NEW);
    job
}

fn kill(mut controller: Child) {
    controller.kill().unwrap();
    controller.wait().unwrap();
}

fn collect(site: &Site) -> Ended {
    let mut command = site.command_for(program("rsalt-run"));
    let ran = Ran::of(command.args(["jobs.collect", "1", "--out", "events"]));
    (endings(&ran.stdout).into_values().next()).unwrap_or_else(|| panic!("{ran}"))
}

#[test]
fn a_host_whose_controller_is_killed_reverts_and_a_collection_says_so() {
    let host = Host::busybox();
    let site = app_site(&host);
    kill(start_held(&site, &host, &["--confirm-timeout", "1"]));
    host.sh("touch /tmp/go");
    host.wait_until(IS_OLD);
    collect(&site).is(
        "failed/rolled-back",
        "No new login confirmed the job within 1 s",
    );
    assert_no_guard(&host);
}

#[test]
fn no_other_state_run_starts_until_a_collection_has_confirmed() {
    let host = Host::busybox();
    let site = app_site(&host);
    kill(start_held(&site, &host, &[]));
    host.sh("touch /tmp/go");
    run(&site, &["*", "state.apply", "app"]).is("failed", "rsalt-run jobs.collect 1");
    run(&site, &["*", "cmd.run", "true"]).ok();
    let queued = start(&site, &["*", "state.apply", "app", "queue=True"]);
    collect(&site).ok();
    finish(queued).ok();
    host.sh(IS_NEW);
    assert_no_guard(&host);
}

#[test]
fn a_run_that_is_killed_is_undone_with_or_without_its_controller() {
    for has_controller in [true, false] {
        let host = Host::busybox();
        let site = app_site(&host);
        let gated = format!("gate:\n  test.nop:\n    - onlyif: '{GATE}'\n");
        site.append("salt/app.sls", &gated);
        let seconds = if has_controller { "600" } else { "1" };
        let job = start(
            &site,
            &[&GUARDED[..], &["--confirm-timeout", seconds]].concat(),
        );
        host.wait_until(BEGUN);
        host.sh(IS_NEW);
        if has_controller {
            run(&site, &["*", "saltutil.kill_job", "1"]).ok();
            finish(job).is("failed/rolled-back", "stopped with signal 9");
        } else {
            kill(job);
            run(&site, &["--wipe", "*", "test.ping"]).ok();
            host.sh(&format!(
                "test ! -e /tmp/.salt; {KILL_WORKER}; touch /tmp/go"
            ));
            host.wait_until(IS_OLD);
            collect(&site).is("failed/rolled-back", "was killed");
        }
        host.sh(IS_OLD);
        assert_no_guard(&host);
    }
}

#[test]
fn a_job_that_is_stopped_during_its_health_check_is_undone() {
    let host = Host::busybox();
    let site = app_site(&host);
    let job = start_held(&site, &host, &[]);
    run(&site, &["*", "saltutil.term_job", "1"]).ok();
    host.wait_until(IS_OLD);
    host.sh("touch /tmp/go");
    finish(job).is("failed/rolled-back", "stopped with signal 15");
    assert_no_guard(&host);
}

/// A test host cannot reboot. This takes away all that a reboot would, and has systemd start what
/// it would at a boot.
fn reboot(host: &Host) {
    host.sh(&format!(
        "systemctl stop 'rsalt-guard-*'; {KILL_WORKER}; rm -r /tmp/.salt; touch /tmp/go
         cat /proc/sys/kernel/random/uuid >/run/boot_id
         mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
         systemctl daemon-reload; systemctl start multi-user.target"
    ));
}

#[test]
fn under_systemd_the_timer_survives_a_reboot() {
    let host = Host::builder(Kind::Systemd).start();
    let site = app_site(&host);
    kill(start_held(&site, &host, &["--confirm-timeout", "1"]));
    reboot(&host);
    host.wait_until(IS_OLD);
    collect(&site).is("failed/rolled-back", "No new login");
    assert_no_guard(&host);
    let own = site.rsalt(&["*", "jobs.history", "--out=json"]).ok().stdout;
    assert!(
        own.contains("the rollback timer")
            && own.contains("\"rolled-back\"")
            && !own.contains("unfinished"),
        "{own}"
    );
}

#[test]
fn a_host_that_reboots_after_its_run_is_confirmed_when_it_is_back() {
    let host = Host::builder(Kind::Systemd).start();
    let site = app_site(&host);
    let job = start_held(&site, &host, &[]);
    host.set_link(false);
    reboot(&host);
    host.set_link(true);
    assert!(finish(job).ok().to_string().contains("/etc/app.conf"));
    host.sh(IS_NEW);
    assert_no_guard(&host);
}

#[test]
fn a_timer_that_was_lost_is_started_again_by_the_next_job() {
    let host = Host::debian();
    let site = app_site(&host);
    kill(start_held(&site, &host, &["--confirm-timeout", "1"]));
    let kill_timer = "kill -9 $(ps -eo pid,args | awk '$3 == \"--guard\" {print $1}')";
    host.sh(&format!("{kill_timer}; {KILL_WORKER}; touch /tmp/go"));
    site.write("salt/other.sls", "other: test.nop\n");
    run(&site, &["*", "state.apply", "other", "queue=True"]).ok();
    host.sh(IS_OLD);
}

#[test]
fn a_confirmation_at_the_deadline_ends_the_same_way_on_both_sides() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.write("salt/app.sls", "/tmp/made-{{ grains.id }}: file.touch\n");
    // Only the second login is slow. The last is too late on any machine.
    for delay in (0..=10).map(|step| 500 + 50 * step).chain([5000]) {
        let (id, seconds) = (format!("h{delay}"), f64::from(delay) / 1000.0);
        let hook = format!("test ! -e /tmp/made-{id} || sleep {seconds}");
        let entry = json!({"state_dir": format!("/var/lib/{id}"), "ssh_pre_hook": hook});
        site.add(&id, &host, entry);
    }
    let all = run_all(&site, &[&GUARDED[..], &["--confirm-timeout", "1"]].concat());
    assert_no_guard(&host);
    for (id, ended) in &all {
        let expected = match host.path(&format!("/tmp/made-{id}")).exists() {
            true => "ok",
            false => "failed/rolled-back",
        };
        assert_eq!(ended.outcome(), expected, "{ended:?}");
    }
    assert_eq!(all["h5000"].outcome(), "failed/rolled-back");
}

#[test]
fn an_operator_who_stops_waiting_is_told_which_hosts_will_revert() {
    let host = Host::busybox();
    let site = app_site(&host);
    let mut command = site.command();
    command
        .args(GUARDED)
        .args(["--health", GATE, "--confirm-timeout", "1"]);
    let job = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let job = job.unwrap();
    host.wait_until(BEGUN);
    kill_process(Pid::from_child(&job), Signal::TERM).unwrap();
    let said = String::from_utf8(job.wait_with_output().unwrap().stderr).unwrap();
    assert!(
        said.contains("will be rolled back on 1 host: box1"),
        "{said}"
    );
    assert!(said.contains("rsalt-run jobs.collect 1"), "{said}");
    host.sh("touch /tmp/go");
    host.wait_until(IS_OLD);
}
