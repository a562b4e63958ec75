//! A retry repeats its job exactly, once, and finishes what the job left undone.

use std::io::Write;
use std::process::{Command, Stdio};

use rsalt_testkit::{Host, PASSWORD, Ran, Site, program};
use serde_json::json;

use crate::faults::RUNTIMES;
use crate::jobs::{ask, runner};
use crate::lifetime::{BEGUN, GATED};
use crate::outcome::{endings, run, run_all, start};

const UNTIL_MENDED: &str = "echo run >>/tmp/runs; test -e /tmp/mended";

fn site_of(host: &Host, ids: &[&str]) -> Site {
    let mut site = Site::new(&[]);
    for id in ids {
        site.add(id, host, json!({}));
    }
    site
}

/// Starts the job, and kills its controller once the host is at work.
fn orphan(site: &Site, host: &Host, args: &[&str], input: &str) {
    let mut command = site.command();
    command.args(["--jid", "1"]).args(args);
    // A line that no prompt takes would be the command's input.
    let prompts = args.iter().any(|it| it.starts_with("--ask"));
    let stdin = if prompts {
        Stdio::piped()
    } else {
        Stdio::null()
    };
    let mut controller = command.stdin(stdin).spawn().unwrap();
    if let Some(mut stdin) = controller.stdin.take() {
        writeln!(stdin, "{input}").unwrap();
    }
    host.wait_until(BEGUN);
    let store = crate::store::open(site);
    let begun = || store.query_row("SELECT begun FROM hosts", [], |row| row.get::<_, bool>(0));
    while !begun().unwrap() {
        assert!(controller.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    controller.kill().unwrap();
    controller.wait().unwrap();
}

#[test]
fn a_retry_from_another_folder_is_the_same_dry_run_on_the_same_tree() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.append("master", "ssh_retries: 0\n")
        .write(
            "master.d/roots.conf",
            "file_roots: {base: [tree]}\npillar_roots: {base: [data]}\nroster_file: hosts\n",
        )
        .write("here/Saltfile", "salt-ssh: {test: True}\n")
        .write(
            "there/Saltfile",
            "salt-ssh: {test: False, saltenv: other}\n",
        );
    std::fs::rename(site.path("roster"), site.path("here/hosts")).unwrap();
    for folder in ["here", "there"] {
        let state = format!("/tmp/{folder}-{{{{ pillar.of }}}}: file.touch\n");
        site.write(&format!("{folder}/tree/app.sls"), state)
            .write(&format!("{folder}/data/top.sls"), "base: {'*': [of]}\n")
            .write(&format!("{folder}/data/of.sls"), format!("of: {folder}\n"));
    }
    let from = |folder: &str, args: &[&str]| {
        let mut command = site.command();
        Ran::of(
            command
                .current_dir(site.path(folder))
                .arg("--out=json")
                .args(args),
        )
    };
    host.set_link(false);
    from("here", &["--jid", "1", "*", "state.apply", "app"]).exits(20);
    from("there", &["--jid", "2", "--retry-failed", "1"]).exits(20);
    host.set_link(true);
    site.write("here/Saltfile", "salt-ssh: {}\n");

    from("there", &["--retry-failed", "2", "--drift"]).exits(64);
    let states = from("there", &["--retry-failed", "2"]).ok().json()["box1"].take();
    let states = Vec::from_iter(states.as_object().unwrap().values());
    assert_eq!(states.len(), 1);
    assert_eq!(states[0]["name"], "/tmp/here-here");
    assert_eq!(states[0]["result"], json!(null));
    assert_eq!(host.sh("find /tmp -name '*here*'"), "");
}

#[test]
fn relative_paths_of_a_retry_start_in_the_jobs_folder_and_its_flags_in_its_own() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({"ssh_pre_flight": "ready.sh"}));
    for folder in ["here", "there"] {
        site.write(
            &format!("{folder}/ready.sh"),
            format!("echo {folder} >>/tmp/ready"),
        );
    }
    let from = |folder: &str, args: &[&str]| {
        Ran::of(site.command().current_dir(site.path(folder)).args(args))
    };
    from(
        "here",
        &["--jid=1", "--pre-flight", "web1", "cmd.run", "false"],
    )
    .exits(20);
    from("there", &["--retry-failed=1", "--out-file=answers"]).exits(20);
    assert_eq!(host.read("/tmp/ready"), "here\nhere\n");
    assert!(site.path("there/answers").exists());
}

