//! Jobs that are killed, hold a password, do nothing, or are steps of an orchestration.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use super::{MOTD, changes, lines};
use crate::jobs::runner;

fn site_of(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    site.add("web1", host, json!({}));
    site
}

/// Each job in the host's own record, with its result.
fn own_record(site: &Site) -> Vec<String> {
    let own = site.rsalt(&["web1", "jobs.history", "--out=json"]).json();
    let jobs = own["web1"].as_array().unwrap().iter();
    Vec::from_iter(jobs.map(|it| format!("{} {}", it["call"], it["result"]).replace('"', "")))
}

#[test]
fn a_password_that_nothing_names_is_not_kept() {
    let host = Host::busybox();
    let site = site_of(&host);
    let command = "true -pSECRET --key SECRET";
    site.rsalt(&["web1", "cmd.run", command]).ok();
    site.rsalt(&["web1", "-r", command]).ok();
    site.rsalt(&["web1", "state.single", "cmd.run", command])
        .ok();
    let all = changes(&site, &[]);
    assert_eq!(
        lines(&all),
        ["function cmd.run", "command ssh._raw", "states cmd.run"]
            .map(|it| format!("web1 {it} true -p… --key … changed"))
    );
    let own = site.rsalt(&["web1", "jobs.history"]).ok().stdout;
    assert!(own.contains("state.single cmd.run true -p…"), "{own}");
    assert!(!format!("{all:?}{own}").contains("SECRET"), "{all:?}{own}");
}

#[test]
fn the_store_and_the_host_list_the_same_functions() {
    let host = Host::busybox();
    let site = site_of(&host);
    host.write("/tmp/a", "one\n");
    for call in [
        "file.replace /tmp/a one two dry_run=True",
        "file.replace /tmp/a one two search_only=True",
        "file.replace /tmp/a three two",
        "file.remove /tmp/missing",
        "state.clear_request",
        "cmd.run",
        "file.copy /tmp/a /tmp/b",
    ] {
        site.rsalt(&Vec::from_iter(["web1"].into_iter().chain(call.split(' '))));
    }
    assert_eq!(
        lines(&changes(&site, &[])),
        ["web1 function file.copy /tmp/b changed"]
    );
    assert_eq!(own_record(&site), ["file.copy /tmp/a /tmp/b ok"]);
}

#[test]
fn killed_work_is_listed_as_not_known() {
    let host = Host::busybox();
    let site = site_of(&host);
    let mut controller = site.command();
    let raw = ["web1", "-r", "touch /tmp/begun; sleep 60"];
    let mut controller = controller.args(raw).spawn().unwrap();
    host.sh("until [ -e /tmp/begun ]; do sleep 0.05; done; sleep 0.5");
    assert_eq!(lines(&changes(&site, &[])), [""; 0]);
    controller.kill().unwrap();
    controller.wait().unwrap();
    assert_eq!(
        lines(&changes(&site, &[])),
        ["web1 command ssh._raw touch /tmp/begun; sleep 60 unknown"]
    );
    site.rsalt(&["web1", "cmd.run", "kill -9 $PPID"]);
    assert_eq!(own_record(&site), ["cmd.run unfinished"]);
}

#[test]
fn an_orchestration_is_found_by_its_own_jid() {
    let host = Host::busybox();
    let site = site_of(&host);
    site.write("salt/motd.sls", format!("{MOTD}one"))
        .write("salt/inner.sls", "a: {salt.state: [tgt: web1, sls: motd]}")
        .write(
            "salt/outer.sls",
            "a: {salt.runner: [name: state.orchestrate, mods: inner]}\n\
             b: {salt.function: [name: file.touch, tgt: web1, arg: [/tmp/b]]}\n\
             c: {salt.function: [name: test.ping, tgt: web1]}",
        );
    site.rsalt(&["web1", "file.touch", "/tmp/before"]).ok();
    let words = ["state.orchestrate", "outer", "--jid=release", "--note=v2"];
    runner(&site, &words).ok();
    let all = changes(&site, &["jid=release"]);
    assert_eq!(
        lines(&all),
        [
            "web1 states file.managed /etc/motd changed",
            "web1 function file.touch /tmp/b changed"
        ]
    );
    assert!(all.iter().all(|it| it["job"]["note"] == "v2"), "{all:?}");
    let text = runner(&site, &["jobs.changes", "jid=last"]).ok().stdout;
    assert_eq!(text.matches(" of orchestration release").count(), 2);
}
