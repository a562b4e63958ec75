//! A job outlives its link, runs once, and can be found and stopped.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use crate::outcome::{finish, run, start};

/// Counts its runs, then waits to be let go.
pub const GATED: &str =
    "echo run >>/tmp/runs; until [ -e /tmp/go ]; do sleep 0.05; done; echo done";
pub const BEGUN: &str = "test -s /tmp/runs";
const WORKER: &str = r#"sed -n 's/.*"pid":\([0-9]*\).*/\1/p' /var/lib/rsalt/jobs/1@*.job"#;
pub const BOOT_AGAIN: &str = "cat /proc/sys/kernel/random/uuid >/run/boot_id && mount --bind /run/boot_id /proc/sys/kernel/random/boot_id";

fn site_with_gated_state(host: &Host) -> Site {
    let site = Site::new(&[host]);
    site.write(
        "salt/gated.sls",
        format!("gated:\n  cmd.run:\n    - name: '{GATED}'\n"),
    );
    site.write("salt/quick.sls", "quick: test.nop\n");
    site
}

#[test]
fn the_result_arrives_whatever_happens_to_the_link() {
    let faults: [fn(&Host); 4] = [
        Host::cut_connections,
        Host::kill_sshd,
        Host::freeze_sshd,
        |host| {
            host.set_link(false);
            host.sh("touch /tmp/go");
            host.wait_until("ls /var/lib/rsalt/jobs/*.reply");
            assert_eq!(host.sh("stat -c %a /var/lib/rsalt/jobs/*.reply"), "600\n");
            host.set_link(true);
        },
    ];
    for fault in faults {
        let host = Host::debian();
        let mut site = Site::new(&[]);
        site.add(
            "web1",
            &host,
            json!({"keepalive_interval": 1, "keepalive_count_max": 2}),
        );
        let job = start(&site, &["*", "cmd.run", GATED]);
        host.wait_until(BEGUN);
        fault(&host);
        host.sh("touch /tmp/go");
        assert_eq!(finish(job).ok(), "done");
        assert_eq!(host.read("/tmp/runs"), "run\n");
        assert_eq!(host.sh("find /var/lib/rsalt -name '*.reply'"), "");
    }
}

#[test]
fn a_raw_command_whose_link_is_lost_is_not_sent_again() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let job = start(&site, &["*", "-r", GATED]);
    host.wait_until(BEGUN);
    host.cut_connections();
    finish(job).is("no-return/link-lost", "may have run");
    assert_eq!(host.read("/tmp/runs"), "run\n");
}

#[test]
fn a_host_is_tried_again_before_the_job_starts() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    host.set_link(false);
    assert_eq!(
        run(&site, &["--retries", "1", "*", "test.ping"]).outcome(),
        "not-connected/link-lost"
    );
    let before = host.connections();
    let job = start(&site, &["--retries", "20", "*", "test.ping"]);
    while host.connections() < before + 2 {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    host.set_link(true);
    finish(job).ok();
}

#[test]
fn a_jid_runs_once_on_a_host() {
    let host = Host::busybox();
    let again = ["--jid", "1", "*", "cmd.run", "echo run >>/tmp/runs"];
    run(&Site::new(&[&host]), &again).ok();
    run(&Site::new(&[&host]), &again).is("no-return/already-ran", "before");
    assert_eq!(host.read("/tmp/runs"), "run\n");
}

#[test]
fn a_job_that_cannot_be_recorded_does_not_start() {
    let host = Host::debian();
    host.sh("mkdir /var/lib/rsalt && mount -t tmpfs -o size=4k,mode=700 full /var/lib/rsalt && echo >/var/lib/rsalt/filler");
    let site = Site::new(&[&host]);
    run(&site, &["*", "cmd.run", "touch /tmp/ran"]).is("not-connected/thin", "No space left");
    run(&site, &["*", "test.ping"]).ok();
    host.sh("test ! -e /tmp/ran");
}

#[test]
fn a_job_that_died_is_reported_with_the_cause() {
    for (before, outcome, text) in [
        ("true", "no-return/killed", "killed"),
        (BOOT_AGAIN, "no-return/rebooted", "rebooted"),
    ] {
        let host = Host::debian();
        let site = site_with_gated_state(&host);
        let job = start(&site, &["--jid", "1", "*", "state.apply", "gated"]);
        host.wait_until(BEGUN);
        host.sh(&format!("{before} && kill -9 $({WORKER})"));
        finish(job).is(outcome, text);
        // Its command still runs, and does not hold the lock.
        run(&site, &["*", "state.apply", "quick"]).ok();
        assert_eq!(host.read("/tmp/runs"), "run\n");
    }
}

