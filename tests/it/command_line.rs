//! What the command does beyond salt-ssh, and how it behaves on terminals and in pipes.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rsalt_testkit::{Host, PASSWORD, Ran, Site, client_key, program};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

/// Three entries for one host, and a fourth for a closed port.
fn site(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    for id in ["web1", "web2", "web3"] {
        site.add(id, host, json!({}));
    }
    site.add_entry(
        "down",
        json!({"host": "127.0.0.1", "port": 1, "priv": client_key()}),
    );
    site.append("master", "ssh_retries: 0\n");
    site
}

pub fn run(site: &Site, line: &str) -> Ran {
    Ran::of(site.command().args(shlex::split(line).unwrap()))
}

/// All that a terminal shows for a command line. Each time the screen ends in a cue, `react` runs
/// and gives the keys to type.
pub fn on_terminal(site: &Site, line: &str, cue: &str, react: impl FnMut() -> String) -> String {
    let line = format!("{} -c . {line}", program("rsalt-ssh").display());
    let mut script = Command::new("timeout");
    script
        .args(["60", "script", "-qc", &line, "/dev/null"])
        .current_dir(site.folder());
    script
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", site.folder());
    Ran::typing(&mut script, cue, react).stdout
}

#[test]
fn grouped_output_folds_equal_answers() {
    let host = Host::busybox();
    let ran = run(&site(&host), "'*' test.ping --out grouped --summary").exits(20);
    assert!(
        ran.stdout
            .starts_with("web[1-3] (3 hosts):\n    True\ndown:\n"),
        "{ran}"
    );
    assert!(
        ran.stderr
            .contains(" s: 3 ok, 1 not connected\n  not connected (refused): down\n  jid: 20"),
        "{ran}"
    );

    let ran = run(
        &site(&host),
        "'web*' state.single cmd.run pwd concurrent=True --out grouped",
    )
    .ok();
    assert_eq!(
        ran.stdout.matches("Summary for web[1-3] (3 hosts)").count(),
        1,
        "{ran}"
    );
}

#[test]
fn events_are_json_lines_with_no_secret_arguments() {
    let host = Host::busybox();
    let line =
        "-L web1,down state.single test.nop x pillar='{pin: hunter2}' --out events --jid 7 -b 1";
    let ran = run(&site(&host), line).exits(20);
    let events: Vec<Value> = ran
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let tags: Vec<_> = events
        .iter()
        .map(|event| event["tag"].as_str().unwrap())
        .collect();
    assert_eq!(
        tags,
        ["new", "prog/web1/0", "ret/web1", "ret/down"].map(|tag| format!("salt/job/7/{tag}"))
    );
    assert_eq!(events[0]["data"]["minions"], json!(["web1", "down"]));
    assert_eq!(events[2]["data"]["success"], true);
    assert_eq!(events[3]["data"]["cause"], "refused");
    assert!(!ran.stdout.contains("hunter2"), "{ran}");
}

#[test]
fn drift_is_a_dry_run_with_an_exit_code() {
    let host = Host::busybox();
    let site = site(&host);
    let check = "web1 state.single cmd.run 'touch /made' creates=/made --drift";
    assert!(
        run(&site, check)
            .exits(3)
            .stderr
            .contains("Drift on 1 host: web1")
    );
    host.sh("! test -e /made && touch /made");
    run(&site, check).ok();
    run(&site, "web1 state.apply test=False --drift").exits(64);
    run(&site, "web1 cmd.run true --drift").exits(64);
}

#[test]
fn no_parse_keeps_an_argument_as_text() {
    let host = Host::busybox();
    let ran = run(
        &site(&host),
        "web1 test.kwarg a=010 b=010 --no-parse a --out json",
    )
    .ok();
    assert_eq!(
        [&ran.json()["web1"]["a"], &ran.json()["web1"]["b"]],
        [&json!("010"), &json!(10)]
    );
}

