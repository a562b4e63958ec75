//! What steps do beyond Salt's answers: rollouts, results, wraps, secrets and refusals.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rsalt_ssh::{Event, Job};
use rsalt_testkit::{Host, Kind};
use serde_json::json;

use super::{Steps, command, hosts, log, orchestrate, run, site_of};

#[test]
fn a_slip_in_any_step_stops_the_run_before_its_first() {
    let ([host], site) = hosts(["web1"]);
    for (step, complaint) in [
        (
            "salt.state: [tgt: '*', sls: a, bacth: 1]",
            "takes no `bacth`. Did you mean `batch`?",
        ),
        ("salt.state: [tgt: '*', sls: a, batch: many]", "`batch`"),
        (
            "salt.state: [tgt: '*', sls: a, ret_config: b]",
            "`ret_config` is not supported",
        ),
        ("salt.state: [sls: a]", "give `tgt`"),
        (
            "salt.function: [name: cmd.run, tgt: '*', rollback: True]",
            "only a state run keeps a journal",
        ),
        (
            "salt.function: [name: cmd.run, tgt: '*', test: True]",
            "has no dry run",
        ),
        (
            "salt.state: [tgt: '*', sls: a, after_each: [salt.function: [name: a.b]]]",
            "in `after_each`, give `tgt`",
        ),
        (
            "salt.state: [tgt: '__slot__:salt:orchestrate.hosts(frist)', sls: a]",
            "Did you mean `first`?",
        ),
        (
            "salt.runner: [name: manage.upp]",
            "Did you mean 'manage.up'?",
        ),
        (
            "salt.wheel: [name: key.accept]",
            "salt.wheel is not available",
        ),
    ] {
        let first =
            "first: {salt.function: [name: cmd.run, tgt: web1, arg: ['echo ran >>/tmp/log']]}";
        site.write("salt/orch.sls", format!("{first}\nsecond: {{{step}}}\n"));
        let ran = run(&site, &["state.orch", "orch"]).exits(1);
        assert!(ran.stdout.contains(complaint), "{}", ran.stdout);
        assert!(ran.stderr.contains("salt://orch.sls:2:"), "{}", ran.stderr);
    }
    assert_eq!(host.connections(), 0);
    site.write("salt/orch.sls", "a: {salt.state: [tgt: 'wbe*', sls: a]}");
    let kept = run(&site, &["state.orch", "orch", "exclude=a"]).exits(1);
    assert!(
        kept.stdout.contains("exclude='[{id: a}]'"),
        "{}",
        kept.stdout
    );
    let none = run(&site, &["state.orch", "orch"]).exits(1).stderr;
    assert!(none.contains("no host matches `wbe*`"), "{none}");
    let typed = site
        .rsalt(&["web1", "runner.state.orchestrate", "orch"])
        .exits(1);
    assert!(typed.stderr.contains("takes no target"), "{}", typed.stderr);
    let slip = run(&site, &["state.orch", "orch", "Test=True"]).exits(1);
    assert!(
        slip.stderr.contains("Did you mean `test`?"),
        "{}",
        slip.stderr
    );
}

