//! Many hosts against the controller's own limits.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use rsalt_testkit::{Host, Ran, Site};
use serde_json::json;

fn site_of(count: usize, host: &Host) -> Site {
    let mut site = Site::new(&[]);
    for number in 0..count {
        site.add(&format!("web{number}"), host, json!({}));
    }
    site
}

/// `rsalt-ssh` after `ulimit LIMITS`.
fn limited(site: &Site, limits: &str) -> Command {
    let script = format!(
        "ulimit {limits}; exec {:?} \"$@\"",
        env!("CARGO_BIN_EXE_rsalt-ssh")
    );
    site.write("limited", script);
    let mut command = Command::new("sh");
    command.arg("limited").arg("-c").arg(site.folder());
    command
        .current_dir(site.folder())
        .env("HOME", site.folder());
    command
}

#[test]
fn hosts_queue_for_file_descriptors() {
    let host = Host::busybox();
    let site = site_of(50, &host);
    site.rsalt(&["web0", "test.ping"]).ok();
    let words = [
        "*",
        "cmd.run",
        "sleep 0.2; echo in",
        "--max-procs=50",
        "--retries=0",
    ];
    let ran = Ran::of(
        limited(&site, "-n 48")
            .args(words)
            .args(["--out=json", "-s"]),
    )
    .ok();
    let answers = ran.json();
    let answers = Vec::from_iter(answers.as_object().unwrap().values());
    assert_eq!(answers, [&json!("in"); 50]);
}

#[test]
fn the_mine_is_gathered_while_its_askers_hold_every_descriptor() {
    let host = Host::busybox();
    let site = site_of(10, &host);
    site.append("master", "mine_functions: {test.ping: []}\n");
    let words = ["*", "mine.get", "web0", "test.ping", "--out=json", "-s"];
    let ran = Ran::of(limited(&site, "-n 40").args(words)).ok();
    assert_eq!(ran.json()["web9"], json!({"web0": true}));
}

#[test]
fn silent_hosts_do_not_hold_up_a_live_one() {
    let (host, silent) = (
        Host::busybox(),
        Vec::from_iter((0..100).map(|_| TcpListener::bind("127.0.0.1:0").unwrap())),
    );
    let mut site = Site::new(&[]);
    for (number, listener) in silent.iter().enumerate() {
        let port = listener.local_addr().unwrap().port();
        let entry = json!({"host": "127.0.0.1", "port": port, "priv": "agent-forwarding"});
        site.add_entry(&format!("dead{number}"), entry);
    }
    site.add("live", &host, json!({}));
    // The soft limit is too low for them all, and must be raised.
    let mut command = limited(&site, "-Sn 64");
    command.args(["*", "-r", "true", "--out=txt", "--retries=0"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
    child.kill().unwrap();
    child.wait().unwrap();
    let first = first.unwrap().unwrap();
    assert!(first.starts_with("live: "), "{first}");
}
