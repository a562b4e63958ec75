//! A worker's process: it takes leads and turns, keeps their leases, and hands them over when it stops.

mod leases;
mod outbox;
mod runs;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use self::leases::{Lease, Leases};
use self::runs::Runs;
use super::batches::Batches;
use super::link::{Link, RETRY_PAUSE, await_store, fit, persist, report_outage};
use super::pace::{OpenTurn, spacing};
use super::parcel::Parcels;
use crate::jobs::cluster::{self, ClusterStore, Delivery, Fence, Post, Topic};
use crate::jobs::{Store, StoreError};

/// Beside the bound on open hosts: those that hosts at work are waiting for.
const URGENT_HOSTS: usize = 256;
/// A worker takes one turn at first, and this many times more each time that it gets all that it
/// asked for. So the others get their share of even a small job. One that is busy asks for as many
/// as it has.
const APPETITE_GROWTH: usize = 4;
const LARGEST_HELPING: usize = 256;
const BETWEEN_HELPINGS: Duration = Duration::from_millis(5);
/// How long a worker that stops waits for the store. What it cannot give back lapses.
const PARTING: Duration = Duration::from_secs(5);
const PRUNE_EVERY: Duration = Duration::from_secs(60);
/// How long the letters of a job that has ended wait for someone to follow it.
const KEEP_ENDED_RUNS: Duration = Duration::from_secs(3600);

/// Conducts a job until it ends, or until the token says that it has gone to another worker.
pub type Leads = Arc<dyn Fn(Delivery, CancellationToken) -> BoxFuture<'static, ()> + Send + Sync>;

pub struct Worker {
    pub name: String,
    pub zones: Vec<String>,
    pub max_hosts: usize,
    pub link: Link,
    pub store: Store,
    pub parcels: Parcels,
    pub leads: Leads,
}

/// What a worker's tasks share.
struct Site {
    name: String,
    link: Link,
    zones: Vec<String>,
    leases: Leases,
    runs: Arc<Runs>,
    draining: CancellationToken,
    /// Each gives whether the fence held.
    posts: Batches<Post, bool>,
    marks: Batches<Fence, bool>,
    notes: Batches<(Fence, Vec<u8>), bool>,
    /// Readings of the runs' signals.
    soundings: Batches<(), ()>,
    returns: Batches<Fence, ()>,
}

/// A worker that the store knows of.
pub struct Enrolled {
    site: Arc<Site>,
    row: cluster::Worker,
    leads: Leads,
    free: Places,
}

struct Places {
    hosts: Arc<Semaphore>,
    urgent: Arc<Semaphore>,
    leads: Arc<Semaphore>,
}

impl Worker {
    /// Once `draining` is cancelled, the worker takes no more and hands over what it can.
    pub async fn enrol(self, draining: CancellationToken) -> Result<Enrolled, StoreError> {
        let link = self.link;
        let row = cluster::Worker {
            id: format!("{:032x}", rand::random::<u128>()),
            name: self.name,
            zones: self.zones.clone(),
            fit: fit(&link.key),
            lease: link.lease,
            turns: 0,
            capacity: self.max_hosts as u32,
            leads: 0,
        };
        let time = await_store(|| link.store.heartbeat(&row)).await?;
        let runs = Arc::new(Runs::new(link.clone(), self.store, self.parcels));
        let site = Site {
            name: row.name.clone(),
            zones: self.zones,
            leases: Leases::new(link.clone(), time),
            posts: fenced(&link, |post| post.sealed.len(), |store, it| store.post(it)),
            marks: fenced(&link, |_| 0, |store, it| store.mark_started(it)),
            notes: fenced(&link, |_| 0, |store, it| store.note_turns(it)),
            soundings: soundings(Arc::clone(&runs)),
            returns: returns(Arc::clone(&link.store)),
            runs,
            draining,
            link,
        };
        let places = |count| Arc::new(Semaphore::new(count));
        Ok(Enrolled {
            site: Arc::new(site),
            leads: self.leads,
            free: Places {
                hosts: places(self.max_hosts),
                urgent: places(URGENT_HOSTS),
                leads: places(Semaphore::MAX_PERMITS),
            },
            row,
        })
    }
}

type Verdicts<'a> = BoxFuture<'a, Result<Vec<bool>, StoreError>>;

fn fenced<T: Send + Sync + 'static>(
    link: &Link,
    bytes_of: fn(&T) -> usize,
    call: for<'a> fn(&'a dyn ClusterStore, &'a [T]) -> Verdicts<'a>,
) -> Batches<T, bool> {
    let store = Arc::clone(&link.store);
    Batches::start(bytes_of, move |items| {
        let store = Arc::clone(&store);
        async move { (persist(|| call(&*store, &items)).await).unwrap_or_default() }
    })
}

fn soundings(runs: Arc<Runs>) -> Batches<(), ()> {
    let sound = move |askers| {
        let runs = Arc::clone(&runs);
        async move {
            runs.heed_signals().await;
            askers
        }
    };
    Batches::start(|()| 0, sound)
}

fn returns(store: Arc<dyn ClusterStore>) -> Batches<Fence, ()> {
    let give_back = move |fences: Vec<Fence>| {
        let store = Arc::clone(&store);
        async move {
            let given = persist(|| store.give_back(&fences)).await;
            vec![(); given.map_or(0, |()| fences.len())]
        }
    };
    Batches::start(|_| 0, give_back)
}

impl Site {
    /// `None` if the fence may still hold.
    async fn give_back(&self, fence: &Fence) -> Option<()> {
        (timeout(PARTING, self.returns.ask(fence.clone())).await).ok()?
    }
}

