//! A plan shows a change once, and applies just what it showed.

mod contents;
mod packages;
mod refusals;
mod view;

use std::process::Stdio;

use rsalt_ssh::{Controller, ErrorKind, Job, Outcome};
use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::{Value, json};

use crate::jobs::{ask, runner};
use crate::store::age;

pub const APP: &str = "
app config:
  file.managed:
    - name: /tmp/app.conf
    - source: salt://app.jinja
    - template: jinja

reload:
  cmd.run:
    - name: echo reloaded >>/tmp/reloads
    - onchanges: [app config]
";

/// Hosts `web1`… whose config says port 80, and a tree that says 8080.
pub fn fleet(count: usize) -> (Vec<Host>, Site) {
    let hosts = Vec::from_iter((0..count).map(|_| Host::busybox()));
    let mut site = Site::new(&[]);
    for (number, host) in (1..).zip(&hosts) {
        site.add(&format!("web{number}"), host, json!({}));
        host.write("/tmp/app.conf", format!("name web{number}\nport 80\n"));
    }
    site.pillar("port: 8080\n")
        .write("salt/app.sls", APP)
        .write(
            "salt/app.jinja",
            "name {{ grains.id }}\nport {{ pillar.port }}\n",
        );
    (hosts, site)
}

fn plan(site: &Site, jid: &str, more: &[&str]) -> Ran {
    site.rsalt(&[&["*", "state.apply", "app", "--plan", "--jid", jid], more].concat())
}

fn apply(site: &Site, jid: &str, more: &[&str]) -> Ran {
    site.rsalt(&[&["--apply-plan", jid, "--out=json", "--static"], more].concat())
}

pub fn port(host: &Host) -> String {
    host.sh("sed -n 's/^port //p' /tmp/app.conf")
        .trim()
        .to_owned()
}

/// What a host that was left untouched names.
fn moved(answer: &Value) -> Vec<&str> {
    let lines = answer.as_array().unwrap_or_else(|| panic!("{answer}"));
    let lines = Vec::from_iter(lines.iter().map(|line| line.as_str().unwrap()));
    assert!(lines[0].starts_with("Nothing was changed here"), "{answer}");
    lines[1..lines.len() - 1].to_vec()
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in:\n{text}");
}

#[test]
fn a_plan_is_applied_once_on_its_own_hosts_and_spares_one_that_moved() {
    let (hosts, mut site) = fleet(4);
    hosts[2].sh("sed -i s/80/8080/ /tmp/app.conf");
    site.rsalt(&["web[123]", "state.apply", "app", "--plan", "--jid=p"])
        .ok();
    assert_eq!(port(&hosts[0]), "80");
    hosts[1].sh("sed -i s/80/81/ /tmp/app.conf");
    hosts[2].sh("sed -i s/8080/82/ /tmp/app.conf");
    site.add("web1b", &hosts[3], json!({}));

    let answers = apply(&site, "p", &["--jid=a", "-b1"]).exits(20).json();
    assert_eq!(
        moved(&answers["web2"]),
        ["file.managed app config would make another change than was planned"]
    );
    assert_eq!(
        Vec::from_iter(hosts.iter().map(port)),
        ["8080", "81", "82", "80"]
    );
    assert_eq!(hosts[0].sh("cat /tmp/reloads"), "reloaded\n");
    assert_eq!(ask(&site, &["jobs.plan", "p"])["applied_by"], "a");
    let sql = "SELECT count(*) FROM events WHERE tag LIKE 'salt/job/a/prog/%'";
    let told = crate::store::open(&site).query_row(sql, [], |row| row.get::<_, i64>(0));
    assert_eq!(told.unwrap(), 2, "the check tells of no state");

    assert_says(
        &apply(&site, "p", &[]).exits(1).stderr,
        "was applied by job a",
    );
    // A retry is no way round the plan.
    site.rsalt(&["--retry-failed", "a"]).exits(20);
    assert_eq!(port(&hosts[1]), "81");
    hosts[1].sh("sed -i s/81/80/ /tmp/app.conf");
    site.rsalt(&["--retry-failed", "a"]).ok();
    assert_eq!(port(&hosts[1]), "8080");
}

#[test]
fn of_several_who_apply_a_plan_at_once_one_wins() {
    let (hosts, site) = fleet(1);
    plan(&site, "p", &[]).ok();
    let start = |_| {
        let mut command = site.command();
        command.args(["--apply-plan", "p"]).stdin(Stdio::null());
        let command = command.stdout(Stdio::null()).stderr(Stdio::piped());
        command.spawn().unwrap()
    };
    let racers = Vec::from_iter((0..4).map(start));
    let ends = Vec::from_iter(racers.into_iter().map(|it| it.wait_with_output().unwrap()));
    let losers = Vec::from_iter(ends.iter().filter(|end| !end.status.success()));
    assert_eq!(losers.len(), 3);
    for loser in losers {
        assert_says(
            &String::from_utf8_lossy(&loser.stderr),
            "a plan is used once",
        );
    }
    assert_eq!(hosts[0].sh("cat /tmp/reloads"), "reloaded\n");
}

