//! An orchestration that workers conduct: it outlives its submitter and its leads.

use std::fs;
use std::process::{Child, Stdio};

use rsalt_testkit::{Postgres, program};

use super::fixtures::{Cluster, Worker, until, until_sql};
use crate::rollout::runner;

/// Notes its word, and waits while there is a gate of that name.
const STEP: &str = "echo $1 >>/tmp/runs; while [ -e /tmp/gate-$1 ]; do sleep 0.05; done; \
                    [ ! -e /tmp/fail-$1 ] && echo $1-$2\n";

const RELEASE: &str = "
{% set drawn = range(100000) | random %}
build:
  salt.function:
    - name: cmd.run
    - tgt: h1
    - arg: [sh /tmp/step build {{ drawn }}]
one of them:
  salt.function:
    - name: cmd.run
    - tgt: h*
    - subset: 1
    - arg: [sh /tmp/step subset]
roll:
  salt.state:
    - tgt: h[23]
    - sls: app
    - pillar:
        built: __slot__:salt:orchestrate.result(build, h1)
        drawn: {{ drawn }}
    - before_each:
      - salt.function: [name: cmd.run, tgt: h6, arg: [sh /tmp/step drain-__host__]]
    - after_each:
      - salt.function: [name: cmd.run, tgt: h6, arg: [sh /tmp/step ready-__host__]]
    - require: [build]
inner:
  salt.runner:
    - name: state.orchestrate
    - mods: inner
    - require: [roll]
";
const INNER: &str = "
last:
  salt.function: [name: cmd.run, tgt: h4, arg: [sh /tmp/step last]]
said: test.nop
";
const APP: &str = "
/srv/{{ grains.id }}:
  file.managed:
    - contents: {{ pillar.built }} {{ pillar.drawn }}
sh /tmp/step app-{{ grains.id }}: cmd.run
";

fn release() -> Cluster {
    let cluster = Cluster::on(Postgres::shared())
        .with_a_short_lease()
        .by_default();
    cluster.host.write("/tmp/step", STEP);
    cluster.host.write("/tmp/runs", "");
    let site = &cluster.site;
    site.write("salt/release.sls", RELEASE)
        .write("salt/inner.sls", INNER)
        .write("salt/app.sls", APP);
    cluster
}

