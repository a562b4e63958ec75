//! Leads, runs, blobs and workers.

use rsalt_value::Args;
use rsalt_wire::Jid;

use super::*;
use crate::jobs::store::NewEvent;
use crate::model::{CallSpec, JobSpec, Record, Work};

fn new_job(jid: &Jid) -> NewJob {
    let work = Work::Call {
        function: "test.ping".into(),
        args: Args::new(),
    };
    let job = JobSpec {
        jid: jid.clone(),
        ..JobSpec::new(CallSpec::of(&work, &[]), "ada".into())
    };
    let (hosts, (time, owed)) = (vec!["web1".to_owned()], Default::default());
    let record = Record::JobStarted {
        hosts: hosts.clone(),
    };
    NewJob {
        job: Arc::new(job),
        hosts,
        event: NewEvent {
            jid: jid.clone(),
            time,
            record,
            owed,
        },
    }
}

#[tokio::test]
async fn a_job_is_submitted_whole_and_passes_from_lead_to_lead() {
    let bench = Bench::new();
    let (cluster, jid) = (&bench.cluster, "first".parse::<Jid>().unwrap());
    assert!(cluster.open_leads().await.unwrap().is_empty());
    assert!(bench.take(1).await.is_empty(), "pgmq is not there yet");
    let (job, submitted) = (
        new_job(&jid),
        NewRun {
            jid: Some(jid.clone()),
            ..run("job")
        },
    );
    let rival = open(&bench.db).cluster().unwrap();
    let (one, other) = tokio::join!(
        cluster.submit(&submitted, Some(&job)),
        rival.submit(&submitted, Some(&job))
    );
    assert_eq!(one.unwrap(), other.unwrap());
    let again = cluster.submit(&run("again"), Some(&job)).await;
    assert!(matches!(again, Err(StoreError::Taken(_))), "{again:?}");
    assert_eq!(cluster.open_leads().await.unwrap().len(), 1);
    assert!(bench.store.is_claimed(&jid));

    let old = bench.take_lead().await;
    assert_eq!(
        cluster.open_leads().await.unwrap()[0].worker.as_deref(),
        Some("a")
    );
    assert!(!cluster.withdraw_lead("job").await.unwrap());
    cluster.begin_run(Some(&old), &run("child")).await.unwrap();
    cluster
        .set_signal(Some(&old), "child", b"go")
        .await
        .unwrap();
    bench.offer(&old, "child", &["web1"]).await;
    assert!(bench.post(&old, 1, false).await);

    bench.let_lapse(&old).await;
    let new = bench.take_lead().await;
    assert!(is_fenced(cluster.begin_run(Some(&old), &run("late")).await));
    assert!(is_fenced(
        cluster
            .offer_turns(Some(&old), "child", &[turn("web2", None)])
            .await
    ));
    assert!(is_fenced(
        cluster.set_signal(Some(&old), "child", b"stop").await
    ));
    assert!(is_fenced(
        cluster
            .end_turns(Some(&old), "child", &[], Reach::Running)
            .await
    ));
    assert!(is_fenced(cluster.end_run(Some(&old), "child").await));
    assert!(is_fenced(
        cluster
            .fenced(old.clone(), jid.clone())
            .end_job(jid.clone(), None, None)
            .await
    ));
    assert!(!bench.post(&old, 2, true).await);

    let child = cluster.begin_run(Some(&new), &run("child")).await.unwrap();
    assert_eq!(child.signal, b"go");
    assert_eq!(
        bench.states("child", Which::All).await,
        [("web1".into(), TurnState::Waiting)]
    );
    for answer in [b"y", b"n"] {
        cluster.answer("job", 1, answer).await.unwrap();
    }
    assert_eq!(
        cluster.answer_to("job", 1).await.unwrap(),
        Some(b"y".to_vec())
    );
    assert_eq!(cluster.answer_to("job", 2).await.unwrap(), None);

    cluster
        .fenced(new.clone(), jid.clone())
        .end_job(jid.clone(), None, None)
        .await
        .unwrap();
    assert!(bench.post(&new, 1, true).await && bench.post(&new, 1, true).await);
    assert_eq!(
        bench.letters("job", Mailbox::ToFollowers).await,
        [(1, false), (1, true)]
    );
    assert!(!bench.store.is_claimed(&jid) && bench.take(1).await.is_empty());
    assert_eq!(
        cluster
            .signals(&["job".into(), "child".into()])
            .await
            .unwrap(),
        []
    );

    cluster.drop_run("job").await.unwrap();
    let tables = ["runs", "tasks", "letters", "mailboxes", "answers"];
    let counts = tables.map(|it| format!("(SELECT count(*) FROM rsalt.cluster_{it})"));
    assert_eq!(
        bench
            .db
            .sql(&format!("SELECT {}", counts.join(" + ")))
            .trim(),
        "0"
    );
}

