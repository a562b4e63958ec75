//! The job store, and all that leans on it: reports, collection, retries and `--async`.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use rsalt_testkit::{Host, Kind, Ran, Site, program};
use serde_json::{Value, json};

use crate::lifetime::{BEGUN, GATED};
use crate::outcome::{endings, finish, run, run_all, start};

pub fn runner(site: &Site, args: &[&str]) -> Ran {
    Ran::of(site.command_for(program("rsalt-run")).args(args))
}

#[track_caller]
pub fn ask(site: &Site, args: &[&str]) -> Value {
    runner(site, &[args, &["--out", "json"]].concat())
        .ok()
        .json()
}

fn keys(value: &Value) -> Vec<&str> {
    value
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect()
}

/// `good` and `bad` share a host, where the state `app` fails for `bad` until `/tmp/mended`
/// exists. `off` is on a host whose link is down.
fn mixed_site(host: &Host, off: &Host) -> Site {
    let mut site = Site::new(&[]);
    site.add("good", host, json!({}))
        .add("bad", host, json!({}))
        .add("off", off, json!({}));
    site.append("master", "ssh_retries: 0\n").write(
        "salt/app.sls",
        "work:\n  cmd.run:\n    - name: echo {{ grains.id }}{{ pillar.get('n', '') }} >>/tmp/runs; [ {{ grains.id }} != bad -o -e /tmp/mended ]\n\
         after:\n  test.nop:\n    - require: [work]\n",
    );
    off.set_link(false);
    site
}

#[test]
fn a_job_is_reported_in_salts_shapes_and_by_outcome() {
    let (host, off) = (Host::busybox(), Host::busybox());
    let site = mixed_site(&host, &off);
    site.rsalt(&["--jid", "1_1", "*", "state.apply", "app", "queue=True"])
        .exits(20);
    site.rsalt(&["--jid", "2", "good", "test.echo", "hi"]).ok();

    let report = ask(&site, &["jobs.report", "1_1"]);
    let hosts = &report["Hosts"];
    assert_eq!(
        [
            keys(&hosts["ok"]),
            keys(&hosts["failed"]),
            keys(&hosts["not-connected"])
        ],
        [["good"], ["bad"], ["off"]]
    );
    assert!(
        hosts["failed"]["bad"]["why"]
            .as_str()
            .unwrap()
            .starts_with("work: Command"),
        "{report}"
    );
    assert_eq!(hosts["not-connected"]["off"]["cause"], "link-lost");
    assert_eq!(hosts["ok"]["good"]["attempts"], 1);
    assert!(
        runner(&site, &["jobs.report", "1_1"])
            .ok()
            .stdout
            .contains("\nfailed (1)\n  bad\n      work: ")
    );

    let mut listed = ask(&site, &["jobs.list_jobs", "search_function=test.*"]);
    listed["2"]["StartTime"].take();
    let entry = json!({"Function": "test.echo", "Arguments": ["hi"], "Target": "good", "Target-type": "glob", "User": "root", "StartTime": null});
    assert_eq!(listed, json!({"2": entry}));
    assert_eq!(
        keys(&ask(
            &site,
            &["jobs.list_jobs", "start_time=2020, Jan 01 00:00"]
        )),
        ["1_1", "2"]
    );
    assert_eq!(
        ask(&site, &["jobs.list_jobs", "end_time=2020-01-01"]),
        json!({})
    );
    assert_eq!(ask(&site, &["jobs.list_jobs_filter", "1"])[0]["JID"], "2");
    assert_eq!(ask(&site, &["jobs.lookup_jid", "2"]), json!({"good": "hi"}));
    assert_eq!(
        ask(
            &site,
            &["jobs.lookup_jid", "1_1", "missing=True", "returned=False"]
        ),
        json!({"off": "Minion did not return"})
    );
    assert!(
        runner(&site, &["jobs.lookup_jid", "1_1"])
            .stdout
            .contains("Summary for bad")
    );
    assert_eq!(
        ask(&site, &["jobs.list_job", "2"])["Result"],
        json!({"good": {"return": "hi", "retcode": 0, "success": true}})
    );
    assert_eq!(
        ask(&site, &["jobs.last_run", "function=state.*"]),
        ask(&site, &["jobs.print_job", "1_1"])
    );
    assert_eq!(
        ask(&site, &["jobs.exit_success", "1_1"]),
        json!({"good": true, "bad": false, "off": false})
    );
    assert_eq!(
        ask(&site, &["manage.status"]),
        json!({"up": ["bad", "good"], "down": ["off"]})
    );
    assert_eq!(ask(&site, &["manage.up", "g*"]), json!(["good"]));
    assert_eq!(
        ask(&site, &["manage.up", "[good]", "list"]),
        json!(["good"])
    );
    for twice in [["manage.up", "a", "tgt=b"], ["tree.check", "a", "tgt=b"]] {
        let ran = Ran::of(site.command_for(program("rsalt-run")).args(twice));
        assert!(ran.stderr.contains("multiple values"), "{ran}");
    }
    assert_eq!(ask(&site, &["manage.down"]), json!(["off"]));

    assert!(
        site.rsalt(&["--jid", "2", "good", "test.ping"])
            .exits(1)
            .stderr
            .contains("already a job 2")
    );
    assert!(
        runner(&site, &["jobs.report", "3"])
            .exits(1)
            .stderr
            .contains("no job 3")
    );
    runner(&site, &["jobs.report", "../x"]).exits(64);
    runner(&site, &["jobs.list_jobs", "search_metadata=x"]).exits(64);
}