#[test]
fn a_retry_and_a_collection_log_in_as_the_user_that_the_target_named() {
    let host = Host::debian();
    let site = site_of(&host, &["web1"]);
    let who = "id -un >>/tmp/who; false";
    site.rsalt(&["--jid=2", "deploy@web1", "cmd.run", who])
        .exits(20);
    site.rsalt(&["--retry-failed=2"]).exits(20);
    assert_eq!(host.read("/tmp/who"), "deploy\ndeploy\n");

    let site = site_of(&host, &["web1"]);
    orphan(&site, &host, &["deploy@web1", "cmd.run", GATED], "");
    host.sh("touch /tmp/go");
    Ran::of(
        site.command_for(program("rsalt-run"))
            .args(["jobs.collect", "1"]),
    )
    .ok();
}

#[test]
fn a_preview_of_a_retry_runs_nothing_and_a_host_that_is_gone_is_not_ok() {
    let host = Host::busybox();
    let site = site_of(&host, &["web1", "web2"]);
    site.rsalt(&["--jid=1", "*", "cmd.run", UNTIL_MENDED])
        .exits(20);
    let preview = site.rsalt(&["--retry-failed=1", "--preview-target"]).ok();
    assert_eq!(preview.stdout, "- web1\n- web2\n");
    site.rsalt(&["--retry-failed=1", "-H"]).ok();
    assert_eq!(host.read("/tmp/runs"), "run\n".repeat(2));

    host.sh("touch /tmp/mended");
    let roster = std::fs::read_to_string(site.path("roster")).unwrap();
    site.write("roster", roster.replace("web2", "web3"));
    let ran = site.rsalt(&["--retry-failed=1"]).exits(20);
    assert!(ran.stderr.contains("web2 is not in the roster"), "{ran}");
    assert_eq!(host.read("/tmp/runs"), "run\n".repeat(3));
}

#[test]
fn a_retry_gets_its_arguments_with_their_types() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let words = ["x={1: a, null: [1.0, '2']}", "**********", "y=**********"];
    let first = site.rsalt(&[&["--out=raw", "--jid=1", "*", "test.arg_repr"], &words[..]].concat());
    let again = site.rsalt(&["--out=raw", "--retry-failed=1", "--outcomes=ok"]);
    for shown in [first.ok().stdout, again.ok().stdout] {
        for part in [
            "None: [1.0, '2']",
            "{1: 'a'",
            "('**********',)",
            "'y': '**********'",
        ] {
            assert!(shown.contains(part), "no {part} in {shown}");
        }
    }
}

#[test]
fn of_many_retries_at_once_one_runs() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.rsalt(&["--jid", "1", "*", "cmd.run", UNTIL_MENDED])
        .exits(20);
    host.sh("touch /tmp/mended");
    for mut retry in Vec::from_iter((0..6).map(|_| start(&site, &["--retry-failed", "1"]))) {
        retry.wait().unwrap();
    }
    assert_eq!(host.read("/tmp/runs"), "run\nrun\n");
}

