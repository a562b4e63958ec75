//! Makes the letters of a job's leads into an ordinary [`Run`], with one result for each host.

use std::collections::{HashMap, HashSet};
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::handover::{end_unstarted, stored_results};
use super::messages::{Bulletin, News};
use super::steer::Steering;
use super::told::Told;
use super::why_no_worker;
use crate::cluster::{Link, warn_of_outage};
use crate::fleet::unanswered;
use crate::jobs::cluster::{Letter, Mailbox, Topic};
use crate::jobs::{Store, StoreError};
use crate::library::{Canceller, Run, off_thread};
use crate::model::{self, Cause, Config, Ending, Event, Fault, HostResult, Stage, Work};
use crate::secrets::JobSecrets;
use crate::serve::grains_cache;
use crate::session;

const PAGE: usize = 64;
/// Workers need a moment to be heard again after an outage.
const LOOKS_FOR_A_WORKER: u64 = 4;
const EVENT_BACKLOG: usize = 256;
/// How long a follower that is to stop waiting listens for the lead's own account.
const LAST_WORDS: Duration = Duration::from_secs(3);

pub(super) struct Follower {
    pub config: Arc<Config>,
    pub job: model::Job,
    pub hosts: Vec<String>,
    /// Their roster entries, by id.
    pub entries: HashMap<String, model::Host>,
    pub run: String,
    pub store: Store,
    pub link: Link,
}

struct Following {
    of: Follower,
    reader: mpsc::Sender<Event>,
    canceller: Canceller,
    steering: Steering,
    told: Told,
    /// When the job's deadline passes.
    deadline: Option<Instant>,
    /// The number of the last letter, and its delivery and serial, which only grow.
    last: (i64, (i32, i64)),
    heard: Instant,
    is_cut_off: bool,
    looks_without_worker: u64,
    looks_since_cancel: u64,
}

enum Parting {
    /// The run has ended, so the store has all that is known.
    Ended,
    Abandoned,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Going,
    /// It was stopped before any worker led it.
    Unwanted,
    Ended,
}

impl Follower {
    /// A job that is not `followed` has no events.
    pub fn start(self, secrets: Arc<JobSecrets>, is_followed: bool) -> Run {
        let (reader, events) = mpsc::channel(EVENT_BACKLOG);
        let (canceller, job) = (Canceller::of(Default::default()), self.job.clone());
        if is_followed {
            let deadline = job.policy.rollout.deadline;
            let following = Following {
                steering: Steering::start(self.link.clone(), self.run.clone(), canceller.clone()),
                deadline: deadline.and_then(|time| Instant::now().checked_add(time)),
                canceller: canceller.clone(),
                told: Told::default(),
                last: (0, (0, 0)),
                heard: Instant::now(),
                is_cut_off: false,
                looks_without_worker: 0,
                looks_since_cancel: 0,
                of: self,
                reader,
            };
            tokio::spawn(following.see_through());
        }
        let mut run = Run::new(job, events, secrets, canceller);
        run.is_submitted = true;
        run
    }
}

impl Following {
    async fn see_through(mut self) {
        let hosts = self.of.hosts.clone();
        self.tell(Event::JobStarted { hosts }).await;
        let parting = self.read_all().await;
        let mut left = self.of.hosts.clone();
        left.retain(|host| !self.told.is_done(host));
        let jid = &self.of.job.spec.jid;
        let fault = match parting {
            Parting::Ended => {
                self.tell_from_the_store(&left).await;
                let _ = timeout(LAST_WORDS, self.of.link.store.drop_run(&self.of.run)).await;
                Fault::new(Cause::Abandoned, "the job's lead ended with no word of it")
            }
            Parting::Abandoned => {
                if self.canceller.asked.is_cancelled() && !self.steering.has_stopped() {
                    log::error!(
                        "The cluster could not be told, so job {jid} GOES ON. To stop it: rsalt-run jobs.cancel {jid}"
                    );
                }
                Fault::new(Cause::Abandoned, "the controller stopped waiting")
            }
        };
        for host in left.iter().filter(|host| !self.told.is_done(host)) {
            let ending = unanswered(&self.of.job, session::Stage::Sent, fault.clone());
            let result = HostResult::undialled(host, ending);
            self.tell(Event::HostDone(Arc::new(result))).await;
        }
        self.tell(Event::JobDone).await;
    }