#[tokio::test]
async fn pruning_takes_only_what_nothing_needs() {
    let bench = Bench::new();
    let cluster = &bench.cluster;
    let blobs = [1, 2, 3].map(|it| Blob {
        digest: [it; 32],
        sealed: vec![it],
    });
    let digests = blobs.clone().map(|it| it.digest);
    assert_eq!(
        cluster
            .missing_blobs("never begun", &digests)
            .await
            .unwrap()
            .len(),
        3
    );
    for _ in 0..2 {
        cluster.put_blobs(&blobs).await.unwrap();
    }
    assert!(
        cluster
            .missing_blobs("waits", &digests[..1])
            .await
            .unwrap()
            .is_empty()
    );
    for id in ["waits", "cancelled"] {
        cluster.submit(&run(id), None).await.unwrap();
    }
    assert!(cluster.withdraw_lead("cancelled").await.unwrap());
    for id in ["orphan", "tended"] {
        cluster.begin_run(None, &run(id)).await.unwrap();
        cluster
            .offer_turns(None, id, &[turn(id, None)])
            .await
            .unwrap();
    }
    for name in ["gone", "restarted"] {
        cluster.heartbeat(&worker(name, &["eu"])).await.unwrap();
    }

    bench.db.sql(
        "SET search_path = rsalt;
         UPDATE cluster_runs SET signalled = signalled - INTERVAL '2 days', ended = ended - INTERVAL '2 days';
         UPDATE cluster_blobs SET used = used - INTERVAL '2 days';
         UPDATE cluster_pins SET since = since - INTERVAL '2 days';
         UPDATE cluster_workers SET seen = seen - INTERVAL '2 days'",
    );
    cluster.set_signal(None, "tended", b"").await.unwrap();
    cluster
        .missing_blobs("about to begin", &digests[1..2])
        .await
        .unwrap();
    let successor = Worker {
        id: "successor".into(),
        ..worker("restarted", &["eu"])
    };
    cluster.heartbeat(&successor).await.unwrap();
    let seen = cluster.workers().await.unwrap();
    assert_eq!(
        Vec::from_iter(seen.iter().map(|it| it.serves(Some("eu"), &fit()))),
        [false, true]
    );
    assert_eq!(seen[1].worker, successor);

    cluster.prune(LEASE).await.unwrap();
    assert_eq!(
        bench
            .db
            .sql("SELECT id FROM rsalt.cluster_runs ORDER BY id")
            .trim(),
        "tended\nwaits"
    );
    assert_eq!(hosts(&bench.take(9).await), ["tended"]);
    assert_eq!(cluster.blobs(&digests[1..]).await.unwrap(), blobs[1..2]);
    assert_eq!(
        cluster.missing_blobs("next", &digests).await.unwrap(),
        digests[2..]
    );
    assert_eq!(cluster.workers().await.unwrap().len(), 1);
    assert!(is_fenced(cluster.offer_turns(None, "orphan", &[]).await));
}