impl Cluster {
    fn orchestrate(&self, line: &str) -> Child {
        let mut command = self.site.command_for(program("rsalt-run"));
        command
            .args(shlex::split(line).unwrap())
            .stdin(Stdio::null());
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Kills the worker once a step is at its gate, and opens that when there is none.
    fn lose_at(&self, worker: Worker, word: &str) -> Worker {
        self.host.wait_until(&format!("grep -qx {word} /tmp/runs"));
        drop(worker);
        self.host.sh(&format!("rm /tmp/gate-{word}"));
        self.worker(&format!("after-{word}"))
    }

    fn runs(&self) -> String {
        self.host
            .sh("xargs </tmp/runs; : >/tmp/runs")
            .trim()
            .to_owned()
    }
}

#[track_caller]
fn finish(job: Child, code: i32) -> String {
    let output = job.wait_with_output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{said}");
    said
}

#[test]
fn no_step_runs_twice_whoever_dies() {
    let cluster = release();
    let gates = ["build", "subset", "app-h2", "ready-h3", "last"];
    for word in gates {
        cluster.host.write(&format!("/tmp/gate-{word}"), "");
    }
    let mut worker = cluster.worker("first");
    let mut submitter = cluster.orchestrate("--cluster --jid 1 state.orchestrate release");
    cluster.host.wait_until("grep -q build /tmp/runs");
    submitter.kill().unwrap();
    submitter.wait().unwrap();
    for word in gates {
        worker = cluster.lose_at(worker, word);
    }
    until_sql(
        &cluster.database,
        "SELECT count(ended) FROM jobs WHERE jid = '1'",
        "1",
    );
    let steps = runner(&cluster.site, "jobs.steps 1 --out json").ok().json();
    let states = steps["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["state"]);
    assert_eq!(Vec::from_iter(states), ["ok"; 4], "{steps:#}");
    assert_eq!(
        cluster.runs(),
        "build subset drain-h2 app-h2 ready-h2 drain-h3 app-h3 ready-h3 last"
    );
    // Each lead had the number that the first drew.
    let written = cluster.host.read("/srv/h3");
    let (built, drawn) = written.trim().split_once(' ').unwrap();
    assert_eq!(built, format!("build-{drawn}"));
    assert_eq!(
        cluster.sql("SELECT count(*), count(ended) FROM jobs"),
        "12|12"
    );
}

#[test]
fn a_cancel_and_a_retry_hold_across_leads() {
    let cluster = release();
    cluster.host.sh("touch /tmp/gate-drain-h2 /tmp/fail-app-h3");
    let worker = cluster.worker("first");
    let job = cluster.orchestrate("--cluster --jid 1 state.orchestrate release");
    cluster.host.wait_until("grep -q drain-h2 /tmp/runs");
    runner(&cluster.site, "jobs.cancel 1").ok();
    let worker = cluster.lose_at(worker, "drain-h2");
    finish(job, 1);
    // The host that was drained is put back.
    assert_eq!(cluster.runs(), "build subset drain-h2 app-h2 ready-h2");

    runner(&cluster.site, "--retry-failed 1").exits(1);
    assert_eq!(cluster.runs(), "drain-h3 app-h3");
    cluster.host.sh("rm /tmp/fail-*; touch /tmp/gate-app-h3");
    let job = cluster.orchestrate("--retry-failed last");
    let _worker = cluster.lose_at(worker, "app-h3");
    finish(job, 0);
    assert_eq!(cluster.runs(), "drain-h3 app-h3 ready-h3 last");
}

#[test]
fn the_controller_is_the_worker_of_its_zone() {
    let cluster = release();
    let (site, own, host) = (&cluster.site, &cluster.of_workers, &cluster.host);
    let (made, gate) = (own.path("made"), own.path("gate"));
    site.append("master", "id: boss\n")
        .write("salt/word", "new");
    site.write(
        "salt/file.sls",
        "/srv/app:\n  file.managed: [contents: new]\n",
    );
    site.write(
        "salt/both.sls",
        format!(
            "there:\n  salt.state: [tgt: h1, sls: file]\n\
         {}:\n  file.managed:\n    - contents: {{{{ salt['cp.get_file_str']('salt://word') }}}}\n",
            made.display()
        ),
    );
    let _other = cluster.worker("other");
    let refused = runner(site, "--cluster state.orchestrate both").exits(1);
    assert!(
        refused
            .to_string()
            .contains("cluster.worker zone=controller"),
        "{refused}"
    );
    assert_eq!(cluster.sql("SELECT count(*) FROM jobs"), "1");

    let worker = Worker::start(own, "boss", &["zone=controller"]);
    runner(site, "--cluster --jid 2 state.orchestrate both --plan");
    assert!(!made.exists());
    let applied = runner(site, "--jid 3 --apply-plan 2").ok();
    assert!(applied.stdout.contains("boss:"), "{applied}");
    assert_eq!(
        [fs::read_to_string(&made).unwrap(), host.read("/srv/app")],
        ["new\n"; 2]
    );
    runner(site, "--undo 3").ok();
    assert!(!made.exists() && !host.path("/srv/app").exists());

    own.write("gate", "");
    let (made_at, gate_at) = (made.display(), gate.display());
    site.write(
        "salt/slow.sls",
        format!("echo run >>{made_at}; while [ -e {gate_at} ]; do sleep 0.05; done: cmd.run\n"),
    );
    site.append("master", "ssh_reattach_timeout: 1\n");
    let job = cluster.orchestrate("--cluster --jid 4 state.orchestrate slow");
    until(|| made.exists(), String::new);
    drop(worker);
    let _worker = Worker::start(own, "boss", &["zone=controller"]);
    finish(job, 1);
    fs::remove_file(gate).unwrap();
    runner(site, "--retry-failed 4").ok();
    assert_eq!(fs::read_to_string(&made).unwrap(), "run\n");
}
