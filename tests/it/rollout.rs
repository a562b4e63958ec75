//! Batches, stages, and rollouts that stop.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use rsalt_ssh::{ErrorKind, Job};
use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::json;

use crate::command_line::{on_terminal, run};
use crate::outcome::{endings, run_all};

fn six_entries(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    for number in 1..=6 {
        site.add(&format!("h{number}"), host, json!({}));
    }
    site
}

#[test]
fn no_more_hosts_work_at_once_than_the_batch_allows() {
    let host = Host::busybox();
    let site = six_entries(&host);
    // Each waits for a partner, so a batch that is too small hangs and one too large is counted.
    let script = "mkdir -p /tmp/in; touch /tmp/in/$$; ls /tmp/in | wc -l >>/tmp/counts; turn=$(wc -l </tmp/counts)
                  until [ $(wc -l </tmp/counts) -ge $((turn + turn % 2)) ]; do sleep 0.02; done; rm /tmp/in/$$";
    for limit in [["-b", "2"], ["-b", "34%"], ["--max-procs", "2"]] {
        host.sh("rm -f /tmp/counts");
        let all = run_all(&site, &[limit[0], limit[1], "*", "-r", script]);
        assert!(all.values().all(|ended| ended.outcome() == "ok"), "{all:?}");
        assert_eq!(host.sh("sort -n /tmp/counts | tail -n 1"), "2\n");
    }
}

#[test]
fn a_rollout_stops_at_its_threshold_and_lists_the_untouched() {
    let host = Host::busybox();
    let site = six_entries(&host);
    let cases: [(&[&str], usize); 3] = [
        (&["--failhard"], 1),
        (&["--max-failures", "2"], 2),
        (&["--max-failures", "50%"], 3),
    ];
    for (flags, tried) in cases {
        host.sh("rm -f /tmp/runs");
        let args = [flags, &["-b", "1", "*", "-r", "echo >>/tmp/runs; false"]].concat();
        let outcomes = Vec::from_iter(run_all(&site, &args).values().map(|ended| ended.outcome()));
        assert_eq!(outcomes[..tried], vec!["failed"; tried]);
        assert_eq!(
            outcomes[tried..],
            vec!["not-connected/untouched"; 6 - tried]
        );
        assert_eq!(host.read("/tmp/runs").len(), tried);
    }
}

pub fn outcomes(ran: &Ran) -> String {
    Vec::from_iter(endings(&ran.stdout).values().map(|it| it.outcome())).join(" ")
}

pub fn runner(site: &Site, line: &str) -> Ran {
    Ran::of(site.command_for(program("rsalt-run")).args(line.split(' ')))
}

#[test]
fn each_stage_ends_before_the_next_starts() {
    let host = Host::busybox();
    let site = six_entries(&host);
    // Each waits until its whole stage is in, and the last of a stage lingers.
    let script = "echo in >>/log; until grep -c in /log | grep -qx '[136]'; do sleep 0.02; done
                  sleep 0.1; echo out >>/log";
    site.rsalt(&["-b", "1,34%,100%", "*", "-r", script]).ok();
    assert_eq!(
        host.read("/log").replace('\n', " "),
        "in out in in out out in in in out out out "
    );
}

#[test]
fn a_stage_with_no_success_is_the_last_and_the_rest_are_shown_as_untouched() {
    let host = Host::busybox();
    let site = six_entries(&host);
    let ran = run(&site, "-b 1,100% --summary --jid 7 '*' -r false").exits(20);
    let summary =
        " s: 1 failed, 5 untouched\n  failed: h1\n  untouched: h2, h3, h4, h5, h6\n  jid: 7\n";
    assert!(ran.stderr.contains(summary), "{ran}");
    assert!(ran.stderr.contains("No host of stage 1 ended ok"), "{ran}");

    let report = runner(&site, "jobs.report last").ok().stdout;
    assert!(report.contains("\nuntouched (5)\n  h2\n"), "{report}");
    assert!(!report.contains("not-connected"), "{report}");
    let data = runner(&site, "jobs.report last --out json").ok().json();
    assert_eq!(data["Hosts"]["not-connected"]["h2"]["cause"], "untouched");

    let ran = run(
        &site,
        "--retry-failed last --max-failures 100% --out events",
    );
    assert_eq!(outcomes(&ran), ["failed"; 6].join(" "));
}