#[test]
fn a_closed_pipe_stops_no_host_and_a_full_disk_is_an_error() {
    let host = Host::busybox();
    let site = site(&host);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = site.command();
    let output = command
        .args(["web*", "-b", "1", "-r", "echo x >> /ran"])
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), output.stderr.as_slice()),
        (Some(0), &b""[..])
    );
    assert_eq!(host.read("/ran"), "x\nx\nx\n");
    assert!(
        run(&site, "web1 -r true --out-file /dev/full")
            .exits(73)
            .stderr
            .contains("No space left")
    );
}

#[test]
fn a_terminal_gets_colour_progress_and_a_summary_but_no_control_codes_from_hosts() {
    let host = Host::busybox();
    let site = site(&host);
    let command = r#"'until test -e /go; do sleep 0.1; done; printf "\033]0;title\007"'"#;
    let screen = on_terminal(
        &site,
        &format!("-L web1,down -r {command}"),
        "s: running",
        || {
            host.sh("touch /go");
            String::new()
        },
    );
    assert!(
        screen.contains("1/2 done, 1 running, 1 not connected | web1 "),
        "{screen:?}"
    );
    assert!(
        screen.contains("\r\x1b[K\x1b[0;36mweb1\x1b[0;0m:"),
        "{screen:?}"
    );
    assert!(
        screen.contains("?]0;title?") && screen.contains("2 hosts in "),
        "{screen:?}"
    );

    let plain = on_terminal(
        &site,
        "'web*' -r true --no-color --no-progress",
        "\0",
        String::new,
    );
    assert!(
        !plain.contains('\x1b') && !plain.contains("hosts in"),
        "{plain:?}"
    );
    for (line, has_jid) in [("web1 -r true", true), ("web1 test.ping", false)] {
        let screen = on_terminal(&site, line, "\0", String::new);
        assert_eq!(screen.contains("jid: "), has_jid, "{screen:?}");
    }
}

#[test]
fn advice_fits_the_job_and_blame_falls_on_the_file() {
    let host = Host::busybox();
    let site = site(&host);
    run(&site, "web1 --jid one state.single file.touch /f").ok();
    let narrowed = run(&site, "--undo one web2").exits(2).stderr;
    assert!(
        narrowed.contains("1 host: web1") && narrowed.contains("was read from"),
        "{narrowed}"
    );
    let left = run(&site, "web1 --deadline 1 test.sleep 30").exits(20);
    assert!(!left.stderr.contains("saltutil.term_job"), "{left}");
    for name in ["ssh_batch", "ssh_subset", "ssh_max_failures"] {
        site.write("master.d/pace.conf", format!("{name}: lots"));
        let ran = run(&site, "web1 test.ping").exits(1);
        assert!(ran.stderr.contains("pace.conf:1:"), "{ran}");
    }
}

#[test]
fn passwords_are_asked_for_and_never_shown_or_logged() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({"user": "fred", "sudo": true}));
    let line = "web1 cmd.run whoami --askpass --ask-sudo-pass -l trace --log-file log --log-file-level all";
    let screen = on_terminal(&site, line, "assword: ", || format!("{PASSWORD}\n"));
    assert!(
        screen.contains("Sudo password: ") && screen.contains("mroot\x1b"),
        "{screen}"
    );
    let log = std::fs::read_to_string(site.path("log")).unwrap();
    assert!(
        log.contains("][DEBUG   ][") && screen.contains("[DEBUG   ] "),
        "{log}"
    );
    assert!(!screen.contains(PASSWORD) && !log.contains(PASSWORD));
}

fn interrupt(child: &Child) {
    kill_process(Pid::from_child(child), Signal::INT).unwrap();
}