    /// The job goes on when nobody listens.
    async fn tell(&self, event: Event) {
        if let Event::HostDone(result) = &event
            && let Ending::Replied(reply) = &result.ending
            && let (Some(host), Some(new)) = (self.of.entries.get(&result.host), &reply.grains)
        {
            grains_cache::store(&self.of.config, host, &new.grains, &new.deferred);
        }
        let _ = self.reader.send(event).await;
    }

    async fn tell_from_the_store(&mut self, hosts: &[String]) {
        if hosts.is_empty() {
            return;
        }
        let (store, jid) = (self.of.store.strict(), self.of.job.spec.jid.clone());
        let wanted = HashSet::<String>::from_iter(hosts.iter().cloned());
        let read =
            move || stored_results(&store, &store.hosts(&jid)?, |it| wanted.contains(&it.id));
        let results = off_thread(read).await.inspect_err(|it| log::error!("{it}"));
        for result in results.unwrap_or_default() {
            self.take(News::Event(Event::HostDone(result)), 0).await;
        }
    }

    async fn read_all(&mut self) -> Parting {
        let (link, run) = (self.of.link.clone(), self.of.run.clone());
        let mut news = (link.store).watch(Topic::Mail(run.clone(), Mailbox::ToFollowers));
        let (mut looked, mut standing, mut given_up) = (Instant::now(), Standing::Going, None);
        loop {
            news.mark_unchanged();
            if self.is_to_stop_waiting() {
                given_up.get_or_insert_with(Instant::now);
            }
            let patience = self.patience(given_up);
            let has_ended = standing == Standing::Ended;
            let step = async {
                let (mailbox, after) = (Mailbox::ToFollowers, self.last.0);
                let letters = link.store.letters(&run, mailbox, after, PAGE).await?;
                if letters.is_empty() && !has_ended {
                    if looked.elapsed() >= link.poll() {
                        looked = Instant::now();
                        standing = self.look().await?;
                        if standing != Standing::Going {
                            return Ok(Some(letters));
                        }
                    }
                    self.note_contact(None);
                    let _ = timeout(link.poll(), news.changed()).await;
                }
                Ok::<_, StoreError>((!letters.is_empty() || !has_ended).then_some(letters))
            };
            let letters = tokio::select! {
                letters = step => letters,
                () = patience => return Parting::Abandoned,
            };
            // Out of patience's reach: a lead that is withdrawn leaves nobody else to end the job.
            if standing == Standing::Unwanted {
                let withdrawn = self.withdraw().await;
                self.note_contact(withdrawn.as_ref().err());
                standing = withdrawn.unwrap_or(Standing::Going);
            }
            match letters {
                Ok(Some(letters)) => {
                    for letter in letters {
                        if self.read(letter).await {
                            return Parting::Ended;
                        }
                    }
                }
                Ok(None) => return Parting::Ended,
                Err(error) => {
                    self.note_contact(Some(&error));
                    sleep(link.poll()).await;
                }
            }
        }
    }

    fn is_to_stop_waiting(&self) -> bool {
        self.canceller.control.abandon.is_cancelled()
            || self.deadline.is_some_and(|time| time <= Instant::now())
    }

    /// Ends once the waiting is to stop, and the lead has been silent for a while.
    fn patience(&self, given_up: Option<Instant>) -> impl Future<Output = ()> + use<> {
        let abandon = self.canceller.control.abandon.clone();
        let (deadline, heard) = (self.deadline, self.heard);
        async move {
            let late = async {
                match deadline {
                    Some(time) => sleep_until(time).await,
                    None => pending().await,
                }
            };
            abandon.run_until_cancelled(late).await;
            sleep_until(given_up.unwrap_or_else(Instant::now).max(heard) + LAST_WORDS).await;
        }
    }

    fn note_contact(&mut self, error: Option<&StoreError>) {
        let jid = &self.of.job.spec.jid;
        match (
            std::mem::replace(&mut self.is_cut_off, error.is_some()),
            error,
        ) {
            (false, Some(error)) => {
                let meaning = format!("Job {jid} is not lost: this command waits for the store");
                warn_of_outage(error, &meaning);
            }
            (true, None) => log::warn!("The job store is back"),
            _ => {}
        }
    }

