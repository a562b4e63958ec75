//! Each call of a [`ClusterStore`] as a statement.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rsalt_wire::Jid;
use sqlx::query;
use tokio::sync::watch;

use super::super::Postgres;
use super::FOR_BULK;
use super::columns::{and_run, each, with_fences, with_lead};
use crate::jobs::Store;
use crate::jobs::store::cluster::{
    Blob, ClusterStore, Delivery, Digest, Fence, LastWord, Letter, Mailbox, NewJob, NewRun,
    NewTurn, OfferedTurn, OpenLead, Post, QueueDepth, Reach, Reply, Run, RunSignal, SeenWorker,
    Topic, Which, Worker,
};

/// A page of letters ends with the one that takes it past this.
const PAGE_BYTES: i64 = 8 << 20;

impl ClusterStore for Postgres {
    fn fenced(&self, lead: Fence, _: Jid) -> Store {
        Arc::new(Postgres::fenced(self, lead))
    }

    fn now(&self) -> Reply<'_, Timestamp> {
        Box::pin(self.time(query("SELECT micros(now())")))
    }

    fn watch(&self, topic: Topic) -> watch::Receiver<()> {
        self.cluster.news.watch(self, &topic)
    }

    fn missing_blobs<'a>(&'a self, run: &'a str, digests: &'a [Digest]) -> Reply<'a, Vec<Digest>> {
        Box::pin(async move {
            let hold = query("SELECT cluster_hold_blobs($1, $2)");
            self.perform(hold.bind(run).bind(digests)).await?;
            let missing = "SELECT ARRAY(SELECT unnest($1) EXCEPT SELECT digest FROM cluster_blobs WHERE digest = ANY($1))";
            self.value(query(missing).bind(digests)).await
        })
    }

    fn put_blobs<'a>(&'a self, blobs: &'a [Blob]) -> Reply<'a, ()> {
        // In order, or two submitters of one tree could deadlock.
        let put = query(
            "INSERT INTO cluster_blobs (digest, sealed) SELECT * FROM unnest($1, $2) ORDER BY 1
             ON CONFLICT DO NOTHING",
        );
        let put = (put.bind(each(blobs, |it| it.digest))).bind(each(blobs, |it| &it.sealed[..]));
        Box::pin(async move { self.call_with::<()>(FOR_BULK, put).await.map(drop) })
    }

    fn blobs<'a>(&'a self, digests: &'a [Digest]) -> Reply<'a, Vec<Blob>> {
        let get = query("SELECT digest, sealed FROM cluster_blobs WHERE digest = ANY($1)");
        Box::pin(self.call_with(FOR_BULK, get.bind(digests)))
    }

    fn drop_blob<'a>(&'a self, blob: &'a Blob) -> Reply<'a, ()> {
        let delete = query("DELETE FROM cluster_blobs WHERE digest = $1 AND sealed = $2");
        Box::pin(self.perform(delete.bind(blob.digest).bind(&blob.sealed)))
    }

    fn submit<'a>(&'a self, run: &'a NewRun, job: Option<&'a NewJob>) -> Reply<'a, Timestamp> {
        Box::pin(self.submit_whole(run, job))
    }

    fn begin_run<'a>(&'a self, lead: Option<&'a Fence>, run: &'a NewRun) -> Reply<'a, Run> {
        Box::pin(async move {
            self.install_pgmq().await?;
            let begin = with_lead("SELECT cluster_begin_run($1, $2, $3, $4, $5, $6, $7)", lead);
            self.perform(and_run(begin, run)).await?;
            let begun = ClusterStore::run(self, &run.id).await?;
            begun.ok_or(crate::jobs::StoreError::Fenced)
        })
    }

    fn run<'a>(&'a self, id: &'a str) -> Reply<'a, Option<Run>> {
        let get = query("SELECT signal, micros(ended) AS ended FROM cluster_runs WHERE id = $1");
        Box::pin(async move { Ok(self.call(get.bind(id)).await?.pop()) })
    }

    fn set_signal<'a>(
        &'a self,
        lead: Option<&'a Fence>,
        run: &'a str,
        sealed: &'a [u8],
    ) -> Reply<'a, ()> {
        let set = with_lead("SELECT cluster_set_signal($1, $2, $3, $4)", lead);
        Box::pin(self.perform(set.bind(run).bind(sealed)))
    }

    fn signals<'a>(&'a self, runs: &'a [String]) -> Reply<'a, Vec<RunSignal>> {
        let get = query(
            "SELECT id, signal, coalesce(time < micros(now() - INTERVAL '1 second'), FALSE)
             FROM cluster_runs LEFT JOIN cancels USING (jid) WHERE id = ANY($1) AND ended IS NULL",
        );
        let signal = |(run, sealed, is_cancelled)| RunSignal {
            run,
            sealed,
            is_cancelled,
        };
        Box::pin(async move {
            let rows: Vec<(String, Vec<u8>, bool)> = self.call(get.bind(runs)).await?;
            Ok(rows.into_iter().map(signal).collect())
        })
    }

    fn end_run<'a>(&'a self, lead: Option<&'a Fence>, run: &'a str) -> Reply<'a, ()> {
        Box::pin(self.perform(with_lead("SELECT cluster_end_run($1, $2, $3)", lead).bind(run)))
    }

    fn withdraw_lead<'a>(&'a self, run: &'a str) -> Reply<'a, bool> {
        Box::pin(self.value(query("SELECT cluster_withdraw_lead($1)").bind(run)))
    }

    fn drop_run<'a>(&'a self, run: &'a str) -> Reply<'a, ()> {
        Box::pin(self.perform(query("SELECT cluster_drop_run($1)").bind(run)))
    }

    fn offer_turns<'a>(
        &'a self,
        lead: Option<&'a Fence>,
        run: &'a str,
        turns: &'a [NewTurn],
    ) -> Reply<'a, ()> {
        let offer = with_lead(
            "SELECT cluster_offer_turns($1, $2, $3, $4, $5, $6, $7)",
            lead,
        )
        .bind(run)
        .bind(each(turns, |it| it.host.as_str()))
        .bind(each(turns, |it| it.zone.as_deref()))
        .bind(each(turns, |it| it.is_urgent))
        .bind(each(turns, |it| &it.sealed[..]));
        Box::pin(self.perform(offer))
    }

    fn turns<'a>(&'a self, run: &'a str, which: Which) -> Reply<'a, Vec<OfferedTurn>> {
        let (with_ended, lapsed_for) = match which {
            Which::All => (true, None),
            Which::Open => (false, None),
            Which::Stranded(time) => (false, Some(time.as_secs_f64())),
        };
        let list = query("SELECT * FROM cluster_turns($1, $2, $3)");
        Box::pin(self.call(list.bind(run).bind(with_ended).bind(lapsed_for)))
    }

    fn end_turns<'a>(
        &'a self,
        lead: Option<&'a Fence>,
        run: &'a str,
        words: &'a [LastWord],
        reach: Reach,
    ) -> Reply<'a, Vec<String>> {
        let reach = match reach {
            Reach::Waiting => "waiting",
            Reach::Lapsed => "lapsed",
            Reach::Running => "running",
        };
        Box::pin(async move {
            let hosts = each(words, |it| it.host.as_str());
            let end = with_lead("SELECT cluster_end_turns($1, $2, $3, $4, $5, $6)", lead);
            let end = (end
                .bind(run)
                .bind(hosts)
                .bind(each(words, |it| &it.sealed[..])))
            .bind(reach);
            let are_ended: Vec<bool> = self.value(end).await?;
            let ended = words
                .iter()
                .zip(are_ended)
                .filter(|(_, is_ended)| *is_ended);
            Ok(ended.map(|(word, _)| word.host.clone()).collect())
        })
    }

    fn take_leads<'a>(&'a self, worker: &'a Worker, most: usize) -> Reply<'a, Vec<Delivery>> {
        Box::pin(self.take(worker, [most, 0, 0]))
    }

    fn take_turns<'a>(
        &'a self,
        worker: &'a Worker,
        most: usize,
        most_urgent: usize,
    ) -> Reply<'a, Vec<Delivery>> {
        Box::pin(self.take(worker, [0, most_urgent, most]))
    }

    fn renew<'a>(&'a self, held: &'a [Fence], lease: Duration) -> Reply<'a, Vec<Fence>> {
        let renew = with_fences("SELECT cluster_renew($1, $2, $3, $4)", held, |it| it);
        Box::pin(async move {
            let are_held: Vec<bool> = self.value(renew.bind(lease.as_secs_f64())).await?;
            self.count_changes(held.len());
            let lost = held.iter().zip(are_held).filter(|(_, is_held)| !is_held);
            Ok(lost.map(|(fence, _)| fence.clone()).collect())
        })
    }

    fn give_back<'a>(&'a self, held: &'a [Fence]) -> Reply<'a, ()> {
        Box::pin(self.perform(with_fences(
            "SELECT cluster_give_back($1, $2, $3)",
            held,
            |it| it,
        )))
    }

    fn mark_started<'a>(&'a self, held: &'a [Fence]) -> Reply<'a, Vec<bool>> {
        Box::pin(self.value(with_fences(
            "SELECT cluster_mark_started($1, $2, $3)",
            held,
            |it| it,
        )))
    }

    fn note_turns<'a>(&'a self, notes: &'a [(Fence, Vec<u8>)]) -> Reply<'a, Vec<bool>> {
        let note = with_fences("SELECT cluster_note($1, $2, $3, $4)", notes, |it| &it.0);
        Box::pin(self.value(note.bind(each(notes, |it| &it.1[..]))))
    }

    fn post<'a>(&'a self, posts: &'a [Post]) -> Reply<'a, Vec<bool>> {
        let post = with_fences("SELECT cluster_post($1, $2, $3, $4, $5, $6)", posts, |it| {
            &it.fence
        })
        .bind(each(posts, |it| it.serial))
        .bind(each(posts, |it| it.is_last))
        .bind(each(posts, |it| &it.sealed[..]));
        let is_bulk = posts.iter().map(|it| it.sealed.len()).sum::<usize>() > 1 << 20;
        Box::pin(async move {
            match is_bulk {
                true => self
                    .only(self.call_with(FOR_BULK, post).await?)
                    .map(|(stored,)| stored),
                false => self.value(post).await,
            }
        })
    }

    fn letters<'a>(
        &'a self,
        run: &'a str,
        mailbox: Mailbox,
        after: i64,
        most: usize,
    ) -> Reply<'a, Vec<Letter>> {
        let read = query("SELECT * FROM cluster_letters_after($1, $2, $3, $4, $5)")
            .bind(run)
            .bind(mailbox == Mailbox::ToLead)
            .bind(after)
            .bind(i64::try_from(most).unwrap_or(i64::MAX))
            .bind(PAGE_BYTES);
        Box::pin(self.call_with(FOR_BULK, read))
    }

    fn delete_letters<'a>(&'a self, run: &'a str, mailbox: Mailbox, last: i64) -> Reply<'a, ()> {
        let delete = query("SELECT cluster_delete_letters($1, $2, $3)").bind(run);
        Box::pin(self.perform(delete.bind(mailbox == Mailbox::ToLead).bind(last)))
    }

    fn answer<'a>(&'a self, run: &'a str, question: i64, sealed: &'a [u8]) -> Reply<'a, ()> {
        let answer = query(
            "WITH stored AS (
                 INSERT INTO cluster_answers SELECT serial, $2, $3 FROM cluster_runs WHERE id = $1
                 ON CONFLICT DO NOTHING
             ) SELECT pg_notify('rsalt_cluster', 'lead ' || $1)",
        );
        Box::pin(self.perform(answer.bind(run).bind(question).bind(sealed)))
    }

    fn answer_to<'a>(&'a self, run: &'a str, question: i64) -> Reply<'a, Option<Vec<u8>>> {
        let get = query(
            "SELECT (SELECT a.sealed FROM cluster_answers AS a JOIN cluster_runs AS r ON r.serial = a.run
                     WHERE r.id = $1 AND a.question = $2)",
        );
        Box::pin(self.value(get.bind(run).bind(question)))
    }

    fn heartbeat<'a>(&'a self, worker: &'a Worker) -> Reply<'a, Timestamp> {
        let beat = query(
            "WITH replaced AS (DELETE FROM cluster_workers WHERE id IN (
                 SELECT id FROM cluster_workers WHERE name = $2 AND zones = $3 AND id <> $1
                     AND seen + lease < now() FOR UPDATE SKIP LOCKED
             ))
             INSERT INTO cluster_workers VALUES ($1, $2, $3, $4, $5, make_interval(secs => $6), $7, $8, $9)
             ON CONFLICT (id) DO UPDATE SET turns = $7, capacity = $8, leads = $9, seen = now()
             RETURNING micros(seen)",
        );
        let beat = (beat.bind(&worker.id).bind(&worker.name).bind(&worker.zones))
            .bind(&worker.fit.key)
            .bind(&worker.fit.version)
            .bind(worker.lease.as_secs_f64())
            .bind(i64::from(worker.turns))
            .bind(i64::from(worker.capacity))
            .bind(i64::from(worker.leads));
        Box::pin(self.time(beat))
    }

    fn sign_off<'a>(&'a self, worker: &'a str) -> Reply<'a, ()> {
        Box::pin(self.perform(query("DELETE FROM cluster_workers WHERE id = $1").bind(worker)))
    }

    fn workers(&self) -> Reply<'_, Vec<SeenWorker>> {
        Box::pin(self.call(query(
            "SELECT id, name, zones, key, version, extract(epoch FROM lease)::FLOAT AS lease, turns, capacity,
                 leads, micros(started) AS started, micros(seen) AS seen, seen + lease > now() AS is_alive
             FROM cluster_workers ORDER BY name, id",
        )))
    }

    fn depths(&self) -> Reply<'_, Vec<QueueDepth>> {
        Box::pin(self.call(query(
            "SELECT zone, key, version,
                 count(*) FILTER (WHERE waits) AS waiting, count(*) FILTER (WHERE NOT waits) AS running,
                 extract(epoch FROM now() - min(until) FILTER (WHERE waits))::FLOAT AS longest_wait
             FROM (SELECT *, fit IS NOT NULL AND (delivery = 0 OR until <= now()) AS waits FROM cluster_messages()) AS m
             JOIN cluster_runs ON serial = m.run WHERE queue <> 'rsalt_leads'
             GROUP BY zone, key, version ORDER BY zone, key, version",
        )))
    }

    fn open_leads(&self) -> Reply<'_, Vec<OpenLead>> {
        Box::pin(self.call(query(
            "SELECT id, jid, key, version, micros(started) AS started, m.delivery,
                 (SELECT holder FROM cluster_tasks AS t
                  WHERE t.message = m.message AND t.queue = m.queue AND until > now()) AS worker
             FROM cluster_messages('rsalt_leads') AS m JOIN cluster_runs ON serial = m.run ORDER BY serial",
        )))
    }

    fn prune(&self, keep: Duration) -> Reply<'_, ()> {
        let prune = query("SELECT cluster_prune($1)").bind(keep.as_secs_f64());
        Box::pin(async move { self.call_with::<()>(FOR_BULK, prune).await.map(drop) })
    }
}
