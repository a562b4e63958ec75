//! Questions on the operator's terminal.

use rsalt_testkit::{Host, PASSWORD, Ran, Site, program};
use serde_json::json;

use super::{script, sh};

/// Runs `echo` on every host from a terminal, and returns all that it showed. `reply` is typed
/// each time `prompt` appears.
fn converse(site: &Site, options: &str, prompt: &str, reply: &str) -> String {
    converse_over(site, "echo I-am-in", options, prompt, reply)
}

fn converse_over(site: &Site, command: &str, options: &str, prompt: &str, reply: &str) -> String {
    let rsalt = format!(
        "{} -c . {options} '*' -r '{command}'",
        program("rsalt-ssh").display()
    );
    let mut terminal = script(
        site,
        &format!("exec timeout 60 script -qc \"{rsalt}\" /dev/null"),
    );
    terminal.env_remove("SSH_AUTH_SOCK").env("SHELL", "/bin/sh");
    Ran::typing(&mut terminal, prompt, || format!("{reply}\n")).stdout
}

#[track_caller]
fn assert_counts(screen: &str, expected: &[(&str, usize)]) {
    for &(text, count) in expected {
        assert_eq!(
            screen.matches(text).count(),
            count,
            "{text:?} in:\n{screen}"
        );
    }
}

#[test]
fn unknown_keys_make_one_question_even_when_hosts_take_turns() {
    let hosts = [Host::debian(), Host::debian(), Host::busybox()];
    let mut site = Site::new(&[]);
    for (id, host) in ["a", "b", "c"].iter().zip(&hosts) {
        site.add(id, host, json!({}));
    }
    site.write(".ssh/known_hosts", "");

    let screen = converse(&site, "--max-procs=1", "[y/N] ", "n");
    assert_counts(
        &screen,
        &[("[y/N]", 1), ("these 3 keys", 1), ("I-am-in", 0)],
    );
    assert_eq!(sh(&site, "cat .ssh/known_hosts"), "");

    let screen = converse(&site, "--max-procs=1", "[y/N] ", "y");
    assert_counts(&screen, &[("[y/N]", 1), ("I-am-in", 3)]);
    assert_eq!(sh(&site, "cat .ssh/known_hosts").lines().count(), 3);
}

#[test]
fn a_passphrase_or_a_password_is_asked_for_once_and_not_shown() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    sh(
        &site,
        &format!("cp $KEY k; ssh-keygen -qp -a 1 -N {PASSWORD} -f k"),
    );
    for (user, options, prompt) in [("root", "", "/k': "), ("fred", "--askpass", "assword: ")] {
        for id in ["a", "b", "c"] {
            site.add(id, &host, json!({"user": user, "priv": site.path("k")}));
        }
        let screen = converse(&site, options, prompt, PASSWORD);
        assert_counts(&screen, &[(prompt, 1), ("I-am-in", 3), (PASSWORD, 0)]);
    }
}

#[test]
fn what_is_typed_at_a_hosts_prompt_is_masked_in_answers() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    sh(
        &site,
        &format!("cp $KEY k; ssh-keygen -qp -a 1 -N {PASSWORD} -f k"),
    );
    site.add("a", &host, json!({"priv": site.path("k")}));
    host.write("/tmp/said", format!("said {PASSWORD}"));
    let screen = converse_over(&site, "cat /tmp/said", "", "/k': ", PASSWORD);
    assert_counts(&screen, &[("said **********", 1), (PASSWORD, 0)]);
}
