//! What is killed, or cut off, neither runs twice, nor passes a bound, nor leaves secrets behind.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::json;

use crate::lifetime::{BEGUN, GATED};
use crate::outcome::{endings, finish, run, start};

const KILL_WORKER: &str =
    r#"kill -9 $(sed -n 's/.*"pid":\([0-9]*\).*/\1/p' /var/lib/rsalt/jobs/1@*.job)"#;
const NO_COMMAND: &str = "! ps -e -o args= | grep -q '[u]ntil'";

fn two_entries(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    site.add("h1", host, json!({})).add("h2", host, json!({}));
    site
}

/// The command lines of the processes that run in the site's folder.
fn command_lines(site: &Site) -> Vec<String> {
    let all = fs::read_dir("/proc").unwrap().flatten().map(|it| it.path());
    all.filter(|path| fs::read_link(path.join("cwd")).is_ok_and(|cwd| cwd == site.folder()))
        .filter_map(|path| fs::read_to_string(path.join("cmdline")).ok())
        .collect()
}

#[test]
fn a_retry_does_not_overlap_the_command_of_a_killed_job() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let job = start(&site, &["--jid", "1", "*", "cmd.run", GATED]);
    host.wait_until(BEGUN);
    host.sh(KILL_WORKER);
    finish(job).is("no-return/killed", "still runs as PID");

    for again in [&["--retry-failed", "1"][..], &["*", "cmd.run", GATED]] {
        run(&site, again).is("not-connected/thin", "saltutil.term_job 1");
    }
    assert_eq!(run(&site, &["*", "cmd.run", "cat /tmp/runs"]).ok(), "run");

    run(&site, &["*", "saltutil.term_job", "1"]).is("ok", "Signal 15 sent to job 1");
    host.wait_until(NO_COMMAND);
    host.sh("touch /tmp/go");
    assert_eq!(run(&site, &["--retry-failed", "1"]).ok(), "done");
    assert_eq!(
        host.sh("cat /tmp/runs; ls /var/lib/rsalt/running"),
        "run\nrun\n"
    );
}

#[test]
fn a_daemon_that_a_killed_job_started_does_not_hold_up_its_retry() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/a.sls",
        format!("daemon: {{cmd.run: [name: sleep 1000, bg: True]}}\ngated: {{cmd.run: [name: '{GATED}']}}"),
    );
    let job = start(&site, &["--jid", "1", "*", "state.apply", "a"]);
    host.wait_until(BEGUN);
    host.sh(&format!("{KILL_WORKER}; touch /tmp/go"));
    finish(job).is("no-return/killed", "killed");
    host.wait_until(NO_COMMAND);
    run(&site, &["--retry-failed", "1"]).ok();
}

#[test]
fn a_killed_job_leaves_no_temporary_file() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.pillar("word: hunter2hunter2");
    site.write("salt/s.sh", format!("# {{{{ pillar.word }}}}\n{GATED}\n"));
    site.write(
        "salt/checked.sls",
        format!(
            "/srv/f: {{file.managed: [contents_pillar: word, check_cmd: \"sh -c '{GATED}'\"]}}"
        ),
    );
    let script = ["cmd.script", "salt://s.sh", "template=jinja"];
    let cases: [(&[&str], _); 4] = [
        (&script, Some("saltutil.term_job")),
        (&script, Some("saltutil.kill_job")),
        (&["state.apply", "checked"], Some("saltutil.term_job")),
        (&script, None),
    ];
    for (number, (work, stop)) in cases.into_iter().enumerate() {
        let jid = (cases.len() - number).to_string();
        host.sh("rm -f /tmp/runs");
        let mut job = start(&site, &[&["--jid", &jid, "*"], work].concat());
        host.wait_until(BEGUN);
        host.sh("grep -q hunter2 /tmp/__salt.tmp.*");
        if let Some(function) = stop {
            // With no controller left, nobody comes back for the job.
            job.kill().unwrap();
            job.wait().unwrap();
            run(&site, &["*", function, &jid]).is("ok", "sent");
        } else {
            host.sh(KILL_WORKER);
            finish(job).is("no-return/killed", "killed");
        }
        assert_eq!(
            host.sh("find /tmp -name '__salt*'"),
            "",
            "{work:?} {stop:?}"
        );
    }
}

#[test]
fn a_command_that_kills_its_process_group_spares_the_job() {
    for host in [Host::debian(), Host::busybox()] {
        let site = Site::new(&[&host]);
        let command = "trap 'kill 0' EXIT; sleep 1000 & echo said";
        let ended = run(&site, &["*", "cmd.run_all", command]);
        assert_eq!(ended.0["return"]["stdout"], "said", "{ended:?}");
    }
}

#[test]
fn a_host_that_may_still_be_at_work_keeps_its_place_in_the_batch() {
    type Fault = fn(&Host);
    let faults: [(&str, Fault, &str); 3] = [
        ("cmd.run", Host::cut_connections, "no-return/link-lost"),
        ("-r", Host::cut_connections, "no-return/link-lost"),
        (
            "cmd.run",
            |host| drop(host.sh(KILL_WORKER)),
            "no-return/killed",
        ),
    ];
    for (function, fault, outcome) in faults {
        let host = Host::debian();
        let site = two_entries(&host);
        let patience = if outcome.ends_with("killed") {
            "60"
        } else {
            "0"
        };
        let flags = ["--jid", "1", "-b", "1", "--reattach-timeout", patience];
        let job = start(&site, &[&flags[..], &["*", function, GATED]].concat());
        host.wait_until(BEGUN);
        fault(&host);
        let all = endings(&String::from_utf8(job.wait_with_output().unwrap().stdout).unwrap());
        assert_eq!(all["h1"].outcome(), outcome);
        assert_eq!(all["h2"].outcome(), "not-connected/untouched");
        assert_eq!(host.read("/tmp/runs"), "run\n");
    }
}

#[test]
fn killing_a_command_that_holds_connections_ends_its_rollout() {
    let host = Host::busybox();
    let site = two_entries(&host);
    let mut command = site.command();
    command.args(["--persist=1", "-b", "1", "*", "cmd.run", GATED]);
    let mut job = command.stdout(Stdio::piped()).spawn().unwrap();
    host.wait_until(BEGUN);
    job.kill().unwrap();
    job.wait().unwrap();
    // The pipe ends with the last process that could start a host.
    job.stdout.unwrap().read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(host.read("/tmp/runs"), "run\n");
    assert_eq!(host.connections(), 1);
}

#[test]
fn a_process_in_the_background_shows_no_arguments() {
    for (flag, command) in [("--persist=60", "true"), ("--async", GATED)] {
        let host = Host::busybox();
        let site = Site::new(&[&host]);
        site.rsalt(&[flag, "*", "cmd.run", command, "env={p: hunter2}"])
            .ok();
        let shown = command_lines(&site);
        host.sh("touch /tmp/go");
        Ran::of(site.command_for(program("rsalt-run")).arg("persist.stop")).ok();
        let shown = Vec::from_iter(shown.iter().map(|line| line.trim_end_matches('\0')));
        assert_eq!(shown, [program("rsalt-ssh").to_str().unwrap()], "{flag}");
    }
}

#[test]
fn a_raw_commands_output_is_kept_when_no_exit_status_comes() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    // More than the channel's window, so the first words have arrived when the rest is written.
    let command = "echo first words; yes | head -c 5000000; echo run >/tmp/runs; sleep 1000";
    let job = start(&site, &["*", "-r", command]);
    host.wait_until(BEGUN);
    host.kill_sshd();
    finish(job).is("no-return/link-lost", "first words");
}