#[test]
fn a_retry_that_waited_at_a_prompt_gives_way() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.rsalt(&["--jid", "1", "*", "cmd.run", UNTIL_MENDED, "stdin=word"])
        .exits(20);
    host.sh("touch /tmp/mended");
    let retry = format!("{} -c . --retry-failed 1", program("rsalt-ssh").display());
    let mut terminal = Command::new("script");
    terminal
        .args(["-qec", &retry, "/dev/null"])
        .current_dir(site.folder());
    terminal
        .env("HOME", site.folder())
        .env("SHELL", "/bin/sh")
        .env_remove("SSH_AUTH_SOCK");
    let react = || {
        site.rsalt(&["--retry-failed", "1", "stdin=word"]).ok();
        "word\n".to_owned()
    };
    let screen = Ran::typing(&mut terminal, "stdin=: ", react)
        .exits(1)
        .stdout;
    assert!(
        screen.contains("another retry of job 1 came first"),
        "{screen}"
    );
    assert_eq!(host.read("/tmp/runs"), "run\nrun\n");
}

#[test]
fn a_host_that_lost_its_record_stays_no_return_and_is_left_out() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    orphan(&site, &host, &["*", "cmd.run", GATED], "");
    host.sh("rm -r /var/lib/rsalt");
    let collected = runner(&site, &["jobs.collect", "1", "--out=events"]).exits(20);
    endings(&collected.stdout)["box1"].is("no-return/record-lost", "lost its record");

    // A forced retry that reaches nobody leaves the doubt as it was.
    host.set_link(false);
    site.rsalt(&["--retry-failed=1", "--outcomes=no-return", "--retries=0"])
        .exits(20);
    host.set_link(true);
    host.sh("touch /tmp/go");
    let retry = site.rsalt(&["--retry-failed", "1"]).exits(20);
    assert!(retry.stderr.contains("Left out"), "{retry}");
    assert_eq!(host.read("/tmp/runs"), "run\n");
}

#[test]
fn a_collection_as_the_wrong_user_does_not_lose_the_result() {
    let host = Host::debian();
    host.sh("install -d -o fred ~fred/.ssh; install -o fred ~/.ssh/authorized_keys ~fred/.ssh");
    let mut site = site_of(&host, &["web1"]);
    orphan(&site, &host, &["*", "cmd.run", GATED], "");
    host.sh("touch /tmp/go");
    site.add("web1", &host, json!({"user": "fred"}));
    for _ in 0..2 {
        let collected = runner(&site, &["jobs.collect", "1", "--out=events"]).exits(20);
        endings(&collected.stdout)["web1"].is("no-return/record-lost", "another user");
    }

    site.add("web1", &host, json!({}));
    runner(&site, &["jobs.collect", "1"]).ok();
    assert_eq!(
        ask(&site, &["jobs.lookup_jid", "1"]),
        json!({"web1": "done"})
    );
    assert_eq!(host.read("/tmp/runs"), "run\n");
}

#[test]
fn a_collection_uses_the_typed_sudo_password_or_the_rosters() {
    for (in_roster, typed) in [(None, PASSWORD), (Some(PASSWORD), "")] {
        let host = Host::debian();
        host.sh("install -d -o fred ~fred/.ssh; install -o fred ~/.ssh/authorized_keys ~fred/.ssh");
        let mut site = Site::new(&[]);
        let login = json!({"user": "fred", "sudo": true, "sudo_password": in_roster});
        site.add("web1", &host, login);
        orphan(
            &site,
            &host,
            &["--ask-sudo-pass", "*", "cmd.run", GATED],
            PASSWORD,
        );
        host.sh("touch /tmp/go");
        // With no terminal, so that the answer is a line of stdin.
        let mut collect = Command::new("setsid");
        collect
            .arg("-w")
            .arg(program("rsalt-run"))
            .arg("-c")
            .arg(site.folder());
        collect.env_clear().env("HOME", site.folder());
        Ran::with_input(collect.args(["jobs.collect", "1"]), typed.as_bytes()).ok();
        assert_eq!(
            ask(&site, &["jobs.lookup_jid", "1"]),
            json!({"web1": "done"})
        );
    }
}

