//! `--undo` and `--rollback-all`, from the controller's side.

use rsalt_ssh::{ErrorKind, Event, Job, Outcome};
use rsalt_testkit::{Host, Kind, Ran, Site};
use serde_json::json;

use crate::command_line::{on_terminal, run};
use crate::outcome::endings;
use crate::rollout::{outcomes, runner};

const APP: &str = "
/conf: {file.managed: [contents: '{{ pillar.get(\"text\", \"new\") }}']}
check: {test.fail_without_changes: [onlyif: test -e /broken]}
";

/// Each host's `/conf` says `old`, and the state `app` fails on a host that has `/broken`.
pub fn fleet<const N: usize>() -> ([Host; N], Site) {
    let start = |place: usize| {
        let name = format!("web{}", place + 1);
        let host = Host::builder(Kind::BusyBox).name(&name);
        host.setup("echo old >/conf").start()
    };
    let hosts: [Host; N] = std::array::from_fn(start);
    let site = Site::new(&Vec::from_iter(&hosts));
    site.write("salt/app.sls", APP);
    (hosts, site)
}

pub fn confs(hosts: &[Host]) -> String {
    Vec::from_iter(
        hosts
            .iter()
            .map(|host| host.read("/conf").trim().to_owned()),
    )
    .join(" ")
}

fn reached(ran: &Ran) -> String {
    Vec::from_iter(endings(&ran.stdout).into_keys()).join(" ")
}

#[test]
fn a_job_is_undone_where_it_changed_something_and_the_undo_in_turn() {
    let (hosts, site) = fleet::<3>();
    hosts[2].sh("echo new >/conf");
    run(&site, "'*' state.apply app --jid 1 -b 1 --failhard").ok();

    let preview = run(&site, "--undo 1 --preview-target --out json").ok();
    assert_eq!(preview.json(), json!(["web1", "web2"]));
    let dry = run(&site, "--undo last --dry-run").ok();
    assert!(dry.stdout.contains("Result: None"), "{dry}");
    assert_eq!(confs(&hosts), "new new new");

    assert_eq!(
        reached(&run(&site, "--undo 1 -L web2,web3 --out events").ok()),
        "web2"
    );
    assert_eq!(confs(&hosts), "new old new");
    run(&site, "--undo 1 web3").exits(2);
    assert_eq!(
        reached(&run(&site, "--undo 1 --jid 2 --out events").ok()),
        "web1 web2"
    );
    assert_eq!(confs(&hosts), "old old new");
    assert_eq!(
        runner(&site, "jobs.report 2 --out json").ok().json()["UndoOf"],
        "1"
    );

    let unasked = run(&site, "--undo last").exits(64);
    assert!(unasked.stderr.contains("Name it: --undo 2"), "{unasked}");
    for (answer, after) in [("n\n", "old old new"), ("y\n", "new old new")] {
        let screen = on_terminal(&site, "--undo last", "[y/N] ", || answer.to_owned());
        assert!(
            screen.contains("Undo job 2 (state.undo 1, started "),
            "{screen}"
        );
        assert_eq!(confs(&hosts), after, "{screen}");
    }
}

#[test]
fn a_host_that_has_moved_is_left_until_the_undo_is_forced() {
    let (hosts, mut site) = fleet::<4>();
    run(&site, "'*' state.apply app --jid 1").ok();
    hosts[0].sh("echo edited >/conf");
    site.add("web2", &hosts[1], json!({"host": "localhost"}));
    site.add("web3", &hosts[2], json!({"state_dir": "/elsewhere"}));
    let ran = run(&site, "--undo 1 --out events").exits(20);
    let ended = endings(&ran.stdout);
    ended["web1"].is("failed", "/conf");
    ended["web2"].is(
        "not-connected/config",
        "the roster now gives root@localhost",
    );
    ended["web3"].is("not-connected/config", "/elsewhere");
    assert_eq!(confs(&hosts), "edited new new old");

    run(&site, "--undo 1 -i --force-undo -L web1,web2").ok();
    assert_eq!(confs(&hosts), "old old new old");
}

#[test]
fn an_undo_is_dry_where_the_settings_say_so_and_its_preview_is_not_the_last_job() {
    let (hosts, site) = fleet::<1>();
    run(&site, "web1 state.apply app --jid 007").ok();
    for (file, text) in [
        ("master.d/dry.conf", "test: True"),
        ("Saltfile", "salt-ssh: {test: True}"),
    ] {
        site.write(file, text);
        let dry = run(&site, "--undo last").ok();
        assert!(dry.stdout.contains("Result: None"), "{dry}");
        site.write(file, "");
    }
    let asked = run(&site, "--undo last").exits(64);
    assert!(asked.stderr.contains("--undo 007"), "{asked}");
    let dry = run(&site, "web1 state.undo last test=True").ok();
    assert!(dry.stdout.contains("Result: None"), "{dry}");
    assert_eq!(confs(&hosts), "new");
    run(&site, "web1 state.undo 007").ok();
    assert_eq!(confs(&hosts), "old");
}

