//! Leads a job on a worker: runs it as its submitter would have, from wherever the last lead stopped.

use std::sync::Arc;

use futures_util::FutureExt;
use rsalt_wire::Jid;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::handover::end_unstarted;
use super::journal::{Journal, ORDER_LIFE, Past};
use super::listen::Listener;
use super::messages::{News, Order};
use crate::cluster::parcel::{Parcels, Thawed};
use crate::cluster::{Dispatcher, Leading, Leads, Link, spacing};
use crate::fleet::{Stop, Turns};
use crate::jobs::cluster::Delivery;
use crate::jobs::{Store, StoreError};
use crate::library::controller::Settled;
use crate::library::orchestrate::Orchestration;
use crate::library::{Controller, Refusal, Run, off_thread};
use crate::model::{Cause, Config, Event, Fault};
use crate::remarks;

const MOST_NEWS: usize = 2048;
const EXPIRED: &str = "expired";

/// What the jobs under one lead share: the one that was submitted, and those that it starts.
pub(crate) struct Lead {
    /// Of the job that was submitted.
    pub jid: Jid,
    pub turns: Arc<dyn Turns>,
    pub thawed: Thawed,
    /// Its writes are refused once the lead is another's.
    pub(super) store: Store,
    pub(super) journal: Arc<Journal>,
    /// How the job was stopped before this lead took it.
    pub(super) stop: Option<Stop>,
    /// The follower has been sent each host's result.
    pub(super) all_told: CancellationToken,
}

/// One delivery of a lead whose order is genuine.
struct Taken {
    own: Arc<Config>,
    parcels: Parcels,
    store: Store,
    journal: Arc<Journal>,
    order: Order,
    outbox: mpsc::UnboundedSender<News>,
}

/// What a worker with these settings does with each lead that it takes.
pub(crate) fn leads(own: Arc<Config>, link: Link, parcels: Parcels) -> Leads {
    Arc::new(move |delivery: Delivery, lost| {
        let journal = Arc::new(Journal::new(link.clone(), &delivery, lost));
        lead(Arc::clone(&own), parcels.clone(), journal, delivery)
            .map(drop)
            .boxed()
    })
}

async fn lead(
    own: Arc<Config>,
    parcels: Parcels,
    journal: Arc<Journal>,
    delivery: Delivery,
) -> Option<()> {
    let Journal { link, run, .. } = &*journal;
    let order = match link.open::<Order>(&[run], &delivery.sealed) {
        Ok(order) => order,
        Err(error) => {
            log::warn!("The order of run {run} is thrown away: {error}");
            return journal.post(Vec::new(), true).await;
        }
    };
    let (outbox, mut unsent) = mpsc::unbounded_channel();
    let (remarks, is_followed) = (outbox.clone(), order.is_followed);
    let listener: remarks::Listener = Arc::new(move |level, text| {
        let is_error = level == log::Level::Error;
        let _ = remarks.send(News::Remark { is_error, text });
    });
    let taken = Taken {
        store: link.store.fenced(delivery.fence, order.jid.clone()),
        journal: Arc::clone(&journal),
        own,
        parcels,
        order,
        outbox,
    };
    remarks::heard_by(listener, taken.conduct(&mut unsent)).await?;
    let last = std::iter::from_fn(|| unsent.try_recv().ok());
    journal.post(last.collect(), true).await?;
    if !is_followed {
        // One that is left behind is pruned.
        let _ = link.store.drop_run(run).await;
    }
    Some(())
}

impl Lead {
    /// The jid of a job that this lead starts. Each lead gets the same for the same purpose.
    pub async fn jid_for(&self, purpose: String) -> Result<Jid, StoreError> {
        let fresh = crate::model::fresh_jid().to_string();
        let kept = self.journal.recall(purpose, Some(fresh)).await.flatten();
        kept.and_then(|it| it.parse().ok())
            .ok_or(StoreError::Fenced)
    }
}

impl Taken {
    /// `None` if the lead is lost.
    async fn conduct(&self, unsent: &mut mpsc::UnboundedReceiver<News>) -> Option<()> {
        let (journal, jid) = (&self.journal, &self.order.jid);
        let past = journal.inherit().await?;
        let stored = || {
            let (store, jid) = (self.store.strict(), jid.clone());
            off_thread(move || match store.job(&jid) {
                Err(error) if error.is_outage() => Err(error),
                found => Ok(found),
            })
            .boxed()
        };
        match journal.call(stored).await? {
            Ok(stored) if stored.ended.is_some() && !self.order.collects => return Some(()),
            Ok(_) => {}
            Err(error) => {
                log::error!("Job {jid} is not run: {error}");
                return Some(());
            }
        }
        let listener = Arc::new(Listener::start(Arc::clone(journal)).await?);
        if self.has_expired(&past) {
            journal
                .recall(EXPIRED.to_owned(), Some(String::new()))
                .await?;
        }
        journal.sign().await?;
        let stop = listener
            .stop()
            .max(journal.memo(EXPIRED).await.map(|_| Stop::Waiting));
        let started = self.start(stop, &listener);
        let (lead, mut run, hosts) = match journal.lost.run_until_cancelled(started).await? {
            Ok(started) => started,
            Err(Refusal::Store(StoreError::Fenced)) => return None,
            Err(refusal) => return self.give_up(&past, &refusal).await,
        };
        let canceller = run.canceller();
        let ended = tokio::select! {
            biased;
            () = journal.lost.cancelled() => None,
            _ = listener.obey(&canceller) => None,
            () = journal.keep_signing() => None,
            ended = self.pass_on(&lead, &mut run, hosts, unsent) => ended,
        };
        if ended.is_none() {
            journal.lost.cancel();
            canceller.control.abandon();
            log::info!("Job {jid} has gone to another worker");
        }
        ended
    }