#[test]
fn a_host_that_the_target_may_not_mean_is_asked_even_if_the_job_stopped_early() {
    let (host, other) = (Host::busybox(), Host::debian());
    let site = Site::new(&[&host, &other]);
    other.set_link(false);
    let pace = ["--jid=1", "--retries=0", "-b1", "--failhard"];
    let job = ["-G", "host:box1", "cmd.run", UNTIL_MENDED];
    site.rsalt(&[&pace[..], &job].concat()).exits(20);
    other.set_link(true);
    host.sh("touch /tmp/mended");
    assert_eq!(run(&site, &["--retry-failed=1"]).0["id"], "box1");
    other.sh("test ! -e /tmp/runs");
}

const RELEASE: &str = "
{% set at = '/tmp/' ~ grains.id %}
config:
  file.managed: [{name: {{ at }}.conf}, {contents: new}]
{% for id in ['early', 'check'] %}
{{ id }}:
  cmd.run:
    - name: echo {{ grains.id }} {{ id }} >>/tmp/runs; [ {{ id }} = early ] || CHECK
    - onchanges: [config]
{% endfor %}
{% for kind in ['onchanges_any', 'watch', 'watch_any', 'listen'] %}
{{ kind }}:
  cmd.{{ 'run' if kind == 'onchanges_any' else 'wait' }}:
    - name: test -e /tmp/mended && echo {{ grains.id }} {{ kind }} >>/tmp/runs
    - {{ kind }}: [config]
{% endfor %}
after:
  cmd.run:
    - name: echo {{ grains.id }} after >>/tmp/runs
    - onchanges: [early]
    - require: [check]
";

#[test]
fn a_retry_owes_the_reactions_that_have_not_succeeded_and_starts_with_the_failed() {
    let host = Host::busybox();
    let mut site = site_of(&host, &["off", "a", "b"]);
    site.add_entry("off", json!({"host": "127.0.0.1", "port": 1}));
    site.write("salt/app.sls", RELEASE.replace("CHECK", "false"));
    let runs = || host.sh("cat /tmp/runs; : >/tmp/runs").replace('\n', ", ");
    let job = [
        "--jid=1",
        "-b1",
        "--max-failures=2",
        "--retries=0",
        "*",
        "state.apply",
        "app",
    ];
    site.rsalt(&job).exits(20);
    assert_eq!(runs(), "a early, a check, ");
    site.add("off", &host, json!({}));

    let again = run_all(&site, &["--retry-failed=1", "--failhard"]);
    let outcomes = ["a", "off", "b"].map(|id| again[id].outcome());
    assert_eq!(
        outcomes,
        [
            "failed",
            "not-connected/untouched",
            "not-connected/untouched"
        ]
    );
    assert_eq!(runs(), "a check, ");

    // Mending the command changes the state's name.
    site.write("salt/app.sls", RELEASE.replace("CHECK", "true"));
    host.sh("touch /tmp/mended");
    run(&site, &["--retry-failed=1", "--outcomes=failed"]).ok();
    assert_eq!(
        runs(),
        "a check, a onchanges_any, a watch, a watch_any, a after, a listen, "
    );
    run(&site, &["--retry-failed=1", "--outcomes=ok"]).ok();
    run(&site, &["a", "state.apply", "app"]).ok();
    assert_eq!(runs(), "");
}

#[test]
fn a_reaction_is_still_owed_after_a_kill_in_the_middle_of_its_trigger() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let states = json!({
        "install": {"cmd.run": [
            {"name": format!("touch /tmp/installed; exec kill -9 {RUNTIMES}")},
            {"creates": "/tmp/installed"},
        ]},
        "react": {"cmd.run": [{"name": UNTIL_MENDED}, {"onchanges": ["install"]}]},
    });
    site.write("salt/app.sls", states.to_string());
    run(&site, &["--jid=1", "*", "state.apply", "app"]).is("no-return/killed", "killed");
    run(&site, &["--retry-failed=1"]).is("failed", "react");
    host.sh("touch /tmp/mended");
    run(&site, &["--retry-failed=1"]).ok();
    run(&site, &["--retry-failed=1", "--outcomes=ok"]).ok();
    assert_eq!(host.read("/tmp/runs"), "run\nrun\n");
}