    async fn look(&mut self) -> Result<Standing, StoreError> {
        let Follower { link, run, .. } = &self.of;
        let Some(row) = link.store.run(run).await?.filter(|it| it.ended.is_none()) else {
            return Ok(Standing::Ended);
        };
        if row.signal.is_empty() && (self.is_to_stop_waiting() || self.is_cancelled().await?) {
            return Ok(Standing::Unwanted);
        }
        let lack = why_no_worker(&link.store.workers().await?, &link.key);
        self.note_workers(lack);
        self.store_overdue_cancel().await?;
        Ok(Standing::Going)
    }

    /// A living lead has stored it by then. With none, this is how the workers learn of it.
    async fn store_overdue_cancel(&mut self) -> Result<(), StoreError> {
        let Follower { store, job, .. } = &self.of;
        if !self.canceller.asked.is_cancelled() || matches!(job.work, Work::Collect) {
            return Ok(());
        }
        if self.looks_since_cancel == 1 {
            let asked = model::Cancellation::now(&job.spec.user, false);
            store.request_cancel(job.spec.jid.clone(), asked).await?;
        }
        self.looks_since_cancel += 1;
        Ok(())
    }

    fn note_workers(&mut self, lack: Option<String>) {
        let looks = std::mem::take(&mut self.looks_without_worker);
        self.looks_without_worker = lack.as_ref().map_or(0, |_| looks.saturating_add(1));
        match lack {
            Some(why) if looks + 1 == LOOKS_FOR_A_WORKER => {
                log::warn!("Job {} waits, since {why}", self.of.job.spec.jid)
            }
            None if looks >= LOOKS_FOR_A_WORKER => log::warn!("The cluster has a worker again"),
            _ => {}
        }
    }

    async fn is_cancelled(&self) -> Result<bool, StoreError> {
        let (store, jid) = (self.of.store.clone(), self.of.job.spec.jid.clone());
        let only_collects = matches!(self.of.job.work, Work::Collect);
        Ok(self.canceller.asked.is_cancelled()
            || !only_collects
                && off_thread(move || store.cancellation(&jid))
                    .await?
                    .is_some())
    }

    async fn withdraw(&self) -> Result<Standing, StoreError> {
        let Follower { link, run, job, .. } = &self.of;
        if !link.store.withdraw_lead(run).await? {
            return Ok(Standing::Going);
        }
        // A lead writes its memos before it offers a turn.
        let is_unled = (link.store.run(run).await?).is_some_and(|it| it.signal.is_empty());
        if is_unled && !matches!(job.work, Work::Collect) {
            let (store, spec) = (&self.of.store, &job.spec);
            if self.canceller.asked.is_cancelled() {
                let asked = model::Cancellation::now(&spec.user, false);
                store.request_cancel(spec.jid.clone(), asked).await?;
            }
            end_unstarted(store, &self.of.config, &spec.jid, Fault::untouched()).await?;
        }
        Ok(Standing::Ended)
    }

    /// Whether it was the last.
    async fn read(&mut self, letter: Letter) -> bool {
        let (link, place) = (&self.of.link, (letter.delivery, letter.serial));
        let context = [&*self.of.run, &place.0.to_string(), &place.1.to_string()];
        let opened = link.open::<Bulletin>(&context, &letter.sealed);
        self.last.0 = letter.number;
        self.note_contact(None);
        match opened {
            Ok(Bulletin(all)) if place > self.last.1 => {
                self.last.1 = place;
                for news in all {
                    self.take(news, letter.delivery).await;
                }
                self.heard = Instant::now();
                letter.is_last
            }
            Ok(_) => false,
            Err(error) => {
                log::warn!("A letter from the job's lead is passed over: {error}");
                false
            }
        }
    }

    async fn take(&mut self, news: News, lead: i32) {
        match news {
            News::Event(event) => {
                if let Some(event) = self.told.news_in(event, lead) {
                    self.tell(event).await;
                }
            }
            News::Remark { text, .. } if !self.told.is_new_remark(&text, lead) => {}
            News::Remark { is_error, text } => match is_error {
                true => log::error!("{text}"),
                false => log::warn!("{text}"),
            },
            News::Question {
                number,
                total,
                hosts,
                ok,
                not_ok,
            } => {
                let stage = Stage {
                    number,
                    total,
                    hosts,
                    ok,
                    not_ok,
                };
                if let Some(pause) = self.of.job.policy.rollout.pause.clone() {
                    self.steering.ask(pause, stage);
                }
            }
        }
    }
}
