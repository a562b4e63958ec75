//! What the logins of a job, and of jobs side by side, do to each other.

use std::thread;

use rsalt_testkit::{Host, Kind, PASSWORD, Ran, Site};
use serde_json::{Value, json};

use super::{Agent, answers, logged, raw, sh};

fn site_of(count: usize, host: &Host, settings: &Value) -> Site {
    let mut site = Site::new(&[]);
    for number in 0..count {
        site.add(&format!("web{number}"), host, settings.clone());
    }
    site
}

#[test]
fn a_password_that_keeps_failing_reaches_only_three_hosts() {
    let host = Host::debian();
    let site = site_of(10, &host, &json!({"user": "fred", "passwd": "mistyped"}));
    let answers = answers(&Ran::of(&mut raw(&site, "true")));
    assert_eq!(
        answers
            .iter()
            .filter(|answer| answer.contains("password: not tried"))
            .count(),
        7
    );
    assert_eq!(logged(&host, "Failed password"), 3);
}

#[test]
fn a_password_that_works_reaches_all() {
    let host = Host::debian();
    let site = site_of(8, &host, &json!({"user": "fred", "passwd": PASSWORD}));
    assert_eq!(
        answers(&Ran::of(&mut raw(&site, "id -un")).ok()),
        ["fred"; 8]
    );
}

#[test]
fn one_rsa_key_signs_a_rush_of_logins() {
    let host = Host::busybox();
    let site = site_of(12, &host, &json!({"priv": "~/k"}));
    host.write(
        "/root/.ssh/authorized_keys",
        sh(&site, "key k -t rsa -b 2048; cat k.pub"),
    );
    assert_eq!(
        answers(&Ran::of(&mut raw(&site, "echo in")).ok()),
        ["in"; 12]
    );
}

#[test]
fn an_agent_with_few_descriptors_serves_many_logins() {
    let host = Host::builder(Kind::TinySsh).start();
    let site = site_of(60, &host, &json!({"priv": "agent-forwarding"}));
    site.write(".ssh/config", "IdentityAgent ~/agent");
    let _agent = Agent::start(&site);
    sh(&site, "ssh-add $KEY");
    let ran = Ran::of(raw(&site, "echo in").args(["--max-procs=60", "--retries=0"]));
    assert_eq!(answers(&ran.ok()), ["in"; 60]);
}

#[test]
fn hosts_share_a_chain_of_bastions() {
    let (outer, inner, host) = (
        Host::debian(),
        Host::busybox(),
        Host::builder(Kind::Debian).name("deep").start(),
    );
    outer.route_to(&inner, 2201);
    inner.route_to(&host, 2202);
    let site = site_of(
        6,
        &host,
        &json!({"port": 2202, "ssh_options": ["ProxyJump=outer,root@127.0.0.1:2201"]}),
    );
    site.write(
        ".ssh/config",
        format!(
            "Host outer\nHostName 127.0.0.1\nPort {}\nUser deploy",
            outer.port()
        ),
    );
    assert_eq!(
        answers(&Ran::of(raw(&site, "hostname").arg("-i")).ok()),
        ["deep"; 6]
    );
    assert_eq!(
        [outer.connections(), inner.connections(), host.connections()],
        [1, 1, 6]
    );
}

#[test]
fn a_bastion_that_refuses_us_is_tried_once() {
    let host = Host::debian();
    let jump = format!("ProxyJump=nobody@127.0.0.1:{}", host.port());
    let site = site_of(5, &host, &json!({"ssh_options": [jump]}));
    for answer in answers(&Ran::of(&mut raw(&site, "true"))) {
        assert!(
            answer.contains("At the bastion 127.0.0.1: Permission denied"),
            "{answer}"
        );
    }
    assert_eq!(host.connections(), 1);
}

#[test]
fn a_low_max_startups_loses_no_host() {
    let host = Host::debian();
    host.sh("/usr/sbin/sshd -f /etc/fleet/sshd_config -E /run/sshd.log -p 2200 -o MaxStartups=1 -o LogLevel=VERBOSE");
    host.wait_until("ss -Hltn | grep -q :2200");
    let jump = format!("ProxyJump=root@127.0.0.1:{}", host.port());
    let site = site_of(12, &host, &json!({"port": 2200, "ssh_options": [jump]}));
    assert_eq!(
        answers(&Ran::of(raw(&site, "echo in").args(["-i", "--retries=0"])).ok()),
        ["in"; 12]
    );
    assert!(logged(&host, "past MaxStartups") > 0);
}

#[test]
fn a_low_max_startups_on_a_proxy_loses_no_host() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    for number in 0..12 {
        site.add(
            &format!("web{number}"),
            &host,
            json!({"host": format!("web{number}")}),
        );
    }
    // It takes one caller at a time, and fails the others as `ssh -W` does.
    let proxy = format!(
        "mkdir busy 2>/dev/null || {{ touch dropped; echo Connection closed by bastion >&2; exit 255; }}
        sleep 0.02; rmdir busy; exec 3<>/dev/tcp/127.0.0.1/{}; cat <&3 & cat >&3; kill $!",
        host.port(),
    );
    site.write("proxy", proxy)
        .write(".ssh/config", "ProxyCommand bash proxy %h");
    assert_eq!(
        answers(&Ran::of(raw(&site, "echo in").args(["-i", "--retries=0"])).ok()),
        ["in"; 12]
    );
    assert!(site.path("dropped").exists());
}

#[test]
fn parallel_runs_make_one_default_key_and_save_each_host_key_once() {
    let hosts = [Host::debian(), Host::debian()];
    let mut site = Site::new(&[]);
    for (id, host) in ["web1", "web2"].iter().zip(&hosts) {
        site.add(id, host, json!({"user": "fred", "priv": null}));
    }
    site.write(".ssh/known_hosts", "");
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                Ran::of(raw(&site, "true").args(["-i", "--key-deploy", "--passwd", PASSWORD])).ok()
            });
        }
    });
    assert_eq!(
        sh(&site, "ssh-keygen -lf .ssh/known_hosts").lines().count(),
        2
    );
    let public = sh(&site, "ssh-keygen -yf pki/ssh/salt-ssh.rsa");
    assert_eq!(sh(&site, "cat pki/ssh/*.pub"), public);
    assert_eq!(hosts[0].sh("sort -u ~fred/.ssh/authorized_keys"), public);
    assert_eq!(
        answers(&Ran::of(&mut raw(&site, "id -un")).ok()),
        ["fred"; 2]
    );
}
