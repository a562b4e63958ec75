//! What stops a job on the cluster, and what does not.

use rsalt_testkit::Postgres;
use rustix::process::Signal;

use super::{Cluster, all};
use crate::cluster::fixtures::{Worker, until_sql};
use crate::command_line::run;
use crate::lifetime::GATED;
use crate::rollout::{outcomes, runner};

fn gated(flags: &str) -> String {
    format!("{flags} '*' cmd.run '{GATED}'")
}

#[test]
fn ctrl_c_stops_a_job_and_the_end_of_its_submitter_does_not() {
    let cluster = Cluster::on(Postgres::shared());
    let (_worker, host) = (cluster.worker("w"), &cluster.host);
    let begin = |jid: u32| {
        host.sh("rm -f /tmp/go /tmp/runs");
        let job = cluster.submit(&gated(&format!("-b 2 --jid {jid}")));
        cluster.wait_for_runs(2);
        job
    };

    let job = begin(1);
    job.signal(Signal::INT);
    job.wait_for("untouched");
    job.signal(Signal::INT);
    let ran = job.finish().exits(130);
    assert_eq!(outcomes(&ran), all("aa...."));
    assert!(ran.stderr.contains("rsalt-run jobs.collect 1"), "{ran}");
    host.sh("touch /tmp/go");
    runner(&cluster.site, "jobs.collect 1").exits(20);
    assert_eq!(cluster.stored(1), all("oo...."));
    assert_eq!(cluster.sql("SELECT jid FROM cancels"), "1");

    for (jid, signal) in [(2, Signal::KILL), (3, Signal::TERM)] {
        let job = begin(jid);
        job.signal(signal);
        let ran = job.finish();
        assert_eq!(ran.stderr.contains("jobs.follow 3"), jid == 3, "{ran}");
        host.sh("touch /tmp/go");
        let followed = runner(&cluster.site, &format!("jobs.follow {jid}")).ok();
        assert_eq!(followed.stdout.matches("done").count(), 6, "{followed}");
    }
}

#[test]
fn hosts_that_a_dead_lead_had_released_do_not_start_after_a_cancel() {
    let cluster = Cluster::on(Postgres::shared());
    let lead = Worker::start(&cluster.of_workers, "lead", &["max_hosts=1"]);
    let job = cluster.submit(&gated("--jid 1"));
    cluster.wait_for_runs(1);
    let turns = |which: &str, count: &str| {
        let sql = format!("SELECT count(host) FROM cluster_tasks WHERE {which}");
        until_sql(&cluster.database, &sql, count);
    };
    turns("TRUE", "6");
    drop(lead);
    job.signal(Signal::INT);
    until_sql(&cluster.database, "SELECT jid FROM cancels", "1");
    cluster.sql("UPDATE cancels SET time = time - 1000000");
    cluster.host.sh("touch /tmp/go");

    let _worker = cluster.worker("w");
    turns("ending = 'finished'", "5");
    assert_eq!(cluster.host.read("/tmp/runs"), "run\n");
}

#[test]
fn a_job_that_no_worker_has_taken_can_be_cancelled_and_meets_its_deadline() {
    let cluster = Cluster::on(Postgres::shared()).with_a_short_lease();
    cluster.with_a_dead_worker();
    for flags in ["--jid 1", "--jid 2 --deadline 0.1"] {
        run(&cluster.site, &gated(&format!("--cluster --async {flags}"))).ok();
    }
    let active = runner(&cluster.site, "jobs.active --out json").ok().json();
    assert!(active["1"].is_object(), "{active}");
    runner(&cluster.site, "jobs.cancel 1 terminate=True").ok();

    let late = cluster.submit(&gated("--jid 4 --deadline 0.1")).finish();
    assert_eq!(outcomes(&late), all("......"));

    let job = cluster.submit(&gated("--jid 3"));
    job.wait_for("salt/job/3/new");
    cluster.sql("DELETE FROM cluster_workers");
    job.wait_for("Job 3 waits, since the cluster has no worker");
    job.signal(Signal::INT);
    assert_eq!(outcomes(&job.finish().exits(130)), all("......"));

    let _worker = cluster.worker("late");
    for jid in 1..=4 {
        cluster.wait_for_end(jid);
        assert_eq!(cluster.stored(jid), all("......"));
    }
    assert_eq!(cluster.host.connections(), 0);
}

#[test]
fn a_lead_that_is_put_in_the_queue_again_starts_nothing() {
    let cluster = Cluster::on(Postgres::shared());
    cluster.with_a_dead_worker();
    let line = "--cluster --async --jid 1 h1 -r 'echo run >>/tmp/runs'";
    run(&cluster.site, line).ok();
    let queue = cluster.sql("SELECT 'pgmq.q_' || queue FROM cluster_tasks");
    let tables = ["cluster_runs", "cluster_tasks", "cluster_pins", &queue];
    let for_each = |sql: fn(usize, &str) -> String| {
        let all = tables.iter().enumerate().map(|(n, table)| sql(n, table));
        cluster.sql(&String::from_iter(all));
    };
    for_each(|n, table| format!("CREATE TABLE kept_{n} AS TABLE {table};"));
    let worker = cluster.worker("w");
    let replay = || {
        let open = "SELECT count(*) FROM cluster_runs WHERE ended IS NULL";
        super::until(|| cluster.sql(open) == "0", || worker.log());
        for_each(|n, table| {
            format!(
                "DELETE FROM {table}; INSERT INTO {table} OVERRIDING SYSTEM VALUE TABLE kept_{n};"
            )
        });
        super::until(|| cluster.sql(open) == "0", || worker.log());
    };

    replay();
    assert_eq!(cluster.stored(1), all("o"));
    cluster.sql("DELETE FROM jobs");
    replay();
    worker.wait_for("Job 1 is not run");
    cluster.sql("UPDATE kept_0 SET sealed = overlay(sealed placing 'forged' from 60)");
    replay();
    worker.wait_for("is thrown away");
    assert_eq!(cluster.host.read("/tmp/runs"), "run\n");
}
