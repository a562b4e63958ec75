//! Hosts that hang, babble or lie each get one clear result, and spoil no other's.

use std::net::TcpListener;

use rsalt_testkit::{Host, Site};
use serde_json::json;

use crate::outcome::{run, run_all};

/// Plays the shim up to `salt-call`'s greeting.
pub const GREET: &str =
    r#"mark=$(echo "$2" | grep -o 'rsalt[0-9a-f]\{16\}' | head -n 1); echo "$mark: rsalt-wire 1""#;

/// Adds a user whose login shell is `script`.
pub fn add_user(site: &mut Site, host: &Host, name: &str, script: &str) {
    host.write(
        &format!("/usr/local/bin/{name}-shell"),
        format!("#!/bin/sh\n{script}\n"),
    );
    host.sh(&format!(
        "chmod +x /usr/local/bin/{name}-shell && useradd -m -p '*' -s /usr/local/bin/{name}-shell {name}
         install -D -o {name} /root/.ssh/authorized_keys /home/{name}/.ssh/authorized_keys"
    ));
    site.add(name, host, json!({"user": name, "timeout": 4}));
}

#[test]
fn each_bad_host_gets_one_result_beside_a_good_one() {
    let host = Host::debian();
    let mut site = Site::new(&[&host]);
    let cases = [
        (
            "hangs",
            "sleep 100".to_owned(),
            "not-connected/timeout",
            "did not start",
        ),
        (
            "babbles",
            "yes".to_owned(),
            "not-connected/protocol",
            "over 1 MiB",
        ),
        (
            "oneline",
            "cat /dev/zero".to_owned(),
            "not-connected/protocol",
            "over 1 MiB",
        ),
        (
            "moans",
            "yes >&2".to_owned(),
            "not-connected/protocol",
            "over 1 MiB",
        ),
        (
            "switch",
            r"printf '%% Invalid \033[2Jinput'".to_owned(),
            "not-connected/protocol",
            "Invalid \u{fffd}[2Jinput",
        ),
        (
            "mute",
            format!("{GREET}; sleep 100"),
            "no-return/timeout",
            "did not answer",
        ),
        (
            "huge",
            format!("{GREET}; yes"),
            "no-return/protocol",
            "over the limit",
        ),
        (
            "junk",
            format!(r"{GREET}; printf '\0\0\0\3abc'; sleep 100"),
            "no-return/protocol",
            "garbage",
        ),
    ];
    for (name, script, ..) in &cases {
        add_user(&mut site, &host, name, script);
    }
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    site.add("closed", &host, json!({"port": closed}));

    let all = run_all(&site, &["*", "cmd.run", "echo fine"]);

    assert_eq!(all["web1"].ok(), "fine");
    all["closed"].is("not-connected/refused", "refused");
    for (name, _, outcome, text) in cases {
        all[name].is(outcome, text);
    }
}

#[test]
fn odd_commands_still_give_a_result() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    assert_eq!(
        run(&site, &["*", "cmd.run", r"printf 'a\377b'"]).ok(),
        "a\u{fffd}b"
    );
    assert_eq!(
        run(&site, &["*", "-r", r"printf 'a\377b'"]).ok()["stdout"],
        "a\u{fffd}b"
    );
    assert_eq!(
        run(
            &site,
            &["*", "cmd.run", "sleep 1000 & echo $! >/tmp/pid; echo left"]
        )
        .ok(),
        "left"
    );
    // What was left behind holds neither the wire nor a lock.
    let held = host.sh("ls /proc/$(cat /tmp/pid)/fd | wc -l");
    assert_eq!(held, "3\n");
    run(&site, &["*", "-r", "yes"]).is("no-return/protocol", "over 64 MiB");
}
