//! Which jobs have a living controller, on any machine. A claim is a row, and counts for as long as
//! a session of its process holds an advisory lock. The server ends that session when the process
//! dies or falls silent, and the process opens another when it can.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rsalt_wire::Jid;
use sqlx::PgConnection;
use tokio::sync::{mpsc, oneshot};

use super::fault::{self, Trouble};
use super::pool::{Patience, Pool, connect, within};
use super::writer::{OUTAGE, check_fence};
use super::{Postgres, runtime};
use crate::jobs::store::cluster::Fence;
use crate::jobs::store::{Claim, Result, StoreError};

/// A claim that a crash loses is taken again, so no commit waits for the disk.
const SESSION: [(&str, &str); 2] = [
    ("idle_session_timeout", "20s"),
    ("synchronous_commit", "off"),
];
const HEARTBEAT: Duration = Duration::from_secs(1);
const ANSWER: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(200);
/// How long a process waits to see a claim given up. That goes on without it.
const RELEASE: Duration = Duration::from_secs(1);
/// For how long a host may start on the server's last word. A claim is taken for dead much later.
const TRUSTED: Duration = Duration::from_secs(5);
/// As `functions.sql` lists it.
const HOLDER_LOCKS: i64 = 0x7275 << 48;

/// Each claim that this process holds, by its token.
type Holdings = Arc<Mutex<BTreeMap<i64, Holding>>>;

struct Holding {
    name: String,
    /// When the last statement that found it ours was sent.
    confirmed: Moment,
    /// When the last such statement was answered, or failed.
    tried: Moment,
    is_taken_over: bool,
}

/// By both clocks: the steady one stands still while the machine sleeps, and the other can be set.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn age(self) -> Duration {
        (self.0.elapsed()).max(self.1.elapsed().unwrap_or_default())
    }
}

#[derive(Default)]
pub struct Claims {
    /// Started by the first claim.
    keeper: OnceLock<mpsc::UnboundedSender<Request>>,
    tokens: AtomicI64,
    held: Holdings,
}

enum Request {
    Take(Wanted, oneshot::Sender<sqlx::Result<bool>>),
    Release(i64, oneshot::Sender<()>),
}

#[derive(Clone)]
struct Wanted {
    name: String,
    token: i64,
    lead: Option<Fence>,
}

struct Held {
    token: i64,
    keeper: mpsc::UnboundedSender<Request>,
}

struct Keeper {
    pool: Arc<Pool>,
    lock: i64,
    session: Option<PgConnection>,
    held: Holdings,
    /// Whether the server may have a claim that is not in `held`.
    is_behind: bool,
}

impl Claims {
    pub fn is_own(&self, name: &str) -> bool {
        self.held.lock().values().any(|held| held.name == name)
    }
}

impl Postgres {
    pub(super) async fn confirm(&self, jid: &Jid, needs_answer: bool) -> Result<()> {
        let began = Instant::now();
        loop {
            let own = (self.claims.held.lock().values())
                .find(|held| held.name == jid.as_str())
                .map(|held| match needs_answer {
                    true => (held.is_taken_over, held.confirmed.age()),
                    false => (held.is_taken_over, held.tried.age()),
                });
            match own {
                None | Some((true, _)) => return Err(StoreError::TakenOver(jid.clone())),
                Some((false, age)) if age < TRUSTED => return Ok(()),
                _ if began.elapsed() >= OUTAGE => return Err(self.failed(fault::silence(OUTAGE))),
                _ => tokio::time::sleep(RETRY).await,
            }
        }
    }

    pub(super) fn take_claim(&self, name: &str) -> Result<Option<Claim>> {
        let keeper = self
            .claims
            .keeper
            .get_or_init(|| Keeper::start(&self.pool, &self.claims.held));
        let is_job = !name.contains('.');
        let wanted = Wanted {
            name: name.to_owned(),
            token: self.claims.tokens.fetch_add(1, Ordering::Relaxed),
            lead: self.fence.clone().filter(|_| is_job),
        };
        let began = Instant::now();
        let is_taken = runtime::block_on(async || {
            loop {
                let (reply, taken) = oneshot::channel();
                let _ = keeper.send(Request::Take(wanted.clone(), reply));
                match taken.await.unwrap_or(Err(sqlx::Error::WorkerCrashed)) {
                    Err(error) if Trouble::of(&error).may_pass() => {
                        if began.elapsed() >= Patience::USUAL.outage {
                            return Err(error);
                        }
                        tokio::time::sleep(RETRY).await;
                    }
                    taken => return taken,
                }
            }
        });
        let held = || {
            let (token, keeper) = (wanted.token, keeper.clone());
            Box::new(Held { token, keeper }) as Claim
        };
        Ok(is_taken.map_err(|error| self.failed(error))?.then(held))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (reply, released) = oneshot::channel();
        let _ = self.keeper.send(Request::Release(self.token, reply));
        let _ = runtime::block_on(async || tokio::time::timeout(RELEASE, released).await);
    }
}

