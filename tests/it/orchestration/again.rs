//! Going back to an orchestration: `--retry-failed`, `--apply-plan` and `--undo`.

use std::process::{Command, Stdio};

use rsalt_testkit::Ran;
use serde_json::json;

use super::{Steps, command, hosts, log, orchestrate, run};

fn logs(id: &str, target: &str, then: &str, more: &str) -> String {
    format!(
        "{id}: {{salt.function: [name: cmd.run, tgt: '{target}', arg: ['echo {id} >>/tmp/log; {then}'], {more}]}}\n"
    )
}

#[test]
fn a_retry_repeats_no_step_or_host_that_succeeded_and_a_handler_answers_each_failure() {
    let ([web1, web2], site) = hosts(["web1", "web2"]);
    web2.write("/tmp/broken", "");
    let sls = [
        logs("migrate", "web1", "true", ""),
        logs(
            "deploy",
            "web*",
            "test ! -e /tmp/broken",
            "require: [migrate]",
        ),
        logs("alarm", "web1", "true", "onfail: [deploy]"),
        logs(
            "tell",
            "web1",
            "true",
            "onchanges: [migrate], require: [deploy]",
        ),
    ];
    let ran = orchestrate(&site, &sls.concat(), &[]).exits(1);
    assert!(
        ran.stderr.contains("rsalt-run --retry-failed first"),
        "{}",
        ran.stderr
    );
    site.rsalt(&["--retry-failed", "first"]).exits(20);
    web2.sh("rm /tmp/broken");
    let steps = Steps::of(&run(&site, &["--retry-failed", "first"]).ok());
    assert!(
        steps
            .comment("deploy")
            .ends_with("Done in an earlier try: web1.")
    );
    run(&site, &["--retry-failed", "first"]).ok();
    assert_eq!(log(&web1), "migrate deploy alarm alarm tell");
    assert_eq!(log(&web2), "deploy deploy deploy");
}

#[test]
fn after_a_killed_controller_what_was_at_work_is_collected_and_not_repeated() {
    let ([web1, web2], site) = hosts(["web1", "web2"]);
    let waits = |flag: &str| format!("until test -e {flag}; do sleep 0.05; done");
    let folder = site.folder().display().to_string();
    let build = format!(
        "echo build >>{folder}/built; {}",
        waits(&format!("{folder}/go"))
    );
    let sls = [
        logs("one", "web*", "true", ""),
        format!("build: {{cmd.run: [name: '{build}', timeout: 120, parallel: True]}}\n"),
        logs("two", "web*", &waits("/tmp/go"), "batch: 1"),
        logs("three", "web*", "true", "require: [two, build]"),
    ];
    site.write("salt/orch.sls", sls.concat());
    let mut job = command(&site, &["state.orch", "orch", "--jid=first"]);
    let mut job = job.stdout(Stdio::null()).spawn().unwrap();
    web1.wait_until("grep -q two /tmp/log");
    while !site.path("built").exists() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    run(&site, &["--retry-failed", "first"]).exits(1);
    job.kill().unwrap();
    job.wait().unwrap();
    assert_eq!(
        run(&site, &["jobs.steps", "first"]).json()["steps"][2]["state"],
        "unknown"
    );

    site.write("go", "");
    web1.write("/tmp/go", "");
    web2.write("/tmp/go", "");
    run(&site, &["--retry-failed", "first"]).ok();
    assert_eq!([log(&web1), log(&web2)], ["one two three"; 2]);
    assert_eq!(
        std::fs::read_to_string(site.path("built")).unwrap(),
        "build\n"
    );
}

#[test]
fn collecting_an_orchestration_collects_its_steps() {
    let ([host], site) = hosts(["web1"]);
    site.write(
        "salt/orch.sls",
        logs(
            "slow",
            "web1",
            "until test -e /tmp/go; do sleep 0.05; done",
            "",
        ),
    );
    let mut job = command(&site, &["state.orch", "orch", "--jid=first"]);
    let mut job = job.stdout(Stdio::null()).spawn().unwrap();
    host.wait_until("test -e /tmp/log");
    Ran::of(Command::new("kill").arg(job.id().to_string())).ok();
    assert_eq!(job.wait().unwrap().code(), Some(130));

    host.write("/tmp/go", "");
    run(&site, &["jobs.collect", "first"]).exits(20);
    let child = &run(&site, &["jobs.steps", "first"]).json()["steps"][0]["children"][0]["jid"];
    let ended = run(&site, &["jobs.exit_success", child.as_str().unwrap()]);
    assert_eq!(ended.json(), json!({"web1": true}));
}

