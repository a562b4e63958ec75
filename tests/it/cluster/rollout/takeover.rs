//! A rollout holds when its lead goes to another worker.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rsalt_ssh::{Job, Outcome};
use rsalt_testkit::{Postgres, Ran};
use rustix::process::Signal;
use tokio::sync::Semaphore;

use super::{Cluster, all, until};
use crate::rollout::{outcomes, runner};

/// Each host waits for a file of its own, and fails if that is not empty.
const STATE: &str = "
first: test.nop
gated:
  cmd.run:
    - name: |
        echo {{ grains.id }} >>/tmp/runs
        until [ -e /tmp/{{ grains.id }} ]; do sleep 0.05; done
        ! [ -s /tmp/{{ grains.id }} ]
";

#[track_caller]
fn assert_nothing_is_twice(cluster: &Cluster, ran: &Ran) {
    let event = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let tags = Vec::from_iter(
        ran.stdout
            .lines()
            .map(|line| event(line)["tag"].to_string()),
    );
    assert_eq!(HashSet::<_>::from_iter(&tags).len(), tags.len(), "{ran}");
    let twice =
        "SELECT tag FROM events WHERE tag NOT LIKE '%/ret/%' GROUP BY tag HAVING count(*) > 1";
    assert_eq!(cluster.sql(twice), "");
}

#[test]
fn batch_and_budget_hold_through_a_kill_a_freeze_and_a_restart_of_the_database() {
    let cluster = Cluster::on(Postgres::own()).with_a_short_lease();
    let (first, host) = (cluster.worker("first"), &cluster.host);
    cluster.site.write("salt/app.sls", STATE);
    let job = cluster.submit("--jid 1 -b 2 --max-failures 2 '*' state.apply app");
    cluster.wait_for_runs(2);
    host.sh("echo fail >/tmp/x; mv /tmp/x /tmp/h1");
    cluster.wait_for_runs(3);

    drop(first);
    job.wait_for("Job 1 waits, since the cluster has no worker: the last, ");
    let active = runner(&cluster.site, "jobs.active --out json").ok().json();
    assert!(active["1"].is_object(), "{active}");
    let second = cluster.worker("second");
    host.sh("touch /tmp/h2");
    cluster.wait_for_runs(4);

    cluster.database.crash();
    host.sh("echo fail >/tmp/x; mv /tmp/x /tmp/h3");
    job.wait_for("this command waits for the store");
    second.signal(Signal::STOP);
    cluster.database.start();
    let _third = cluster.worker("third");
    job.wait_for("untouched");
    second.signal(Signal::CONT);
    host.sh("touch /tmp/h4");

    let ran = job.finish().exits(20);
    assert_eq!(outcomes(&ran), all("fofo.."));
    assert_eq!(cluster.stored(1), all("fofo.."));
    assert_eq!(host.sh("sort /tmp/runs"), "h1\nh2\nh3\nh4\n");
    assert_nothing_is_twice(&cluster, &ran);
    assert_eq!(ran.stdout.matches("/prog/h1/").count(), 2, "{ran}");
    assert_eq!(
        cluster.sql("SELECT count(*) FROM events WHERE tag LIKE '%/ret/%'"),
        "6"
    );
    assert_eq!(cluster.sql("SELECT count(*) FROM changes"), "4");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_question_is_asked_once_and_with_nobody_to_ask_the_rollout_stops() {
    let cluster = Cluster::on(Postgres::shared()).with_a_short_lease();
    let mut worker = cluster.worker("first");
    let controller = crate::library::open(&cluster.site).await;
    let (asked, answers) = (Arc::new(AtomicUsize::new(0)), Arc::new(Semaphore::new(1)));
    let (count, given) = (Arc::clone(&asked), Arc::clone(&answers));
    let job = Job::shell("*", "echo >>/tmp/runs").cluster().stages("1,2");
    let job = job
        .batch_wait(Duration::from_millis(100))
        .pause(move |stage| {
            count.fetch_add(1, Ordering::SeqCst);
            let given = Arc::clone(&given);
            async move {
                given.acquire().await.unwrap().forget();
                stage.number < 4
            }
        });
    let ending = tokio::spawn(controller.start(job).await.unwrap().finish());
    until(|| asked.load(Ordering::SeqCst) == 2, || worker.log());
    worker = cluster.worker("second");
    let holder = "SELECT holder FROM cluster_tasks WHERE host IS NULL";
    until(
        || cluster.sql(holder).contains("second"),
        || cluster.sql(holder),
    );
    answers.add_permits(2);
    let hosts = ending.await.unwrap().hosts;
    assert_eq!(
        hosts
            .values()
            .filter(|it| it.outcome == Outcome::Ok)
            .count(),
        5
    );
    assert_eq!(
        (
            asked.load(Ordering::SeqCst),
            cluster.host.read("/tmp/runs").len()
        ),
        (3, 5)
    );

    // A runtime that ends takes its follower with it.
    let job = Job::shell("*", "true")
        .cluster()
        .stages("1,100%")
        .pause(|_| std::future::pending());
    let start = move || {
        tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(controller.start(job))
    };
    let jid = std::thread::spawn(start)
        .join()
        .unwrap()
        .unwrap()
        .jid()
        .to_owned();
    worker.wait_for("Nobody is left to ask, so stage 1 is the last");
    let followed = runner(&cluster.site, &format!("jobs.follow {jid} --out events"));
    assert_eq!(outcomes(&followed), all("o....."));
}

#[test]
fn a_take_back_is_finished_by_the_next_lead_and_not_begun_again() {
    let cluster = Cluster::on(Postgres::shared()).with_a_short_lease();
    let (first, host) = (cluster.worker("first"), &cluster.host);
    let state = "/srv/{{ grains.id }}: file.touch\n{% if grains.id == 'h3' %}bad: test.fail_without_changes{% endif %}\n";
    cluster.site.write("salt/app.sls", state);
    // It holds up the undo, which is the only run to find h1's file gone.
    let health =
        "[ -e /srv/h1 ] || { echo >>/tmp/runs; until [ -e /tmp/go ]; do sleep 0.05; done; }";
    let job = cluster.submit(&format!(
        "--jid 1 -b 1 --rollback-all --health '{health}' '*' state.apply app"
    ));
    cluster.wait_for_runs(1);
    drop(first);
    let _second = cluster.worker("second");
    host.sh("touch /tmp/go");

    let ran = job.finish().exits(20);
    assert_eq!(outcomes(&ran), all("rrr..."));
    assert_eq!(cluster.stored(1), all("rrr..."));
    assert_eq!(host.sh("ls /srv"), "");
    assert_eq!(
        ran.stderr.matches("are rolled back, since").count(),
        1,
        "{ran}"
    );
    assert_eq!(
        cluster.sql("SELECT count(*), count(ended) FROM jobs WHERE undo_of = '1'"),
        "1|1"
    );
    assert_nothing_is_twice(&cluster, &ran);
}