#[test]
fn one_state_run_at_a_time_whoever_logged_in() {
    let host = Host::debian();
    let mut site = site_with_gated_state(&host);
    site.add("sudo", &host, json!({"user": "deploy", "sudo": true}));
    let first = start(&site, &["--jid", "1", "web1", "state.sls", "gated"]);
    host.wait_until(BEGUN);

    let pid = host.sh(WORKER);
    run(&site, &["sudo", "state.apply", "quick"])
        .is(
            "failed",
            &format!(
                r#"The function \"state.sls\" is running as PID {} and was started at"#,
                pid.trim()
            ),
        )
        .is("failed", "with jid 1. root@")
        .is("failed", "rsalt-ssh web1 saltutil.term_job 1");
    run(&site, &["sudo", "state.apply", "quick", "concurrent=True"]).ok();
    let mut queued = start(&site, &["sudo", "state.apply", "quick", "queue=True"]);
    host.wait_until("grep -q -- '-> FLOCK' /proc/locks");
    assert!(queued.try_wait().unwrap().is_none());

    host.sh("touch /tmp/go");
    finish(first).ok();
    finish(queued).ok();
}

#[test]
fn a_job_is_found_and_stopped_with_its_children() {
    for (function, signal) in [("saltutil.term_job", 15), ("saltutil.kill_job", 9)] {
        let host = Host::debian();
        let site = Site::new(&[&host]);
        let job = start(
            &site,
            &[
                "--jid",
                "1",
                "*",
                "cmd.run",
                "setsid sleep 1000 & (sleep 1000 &); echo run >/tmp/runs; sleep 1000",
            ],
        );
        host.wait_until(BEGUN);
        let running = run(&site, &["*", "saltutil.running"]).ok().clone();
        assert_eq!(
            (&running[0]["fun"], running[0]["pid"].to_string()),
            (&json!("cmd.run"), host.sh(WORKER).trim().to_owned())
        );
        assert_eq!(
            run(&site, &["*", "saltutil.find_job", "1"]).ok(),
            &running[0]
        );
        assert_eq!(
            run(&site, &["*", "saltutil.is_running", "cmd.*"]).ok(),
            &running
        );
        assert_eq!(
            run(&site, &["*", "saltutil.is_running", "state.*"]).ok(),
            &json!([])
        );

        run(&site, &["*", function, "1"]).is("ok", &format!("Signal {signal} sent to job 1"));

        finish(job).is("no-return/killed", &format!("signal {signal}"));
        host.wait_until("! ps -e -o args= | grep -qx 'sleep 1000'");
        assert_eq!(run(&site, &["*", function, "1"]).ok(), "");
    }
}

#[test]
fn a_reused_pid_is_never_signalled() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    run(&site, &["--jid", "1", "*", "cmd.run", "true"]).ok();
    // The record of a job that died, whose PID now belongs to another process.
    host.sh(r#"sleep 0.05; setsid sleep 1000 >/dev/null 2>&1 &
               cd /var/lib/rsalt/jobs && job=$(ls 1@*.job) && sed -i "s/\"pid\":[0-9]*/\"pid\":$!/; 2d" $job && touch ${job%.job}.sock"#);
    assert_eq!(run(&site, &["*", "saltutil.kill_job", "1"]).ok(), "");
    host.sh(&format!("kill -0 $({WORKER})"));
}

#[test]
fn a_reboot_can_be_waited_for() {
    let host = Host::debian();
    host.write(
        "/usr/local/sbin/shutdown",
        format!("#!/bin/sh\necho \"$@\" >>/tmp/asked\n{BOOT_AGAIN}\n"),
    );
    host.sh("chmod +x /usr/local/sbin/shutdown");
    let site = Site::new(&[&host]);
    let back = run(&site, &["*", "system.reboot", "wait=True"]);
    assert_eq!(back.ok()["boot_id"], host.read("/run/boot_id").trim());
    assert_eq!(host.read("/tmp/asked"), "-r now\n");
    host.write("/usr/local/sbin/shutdown", "#!/bin/sh\n");
    run(
        &site,
        &["*", "system.reboot", "wait=True", "wait_timeout=1"],
    )
    .is("no-return/timeout", "has not gone down");
}