impl Enrolled {
    /// Returns once it has drained.
    pub async fn work(self) {
        let site = &*self.site;
        let serve = async {
            let mut tasks = JoinSet::new();
            self.take_until_draining(&mut tasks).await;
            let sign_off = || timeout(PARTING, site.link.store.sign_off(&self.row.id));
            let all_ended = async { while tasks.join_next().await.is_some() {} };
            let _ = tokio::join!(sign_off(), all_ended);
        };
        tokio::select! {
            () = serve => {}
            () = self.keep_leases() => {}
            () = self.heed_signals() => {}
            () = self.prune() => {}
        }
    }

    async fn take_until_draining(&self, tasks: &mut JoinSet<()>) {
        let site = &*self.site;
        let mut news = site.link.store.watch(Topic::Work);
        let mut appetite = 1;
        while !site.draining.is_cancelled() {
            let began = Instant::now();
            news.mark_unchanged();
            while tasks.try_join_next().is_some() {}
            if !site.leases.may_take() {
                sleep(RETRY_PAUSE / 4).await;
                continue;
            }
            let room = self.free.hosts.available_permits();
            let most = appetite.min(room);
            let (turns, may_be_more) = self.take(most, tasks).await;
            let busy = self.row.capacity as usize - room;
            appetite = (turns * APPETITE_GROWTH)
                .max(busy)
                .clamp(1, LARGEST_HELPING);
            if may_be_more {
                sleep(BETWEEN_HELPINGS).await;
                continue;
            }
            tokio::select! {
                _ = timeout(site.link.poll(), news.changed()) => {}
                Some(_) = tasks.join_next(), if turns == room => {}
                () = site.draining.cancelled() => break,
            }
            sleep_until(began + spacing()).await;
        }
    }

    /// Gives how many ordinary turns it took, and whether it should ask again at once.
    async fn take(&self, most: usize, tasks: &mut JoinSet<()>) -> (usize, bool) {
        let (store, asked) = (&*self.site.link.store, Instant::now());
        let (room, urgent_room) = (
            self.free.hosts.available_permits(),
            self.free.urgent.available_permits(),
        );
        let (leads, turns) = tokio::join!(
            store.take_leads(&self.row, 1),
            store.take_turns(&self.row, most, urgent_room)
        );
        let [leads, turns] =
            [leads, turns].map(|it| it.inspect_err(report_outage).unwrap_or_default());
        let ordinary = turns.iter().filter(|turn| !turn.is_urgent).count();
        let may_be_more = !leads.is_empty()
            || (ordinary == most && most < room)
            || (turns.len() > ordinary && turns.len() - ordinary == urgent_room);
        for delivery in leads {
            let (site, lease, place) = self.admit(&delivery, asked, &self.free.leads);
            let conduct = (self.leads)(delivery, lease.lost.clone());
            tasks.spawn(lead(site, lease, conduct, place));
        }
        for delivery in turns {
            let free = [&self.free.hosts, &self.free.urgent][usize::from(delivery.is_urgent)];
            let (site, lease, place) = self.admit(&delivery, asked, free);
            tasks.spawn(async move {
                let _open = OpenTurn::count();
                turn::serve(&site, &delivery, &lease).await;
                drop(place);
            });
        }
        (ordinary, may_be_more)
    }

    fn admit(
        &self,
        delivery: &Delivery,
        asked: Instant,
        free: &Arc<Semaphore>,
    ) -> (Arc<Site>, Arc<Lease>, Option<OwnedSemaphorePermit>) {
        let lease = self.site.leases.hold(&delivery.fence, asked);
        let place = Arc::clone(free).try_acquire_owned().ok();
        (Arc::clone(&self.site), lease, place)
    }

    async fn keep_leases(&self) {
        let leases = &self.site.leases;
        loop {
            let asked = Instant::now();
            match tokio::try_join!(leases.renew(), self.heartbeat()) {
                Ok(((), time)) => {
                    leases.heard(asked, time);
                    sleep_until(asked + leases.interval()).await;
                }
                Err(error) => {
                    report_outage(&error);
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    async fn heartbeat(&self) -> Result<jiff::Timestamp, StoreError> {
        let store = &*self.site.link.store;
        if self.site.draining.is_cancelled() {
            return store.now().await;
        }
        let row = cluster::Worker {
            turns: self.row.capacity - self.free.hosts.available_permits() as u32,
            leads: (Semaphore::MAX_PERMITS - self.free.leads.available_permits()) as u32,
            ..self.row.clone()
        };
        store.heartbeat(&row).await
    }

    async fn heed_signals(&self) {
        let link = &self.site.link;
        let mut news = link.store.watch(Topic::Work);
        loop {
            let _ = timeout(link.poll(), news.changed()).await;
            self.site.soundings.ask(()).await;
            // Each offer is news too. No host starts without a sounding of its own.
            sleep(link.poll() / 4).await;
        }
    }

    async fn prune(&self) {
        loop {
            sleep(PRUNE_EVERY).await;
            if let Err(error) = self.site.link.store.prune(KEEP_ENDED_RUNS).await {
                report_outage(&error);
            }
        }
    }
}

async fn lead(
    site: Arc<Site>,
    lease: Arc<Lease>,
    conduct: BoxFuture<'static, ()>,
    _place: Option<OwnedSemaphorePermit>,
) {
    let conducting = tokio::spawn(conduct);
    let is_over = site.draining.run_until_cancelled(conducting).await;
    // A lead that was told of a loss gives its hosts up, which a fence that held would let it record.
    if is_over.is_none() && site.give_back(&lease.fence).await.is_some() {
        lease.lost.cancel();
    }
}
