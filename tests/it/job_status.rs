//! How jobs stand, on the command line: cancelling, the table of jobs, causes and `--out junit`.

use std::process::Command;

use rsalt_testkit::{Host, Ran, Site};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::jobs::{ask, runner};
use crate::lifetime::{BEGUN, GATED};
use crate::outcome::{endings, start};

fn two_names(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    site.add("web1", host, json!({}))
        .add("web2", host, json!({}));
    site
}

/// The lines of the table, less the time, with one space between words.
fn table(site: &Site) -> Vec<String> {
    let text = runner(site, &["jobs.list_jobs", "--out=table"]).ok().stdout;
    let line = |line: &str| {
        let mut words = Vec::from_iter(line.split_whitespace());
        words.drain(1..3);
        words.join(" ")
    };
    text.lines().skip(1).map(line).collect()
}

/// Each case as `[host, name, kind, message]`, as Python's parser reads them.
fn cases(xml: &str) -> Value {
    let script = "import json, sys, xml.etree.ElementTree as tree
root = tree.parse(sys.stdin.buffer).getroot()
for part in [root, *root]:
    for count, tag in [('tests', 'testcase'), ('failures', 'failure'), ('errors', 'error')]:
        assert int(part.get(count)) == len(list(part.iter(tag)))
print(json.dumps([[it.get('classname'), it.get('name'), it[0].tag, it[0].get('message')] for it in root.iter('testcase')]))";
    let mut python = Command::new("python3");
    Ran::with_input(python.args(["-c", script]), xml.as_bytes())
        .ok()
        .json()
}

#[test]
fn another_process_cancels_a_job_and_then_terminates_it() {
    let host = Host::busybox();
    let site = two_names(&host);
    let job = start(&site, &["--jid=1", "-b1", "*", "cmd.run", GATED]);
    host.wait_until(BEGUN);
    runner(&site, &["jobs.cancel", "last"]).ok();
    assert_eq!(ask(&site, &["jobs.report", "1"])["State"], "cancelling");
    runner(&site, &["jobs.cancel", "1", "terminate=True"]).ok();
    let ended = endings(&String::from_utf8(job.wait_with_output().unwrap().stdout).unwrap());
    assert_eq!(ended["web1"].outcome(), "no-return/killed");
    assert_eq!(ended["web2"].outcome(), "not-connected/untouched");
    assert!(table(&site)[0].ends_with(" cancelled 1 no-return, 1 skipped"));
    let late = runner(&site, &["jobs.cancel", "1"]).exits(1);
    assert!(late.stderr.contains("job 1 has ended"), "{late}");
}

#[test]
fn an_interrupt_is_recorded_and_does_not_stop_a_collection() {
    let host = Host::busybox();
    let site = two_names(&host);
    let mut job = start(&site, &["--jid=1", "web1", "cmd.run", GATED]);
    host.wait_until(BEGUN);
    kill_process(Pid::from_child(&job), Signal::TERM).unwrap();
    job.wait().unwrap();
    let report = ask(&site, &["jobs.report", "1"]);
    assert_eq!(
        [&report["State"], &report["CancelledBy"]],
        [&json!("cancelled"), &report["User"]]
    );
    host.sh("(sleep 1; touch /tmp/go) >/dev/null 2>&1 &");
    runner(&site, &["jobs.collect", "1"]).ok();
}

#[test]
fn the_table_and_junit_give_outcomes_whatever_a_host_says() {
    let host = Host::busybox();
    let mut site = two_names(&host);
    site.add_entry("down", json!({"host": "127.0.0.1", "port": 1}));
    site.append("master", "ssh_retries: 0\n").write(
        "salt/app.sls",
        r#"
'<a> & "b"': test.nop
loud:
  cmd.run:
    - name: printf 'one\n]]>\033[1m\001\377\357\277\277<&\n'; exit 3
never:
  cmd.run: [name: 'true', onchanges: ['<a> & "b"']]
"#,
    );
    site.write("salt/broken.sls", "a: [");
    let junit = |words: &[&str]| site.rsalt(&[&["--out=junit", "--show-jid"], words].concat());
    let live = junit(&["--jid=1", "-L", "web1,down", "state.apply", "app"]).exits(20);
    let all = cases(&live.stdout);
    assert_eq!(
        all[0],
        json!(["web1", "test.nop: <a> & \"b\"", "system-out", null])
    );
    assert_eq!(all[1][2], "failure");
    let message = all[1][3].as_str().unwrap();
    assert!(
        message.starts_with("exit code 3: ]]>?") && message.ends_with("?<&"),
        "{message}"
    );
    assert_eq!(
        [&all[2][2], &all[3][0], &all[3][2]],
        ["skipped", "down", "error"]
    );
    let stored = runner(&site, &["jobs.report", "1", "--out=junit"]).ok();
    assert_eq!(cases(&stored.stdout), all);
    let why = ask(&site, &["jobs.report", "1"])["Hosts"]["failed"]["web1"]["why"].take();
    assert!(why.to_string().contains("\\nexit code 3: ]]>"), "{why}");

    let broken = junit(&[
        "--jid=2",
        "-b1",
        "--failhard",
        "web*",
        "state.apply",
        "broken",
    ]);
    let broken = cases(&broken.stdout);
    assert_eq!([&broken[0][2], &broken[1][2]], ["failure", "skipped"]);
    site.rsalt(&["--jid=3", "web1", "state.apply", "app", "test=True"]);
    assert_eq!(
        table(&site),
        [
            "1 root web1,down state.apply app failed 1 failed, 1 not-connected",
            "2 root web* state.apply broken failed 1 failed, 1 skipped",
            "3 root web1 state.apply app test=True ok (dry run) 1 would change",
        ]
    );
    let verdict = |flag| cases(&junit(&[flag, "web1", "state.apply", "app"]).stdout)[1][2].take();
    assert_eq!(
        [verdict("--dry-run"), verdict("--drift")],
        ["system-out", "failure"]
    );
    let plan = junit(&["--plan", "web1", "state.apply", "app"]);
    assert!(
        plan.stderr.contains("does not go with --out junit"),
        "{plan}"
    );
    let list = runner(&site, &["jobs.list_jobs", "--out=junit"]);
    assert!(list.stderr.contains("shows one job"), "{list}");
}