#[test]
fn a_pause_asks_after_the_answers_of_each_stage() {
    let host = Host::busybox();
    let site = six_entries(&host);
    let line = "-b 1,2 --pause --no-color '*' -r 'echo >>/ran; echo answer'";
    let refused = run(&site, line).exits(64);
    assert!(refused.stderr.contains("no terminal"), "{refused}");

    let mut answers = ["y\n", "n\n"].into_iter();
    let screen = on_terminal(&site, line, "[y/N] ", || answers.next().unwrap().to_owned());
    let parts = Vec::from_iter(screen.split("[y/N] "));
    let question = "So far 1 ok, 0 not. Go on with stage 2 of 4, on 2 hosts: h2, h3? ";
    assert!(parts[0].ends_with(question), "{screen}");
    let shown = Vec::from_iter(parts.iter().map(|part| part.matches("answer").count()));
    assert_eq!(shown, [1, 2, 0], "{screen}");
    assert!(screen.contains("3 ok, 3 untouched"), "{screen}");
    assert!(!screen.contains("h4:"), "{screen}");
    assert_eq!(host.read("/ran").len(), 3);
}

#[test]
fn a_deadline_withdraws_the_question_of_a_pause() {
    let host = Host::busybox();
    let line = "-b 1 --pause --deadline 2 --no-color '*' -r true";
    let screen = on_terminal(&six_entries(&host), line, "[y/N] ", String::new);
    assert!(screen.contains("Stopped before the turn of"), "{screen}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_is_asked_between_stages() {
    let host = Host::busybox();
    let site = six_entries(&host);
    let controller = crate::library::open(&site).await;
    let asked = Arc::new(Mutex::new(Vec::new()));
    let notes = Arc::clone(&asked);
    let job = Job::shell("*", "true").stages("1,50%").pause(move |stage| {
        let note = (stage.number, stage.total, stage.ok, stage.hosts.join(","));
        notes.lock().unwrap().push(note);
        async move { stage.number == 2 }
    });
    let summary = controller.start(job).await.unwrap().finish().await;
    assert_eq!(
        *asked.lock().unwrap(),
        [
            (2, 3, 1, "h2,h3,h4".to_owned()),
            (3, 3, 4, "h5,h6".to_owned())
        ]
    );
    let untouched = summary.hosts.iter().filter(|(_, it)| it.is_untouched());
    assert_eq!(Vec::from_iter(untouched.map(|it| it.0)), ["h5", "h6"]);

    let subset = controller.start(Job::shell("*", "true").subset(2)).await;
    assert_eq!(subset.unwrap().finish().await.hosts.len(), 2);
    for slip in [
        Job::shell("*", "true").stages("1,,2"),
        Job::shell("*", "true").health("true"),
        Job::new("*", "state.apply").rollback().no_undo(),
    ] {
        let refusal = controller.start(slip).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::InvalidJob);
    }
}

#[test]
fn a_list_gives_the_order_and_a_subset_varies() {
    let host = Host::busybox();
    let site = six_entries(&host);
    let ran = run(&site, "-L h4,h1,h6,h2 -b 1 --out txt test.ping").ok();
    assert_eq!(ran.stdout, "h4: True\nh1: True\nh6: True\nh2: True\n");

    let mut seen = HashSet::new();
    for _ in 0..12 {
        let picked = run_all(&site, &["--subset", "2", "*", "-r", "true"]);
        assert_eq!(picked.len(), 2);
        seen.extend(picked.into_keys());
    }
    assert!(seen.len() > 2, "{seen:?}");
    assert_eq!(
        run_all(&site, &["--subset", "9", "*", "-r", "true"]).len(),
        6
    );
}

