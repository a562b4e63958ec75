//! `fleet.status`, and the check that feeds it.

use rsalt_testkit::{Host, Ran, Site};
use serde_json::{Value, json};

use crate::jobs::{ask, runner};

const TREE: &str = "
copied:
  file.managed: [name: /tmp/copied, source: salt://copied]
rendered:
  file.managed: [name: /tmp/rendered, source: salt://rendered, template: jinja]
keyed:
  file.managed: [name: /tmp/keyed, contents_pillar: keyed]
folder:
  file.recurse: [name: /tmp/folder, source: salt://folder]
reload:
  cmd.run: [name: 'true', onchanges: [file: copied]]
";

pub fn statuses(site: &Site) -> String {
    let answer = ask(site, &["fleet.status"]);
    let line = |it: &Value| format!("{} {}", it["host"], it["status"]).replace('"', "");
    Vec::from_iter(answer["hosts"].as_array().unwrap().iter().map(line)).join(", ")
}

/// The status, then the IDs of the states that drifted, are pending and change on every run.
fn standing(site: &Site) -> String {
    let host = &ask(site, &["fleet.status", "web1"])["hosts"][0];
    let ids = ["drifted", "pending", "every_run"].map(|kind| {
        let states = host[kind].as_array().unwrap().iter();
        Vec::from_iter(states.map(|it| it["id"].as_str().unwrap())).join(" ")
    });
    format!("{}: {}", host["status"].as_str().unwrap(), ids.join("|"))
}

/// With the arguments of the packaged unit.
fn check(site: &Site) -> Ran {
    let unit = include_str!("../../../packaging/rsalt-drift.service");
    let line = (unit.lines()).find_map(|it| it.strip_prefix("ExecStart=/usr/bin/rsalt-ssh "));
    let line = line.unwrap().replace("${TARGET}", "web1");
    site.rsalt(&Vec::from_iter(line.split(' ')))
}

fn site_of(host: &Host, tree: &str) -> Site {
    let mut site = Site::new(&[]);
    site.add("web1", host, json!({}))
        .add("idle", host, json!({}))
        .add_entry("off", json!({"host": "127.0.0.1", "port": 1}));
    site.append("master", "ssh_retries: 0\n")
        .write("salt/top.sls", "base: {'*': [app]}")
        .write("salt/app.sls", tree);
    site
}

#[test]
fn drift_is_told_from_a_pending_change() {
    let host = Host::busybox();
    let site = site_of(&host, TREE);
    site.write("salt/copied", "1")
        .write("salt/folder/file", "1");
    site.write("salt/rendered", "{{ pillar.port }}")
        .pillar("{port: 1, keyed: a}");
    site.rsalt(&["-L", "web1,off", "state.apply"]);
    assert_eq!(
        statuses(&site),
        "off unreachable, idle never-checked, web1 in-step"
    );
    assert_eq!(super::changes(&site, &["path=/tmp/folder/file"]).len(), 1);
    check(&site).ok();

    host.sh("echo by hand >>/tmp/copied; rm /tmp/rendered /tmp/keyed /tmp/folder/file");
    site.append("salt/app.sls", "first:\n  test.nop: [order: 1]\n");
    check(&site);
    assert_eq!(standing(&site), "drifted: copied rendered keyed folder||");
    let report = runner(&site, &["jobs.report", "last"]).ok().stdout;
    assert!(report.contains("drifted (1)\n  web1"), "{report}");
    assert_eq!(
        ask(&site, &["jobs.report", "last"])["Drifted"],
        json!(["web1"])
    );
    site.rsalt(&["web1", "state.apply"]).ok();
    assert_eq!(standing(&site), "in-step: ||");

    site.write("salt/copied", "2")
        .write("salt/folder/file", "2");
    site.pillar("{port: 2, keyed: b}");
    check(&site);
    assert_eq!(standing(&site), "pending: |copied rendered keyed folder|");
    site.write("salt/copied", "1").pillar("{port: 2, keyed: a}");
    host.sh("rm /tmp/keyed");
    check(&site);
    assert_eq!(standing(&site), "drifted: keyed|rendered folder|");
    let text = runner(&site, &["fleet.status"]).ok().stdout;
    for part in [
        " s ago  highstate\n",
        "the host moved: file.managed /tmp/keyed (keyed)\n",
        "3 hosts: 1 unreachable, 1 drifted, 1 never checked",
    ] {
        assert!(text.contains(part), "{text}");
    }

    host.set_link(false);
    site.rsalt(&["web1", "test.ping"]);
    assert!(standing(&site).starts_with("unreachable"));
    host.set_link(true);
    site.rsalt(&["web1", "test.ping"]).ok();
    assert!(standing(&site).starts_with("drifted"));
    site.write("salt/app.sls", "{{ broken");
    check(&site);
    assert!(standing(&site).starts_with("failed"));
}

#[test]
fn states_that_change_on_every_run_are_named() {
    let host = Host::busybox();
    let tree = "
always: {cmd.run: [name: 'true']}
guarded: {cmd.run: [name: echo, creates: /tmp/never]}
echo hidden: {cmd.run: [no_log: True]}
stamp: {file.managed: [name: /tmp/stamp, contents: '{{ salt.cmd.run(\"cat /proc/sys/kernel/random/uuid\") }}']}
release: {file.managed: [name: /tmp/release, source: salt://release, template: jinja]}
";
    let site = site_of(&host, tree);
    site.write("salt/release", "{{ pillar.release }}");
    let apply = |release| {
        site.pillar(&format!("release: {release}"));
        site.rsalt(&["web1", "state.apply"]).ok();
        standing(&site)
    };
    assert_eq!(apply(1), "in-step: ||always **********");
    apply(2);
    assert_eq!(apply(3), "in-step: ||always guarded **********");
    apply(3);
    assert_eq!(apply(3), "in-step: ||always guarded ********** stamp");
    host.sh("touch /tmp/never");
    check(&site);
    assert_eq!(standing(&site), "pending: |stamp|always ********** stamp");
}