#[test]
fn a_retry_runs_only_where_it_is_needed_and_asks_for_secrets_again() {
    let (host, off) = (Host::busybox(), Host::busybox());
    let site = mixed_site(&host, &off);
    let secret = "pillar={n: -s3cret}";
    site.rsalt(&[
        "--jid",
        "1",
        "*",
        "state.apply",
        "app",
        "queue=True",
        "pillar={n: '', unused: s3cret}",
    ])
    .exits(20);
    for file in ["jobs.sqlite", "jobs.sqlite-wal"] {
        let path = site.path("cache").join(file);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains("s3cret"));
    }
    host.sh("touch /tmp/mended; rm /tmp/runs");
    off.set_link(true);

    let no_terminal = |args: &[&str]| {
        Ran::of(
            Command::new("setsid")
                .arg("-w")
                .arg(program("rsalt-ssh"))
                .arg("-c")
                .arg(site.folder())
                .args(args),
        )
    };
    assert!(
        no_terminal(&["--retry-failed", "1"])
            .exits(64)
            .stderr
            .contains("pillar=VALUE")
    );
    site.rsalt(&["--retry-failed", "1", secret, "test=True"])
        .exits(64);
    let first = run_all(
        &site,
        &[
            "--jid",
            "2",
            "--retry-failed",
            "1",
            "--outcomes",
            "failed",
            secret,
        ],
    );
    assert_eq!(Vec::from_iter(first.keys()), ["bad"]);
    let second = run_all(&site, &["--jid", "3", "--retry-failed", "1", secret]);
    assert_eq!(Vec::from_iter(second.keys()), ["off"]);
    assert!(
        site.rsalt(&["--retry-failed", "1"])
            .ok()
            .stderr
            .contains("No host")
    );

    assert_eq!(
        (host.read("/tmp/runs"), off.read("/tmp/runs")),
        ("bad-s3cret\n".into(), "off-s3cret\n".into())
    );
    assert_eq!(
        ask(&site, &["jobs.report", "1"])["RetriedBy"],
        json!(["2", "3"])
    );
    assert_eq!(ask(&site, &["jobs.report", "3"])["RetryOf"], "1");
}

#[test]
fn results_are_collected_after_the_controller_dies() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("first", &host, json!({}))
        .add("second", &host, json!({}));
    std::fs::rename(site.path("roster"), site.path("other")).unwrap();
    let mut job = start(
        &site,
        &[
            "--jid",
            "1",
            "--roster-file",
            "other",
            "-b",
            "1",
            "*",
            "cmd.run",
            GATED,
        ],
    );
    host.wait_until(BEGUN);
    assert_eq!(
        ask(&site, &["jobs.active"])["1"]["Running"],
        json!([{"first": null}, {"second": null}])
    );
    assert!(
        runner(&site, &["jobs.collect", "1"])
            .exits(1)
            .stderr
            .contains("still being run")
    );
    job.kill().unwrap();
    job.wait().unwrap();

    assert_eq!(ask(&site, &["jobs.active"]), json!({}));
    assert_eq!(
        keys(&ask(&site, &["jobs.report", "1"])["Hosts"]["no-return"]),
        ["first", "second"]
    );
    host.set_link(false);
    assert!(
        site.rsalt(&["--retries", "0", "--retry-failed", "1"])
            .exits(20)
            .stderr
            .contains("Left out")
    );
    host.set_link(true);
    host.sh("touch /tmp/go");
    let collected = endings(
        &runner(&site, &["jobs.collect", "1", "--out", "events"])
            .exits(20)
            .stdout,
    );
    assert_eq!(collected["first"].ok(), "done");
    collected["second"].is("not-connected/untouched", "never started");

    assert_eq!(run(&site, &["--retry-failed", "1"]).0["id"], "second");
    assert_eq!(host.read("/tmp/runs"), "run\nrun\n");
}