#[test]
fn a_deadline_starts_no_more_hosts_and_leaves_the_work_to_be_collected() {
    let host = Host::busybox();
    let site = six_entries(&host);
    run(&site, "h1 test.ping").ok();
    let line =
        "-L h1,h2 -b 1 --jid 7 --out events cmd.run 'until test -e /go; do sleep 0.05; done'";
    // On a loaded machine the login may take longer than a short deadline.
    let attempt = |seconds: u32| {
        let line = line.replace(
            "--jid 7",
            &format!("--jid 7{seconds} --deadline {seconds}s"),
        );
        let ran = run(&site, &line).exits(20);
        (outcomes(&ran) == "no-return/abandoned not-connected/untouched").then_some((seconds, ran))
    };
    let (seconds, ran) = [1, 4, 16].into_iter().find_map(attempt).unwrap();
    let advice = format!("rsalt-run jobs.collect 7{seconds}");
    assert!(ran.stderr.contains(&advice), "{ran}");
    assert!(ran.stderr.contains("The deadline has passed"), "{ran}");
    host.sh("touch /go");
    let collected = runner(&site, "jobs.collect last --out events");
    assert_eq!(outcomes(&collected), "ok");
}

#[test]
fn flags_that_do_not_fit_the_job_are_refused() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.write("salt/app.sls", "/made: file.touch");
    for (line, complaint) in [
        (
            "--rollback --no-undo state.apply app",
            "--no-undo: it keeps no journal",
        ),
        (
            "--rollback -r 'touch /made'",
            "--rollback: only a state run",
        ),
        (
            "--rollback-all cmd.run 'touch /made'",
            "--rollback-all: only a state run",
        ),
        (
            "--health true -r 'touch /made'",
            "--health: a raw command has no",
        ),
        (
            "--health true test.ping",
            "--health: this function changes nothing",
        ),
        ("--health '' state.apply app", "--health: give a command"),
        (
            "--health --rollback state.apply app",
            "--health: give a command",
        ),
        ("--health-timeout 5 state.apply app", "no health command"),
        (
            "--confirm-timeout 5 state.apply app",
            "only under a rollback",
        ),
        (
            "--rollback --confirm-timeout 0 state.apply app",
            "every host would roll back",
        ),
        (
            "--deadline soon state.apply app",
            "--deadline must be a time",
        ),
        ("--pause state.apply app", "--pause: it asks between stages"),
        (
            "--pause -b 1 --async state.apply app",
            "--async has no terminal",
        ),
        ("-b 1,,2 state.apply app", "is not a number of hosts"),
        ("--subset 0 state.apply app", "is not a number of hosts"),
        ("--force-undo state.apply app", "goes with --undo"),
        ("--dry-run -r 'touch /made'", "a raw command has no dry run"),
        ("--dry-run cmd.run 'touch /made'", "cmd.run has no dry run"),
        (
            "--dry-run state.apply app test=False",
            "cannot go with test=False",
        ),
    ] {
        let ran = run(&site, &format!("box1 {line}")).exits(64);
        assert!(ran.stderr.contains(complaint), "{line}: {ran}");
    }
    let dry = run(
        &site,
        "box1 state.apply app --dry-run -b 1 --pause --rollback --health false",
    )
    .ok();
    assert!(dry.stdout.contains("Result: None"), "{dry}");
    host.sh("test ! -e /made");

    site.append("master", "ssh_rollback: True\nssh_health: 'false'\n");
    run(&site, "box1 test.ping").ok();
    run(&site, "box1 -r true").ok();
}

#[test]
fn a_secret_in_a_health_command_is_not_stored_and_is_given_again() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.write("salt/app.sls", "a: test.fail_without_changes");
    let health = "--health 'true --password=hunter2hunter2'";
    run(&site, &format!("box1 state.apply app --jid 7 {health}")).exits(20);
    let mut search = std::process::Command::new("grep");
    Ran::of(search.args(["-r", "hunter2"]).arg(site.folder())).exits(1);

    site.write("salt/app.sls", "a: test.nop");
    let refused = run(&site, "--retry-failed 7").exits(1);
    assert!(
        refused.stderr.contains("Give it again: true --password="),
        "{refused}"
    );
    run(&site, &format!("--retry-failed 7 {health}")).ok();
}