#[test]
fn a_rolling_step_leaves_a_broken_host_out_of_service_until_a_retry_mends_it() {
    let ([lb, web1, web2, web3], site) = hosts(["lb", "web1", "web2", "web3"]);
    site.write(
        "salt/app.sls",
        "'echo app >>/tmp/log; test ! -e /tmp/broken': {cmd.run: [undo: 'echo back >>/tmp/log']}",
    );
    web2.write("/tmp/broken", "");
    lb.write("/tmp/stuck-web2", "");
    let sls = "
roll:
  salt.state:
    - tgt: web*
    - sls: app
    - before_each: [salt.function: [name: cmd.run, tgt: lb, arg: ['echo -__host__ >>/tmp/log']]]
    - after_each:
      - salt.function: [name: cmd.run, tgt: lb, arg: ['test ! -e /tmp/stuck-__host__ && echo +__host__ >>/tmp/log']]
";
    let steps = Steps::of(&orchestrate(&site, sls, &[]).exits(1));
    assert_eq!(
        steps.comment("roll"),
        "Run failed on minions: web2\nStopped before the turn of web3.\n\
         `after_each` did not run for web2, which stays as `before_each` left it."
    );
    assert_eq!(log(&lb), "-web1 +web1 -web2");

    web2.sh("rm /tmp/broken");
    let steps = Steps::of(&run(&site, &["--retry-failed", "first"]).exits(1));
    assert!(steps.comment("roll").contains("web2 was not put back"));
    lb.sh("rm /tmp/stuck-web2");
    run(&site, &["--retry-failed", "first"]).ok();
    assert_eq!(log(&lb), "-web1 +web1 -web2 -web2 +web2 -web3 +web3");
    assert_eq!([&web1, &web2, &web3].map(log), ["app", "app app", "app"]);

    lb.sh("rm /tmp/log");
    run(&site, &["--undo", "first", "test=True"]).ok();
    run(&site, &["--undo", "first"]).ok();
    assert_eq!(log(&lb), "-web3 +web3 -web2 +web2 -web1 +web1");
    assert_eq!(log(&web1), "app back");

    let secret = sls.replace("tgt: lb,", "tgt: lb, kwarg: {env: {PIN: x1}},");
    site.write("salt/orch.sls", secret.replace("web*", "web1"));
    run(&site, &["state.orch", "orch", "--jid=second"]).ok();
    let asked = run(&site, &["--undo", "last"]).exits(64).stderr;
    assert!(asked.contains("on 1 host: web1"), "{asked}");
    let refused = run(&site, &["--undo", "second"]).exits(1).stdout;
    assert!(refused.contains("undone while in service"), "{refused}");
    assert_eq!(log(&web1), "app back app");
    run(&site, &["--undo", "second", "--force-undo"]).ok();
    assert_eq!(log(&web1), "app back app back");
}

#[test]
fn a_plan_holds_the_steps_their_hosts_and_their_changes() {
    let ([web1, web2], site) = hosts(["web1", "web2"]);
    site.write("salt/app.sls", "/tmp/app: {file.managed: [contents: new]}");
    let sls = |word: &str| {
        let deploy = "deploy: {salt.state: [tgt: 'web*', sls: app]}\n".to_owned();
        [
            deploy,
            logs("tell", "web1", word, "require: [deploy]"),
            logs("alarm", "web1", "true", "onfail: [deploy]"),
        ]
        .concat()
    };
    let plan = orchestrate(&site, &sls("true"), &["--plan"]).ok().json();
    let entries = plan["changes"].as_array().unwrap().iter();
    assert_eq!(
        json!(Vec::from_iter(entries.map(|it| [&it["id"], &it["hosts"]]))),
        json!([
            ["/tmp/app", ["web1", "web2"]],
            ["tell", ["web1"]],
            ["alarm", ["web1"]]
        ])
    );
    assert_eq!(log(&web1), "");
    let child = &run(&site, &["jobs.steps", "first"]).json()["steps"][0]["children"][0]["jid"];
    let alone = site
        .rsalt(&["--apply-plan", child.as_str().unwrap()])
        .exits(1);
    assert!(
        alone.stderr.contains("is one step of plan first"),
        "{}",
        alone.stderr
    );

    site.write("salt/orch.sls", sls("echo more"));
    let moved = run(&site, &["--apply-plan", "first"]).exits(1);
    assert!(
        moved
            .stdout
            .contains("The step 'tell' is not as it was planned")
    );
    assert!(!web1.path("/tmp/app").exists());

    run(&site, &["state.orch", "orch", "--plan", "--jid=second"]).ok();
    web2.write("/tmp/app", "by hand");
    let moved = run(&site, &["--apply-plan", "second"]).exits(1).stdout;
    assert!(
        moved.contains("'deploy' cannot go as planned on web2, so no step ran"),
        "{moved}"
    );
    assert!(!web1.path("/tmp/app").exists());
    assert_eq!([web2.read("/tmp/app"), log(&web1)], ["by hand", ""]);
    assert!(
        run(&site, &["--apply-plan", "second"])
            .exits(1)
            .stderr
            .contains("used once")
    );
}