#[test]
fn a_plan_and_its_use_outlast_other_jobs_for_seven_days() {
    let (_hosts, site) = fleet(1);
    for jid in ["p1", "p2"] {
        plan(&site, jid, &[]).ok();
    }
    apply(&site, "p1", &["--jid=a"]).ok();
    site.rsalt(&["*", "test.ping", "--jid=other"]).ok();
    age(&site, "*", 6);
    site.rsalt(&["*", "test.ping"]).ok();
    runner(&site, &["jobs.report", "other"]).exits(1);
    assert_says(
        &apply(&site, "p1", &[]).exits(1).stderr,
        "was applied by job a",
    );
    runner(&site, &["jobs.plan", "p2"]).ok();

    age(&site, "p2", 1);
    assert_says(&apply(&site, "p2", &[]).exits(1).stderr, "has expired");
    site.rsalt(&["*", "test.ping"]).ok();
    assert_says(
        &runner(&site, &["jobs.plan", "p2"]).exits(1).stderr,
        "no job p2",
    );
}

#[test]
fn a_retry_finishes_a_half_applied_plan_and_adds_nothing_to_it() {
    let (hosts, site) = fleet(1);
    let more = "gate: {cmd.run: [name: test -e /tmp/mended]}\n/tmp/stray: file.absent\n";
    site.append("salt/app.sls", more);
    plan(&site, "p", &[]).ok();
    apply(&site, "p", &["--jid=a"]).exits(20);
    assert_eq!(port(&hosts[0]), "8080");

    hosts[0].sh("touch /tmp/mended /tmp/stray");
    let retry = || site.rsalt(&["--retry-failed", "a", "--out=json"]);
    assert_eq!(
        moved(&retry().exits(20).json()["web1"]),
        ["file.absent /tmp/stray would make a change that is not in the plan"]
    );
    hosts[0].sh("rm /tmp/stray");
    retry().ok();
    assert_eq!(hosts[0].sh("cat /tmp/reloads"), "reloaded\n");
}

#[test]
fn review_applies_only_after_a_yes() {
    let (hosts, site) = fleet(1);
    let review = |reply: &str| {
        let line = format!(
            "{} -c . '*' state.apply app --review",
            program("rsalt-ssh").display()
        );
        let mut terminal = std::process::Command::new("timeout");
        terminal.args(["60", "script", "-eqc", &line, "/dev/null"]);
        terminal
            .current_dir(site.folder())
            .env("HOME", site.folder());
        terminal.env("SHELL", "/bin/sh").env_remove("SSH_AUTH_SOCK");
        Ran::typing(&mut terminal, "1 host? [y/N] ", || format!("{reply}\n"))
    };
    assert_says(&review("").exits(3).stdout, "+port 8080");
    assert_eq!(port(&hosts[0]), "80");
    review("y").ok();
    assert_eq!(port(&hosts[0]), "8080");
}

#[test]
fn the_rollout_flags_of_a_plan_are_kept_for_the_job_that_applies_it() {
    let (hosts, site) = fleet(2);
    site.append("salt/app.sls", "gate: {cmd.run: [name: 'false']}\n");
    plan(&site, "p", &["-b1", "--failhard"]).ok();
    apply(&site, "p", &[]).exits(20);
    assert_eq!(Vec::from_iter(hosts.iter().map(port)), ["8080", "80"]);
}

#[test]
fn a_plans_safeguards_are_kept_and_a_host_that_refuses_it_has_nothing_to_roll_back() {
    let (hosts, site) = fleet(2);
    site.write("salt/app.sls", APP.split("reload:").next().unwrap());
    let health = "--health=! grep -q 8080 /tmp/app.conf";
    plan(&site, "p", &[health, "--health-timeout=1", "--rollback"]).ok();
    hosts[1].sh("sed -i s/80/81/ /tmp/app.conf");
    let answers = apply(&site, "p", &["--jid=a"]).exits(20).json();
    assert_eq!(moved(&answers["web2"]).len(), 1);
    assert_eq!(Vec::from_iter(hosts.iter().map(port)), ["80", "81"]);
    let report = ask(&site, &["jobs.report", "a"]).to_string();
    assert_eq!(report.matches("\"rolled-back\"").count(), 1, "{report}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_makes_reads_and_applies_a_plan() {
    let (hosts, site) = fleet(1);
    let builder = Controller::builder().config_dir(site.folder());
    let builder = builder.setting("ssh_config_file", "/dev/null");
    let controller = builder.open().await.unwrap();
    let job = Job::new("*", "state.apply")
        .arg("app")
        .pillar(json!({"port": 9}));
    let run = controller.start(job.plan()).await.unwrap();
    let jid = run.jid().to_owned();
    run.finish().await;
    let plan = controller.plan(&jid).await.unwrap();
    assert!(plan.is_complete());
    assert_eq!(plan.changes[0].name, "/tmp/app.conf");
    let stored = serde_json::to_string(&plan).unwrap();
    assert_eq!(
        serde_json::from_str::<rsalt_ssh::Plan>(&stored).unwrap(),
        plan
    );

    let refusal = controller.start(Job::apply_plan(&jid)).await.unwrap_err();
    assert_says(&refusal.to_string(), "`pillar` may be secret");
    let job = Job::apply_plan(&jid).pillar(json!({"port": 9})).batch(1);
    let summary = controller.start(job.clone()).await.unwrap().finish().await;
    assert_eq!(summary.hosts["web1"].outcome, Outcome::Ok);
    assert_eq!(port(&hosts[0]), "9");
    for job in [job, Job::new("*", "cmd.run").arg("true").plan()] {
        let refusal = controller.start(job).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::InvalidJob);
    }
}
