//! What `service` does beyond Salt. What it does alike is in `tests/cases`.

use rsalt_testkit::{Host, Kind, Site};

use crate::outcome::{Ended, run};

/// Binds the port in its argument, which its error does not name.
const SERVER: &str = "
import socket, sys, time
listener = socket.create_server(('127.0.0.1', int(sys.argv[1])))
time.sleep(600)";

fn with_units(units: &[(&str, &str)]) -> (Host, Site) {
    let host = Host::builder(Kind::Systemd).start();
    host.write("/srv/server.py", SERVER);
    for (name, settings) in units {
        host.write(
            &format!("/etc/systemd/system/{name}.service"),
            format!("[Service]\n{settings}\n"),
        );
    }
    let site = Site::new(&[&host]);
    (host, site)
}

fn single(site: &Site, args: &[&str]) -> Ended {
    run(site, &[&["web1", "state.single"], args].concat())
}

#[test]
fn a_failed_start_shows_the_log_and_who_has_the_port() {
    let start = "ExecStart=/usr/bin/python3 /srv/server.py 8080";
    let (host, site) = with_units(&[
        ("first", start),
        ("second", &format!("Type=notify\n{start}")),
    ]);
    host.sh("systemctl start first");
    host.wait_until("ss -ltn | grep -q :8080");
    let pid = host.sh("systemctl show -P MainPID first");
    single(&site, &["service.running", "second"])
        .is("failed", "Address already in use")
        .is(
            "failed",
            &format!(
                "TCP port 8080 is held by python3 (PID {}, first.service)",
                pid.trim()
            ),
        );
}

#[test]
fn a_service_that_dies_after_a_restart_is_a_failure() {
    // It outlives its first start alone, and has exited by the time a later one returns.
    let (host, site) = with_units(&[(
        "app",
        "ExecStart=/bin/sh -c 'mkdir /run/once && exec sleep 600; echo bad configuration'\n\
         ExecStartPost=/bin/sh -c 'while [ -e /run/second -a -e /proc/$MAINPID/exe ]; do sleep 0.02; done'",
    )]);
    host.sh("systemctl start app");
    host.wait_until("test -e /run/once && touch /run/second");
    site.write(
        "salt/case.sls",
        "edit: test.succeed_with_changes\napp: {service.running: [watch: [test: edit]]}",
    );
    run(&site, &["web1", "state.apply", "case"]).is("failed", "bad configuration");
}

#[test]
fn a_service_that_keeps_crashing_is_not_taken_for_dead() {
    let (host, site) = with_units(&[(
        "app",
        "ExecStart=/bin/false\nRestart=always\nRestartSec=600",
    )]);
    host.sh("systemctl start app");
    host.wait_until("systemctl show -P SubState app | grep -q auto-restart");
    single(&site, &["service.dead", "app"]).is("ok", "was killed");
    assert_ne!(host.sh("systemctl show -P SubState app"), "auto-restart\n");
}

#[test]
fn only_a_real_run_makes_systemd_read_an_edited_unit() {
    let (host, site) = with_units(&[("app", "ExecStart=/bin/sleep 600")]);
    host.sh("systemctl start app; echo Nice=1 >> /etc/systemd/system/app.service");
    for (mode, stale) in [("test=True", "yes\n"), ("test=False", "no\n")] {
        single(&site, &["service.running", "app", mode]).is("ok", "already running");
        assert_eq!(host.sh("systemctl show -P NeedDaemonReload app"), stale);
    }
}

#[test]
fn an_init_script_works_without_the_usual_tools() {
    let host = Host::builder(Kind::BusyBox).start();
    let script =
        "#!/bin/sh\ncase $1 in start) sleep 612 >/dev/null 2>&1 & sleep 0.1 ;; *) exit 3 ;; esac\n";
    host.write("/etc/init.d/app", script);
    host.write(
        "/etc/init.d/bad",
        "#!/bin/sh\necho no licence >> /var/log/bad.log; exit 1\n",
    );
    host.sh("chmod +x /etc/init.d/*; mkdir /var/log");
    let site = Site::new(&[&host]);
    single(&site, &["service.running", "app", "sig=sleep 612"]).is("ok", "Started service app");
    single(&site, &["service.running", "app", "sig=sleep 612"]).is("ok", "already running");
    single(&site, &["service.running", "bad"]).is("failed", "no licence");
}

#[test]
fn an_image_that_is_not_booted_can_enable_but_not_start() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    single(&site, &["service.running", "cron"]).is("ok", "OFFLINE mode");
    single(&site, &["service.enabled", "cron"]).is("ok", "has been enabled");
    assert_eq!(host.sh("systemctl is-enabled cron"), "enabled\n");
}