#[test]
fn a_planned_step_takes_its_host_as_the_earlier_steps_left_it() {
    let ([host], site) = hosts(["web1"]);
    host.write("/tmp/running", "");
    let common = "/tmp/common: {file.managed: [contents: both]}";
    site.write(
        "salt/stop.sls",
        format!("/tmp/running: file.absent\n{common}"),
    )
    .write(
        "salt/start.sls",
        format!("/tmp/running: {{file.managed: [replace: False]}}\n{common}"),
    );
    let sls = [
        "stop: {salt.state: [tgt: web1, sls: stop]}\n",
        &logs("migrate", "web1", "test -e /tmp/go", "require: [stop]"),
        "start: {salt.state: [tgt: web1, sls: start, require: [migrate]]}",
    ];
    let pillar = "pillar={a: b}";
    orchestrate(&site, &sls.concat(), &["--plan", pillar]).ok();
    let stopped = run(&site, &["--apply-plan", "first", "--jid=real", pillar]).exits(1);
    assert!(
        stopped.stderr.contains("--retry-failed real pillar="),
        "{}",
        stopped.stderr
    );
    assert!(!host.path("/tmp/running").exists());

    host.write("/tmp/go", "");
    run(&site, &["--retry-failed", "real", pillar]).ok();
    assert!(host.path("/tmp/running").exists());
}

#[test]
fn a_plan_shows_no_secret_of_a_steps_arguments() {
    let ([_host], site) = hosts(["web1"]);
    let sls = "
a: {salt.function: [name: cmd.run, tgt: web1, arg: ['db --password=hunter-one'], kwarg: {env: {A: hunter-two}}]}
b: {salt.function: [name: mysql.user_create, tgt: web1, arg: [ada, localhost, hunter-three]]}
";
    let plan = orchestrate(&site, sls, &["--plan"]).ok().stdout;
    assert!(
        plan.contains("db --password=") && !plan.contains("hunter"),
        "{plan}"
    );
}

#[test]
fn a_host_whose_result_is_lost_runs_again_only_if_asked() {
    let ([host], site) = hosts(["web1"]);
    site.write(
        "salt/orch.sls",
        logs(
            "slow",
            "web1",
            "until test -e /tmp/go; do sleep 0.05; done; touch /tmp/done",
            "",
        ),
    );
    let mut job = command(&site, &["state.orch", "orch", "--jid=first"]);
    let mut job = job.stdout(Stdio::null()).spawn().unwrap();
    host.wait_until("test -e /tmp/log");
    Ran::of(Command::new("kill").arg(job.id().to_string())).ok();
    job.wait().unwrap();
    host.sh("rm -r /var/lib/rsalt/job*; touch /tmp/go");
    host.wait_until("test -e /tmp/done");

    let steps = Steps::of(&run(&site, &["--retry-failed", "first"]).exits(1));
    assert!(
        steps
            .comment("slow")
            .ends_with("The result is not known for web1.")
    );
    assert_eq!(log(&host), "slow");
    run(
        &site,
        &["--retry-failed", "first", "--outcomes", "no-return"],
    )
    .ok();
    assert_eq!(log(&host), "slow slow");
}

#[test]
fn an_undo_goes_from_the_last_step_to_the_first_and_stops_where_one_fails() {
    let ([db, web], site) = hosts(["db", "web"]);
    site.write(
        "salt/set.sls",
        "/tmp/app: {file.managed: [contents_pillar: text]}",
    );
    let note = site.path("note");
    let sls = format!(
        "
note: {{file.managed: [name: {}, contents: released]}}
schema: {{salt.state: [tgt: db, sls: set, pillar: {{text: one}}]}}
code: {{salt.state: [tgt: web, sls: set, pillar: {{text: one}}]}}
more: {{salt.state: [tgt: web, sls: set, pillar: {{text: two}}]}}
{}",
        note.display(),
        logs("fails", "web", "false", "")
    );
    orchestrate(&site, &sls, &[]).exits(1);
    let is_whole =
        || note.exists() && db.path("/tmp/app").exists() && web.path("/tmp/app").exists();
    run(&site, &["--undo", "first", "test=True"]).ok();
    assert!(is_whole());

    web.write("/tmp/app", "by hand");
    run(&site, &["--undo", "first"]).exits(1);
    assert!(is_whole());

    let undone = site.rsalt(&["--undo", "first", "--force-undo"]).ok();
    assert!(
        undone.stderr.contains("The step 'fails' is not undone"),
        "{}",
        undone.stderr
    );
    assert!(!note.exists() && !db.path("/tmp/app").exists() && !web.path("/tmp/app").exists());
    let late = run(&site, &["--retry-failed", "first"]).exits(1);
    assert!(
        late.stderr.contains("has undone this orchestration"),
        "{}",
        late.stderr
    );
}
