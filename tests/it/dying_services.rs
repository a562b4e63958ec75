//! A service that dies after its start fails its state.

use rsalt_testkit::{Host, Kind, Ran, Site};
use serde_json::{Value, json};

use crate::outcome::{endings, run};

/// Makes each unit's fate plain before the run ends, however slow the machine is.
fn awaiting(condition: &str) -> String {
    format!("await: {{cmd.run: [name: 'until {condition}; do sleep 0.05; done', order: last]}}\n")
}

fn with_units(units: &[(&str, &str)]) -> (Host, Site) {
    let host = Host::builder(Kind::Systemd).start();
    for (name, settings) in units {
        host.write(
            &format!("/etc/systemd/system/{name}.service"),
            format!("[Unit]\nStartLimitIntervalSec=0\n[Service]\n{settings}\n"),
        );
    }
    let site = Site::new(&[&host]);
    (host, site)
}

fn entry<'a>(report: &'a Value, id: &str) -> &'a Value {
    let mut entries = report.as_object().unwrap().values();
    entries.find(|it| it["__id__"] == id).expect(id)
}

#[track_caller]
fn has_failed(report: &Value, id: &str, words: &str) {
    let entry = entry(report, id);
    let comment = entry["comment"].as_str().unwrap();
    assert!(
        entry["result"] == false && comment.contains(words),
        "{entry:#}"
    );
}

#[test]
fn each_way_of_dying_fails_the_state_that_made_the_start() {
    // Each stays up until a later state of the run lets it go on.
    let later = |script: &str| {
        format!("ExecStart=/bin/sh -c 'until [ -e /run/go ]; do sleep 0.05; done; {script}'")
    };
    let (host, site) = with_units(&[
        ("holder", "ExecStart=/usr/bin/python3 /srv/server.py"),
        ("taken", &later("exec python3 /srv/server.py")),
        ("quits", &later("echo bad configuration")),
        (
            "loops",
            &(later("sleep 0.3; echo no licence; exit 1") + "\nRestart=always"),
        ),
        ("called", &later("echo out of luck; exit 1")),
        ("heard", &later("echo wrong key; exit 1")),
    ]);
    host.write(
        "/srv/server.py",
        "import socket, time\nheld = socket.create_server(('127.0.0.1', 8080))\ntime.sleep(600)",
    );
    host.sh("systemctl start holder");
    host.wait_until("ss -ltn | grep -q :8080");
    let sls = "
taken: service.running
quits: {service.running: [parallel: true]}
loops: service.running
called: {module.run: [service.start: [name: called]]}
holder: service.running
go: {file.touch: [name: /run/go, require: [quits]]}
";
    let fates = "! systemctl is-active taken quits called && journalctl -u loops | grep Scheduled";
    site.write("salt/case.sls", sls.to_owned() + &awaiting(fates));
    let args = ["--out", "events", "web1", "state.apply", "case"];
    let ran = Ran::of(site.command().args(args));
    assert_ne!(ran.code, 0, "{ran}");
    let report = &endings(&ran.stdout)["web1"].0["return"];
    has_failed(report, "taken", "TCP port 8080 is held by python3");
    has_failed(report, "quits", "bad configuration");
    has_failed(report, "loops", "keeps crashing");
    has_failed(report, "called", "out of luck");
    assert_eq!(entry(report, "taken")["changes"], json!({"taken": true}));
    assert_eq!(entry(report, "holder")["result"], true);
    let events = ran
        .stdout
        .lines()
        .map(|it| serde_json::from_str(it).unwrap());
    let of_taken = events.filter(|event: &Value| event["data"]["state"]["id"] == "taken");
    let results = of_taken.map(|event| event["data"]["data"]["ret"]["result"].clone());
    assert_eq!(Vec::from_iter(results), [true, false]);

    host.sh("rm /run/go; systemctl start heard");
    site.write(
        "salt/case.sls",
        "edit: test.succeed_with_changes
heard: {service.running: [listen: [edit]]}
go:
  cmd.wait:
    - name: touch /run/go; while systemctl is-active heard; do sleep 0.05; done
    - listen: [edit]",
    );
    let ended = run(&site, &["web1", "state.apply", "case"]);
    has_failed(&ended.0["return"], "listener_heard", "wrong key");
    assert_eq!(entry(&ended.0["return"], "heard")["result"], true);
}

#[test]
fn a_service_that_is_stopped_on_purpose_or_recovers_is_no_failure() {
    let sleeper = "ExecStart=/bin/sleep 600";
    let (_host, site) = with_units(&[
        ("steady", sleeper),
        ("by_state", sleeper),
        ("by_command", sleeper),
        ("job", "Type=oneshot\nExecStart=/bin/true"),
        (
            "recovers",
            "ExecStart=/bin/sh -c 'mkdir /run/once || exec sleep 600; \
             until [ -e /run/go ]; do sleep 0.05; done; exit 1'\nRestart=always",
        ),
    ]);
    let sls = "
up: {service.running: [names: [steady, by_state, job]]}
by_command: service.running
recovers: service.running
down: {service.dead: [name: by_state]}
systemctl stop by_command; touch /run/go: cmd.run
";
    let recovered = "journalctl -u recovers | grep -q exists";
    site.write("salt/case.sls", sls.to_owned() + &awaiting(recovered));
    let ended = run(&site, &["web1", "state.apply", "case"]);
    for (id, words) in [("by_command", "stopped later"), ("recovers", "crashed")] {
        let warnings = entry(ended.ok(), id)["warnings"].to_string();
        assert!(warnings.contains(words), "{id}: {warnings}");
    }
}

#[test]
fn an_init_script_gets_the_second_look_unless_that_is_turned_off() {
    let host = Host::busybox();
    host.write(
        "/etc/init.d/app",
        "#!/bin/sh\ncase $1 in start) touch /tmp/up ;; status) test -e /tmp/up ;; esac\n",
    );
    host.sh("chmod +x /etc/init.d/app");
    let site = Site::new(&[&host]);
    site.write(
        "salt/case.sls",
        "app: service.running\n/tmp/up: file.absent",
    );
    run(&site, &["box1", "state.apply", "case"]).is("failed", "was started, but has died");
    site.append("master", "ssh_minion_opts: {service_settle_time: 0}\n");
    run(&site, &["box1", "state.apply", "case"]).ok();
}
