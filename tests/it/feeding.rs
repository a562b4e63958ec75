//! `--script`, `--stdin`, and input that is piped in.

use std::process::Command;

use rsalt_testkit::{Host, PASSWORD, Ran, Site, program};
use serde_json::json;

/// `web1` logs in as root, and `tty1` has a terminal, and sudo with a password.
fn two_ways_in() -> (Host, Site) {
    let (host, mut site) = (Host::debian(), Site::new(&[]));
    let fred = json!({"user": "fred", "passwd": PASSWORD, "priv": null, "sudo": true, "tty": true});
    site.add("web1", &host, json!({})).add("tty1", &host, fred);
    (host, site)
}

/// `$R` is `rsalt-ssh`.
fn shell(site: &Site, script: &str) -> Ran {
    let rsalt = format!("{} -c . --out=text", program("rsalt-ssh").display());
    let mut command = Command::new("bash");
    command.args(["-c", script]).current_dir(site.folder());
    Ran::of(command.env("HOME", site.folder()).env("R", rsalt))
}

#[test]
fn input_reaches_every_host_byte_for_byte() {
    let (_host, site) = two_ways_in();
    let made = shell(&site, "head -c 3145728 /dev/urandom >data; sha256sum <data");
    let sum = made.ok().stdout;
    site.write("sum.sh", "sha256sum\n");
    for line in [
        "cat data | $R -s '*' -r sha256sum",
        "$R -s --stdin '*' -r sha256sum <data",
        "cat data | timeout 60 $R -s '*' cmd.run sha256sum",
        "$R -s '*' --script sum.sh --stdin <data",
    ] {
        let ran = shell(&site, line).ok();
        assert_eq!(ran.stdout, format!("web1: {sum}tty1: {sum}"), "{line}");
    }
}

#[test]
fn a_loop_keeps_its_input_and_no_pipe_holds_up_a_command() {
    let (_host, site) = two_ways_in();
    site.write("hosts", "web1\nweb1\n");
    let warned = shell(&site, "cat hosts | while read h; do $R $h -r 'wc -c'; done").ok();
    assert_eq!(warned.stdout, "web1: 0\nweb1: 0\n");
    assert!(warned.stderr.contains("add --stdin"), "{warned}");
    for (line, expected) in [
        ("(sleep 0.5; echo hi) | $R web1 -r cat", "web1: hi\n"),
        ("$R web1 -r cat < <(sleep 0.5; echo hi); :", "web1: hi\n"),
        ("yes | $R web1 -r 'head -1'", "web1: y\n"),
        (": | $R web1 -r 'wc -c'", "web1: 0\n"),
        (
            "while read h; do timeout 60 $R $h cmd.run 'wc -c'; done <hosts",
            "web1: 0\nweb1: 0\n",
        ),
        (
            "cat hosts | while read h; do $R $h -r 'id -u'; done",
            "web1: 0\nweb1: 0\n",
        ),
        (
            "mkfifo f; exec 3<>f; $R web1 cmd.run 'head -1; id -u' <f; :",
            "web1: 0\n",
        ),
        (
            "exec 3<>f; echo y >&3; timeout 60 $R web1 cmd.run 'head -1' <f; :",
            "web1: y\n",
        ),
        (
            "exec 3<>f; (sleep 0.5; echo late >f) & $R web1 cmd.run 'read x; echo $x' <f; :",
            "web1: late\n",
        ),
        ("yes | $R tty1 cmd.run 'head -1'", "tty1: y\n"),
        (
            "(echo a; sleep 0.8; echo b) | $R web1 cmd.run cat",
            "web1: a\nweb1: b\n",
        ),
    ] {
        let ran = shell(&site, line).ok();
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), (expected, ""));
    }
    for (line, complaint) in [
        (
            "echo hi | { $R web1 -r 'cd /tmp && cat >f'; exit $?; }",
            "add --stdin",
        ),
        (
            "(sleep 0.5; echo hi) | { $R web1 -r 'cat >f'; exit $?; }",
            "add --stdin",
        ),
        ("yes | $R --async web1 cmd.run true", "add --stdin"),
        (
            "exec 3<>f; $R --stdin --deadline 0.2 web1 cmd.run cat <f",
            "at the deadline",
        ),
    ] {
        let ran = shell(&site, line).exits(1);
        assert!(ran.stderr.contains(complaint), "{line}: {ran}");
    }
}

#[test]
fn a_command_never_takes_a_part_of_its_input_for_the_whole() {
    let (host, site) = two_ways_in();
    // The controller cannot keep more than 4 MiB of it.
    let line = "trap '' XFSZ; $R web1 test.ping; ulimit -f 4096; head -c 9000000 /dev/zero \
        | $R web1 cmd.run 'cat >/dev/null; touch /whole'";
    let ran = shell(&site, line).exits(20);
    assert!(ran.stdout.contains("its input broke off"), "{ran}");
    host.sh("test ! -e /whole");
}

#[test]
fn a_script_runs_as_editors_save_it_with_its_arguments_as_text() {
    let (_host, site) = two_ways_in();
    let text = "#!/bin/bash\nset -e\nprintf '%s,' \"$(id -un)\" \"$@\" é\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), windows.as_bytes(), &utf16] {
        site.write("my job.sh", bytes);
        let ran = shell(
            &site,
            "$R tty1 --script 'my job.sh' -- 007 'a b' '$(id)' x=1 -v",
        );
        assert_eq!(ran.ok().stdout, "tty1: root,007,a b,$(id),x=1,-v,é,\n");
    }
    for (line, code, complaint) in [
        ("--script 'my job.sh' -v", 64, "whose flag"),
        ("--script 'my job.sh' a --user b", 64, "whose flag"),
        ("--dry-run --script 'my job.sh'", 64, "no dry run"),
        ("--script 'my job.sh' test=True", 64, "no dry run"),
        ("--script gone.sh", 1, "gone.sh: No such file"),
        ("--stdin test.ping", 64, "needs a command"),
    ] {
        let ran = shell(&site, &format!("$R web1 {line}")).exits(code);
        assert!(ran.stderr.contains(complaint), "{}", ran.stderr);
    }
}

#[test]
fn a_retry_reads_the_script_again_and_must_be_given_the_input() {
    let (_host, site) = two_ways_in();
    site.write("job.sh", "cat; exit 1\n");
    let ran = shell(
        &site,
        "echo piped-secret | $R --jid one web1 --script job.sh",
    );
    assert_eq!(ran.exits(20).stdout, "web1: piped-secret\n");
    let late = shell(
        &site,
        "(sleep 0.5; echo piped-secret) | $R --stream web1 -r cat",
    );
    assert_eq!(late.ok().stdout, "web1| piped-secret\n");
    let late = shell(
        &site,
        "(sleep 0.5; echo piped-secret) | $R web1 cmd.run cat",
    );
    assert_eq!(late.ok().stdout, "web1: piped-secret\n");
    shell(&site, "grep -r piped-secret .").exits(1);
    site.write("job.sh", "echo mended; cat\n");
    let refused = shell(&site, "$R --retry-failed one").exits(1);
    assert!(refused.stderr.contains("--stdin"), "{}", refused.stderr);
    let ran = shell(&site, "echo again | $R --retry-failed one --stdin").ok();
    assert_eq!(ran.stdout, "web1: mended\nweb1: again\n");
}