impl Keeper {
    fn start(pool: &Arc<Pool>, held: &Holdings) -> mpsc::UnboundedSender<Request> {
        let (requests, mut queue) = mpsc::unbounded_channel();
        let mut keeper = Self {
            pool: Arc::clone(pool),
            lock: HOLDER_LOCKS | (rand::random::<i64>() & ((1 << 48) - 1)),
            session: None,
            held: Arc::clone(held),
            is_behind: false,
        };
        runtime::spawn(async move {
            loop {
                let pause = keeper.session.as_ref().map_or(RETRY, |_| HEARTBEAT);
                match tokio::time::timeout(pause, queue.recv()).await {
                    Ok(None) => return,
                    Ok(Some(Request::Take(wanted, reply))) => {
                        let taken = keeper.take(wanted).await;
                        keeper.is_behind |= taken.is_err();
                        let _ = reply.send(taken);
                    }
                    Ok(Some(Request::Release(token, reply))) => {
                        keeper.held.lock().remove(&token);
                        keeper.renew().await;
                        let _ = reply.send(());
                    }
                    Err(_) if keeper.held.lock().is_empty() && !keeper.is_behind => {
                        keeper.session = None
                    }
                    Err(_) => keeper.renew().await,
                }
            }
        });
        requests
    }

    /// The caller puts it back if it still works.
    async fn session(&mut self) -> sqlx::Result<PgConnection> {
        match self.session.take() {
            Some(db) => Ok(db),
            None => connect(&self.pool.address().route().await?.options(SESSION)).await,
        }
    }

    async fn take(&mut self, wanted: Wanted) -> sqlx::Result<bool> {
        let (confirmed, mut db) = (Moment::now(), self.session().await?);
        let take = async {
            if let Some(fence) = &wanted.lead {
                check_fence(&mut db, fence).await?;
            }
            let take =
                sqlx::query_scalar("SELECT take_new_claim($1, $2, $3, $4)").bind(&wanted.name);
            let take = take.bind(self.lock).bind(wanted.token);
            take.bind(wanted.lead.is_some()).fetch_one(&mut db).await
        };
        let taken = within(ANSWER, take).await;
        // The other claims hang on this session, so a mere refusal does not end it.
        if !(taken.as_ref()).is_err_and(|error| Trouble::of(error).is_absence()) {
            self.session = Some(db);
        }
        if matches!(taken, Ok(true)) {
            let holding = Holding {
                name: wanted.name,
                confirmed,
                tried: confirmed,
                is_taken_over: false,
            };
            self.held.lock().insert(wanted.token, holding);
        }
        taken
    }

    async fn renew(&mut self) {
        self.try_to_renew().await;
        for held in self.held.lock().values_mut() {
            held.tried = Moment::now();
        }
    }

    async fn try_to_renew(&mut self) {
        self.is_behind = true;
        let Ok(mut db) = self.session().await else {
            return;
        };
        let (tokens, names): (Vec<i64>, Vec<String>) = (self.held.lock().iter())
            .map(|(token, held)| (*token, held.name.clone()))
            .unzip();
        let sent = Moment::now();
        let hold = sqlx::query_scalar::<_, Vec<String>>("SELECT hold_claims($1, $2, $3)")
            .bind(self.lock)
            .bind(names)
            .bind(tokens);
        let renewed = within(ANSWER, hold.fetch_one(&mut db)).await;
        if let Ok(taken_over) = &renewed {
            for held in self.held.lock().values_mut() {
                held.is_taken_over |= taken_over.contains(&held.name);
                held.confirmed = sent;
            }
        }
        self.is_behind = renewed.is_err();
        if !renewed.is_err_and(|error| Trouble::of(&error).is_absence()) {
            self.session = Some(db);
        }
    }
}