    fn has_expired(&self, past: &Past) -> bool {
        let jid = &self.order.jid;
        let last_sign = match past {
            Past::Unled => self.order.submitted,
            Past::LedUntil(time) => *time,
            Past::Unreadable(why) => {
                log::error!(
                    "Job {jid} starts no more hosts, since its last lead's memos cannot be read: {why}"
                );
                return true;
            }
        };
        let is_stale = self.journal.since(last_sign) > ORDER_LIFE;
        if is_stale {
            log::warn!("Job {jid} starts no more hosts, since no worker has led it for an hour");
        }
        is_stale
    }

    /// Also gives the number of the job's hosts.
    async fn start(
        &self,
        stop: Option<Stop>,
        listener: &Arc<Listener>,
    ) -> Result<(Arc<Lead>, Run, usize), Refusal> {
        let (order, journal) = (&self.order, &self.journal);
        let thawed = self.parcels.thaw(order.parcel).await?;
        let hosts = thawed.hosts().await?;
        let mut job = thawed.job.clone();
        let rollout = &mut job.policy.rollout;
        rollout.pause = order.pauses.then(|| listener.pause(self.outbox.clone()));
        let passed = journal.since(order.submitted);
        rollout.deadline = rollout.deadline.map(|time| time.saturating_sub(passed));
        let is_late = rollout.deadline.is_some_and(|left| left.is_zero());
        let leading = Leading {
            run: journal.run.clone(),
            fence: journal.fence.clone(),
            lost: journal.lost.clone(),
        };
        let Link { store, key, lease } = journal.link.clone();
        let lead = Arc::new(Lead {
            jid: order.jid.clone(),
            turns: Dispatcher::shared(store, key, self.parcels.clone(), lease, Some(leading)),
            store: self.store.clone(),
            journal: Arc::clone(journal),
            stop: stop.max(is_late.then_some(Stop::Waiting)),
            all_told: CancellationToken::new(),
            thawed: thawed.clone(),
        });
        let controller = Controller {
            overrides: job.spec.overrides.shallow_copy(),
            store: Some(self.store.clone()),
            lead: Some(Arc::clone(&lead)),
            ..Controller::new(Arc::clone(&thawed.config))
        };
        let count = hosts.len();
        let led = |asked| Orchestration::led(&controller, &job, &hosts, asked);
        let orchestration = order.orchestration.clone().map(led);
        let settled = Settled {
            secrets: Arc::new(thawed.secrets(&hosts)),
            snapshot: thawed.snapshot,
            mine_hosts: thawed.mine_hosts,
            orchestration: orchestration.transpose()?,
            job,
            hosts,
        };
        Ok((lead, controller.conduct(settled).await?, count))
    }

    /// A job that has been led is left for `jobs.collect`.
    async fn give_up(&self, past: &Past, refusal: &Refusal) -> Option<()> {
        let jid = &self.order.jid;
        let message = format!("a worker could not lead job {jid}: {refusal}");
        log::error!("{message}");
        if matches!(past, Past::Unled) && !self.order.collects {
            let fault = Fault::new(Cause::Config, message);
            let end = || end_unstarted(&self.store, &self.own, jid, fault.clone()).boxed();
            self.journal.call(end).await?;
        }
        Some(())
    }

    /// Posts the job's events as they come. While a post waits, so do the hosts.
    async fn pass_on(
        &self,
        lead: &Lead,
        run: &mut Run,
        mut hosts_left: usize,
        unsent: &mut mpsc::UnboundedReceiver<News>,
    ) -> Option<()> {
        let (mut gathered, mut due, mut has_ended) = (Vec::new(), None, false);
        while !has_ended {
            let news = tokio::select! {
                biased;
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => None,
                news = unsent.recv() => news,
                event = run.next_exact() => {
                    has_ended = event.is_none();
                    event.map(News::Event)
                }
            };
            let is_result = matches!(news, Some(News::Event(Event::HostDone(_))));
            hosts_left = hosts_left.saturating_sub(is_result.into());
            let is_last_result = hosts_left == 0 && !lead.all_told.is_cancelled();
            let is_due = news.is_none() || is_last_result || gathered.len() >= MOST_NEWS;
            let is_wanted = |it: &News| !matches!(it, News::Event(Event::JobDone));
            gathered.extend(news.filter(|it| self.order.is_followed && is_wanted(it)));
            if !gathered.is_empty() && is_due {
                self.journal
                    .post(std::mem::take(&mut gathered), false)
                    .await?;
            }
            due = (!gathered.is_empty()).then(|| due.unwrap_or(Instant::now() + spacing()));
            if hosts_left == 0 {
                lead.all_told.cancel();
            }
        }
        Some(())
    }
}