#[test]
fn an_async_job_goes_on_and_can_be_followed() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.write(
        "salt/gated.sls",
        format!("gated:\n  cmd.run:\n    - name: '{GATED}'\n"),
    );
    let mut follower = site.command_for(program("rsalt-run"));
    follower
        .args(["-l", "info", "state.event", "salt/job/1/*", "count=3"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut follower = follower.spawn().unwrap();
    let mut said = BufReader::new(follower.stderr.take().unwrap()).lines();
    assert!(said.next().unwrap().unwrap().contains("following"));

    let left = site
        .rsalt(&["--async", "--jid", "1", "*", "state.apply", "gated"])
        .ok();
    assert_eq!(left.stdout, "Executed command with job ID: 1\n");
    host.sh("touch /tmp/go");

    let followed = String::from_utf8(follower.wait_with_output().unwrap().stdout).unwrap();
    let tags = Vec::from_iter(
        followed
            .lines()
            .map(|line| line.split_once('\t').unwrap().0),
    );
    assert_eq!(
        tags,
        [
            "salt/job/1/new",
            "salt/job/1/prog/box1/0",
            "salt/job/1/ret/box1"
        ]
    );
    assert_eq!(
        ask(&site, &["jobs.exit_success", "1"]),
        json!({"box1": true})
    );
    assert!(
        site.rsalt(&["--async", "--jid", "1", "*", "test.ping"])
            .exits(1)
            .stderr
            .contains("job 1")
    );
}

#[test]
fn controllers_share_a_new_store_and_old_jobs_leave_it() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    for job in Vec::from_iter((0..8).map(|_| start(&site, &["*", "-r", "true"]))) {
        finish(job).ok();
    }
    assert_eq!(keys(&ask(&site, &["jobs.list_jobs"])).len(), 8);
    site.append("master", "keep_jobs_seconds: 0.001\n");
    site.rsalt(&["--jid", "last", "*", "-r", "true"]).ok();
    assert_eq!(keys(&ask(&site, &["jobs.list_jobs"])), ["last"]);
}

#[test]
fn a_store_that_cannot_be_used_is_named_and_left_alone() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.write(
        "cache/jobs.sqlite",
        "not a database, but somebody's file\n".repeat(50),
    );
    assert!(
        site.rsalt(&["*", "-r", "true"])
            .ok()
            .stderr
            .contains("not recorded")
    );
    site.rsalt(&["--async", "*", "-r", "true"]).exits(1);
    assert!(
        std::fs::read_to_string(site.path("cache/jobs.sqlite"))
            .unwrap()
            .starts_with("not a database")
    );
}

#[test]
fn a_job_that_logind_killed_is_reported_as_that() {
    let host = Host::builder(Kind::Systemd).start();
    host.sh("printf '[Login]\nKillUserProcesses=yes\n' >/etc/systemd/logind.conf");
    // As pam_systemd does, the login script moves each login into a session's scope.
    host.sh(r"mkdir -p /sys/fs/cgroup/user.slice/user-1000.slice/session-7.scope
              echo 'echo $$ >/sys/fs/cgroup/user.slice/user-1000.slice/session-7.scope/cgroup.procs' >/root/.bashrc");
    let site = Site::new(&[&host]);
    let job = start(&site, &["*", "cmd.run", GATED]);
    host.wait_until(BEGUN);
    host.sh("echo 1 >/sys/fs/cgroup/user.slice/user-1000.slice/session-7.scope/cgroup.kill");
    finish(job).is("no-return/killed", "KillUserProcesses");
}