#[test]
fn retries_are_undone_with_their_job() {
    let (hosts, site) = fleet::<2>();
    hosts[0].sh("touch /broken");
    run(&site, "'*' state.apply app --jid 1 -b 1 --failhard").exits(20);
    hosts[0].sh("rm /broken");
    site.pillar("text: newer");
    run(&site, "--retry-failed 1").ok();
    assert_eq!(confs(&hosts), "newer newer");
    run(&site, "--undo 1").ok();
    assert_eq!(confs(&hosts), "old old");
}

#[test]
fn a_retry_that_follows_a_rollback_or_an_undo_is_undone() {
    let (hosts, site) = fleet::<1>();
    // As text, one jid comes before those of its retries, and one after them.
    for (jid, flag) in [(1, "--rollback"), (3, "--rollback"), (4, "")] {
        hosts[0].sh("touch /broken");
        run(&site, &format!("web1 state.apply app --jid {jid} {flag}")).exits(20);
        run(&site, &format!("--undo {jid}")).ok();
        hosts[0].sh("rm /broken");
        run(&site, &format!("--retry-failed {jid}")).ok();
        assert_eq!(confs(&hosts), "new");
        run(&site, &format!("--undo {jid}")).ok();
        assert_eq!(confs(&hosts), "old");
    }

    hosts[0].sh("touch /broken");
    run(&site, "web1 state.apply app --jid 5").exits(20);
    site.pillar("text: newer");
    run(&site, "--retry-failed 5").exits(20);
    run(&site, "--undo 5").ok();
    assert_eq!(confs(&hosts), "old");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_in_the_last_stage_rolls_all_back() {
    let (hosts, site) = fleet::<1>();
    let controller = crate::library::open(&site).await;
    let job = Job::new("*", "state.apply").arg("app").rollback_all();
    let job = job.health("touch /in; until test -e /go; do sleep 0.05; done");
    let running = controller.start(job).await.unwrap();
    hosts[0].wait_until("test -e /in");
    running.canceller().cancel();
    hosts[0].sh("touch /go");
    let summary = running.finish().await;
    assert_eq!(summary.hosts["web1"].cause.as_deref(), Some("rolled-back"));
    assert_eq!(confs(&hosts), "old");
}

#[test]
fn a_job_is_undone_after_its_controller_died_but_not_while_it_runs() {
    let (hosts, site) = fleet::<2>();
    let wait = "wait: {test.nop: [onlyif: 'touch /in; until test -e /go; do sleep 0.05; done']}";
    site.append("salt/app.sls", wait);
    let args = ["*", "state.apply", "app", "--jid", "1", "-b", "1"];
    let mut controller = crate::outcome::start(&site, &args);
    hosts[0].wait_until("test -e /in");
    let early = run(&site, "--undo 1").exits(1);
    assert!(early.stderr.contains("still being run"), "{early}");
    controller.kill().unwrap();
    controller.wait().unwrap();
    hosts[0].sh("touch /go");

    assert_eq!(reached(&run(&site, "--undo 1 --out events").ok()), "web1");
    assert_eq!(confs(&hosts), "old old");
}

#[test]
fn what_cannot_be_undone_is_said() {
    let (hosts, site) = fleet::<1>();
    for (jid, job, why) in [
        (1, "state.apply app test=True", "it was a dry run"),
        (2, "state.apply app --no-undo", "it ran with --no-undo"),
        (3, "cmd.run true", "only state runs keep a journal"),
        (4, "-r true", "a raw command keeps no journal"),
    ] {
        run(&site, &format!("--jid {jid} web1 {job}")).ok();
        let ran = run(&site, &format!("--undo {jid}")).exits(1);
        assert!(ran.stderr.contains(why), "{ran}");
    }
    let unjournaled = run(&site, "web1 state.undo 2");
    assert_eq!(confs(&hosts), "new", "{unjournaled}");
    assert!(
        run(&site, "--undo 9")
            .exits(1)
            .stderr
            .contains("there is no job 9")
    );

    run(&site, "web1 state.apply app --jid 5").ok();
    assert!(
        run(&site, "--undo 5")
            .ok()
            .stderr
            .contains("no change to undo")
    );
    run(&site, "--undo 5 web1 state.apply").exits(64);
    run(&site, "--undo 5 tset=True").exits(64);

    run(&site, "web1 state.single cmd.run 'touch /made' --jid 6").ok();
    let partly = run(&site, "--undo 6").exits(20);
    assert!(partly.stdout.contains("Not undone"), "{partly}");
}

#[test]
fn only_a_run_that_changed_something_outlasts_its_time_in_the_store() {
    let (hosts, site) = fleet::<1>();
    site.append("master", "keep_jobs_seconds: 0.001\n");
    run(&site, "web1 state.apply app --jid 1").ok();
    run(&site, "web1 state.apply app --jid 2").ok();
    run(&site, "web1 test.ping").ok();
    runner(&site, "jobs.report 2").exits(1);
    run(&site, "--undo 1").ok();
    assert_eq!(confs(&hosts), "old");
    for (days, code) in [(13, 0), (2, 1)] {
        crate::store::age(&site, "1", days);
        run(&site, "web1 test.ping").ok();
        runner(&site, "jobs.report 1").exits(code);
    }
}

#[test]
fn a_rollout_that_stops_is_rolled_back_everywhere() {
    let (hosts, site) = fleet::<5>();
    hosts[1].sh("echo new >/conf");
    hosts[3].sh("touch /broken");
    let ran = run(
        &site,
        "'*' state.apply app -b 1 --rollback-all --jid 1 --out events",
    )
    .exits(20);
    assert_eq!(ran.stdout.matches("/ret/").count(), 5, "{ran}");
    assert_eq!(
        outcomes(&ran),
        "failed/rolled-back ok failed/rolled-back failed/rolled-back not-connected/untouched",
        "{ran}"
    );
    assert_eq!(confs(&hosts), "old new old old old");
    endings(&ran.stdout)["web1"].is("failed/rolled-back", "the rollout stopped at web4");
    let report = runner(&site, "jobs.report last --out json").ok().json();
    assert_eq!(report["jid"], "1", "the rollback is nobody's last job");
    let stored = &report["Hosts"]["failed"]["web1"];
    assert_eq!(
        (&stored["cause"], &stored["attempts"]),
        (&json!("rolled-back"), &json!(2)),
        "one login for the run and one to confirm it, each counted once"
    );

    let again = run(&site, "--retry-failed 1 --out events").exits(20);
    assert_eq!(
        outcomes(&again),
        "not-connected/untouched not-connected/untouched failed/rolled-back not-connected/untouched",
        "the host that failed is tried first"
    );
    run(&site, "--retry-failed 1").exits(20);
    assert_eq!(
        runner(&site, "jobs.report last --out json").ok().json()["Hosts"]["failed"]["web4"]["cause"],
        "rolled-back"
    );
    hosts[3].sh("rm /broken");
    run(&site, "--retry-failed 1").ok();
    assert_eq!(confs(&hosts), "new new new new new");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rollback_of_all_tells_of_the_hosts_that_it_did_not_restore() {
    let (hosts, site) = fleet::<4>();
    let controller = crate::library::open(&site).await;
    let (reached_pause, mut paused) = tokio::sync::mpsc::channel(1);
    let job = Job::new("*", "state.apply")
        .arg("app")
        .stages("3")
        .rollback_all();
    let job = job
        .health("test ! -e /sick")
        .health_timeout(std::time::Duration::ZERO);
    let job = job.pause(move |_| {
        let (answer, answered) = tokio::sync::oneshot::channel::<bool>();
        reached_pause.try_send(answer).unwrap();
        async { answered.await.unwrap() }
    });
    let running = tokio::spawn(controller.start(job).await.unwrap().finish());
    let answer = paused.recv().await.unwrap();
    hosts[1].sh("echo edited >/conf");
    hosts[2].sh("touch /sick");
    answer.send(false).unwrap();
    let summary = running.await.unwrap();
    assert_eq!(
        Vec::from_iter(summary.hosts.values().filter_map(|it| it.cause.as_deref())),
        [
            "rolled-back",
            "rolled-back-partly",
            "rollback-failed",
            "untouched"
        ]
    );
    assert_eq!(confs(&hosts), "old edited old old");
}

#[test]
fn a_pause_is_asked_while_answers_are_held_and_a_failed_rollback_has_the_last_word() {
    let (hosts, site) = fleet::<2>();
    let line = "'*' state.apply app -b 1 --pause --rollback-all --no-color";
    let screen = on_terminal(&site, line, "[y/N] ", || {
        hosts[0].set_link(false);
        "n\n".to_owned()
    });
    let (_, last_words) = screen.rsplit_once("  jid: ").unwrap();
    assert!(
        last_words.contains("ROLLBACK FAILED on 1 host: web1"),
        "{screen}"
    );
    assert_eq!(confs(&hosts), "new old");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_undoes_a_job() {
    let (hosts, site) = fleet::<2>();
    let controller = crate::library::open(&site).await;
    let applied = controller
        .start(Job::new("*", "state.apply").arg("app"))
        .await;
    let jid = applied.unwrap().finish().await.jid;
    hosts[1].sh("echo edited >/conf");

    let mut undo = controller
        .start(Job::undo("*", "last").batch(1))
        .await
        .unwrap();
    let mut ended = Vec::new();
    while let Some(event) = undo.next().await {
        if let Event::HostDone { summary, .. } = event {
            ended.push(summary.outcome);
        }
    }
    assert_eq!(ended, [Outcome::Ok, Outcome::Failed]);
    let forced = controller.start(Job::undo("web2", &jid).force_undo()).await;
    assert!(forced.unwrap().finish().await.is_ok());
    assert_eq!(confs(&hosts), "old old");
    let nowhere = controller.start(Job::undo("db*", &jid)).await;
    assert_eq!(nowhere.unwrap_err().kind(), ErrorKind::NoHosts);
}
