//! `--stream`, `jobs.follow`, the progress line and `--out text`.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};

use rsalt_ssh::{Event, Job};
use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::json;

const WAIT: &str = "until test -e /tmp/go; do sleep 0.05; done";

struct Watched(Child, Lines<BufReader<ChildStdout>>);

impl Watched {
    fn start(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::null()).stdout(Stdio::piped());
        let mut child = piped.stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    fn line(&mut self) -> String {
        self.1.next().expect("another line").unwrap()
    }

    /// The rest of stdout, stderr and the exit code.
    fn end(self) -> (Vec<String>, String, i32) {
        let rest = self.1.map(Result::unwrap).collect();
        let output = self.0.wait_with_output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        (rest, stderr, output.status.code().unwrap_or(-1))
    }
}

fn one_host() -> (Host, Site) {
    let (host, mut site) = (Host::debian(), Site::new(&[]));
    site.add("web1", &host, json!({}));
    (host, site)
}

fn follow(site: &Site, jid: &str) -> Command {
    let mut command = site.command_for(program("rsalt-run"));
    command.args(["jobs.follow", jid]);
    command
}

fn streamed(text: &str) -> Vec<&str> {
    Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("web1| ")))
}

#[test]
fn lines_come_while_the_command_runs_and_only_once() {
    let (host, site) = one_host();
    let line = format!("printf 'a\\033[2J\\n'; {WAIT}; printf b >&2; exit 3");
    for how in ["-r", "cmd.run", "cmd.run_all"] {
        let mut job = Watched::start(site.command().args(["--stream", "web1", how, &line]));
        assert_eq!(job.line(), "web1| a?[2J");
        host.sh("touch /tmp/go");
        let (rest, _, code) = job.end();
        assert_eq!(rest, ["web1| b", "web1: exit code 3"], "{how}");
        assert_eq!(code, 20);
        host.sh("rm /tmp/go");
    }
    let ran = site.rsalt(&["--stream", "--out=json", "web1", "cmd.run", "echo hi"]);
    assert_eq!(ran.json(), json!({"web1": "hi"}));
    assert_eq!(streamed(&ran.stderr), ["hi"]);
}

#[test]
fn a_new_link_repeats_no_line_and_misses_none() {
    let (host, site) = one_host();
    let line = format!("echo 1; {WAIT}; echo 2; touch /tmp/said; sleep 1; echo 3");
    let mut job = Watched::start(site.command().args(["--stream", "web1", "cmd.run", &line]));
    assert_eq!(job.line(), "web1| 1");
    host.cut_connections();
    host.sh("touch /tmp/go");
    assert_eq!(job.end().0, ["web1| 2", "web1| 3", "web1: exit code 0"]);
}

#[test]
fn states_stream_only_what_their_report_would_show_and_no_secret() {
    let (_host, site) = one_host();
    site.pillar(
        "db_password: Zq8XK4wVm2QY7pJd5\nssl_key: \"first-line-of-key\\nsecond-line-of-key\"\n",
    );
    site.write("salt/s.sh", "echo script\n").write(
        "salt/app.sls",
        r#"{% set read = salt['cmd.run']('echo template') %}
shown: {cmd.run: [name: echo shown, onlyif: [echo onlyif, {fun: cmd.run, cmd: echo fun}]]}
hidden: {cmd.run: [name: echo hidden, hide_output: True]}
quiet: {cmd.run: [name: echo quiet, output_loglevel: quiet]}
unlogged: {cmd.run: [name: echo unlogged, no_log: True]}
salt://s.sh: cmd.script
module: {module.run: [cmd.run: [cmd: echo module]]}
reads: {cmd.run: [name: 'printf "a Zq8XK4w"; sleep 0.2; echo Vm2QY7pJd5 b']}
lines: {cmd.run: [name: 'echo "c Zq8XK4w"; sleep 0.2; echo Vm2QY7pJd5 d']}
key: {cmd.run: [name: 'echo "$K"', env: {K: {{ pillar.ssl_key | json }} }]}
"#,
    );
    let stars = "**********";
    let expected = format!("shown,script,module,a {stars} b,c {stars},{stars} d,{stars},{stars}");
    let args = ["--stream", "--jid=one", "web1", "state.apply", "app"];
    for ran in [site.rsalt(&args), Ran::of(&mut follow(&site, "one"))] {
        let stdout = ran.ok().stdout;
        assert_eq!(streamed(&stdout).join(","), expected);
        assert!(stdout.contains("Succeeded: 9"), "{stdout}");
    }
}

#[test]
fn a_flood_and_an_endless_line_leave_little_in_the_store() {
    let (_host, site) = one_host();
    let line = "seq 40000; head -c 3000000 /dev/zero | tr '\\0' x; echo; echo end";
    for (jid, how) in [("raw", "-r"), ("call", "cmd.run")] {
        let args = ["--stream", "--out=quiet", "--jid", jid, "web1", how, line];
        let stderr = site.rsalt(&args).ok().stderr;
        let lines = streamed(&stderr);
        assert_eq!((lines.len(), lines[39_999]), (40_002, "40000"));
        assert_eq!(lines[40_000], "x".repeat(4096) + " [...]");

        let kept = Ran::of(follow(&site, jid).arg("--out=quiet")).ok().stderr;
        let count = streamed(&kept).len();
        assert!(count < 10_000 && kept.ends_with("web1| end\n"), "{count}");
        assert!(kept.starts_with(&format!("web1: {} lines skipped", 40_002 - count)));
    }
}