#[test]
fn a_step_is_a_rollout_and_later_ones_use_its_hosts_and_results() {
    // Under Dropbear, a held connection is often lost after a function that only reads.
    let all = ["web1", "web2", "web3"].map(|name| Host::builder(Kind::Debian).name(name).start());
    let site = site_of(&all);
    all[1].write("/tmp/broken", "");
    let ran = orchestrate(&site, "
check:
  salt.function: [name: cmd.run_all, tgt: 'web*', arg: ['hostname; test ! -e /tmp/broken'], allow_fail: 1]
good:
  salt.function:
    - name: test.echo
    - tgt: __slot__:salt:orchestrate.hosts(check, ok)
    - arg: ['__slot__:salt:orchestrate.result(check, web3).stdout ~ \" said\"']
bad: {salt.function: [name: test.ping, tgt: '__slot__:salt:orchestrate.hosts(check, failed)']}
none: {salt.function: [name: test.ping, tgt: '__slot__:salt:orchestrate.hosts(good, failed)']}
some: {salt.function: [name: test.ping, tgt: '*', subset: 2]}
stops: {salt.function: [name: cmd.run, tgt: '*', arg: ['test ! -e /tmp/broken'], batch: 1, max_failures: 1]}
lacking: {salt.function: [name: test.echo, tgt: web1, arg: ['__slot__:salt:orchestrate.result(check, web1).nope']]}
up: {salt.runner: [name: manage.up, tgt: '{{ salt.saltutil.runner(\"manage.up\")[0] }}']}
", &[]).exits(1);
    let steps = Steps::of(&ran);
    assert_eq!(
        *steps.answers("good"),
        json!({"web1": "web3 said", "web3": "web3 said"})
    );
    assert_eq!(*steps.answers("bad"), json!({"web2": true}));
    assert_eq!(steps.comment("none"), "The list of hosts is empty.");
    assert_eq!(steps.answers("some").as_object().unwrap().len(), 2);
    assert_eq!(
        steps.comment("stops"),
        "Running function cmd.run failed on minions: web2 Function cmd.run ran on web1, web2.\nStopped before the turn of web3."
    );
    assert!(steps.comment("lacking").contains("does not have"));
    assert_eq!(steps.0["up"]["changes"], json!({"return": ["web1"]}));
    // Each took part in five jobs or more. On a busy machine, one may find the connection in use.
    assert!(all.iter().all(|it| it.connections() <= 2));

    let listed = run(&site, &["jobs.steps", "last"]).ok().json();
    let states = listed["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["state"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(states).join(" "),
        "ok ok ok ok ok failed failed ok"
    );
    let child = listed["steps"][0]["children"][0]["jid"].as_str().unwrap();
    assert_eq!(
        run(&site, &["jobs.report", child]).json()["Parent"],
        "first"
    );
}

#[test]
fn a_host_that_is_down_fails_its_step_unless_it_is_not_expected() {
    let ([_up, down], site) = hosts(["web1", "web2"]);
    down.set_link(false);
    let sls = "
strict: {salt.function: [name: test.ping, tgt: '*', timeout: 5]}
lenient: {salt.function: [name: test.ping, tgt: '*', expect_minions: False]}
";
    let steps = Steps::of(&orchestrate(&site, sls, &[]).exits(1));
    assert_eq!(steps.0["strict"]["result"], false);
    assert_eq!(steps.0["lenient"]["result"], true);
    assert!(
        steps
            .comment("lenient")
            .ends_with("Not reached, and left out: web2.")
    );
}

#[test]
fn parallel_steps_and_runners_overlap_and_an_event_is_heard() {
    let ([_host], site) = hosts(["web1"]);
    let meets = |own: &str, other: &str| {
        let line = format!(
            "touch /tmp/{own}; for i in $(seq 600); do test -e /tmp/{other} && exit; sleep 0.1; done; false"
        );
        format!("salt.function: [name: cmd.run, tgt: web1, arg: ['{line}'], parallel: True]")
    };
    site.write("salt/c.sls", format!("c: {{{}}}", meets("c", "d")));
    site.write("salt/d.sls", format!("d: {{{}}}", meets("d", "c")));
    let sls = format!("
heard: {{salt.wait_for_event: [name: salt/job/*/ret/*, id_list: [web1], timeout: 60, parallel: True]}}
a: {{{}}}
b: {{{}}}
both:
  salt.parallel_runners:
    - runners:
        one: [name: state.orchestrate, kwarg: {{mods: c}}]
        two: [name: state.orchestrate, kwarg: {{mods: d}}]
    - require: [a, b]
", meets("a", "b"), meets("b", "a"));
    let steps = Steps::of(&orchestrate(&site, &sls, &[]).ok());
    assert_eq!(
        steps.0["heard"]["changes"],
        json!({"minions_seen": ["web1"]})
    );
    assert_eq!(
        steps.comment("both"),
        "All runner functions executed successfully."
    );

    site.write(
        "salt/loop.sls",
        "a: {salt.runner: [name: state.orch, mods: loop]}",
    );
    assert!(
        run(&site, &["state.orch", "loop"])
            .exits(1)
            .stdout
            .contains("nested more than 8 deep")
    );
}

#[test]
fn a_host_has_started_once_it_has_booted_and_templates_read_the_mine() {
    let ([host], site) = hosts(["web1"]);
    site.append(
        "master",
        "mine_functions: {role: [{mine_function: test.echo}, shop]}\n",
    );
    let sls = "{{ salt.saltutil.runner('mine.get', tgt='*', fun='role').web1 }}:
  salt.wait_for_event: [name: salt/minion/*/start, id_list: [web1], timeout: 0]
renew: {salt.function: [name: mine.update, tgt: '*']}
pause: {salt.runner: [name: test.sleep, s_time: 0.01]}
sync: {salt.runner: [name: saltutil.sync_modules]}";
    let boot = |seconds| {
        host.sh(&format!(
            "echo {seconds}.0 0 >/tmp/up; mount --bind /tmp/up /proc/uptime"
        ))
    };
    boot(9999);
    let steps = Steps::of(&orchestrate(&site, sls, &[]).exits(1));
    assert_eq!(steps.comment("shop"), "Timeout value reached.");
    assert_eq!(steps.answers("renew")["web1"], true);
    boot(0);
    run(&site, &["--retry-failed", "first"]).ok();
}

#[test]
fn a_step_rolls_its_hosts_back_and_history_has_it_under_the_note() {
    let ([web1, web2, web3], site) = hosts(["web1", "web2", "web3"]);
    site.write("salt/app.sls", "/tmp/app: {file.managed: [contents: new]}");
    web2.write("/tmp/sick", "");
    let sls = "deploy:
  salt.state: [tgt: '*', sls: app, stages: 1, rollback_all: True, health: 'test ! -e /tmp/sick -o ! -e /tmp/app', health_timeout: 1]";
    let steps = Steps::of(&orchestrate(&site, sls, &["--note=CHG-1"]).exits(1));
    assert_eq!(
        steps.comment("deploy"),
        "Run failed on minions: web1, web2\nStopped before the turn of web3."
    );
    let have_app = || [&web1, &web2, &web3].map(|it| it.path("/tmp/app").exists());
    assert_eq!(have_app(), [false; 3]);

    web2.sh("rm /tmp/sick");
    run(&site, &["--retry-failed", "first"]).ok();
    assert_eq!(have_app(), [true; 3]);
    assert!(
        run(&site, &["jobs.changes", "web3"])
            .ok()
            .stdout
            .contains("CHG-1")
    );
    run(&site, &["--undo", "first"]).ok();
    assert_eq!(have_app(), [false; 3]);
}

#[test]
fn a_state_on_the_controller_builds_what_the_next_step_deploys() {
    let ([host], site) = hosts(["web1"]);
    site.write(
        "salt/app.sls",
        "/tmp/app: {file.managed: [source: salt://built]}",
    );
    let folder = site.folder().display();
    let sls = format!(
        "
build: {{file.managed: [name: {folder}/salt/built, contents_pillar: version]}}
deploy: {{salt.state: [tgt: web1, sls: app, require: [build]]}}
tell: {{cmd.wait: [name: 'echo told >>{folder}/told', watch: [deploy]]}}
"
    );
    orchestrate(&site, &sls, &["pillar={version: seven}"]).ok();
    assert_eq!(host.read("/tmp/app"), "seven\n");
    run(&site, &["state.orch", "orch", "pillar={version: seven}"]).ok();
    assert_eq!(
        std::fs::read_to_string(site.path("told")).unwrap(),
        "told\n"
    );
}

#[test]
fn a_secret_reaches_the_next_step_and_neither_the_screen_nor_the_store() {
    let ([host], site) = hosts(["web1"]);
    site.write("pillar/top.sls", "base: {web1: [own], ctl: [master]}")
        .write("pillar/own.sls", "token: host-s3cret-value")
        .write("pillar/master.sls", "password: master-s3cret-value");
    let sls = "
read: {salt.function: [name: config.get, tgt: web1, arg: [token]]}
gate: {salt.function: [name: cmd.run, tgt: web1, arg: ['test -e /tmp/open || echo {{ pillar.password }}']]}
local: {cmd.run: [name: 'echo {{ pillar.password }}']}
use:
  salt.function:
    - name: cmd.run
    - tgt: web1
    - arg: ['echo $T {{ pillar.password }} | tee -a /tmp/log; test -e /tmp/open']
    - kwarg: {env: {T: '__slot__:salt:orchestrate.result(read, web1)'}}
";
    let ran = orchestrate(&site, sls, &[]).exits(1);
    assert_eq!(log(&host), "host-s3cret-value master-s3cret-value");
    let Steps(mut steps) = Steps::of(&ran);
    // Whoever asks for a secret by name may see it.
    steps["read"].take();
    assert!(
        !format!("{steps}{}", ran.stderr).contains("s3cret"),
        "{steps}"
    );
    for file in ["jobs.sqlite", "jobs.sqlite-wal"] {
        let stored = std::fs::read(site.path("cache").join(file)).unwrap_or_default();
        assert!(
            !String::from_utf8_lossy(&stored).contains("s3cret"),
            "{file}"
        );
    }

    host.write("/tmp/open", "");
    let again = Steps::of(&run(&site, &["--retry-failed", "first"]).exits(1));
    assert!(
        again
            .comment("use")
            .contains("only its masked copy is left")
    );
}

#[test]
fn a_cancelled_rolling_step_puts_its_host_back_and_starts_no_other() {
    let ([lb, web1, web2], site) = hosts(["lb", "web1", "web2"]);
    site.write(
        "salt/orch.sls",
        "
roll:
  salt.function:
    - name: cmd.run
    - tgt: web*
    - arg: ['echo began >>/tmp/log; until test -e /tmp/go; do sleep 0.05; done']
    - before_each: [salt.function: [name: cmd.run, tgt: lb, arg: ['echo -__host__ >>/tmp/log']]]
    - after_each: [salt.function: [name: cmd.run, tgt: lb, arg: ['echo +__host__ >>/tmp/log']]]
later: {salt.function: [name: cmd.run, tgt: lb, arg: ['echo later >>/tmp/log']]}
",
    );
    let words = ["state.orch", "orch", "--jid=first", "--out=quiet"];
    let mut job = command(&site, &words)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    web1.wait_until("test -e /tmp/log");
    site.write(
        "salt/other.sls",
        std::fs::read_to_string(site.path("salt/orch.sls"))
            .unwrap()
            .replace(
                "later: {salt.function: [",
                "later: {salt.function: [require: [roll], ",
            ),
    );
    let other = Steps::of(&run(&site, &["state.orch", "other"]).exits(1));
    assert!(
        other
            .comment("roll")
            .contains("is in a rolling step that has web1 too")
    );
    run(&site, &["jobs.cancel", "first"]).ok();
    let mut said = BufReader::new(job.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("has cancelled")));
    web1.write("/tmp/go", "");
    assert_eq!(job.wait().unwrap().code(), Some(1));
    assert_eq!([log(&lb), log(&web2)], ["-web1 +web1", ""]);

    web2.write("/tmp/go", "");
    run(&site, &["--retry-failed", "first"]).ok();
    assert_eq!(
        [log(&lb), log(&web1)],
        ["-web1 +web1 -web2 +web2 later", "began"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_plans_and_applies_an_orchestration() {
    let ([host], site) = hosts(["web1"]);
    site.write("salt/app.sls", "/tmp/app: {file.managed: [contents: new]}")
        .write(
            "salt/orch.sls",
            "deploy: {salt.state: [tgt: web1, sls: app]}",
        );
    let controller = crate::library::open(&site).await;
    let dry = controller
        .start(Job::orchestrate("orch").plan())
        .await
        .unwrap();
    let plan = controller.plan(&dry.finish().await.jid).await.unwrap();
    assert_eq!(plan.changes[0].step.as_deref(), Some("deploy"));

    let mut run = controller.start(Job::apply_plan(plan.jid)).await.unwrap();
    let mut done = Vec::new();
    while let Some(event) = run.next().await {
        if let Event::StateDone { state, outcome, .. } = event {
            done.push(format!("{} {}", state.id, outcome.as_str()));
        }
    }
    assert_eq!(done, ["deploy changed"]);
    assert_eq!(host.read("/tmp/app"), "new\n");

    let undo = controller.start(Job::undo("*", run.jid())).await.unwrap();
    assert!(undo.finish().await.is_ok());
    assert!(!host.path("/tmp/app").exists());
}