#[test]
fn ctrl_c_starts_no_more_hosts_and_a_second_stops_waiting() {
    let host = Host::busybox();
    let site = site(&host);
    for presses in [1, 2] {
        host.sh("rm -f /ran /go");
        let mut command = site.command();
        command.args([
            "web*",
            "cmd.run",
            "echo x >> /ran; until test -e /go; do sleep 0.1; done",
        ]);
        command
            .args(["-b", "1", "--jid", &presses.to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        host.wait_until("test -e /ran");
        interrupt(&child);
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let mut said = String::new();
        while !said.contains("Ctrl-C again") {
            assert!(stderr.read_line(&mut said).unwrap() > 0, "{said}");
        }
        if presses == 2 {
            interrupt(&child)
        } else {
            drop(host.sh("touch /go"))
        }
        stderr.read_to_string(&mut said).unwrap();

        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!(host.read("/ran"), "x\n");
        assert!(
            said.contains(&format!("rsalt-ssh -L web1 saltutil.term_job {presses}")),
            "{said}"
        );
        assert!(
            said.contains("Stopped before the turn of 2 hosts: web2, web3"),
            "{said}"
        );
        assert_eq!(
            said.contains("may still be running on 1 host: web1"),
            presses == 2,
            "{said}"
        );
    }
}

#[test]
fn a_user_who_is_not_root_needs_only_a_roster() {
    const NOBODY: u32 = 65534;
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({"priv": "~/key"}))
        .write("master", "");
    std::fs::copy(client_key(), site.path("key")).unwrap();
    // The build folder may be closed to other users.
    for name in ["rsalt-ssh", "salt-call"] {
        std::fs::copy(program(name), site.path(name)).unwrap();
    }
    Ran::of(
        Command::new("chown")
            .args(["-R", &NOBODY.to_string()])
            .arg(site.folder()),
    )
    .ok();
    let mut command = site.command_for(site.path("rsalt-ssh"));
    command.env("RSALT_THIN_PATH", site.path("salt-call"));
    let ran =
        Ran::of(
            command
                .uid(NOBODY)
                .gid(NOBODY)
                .args(["web1", "grains.items", "--out", "quiet"]),
        )
        .ok();
    assert_eq!(ran.stderr, "");
    assert!(site.path(".cache/rsalt").is_dir());
}

#[test]
fn variables_name_the_config() {
    let site = Site::new(&[]);
    site.write("roster", "web1: 127.0.0.1");
    let folder = site.folder().display();
    site.write(
        "elsewhere",
        format!("roster_file: {folder}/roster\noutput: raw"),
    );
    for (name, path, expected) in [
        ("SALT_CONFIG_DIR", "", "- web1\n"),
        ("SALT_MASTER_CONFIG", "elsewhere", "['web1']\n"),
    ] {
        let mut command = Command::new(program("rsalt-ssh"));
        command
            .env_clear()
            .env("HOME", site.folder())
            .env(name, site.path(path));
        assert_eq!(
            Ran::of(command.args(["*", "--preview-target"])).ok().stdout,
            expected
        );
    }
}

#[test]
fn bad_usage_says_what_to_do() {
    let site = Site::new(&[]);
    site.write("roster", "web1: 127.0.0.1");
    for (line, message) in [
        ("web1", "Insufficient arguments"),
        ("web1 uptime", "For a shell command, add -r"),
        ("web1 test.ping --out jsn", "choose from nested"),
        (
            "web1 test.ping --max-procs 0",
            "--max-procs must be a number above 0",
        ),
        ("web1 test.ping -b many", "a share such as 10%"),
        ("web1 test.ping --jid ../x", "is not a job id"),
        ("web1 test.ping --state-output short", "full, terse"),
        ("web1 test.ping -l loud", "choose quiet"),
    ] {
        let ran = run(&site, line).exits(64);
        assert!(
            ran.stderr.contains(message) && ran.stdout.is_empty(),
            "{line}: {ran}"
        );
    }
}

#[test]
fn help_completions_and_the_manual_know_the_flags() {
    let site = Site::new(&[]);
    for line in ["--help", "--man", "--completions elvish"] {
        assert!(
            run(&site, line)
                .ok()
                .stdout
                .replace('\\', "")
                .contains("preview-target"),
            "{line}"
        );
    }
}