#[test]
fn any_job_can_be_followed_to_its_end_or_to_its_controllers_death() {
    let (host, site) = one_host();
    site.rsalt(&["--jid=quick", "web1", "cmd.run", "echo hi"])
        .ok();
    assert_eq!(
        Ran::of(&mut follow(&site, "quick")).ok().stdout,
        "web1:\n    hi\n"
    );

    let line = format!("echo early; touch /tmp/begun; {WAIT}; echo late");
    let start = |jid, how| {
        host.sh("rm -f /tmp/go /tmp/begun");
        let job = Watched::start(site.command().args(["--jid", jid, "web1", how, &line]));
        host.wait_until("test -e /tmp/begun");
        let mut follower = Watched::start(&mut follow(&site, jid));
        assert_eq!(follower.line(), "web1| early");
        (job, follower)
    };
    let (job, follower) = start("lives", "-r");
    host.sh("touch /tmp/go");
    let (rest, _, code) = follower.end();
    assert_eq!(
        (rest.join(","), code),
        ("web1| late,web1: exit code 0".into(), 0)
    );
    assert!(streamed(&job.end().0.join("\n")).is_empty());

    let (mut job, follower) = start("dies", "cmd.run");
    job.0.kill().unwrap();
    job.end();
    let (_, stderr, code) = follower.end();
    assert!(
        code == 20 && stderr.contains("jobs.collect dies"),
        "{stderr}"
    );
    let mut collect = site.command_for(program("rsalt-run"));
    let mut collect = Watched::start(collect.args(["jobs.collect", "dies", "--stream"]));
    assert_eq!(collect.line(), "web1| early");
    host.sh("touch /tmp/go");
    assert_eq!(collect.end().0[0], "web1| late");
    let stdout = Ran::of(&mut follow(&site, "dies")).ok().stdout;
    assert_eq!(streamed(&stdout), ["early", "late"]);
}

#[test]
fn the_progress_line_shows_a_slow_hosts_last_line() {
    let (host, site) = one_host();
    let rsalt = program("rsalt-ssh");
    let line = format!(
        "{} -c . web1 cmd.run 'echo 1; echo 2; {WAIT}'",
        rsalt.display()
    );
    let mut terminal = Command::new("timeout");
    terminal.args(["60", "script", "-qec", &line, "/dev/null"]);
    terminal
        .current_dir(site.folder())
        .env("HOME", site.folder());
    let go = || host.sh("touch /tmp/go");
    let screen = Ran::typing(terminal.env("TERM", "xterm"), "s: 2", go)
        .ok()
        .stdout;
    assert!(screen.contains("1 running | web1 "), "{screen}");
}

#[test]
fn an_orchestration_streams_the_lines_of_all_its_steps() {
    let (_host, site) = one_host();
    site.pillar("db_password: Zq8XK4wVm2QY7pJd5\n")
        .write(
            "salt/app.sls",
            "say: {cmd.run: [name: 'echo two {{ pillar.db_password }}']}",
        )
        .write(
            "salt/release.sls",
            "first: {salt.function: [name: cmd.run, tgt: web1, arg: [echo one]]}\n\
             second: {salt.state: [tgt: web1, sls: app]}\n",
        );
    let mut release = site.command_for(program("rsalt-run"));
    release.args(["--stream", "--jid=all", "state.orchestrate", "release"]);
    for ran in [Ran::of(&mut release), Ran::of(&mut follow(&site, "all"))] {
        let stdout = ran.ok().stdout;
        assert_eq!(streamed(&stdout), ["one", "two **********"]);
        assert!(stdout.contains("Succeeded: 2"), "{stdout}");
    }
}

#[test]
fn text_is_just_what_was_printed() {
    let (_host, site) = one_host();
    for how in ["-r", "cmd.run", "cmd.run_all"] {
        let ran = site.rsalt(&["--out=text", "web1", how, "echo a; echo b >&2; exit 4"]);
        assert_eq!(ran.stdout, "web1: a\nweb1: b\n");
        assert_eq!(ran.exits(20).stderr, "web1: exit code 4\n");
    }
    let run = site.rsalt(&["--out=text", "web1", "state.single", "test.nop", "a"]);
    assert!(run.stdout.contains("Succeeded: 1"), "{}", run.stdout);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_gets_the_lines_that_it_asks_for() {
    let (_host, site) = one_host();
    let controller = crate::library::open(&site).await;
    let job = Job::new("web1", "cmd.run_all").arg("echo a; sleep 0.1; echo b >&2");
    let (mut run, mut seen) = (controller.start(job.stream()).await.unwrap(), Vec::new());
    while let Some(event) = run.next().await {
        if let Event::Output { lines, .. } = event {
            seen.extend(lines.into_iter().map(|line| (line.text, line.is_stderr)));
        }
    }
    assert_eq!(seen, [("a".to_owned(), false), ("b".to_owned(), true)]);
}
