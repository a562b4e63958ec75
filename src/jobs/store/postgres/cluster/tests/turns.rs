//! Turns, their fences and their letters.

use std::collections::HashSet;

use super::*;

#[tokio::test]
async fn a_turn_goes_to_one_worker_that_fits_and_late_writes_are_refused() {
    let bench = Bench::new();
    let (cluster, lead) = (&bench.cluster, bench.lead("job").await);

    let odd = "Zürich'; DROP TABLE jobs; -- $1 %I";
    let urgent = NewTurn {
        is_urgent: true,
        ..turn("urgent", Some("eu"))
    };
    let turns = [
        turn("eu1", Some("eu")),
        turn("odd", Some(odd)),
        turn("any", None),
        turn("any", None),
        urgent,
    ];
    for _ in 0..2 {
        cluster
            .offer_turns(Some(&lead), "job", &turns)
            .await
            .unwrap();
    }
    for fit in [
        Fit {
            key: "other".into(),
            ..fit()
        },
        Fit {
            version: "2".into(),
            ..fit()
        },
    ] {
        let stranger = Worker {
            fit,
            ..worker("x", &["eu"])
        };
        assert!(
            cluster
                .take_turns(&stranger, 9, 9)
                .await
                .unwrap()
                .is_empty()
        );
    }
    let eu = worker("eu", &["eu", "unused"]);
    assert_eq!(
        hosts(&cluster.take_turns(&eu, 0, 9).await.unwrap()),
        ["urgent"]
    );
    assert_eq!(
        hosts(&cluster.take_turns(&eu, 9, 9).await.unwrap()),
        ["any", "eu1"]
    );
    let depths = cluster.depths().await.unwrap();
    let counts = HashSet::from_iter(
        depths
            .iter()
            .map(|it| (it.zone.as_deref(), it.waiting, it.running)),
    );
    assert_eq!(
        counts,
        HashSet::from([(None, 0, 1), (Some("eu"), 0, 2), (Some(odd), 1, 0)])
    );

    let far = worker("far", &[odd]);
    let first = cluster.take_turns(&far, 9, 0).await.unwrap().remove(0);
    assert_eq!(
        (&*first.run, first.zone.as_deref(), &*first.sealed),
        ("job", Some(odd), &b"odd"[..])
    );
    let old = [first.fence.clone()];
    let note = [(first.fence.clone(), b"boot".to_vec())];
    assert_eq!(cluster.note_turns(&note).await.unwrap(), [true]);
    bench.let_lapse(&first.fence).await;
    assert!(
        bench.post(&first.fence, 1, false).await,
        "nobody has taken it yet"
    );
    assert!(bench.post(&first.fence, 1, false).await);

    let second = cluster.take_turns(&far, 9, 0).await.unwrap().remove(0);
    assert_eq!(
        (second.fence.delivery, second.note.as_deref()),
        (2, Some(&b"boot"[..]))
    );
    let both = [first.fence.clone(), second.fence.clone()];
    assert_eq!(cluster.renew(&both, LEASE).await.unwrap(), old);
    assert_eq!(cluster.mark_started(&old).await.unwrap(), [false]);
    assert_eq!(cluster.note_turns(&note).await.unwrap(), [false]);
    assert!(!bench.post(&first.fence, 2, true).await);
    cluster.give_back(&old).await.unwrap();
    assert!(cluster.take_turns(&far, 9, 0).await.unwrap().is_empty());

    cluster.give_back(&both[1..]).await.unwrap();
    assert!(!bench.post(&second.fence, 1, false).await);
    let third = cluster
        .take_turns(&far, 9, 0)
        .await
        .unwrap()
        .remove(0)
        .fence;
    let posts = [
        post(&third, 1, false),
        post(&first.fence, 3, true),
        post(&third, 2, true),
    ];
    for _ in 0..2 {
        assert_eq!(cluster.post(&posts).await.unwrap(), [true, false, true]);
    }
    assert!(!bench.post(&third, 3, false).await);
    assert_eq!(
        bench.letters("job", Mailbox::ToLead).await,
        [(1, false), (1, false), (2, true)]
    );
    cluster
        .delete_letters("job", Mailbox::ToLead, 99)
        .await
        .unwrap();
    assert_eq!(bench.letters("job", Mailbox::ToLead).await, [(2, true)]);

    cluster
        .offer_turns(Some(&lead), "job", &turns)
        .await
        .unwrap();
    assert!(cluster.take_turns(&far, 9, 9).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_started_command_is_never_delivered_again_and_a_lead_ends_turns_within_reach() {
    use TurnState::{Finished, Lapsed, Running, Waiting};
    let bench = Bench::new();
    let (cluster, lead) = (&bench.cluster, bench.lead("job").await);
    let all = ["a", "b", "c", "d", "e"];
    bench.offer(&lead, "job", &all).await;
    let fences = Vec::from_iter(bench.take(4).await.into_iter().map(|it| it.fence));
    for _ in 0..2 {
        assert_eq!(
            cluster.mark_started(&fences[..2]).await.unwrap(),
            [true, true]
        );
    }
    bench.let_lapse(&fences[0]).await;
    cluster.give_back(&fences[1..2]).await.unwrap();
    let states = Vec::from_iter(
        bench
            .states("job", Which::Open)
            .await
            .into_iter()
            .map(|it| it.1),
    );
    assert_eq!(states, [Lapsed, Lapsed, Running, Running, Waiting]);
    assert_eq!(
        bench
            .states("job", Which::Stranded(Duration::ZERO))
            .await
            .len(),
        2
    );
    assert_eq!(bench.states("job", Which::Stranded(LEASE)).await, []);

    let words = all.map(|host| LastWord {
        host: host.into(),
        sealed: vec![1],
    });
    let end = async |reach| {
        cluster
            .end_turns(Some(&lead), "job", &words, reach)
            .await
            .unwrap()
    };
    assert_eq!(end(Reach::Waiting).await, ["e"]);
    assert!(bench.take(9).await.is_empty());
    assert!(
        bench.post(&fences[0], 1, true).await,
        "its own worker may still finish it"
    );
    assert_eq!(end(Reach::Lapsed).await, ["b", "e"]);
    assert_eq!(end(Reach::Running).await, ["b", "c", "d", "e"]);
    assert!(!bench.post(&fences[2], 1, true).await);
    assert_eq!(bench.letters("job", Mailbox::ToLead).await.len(), 5);
    assert_eq!(
        bench.states("job", Which::All).await,
        all.map(|it| (it.to_owned(), Finished))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn rivals_finish_each_turn_once_and_a_reader_misses_no_letter() {
    const HOSTS: usize = 600;
    let bench = Bench::new();
    let (cluster, lead) = (&bench.cluster, bench.lead("job").await);
    let zones = [None, Some("eu"), Some("us")];
    let turns = Vec::from_iter((0..HOSTS).map(|at| turn(&format!("web{at}"), zones[at % 3])));
    cluster
        .offer_turns(Some(&lead), "job", &turns)
        .await
        .unwrap();

    // Each lets its lease lapse at once, so that the others race it for the turn.
    let rivals = Vec::from_iter(["a", "b", "c"].map(|name| {
        let (cluster, worker) = (
            open(&bench.db).cluster().unwrap(),
            worker(name, &["eu", "us"]),
        );
        tokio::spawn(async move {
            let mut finished = 0;
            while !cluster.depths().await.unwrap().is_empty() {
                let taken = cluster.take_turns(&worker, 20, 0).await.unwrap();
                assert!(taken.len() <= 20);
                let fences = Vec::from_iter(taken.into_iter().map(|it| it.fence));
                cluster.renew(&fences, Duration::ZERO).await.unwrap();
                let posts = Vec::from_iter(fences.iter().map(|it| post(it, 1, true)));
                finished += cluster
                    .post(&posts)
                    .await
                    .unwrap()
                    .iter()
                    .filter(|it| **it)
                    .count();
            }
            finished
        })
    }));
    let (mut news, mut heard) = (
        cluster.watch(Topic::Mail("job".into(), Mailbox::ToLead)),
        HashSet::new(),
    );
    while heard.len() < HOSTS {
        let letters = cluster
            .letters("job", Mailbox::ToLead, heard.len() as i64, 50)
            .await
            .unwrap();
        if letters.is_empty() {
            tokio::time::timeout(LEASE, news.changed())
                .await
                .unwrap()
                .unwrap();
        }
        for letter in letters {
            assert!(heard.insert(letter.host));
            assert_eq!(letter.number, heard.len() as i64);
        }
    }
    let finished = futures_util::future::try_join_all(rivals).await.unwrap();
    assert_eq!(finished.iter().sum::<usize>(), HOSTS);
}
