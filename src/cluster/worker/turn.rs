//! The worker's end of one turn: its order, each step that needs the lease, and its last letter.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::Site;
use super::leases::Lease;
use super::outbox::{Lost, Outbox};
use super::runs::HostedRun;
use crate::cluster::link::{RETRY_PAUSE, had_outage_within};
use crate::cluster::turn::messages::{End, TurnOrder};
use crate::fleet::{PreFlight, Step, TurnHolder, TurnNote, TurnPast, Unacknowledged};
use crate::jobs::cluster::Delivery;
use crate::model::{Cause, Ending, Event, Fault, HostResult};
use crate::remarks;
use crate::session::Emit;
use crate::ssh::Priority;

/// A turn that has been through so many workers may be what brings them down.
const MOST_DELIVERIES: i32 = 100;
/// For how many leases a lead is given to renew an order that has run out.
const LEASES_TO_RENEW: u32 = 3;
/// Taking a job over does not get quicker with a short lease, and the successor may die too.
const SHORTEST_TO_RENEW: Duration = Duration::from_secs(60);

struct Turn<'a> {
    site: &'a Site,
    delivery: &'a Delivery,
    host: &'a str,
    lease: &'a Lease,
    run: Arc<HostedRun>,
    outbox: Arc<Outbox>,
    /// Whether another worker could not go on from here.
    is_pinned: watch::Sender<bool>,
    is_marked: AtomicBool,
}

pub(super) async fn serve(site: &Site, delivery: &Delivery, lease: &Lease) {
    let host = delivery.host.as_deref().unwrap_or_default();
    let turn = Turn {
        run: site.runs.get(&delivery.run),
        outbox: Arc::new(Outbox::new(host.to_owned())),
        is_pinned: watch::Sender::new(false),
        is_marked: AtomicBool::new(false),
        site,
        delivery,
        host,
        lease,
    };
    let may_hand_over = async {
        site.draining.cancelled().await;
        let mut is_pinned = turn.is_pinned.subscribe();
        let _ = is_pinned.wait_for(|is_pinned| !is_pinned).await;
    };
    let ended = tokio::select! {
        biased;
        () = may_hand_over => None,
        ended = turn.see_through() => Some(ended),
    };
    match ended {
        None => drop(site.give_back(&lease.fence).await),
        Some(Err(Lost)) => log::info!("{host}: its turn is no longer this worker's"),
        Some(Ok(())) => {}
    }
}

impl Turn<'_> {
    async fn see_through(&self) -> Result<(), Lost> {
        let outbox = Arc::clone(&self.outbox);
        let listener = Arc::new(move |level, text: String| outbox.remark(level, &text));
        // Past its end only the store's answer to the last letter counts: that ends the lease too.
        let work = async {
            let work = remarks::heard_by(listener, self.work());
            let worked = self.lease.lost.run_until_cancelled(work).await;
            let (end, link) = match worked.ok_or(Lost)? {
                Ok((end, link)) => (end, Some(link)),
                Err(fault) => (self.refusal(fault), None),
            };
            self.outbox.end(end);
            Ok(link)
        };
        let letters = (self.outbox).send_all(self.site, &self.delivery.run, &self.lease.fence);
        let (link, ()) = tokio::try_join!(work, letters)?;
        self.is_pinned.send_replace(true);
        if let Some(link) = link {
            link.acknowledge().await;
        }
        Ok(())
    }

    async fn work(&self) -> Result<(End, Unacknowledged<'_>), Fault> {
        let (order, taken_over) = self.read_order()?;
        let priority = match self.delivery.is_urgent {
            true => Priority::Reserve,
            false => Priority::Main,
        };
        let thawed = self.site.runs.thaw(&self.run, order.run, priority).await?;
        (self.outbox.secrets).get_or_init(|| Arc::clone(&thawed.secrets));
        let past = TurnPast {
            has_begun: order.has_begun,
            taken_over,
        };
        let (end, link) = thawed
            .station
            .run(thawed.host(order.host), past, self)
            .await;
        let end = End::Ran {
            result: self.with_own_name(end.result),
            may_be_at_work: end.may_be_at_work,
        };
        Ok((end, link))
    }

    /// An operator would look for the fault among the keys of the machine that submitted the job.
    fn with_own_name(&self, mut result: Arc<HostResult>) -> Arc<HostResult> {
        if matches!(result.ending.cause(), Some(Cause::HostKey | Cause::Auth))
            && let Ending::NotConnected(fault) = &mut Arc::make_mut(&mut result).ending
        {
            let name = &self.site.name;
            fault.message +=
                &format!("\nThe worker {name} tried this, with its own SSH keys and known_hosts");
        }
        result
    }

    fn read_order(&self) -> Result<(TurnOrder, Option<TurnNote>), Fault> {
        let Delivery { run, zone, .. } = self.delivery;
        let (link, zone) = (&self.site.link, zone.as_deref());
        let refused = |why: &dyn std::fmt::Display| {
            let message = format!("its worker refused the order, since {why}");
            Fault::new(Cause::Protocol, message)
        };
        if zone.is_some_and(|zone| !self.site.zones.iter().any(|own| own == zone)) {
            return Err(refused(&"it is for another zone"));
        }
        let order = link.open(
            &TurnOrder::context(run, self.host, zone),
            &self.delivery.sealed,
        );
        let order = order.map_err(|error| refused(&error))?;
        if self.lease.fence.delivery > MOST_DELIVERIES {
            return Err(refused(&"too many workers have been lost over it"));
        }
        if self.was_commanded() {
            return Err(refused(&"it has sent that command before"));
        }
        let note = self.delivery.note.as_ref();
        let note = note.map(|sealed| link.open(&[run, self.host], sealed));
        let note = note.transpose().map_err(|error| refused(&error))?;
        Ok((order, self.is_repeat().then(|| note.unwrap_or_default())))
    }

    fn is_repeat(&self) -> bool {
        self.lease.fence.delivery > 1
    }

    fn was_commanded(&self) -> bool {
        self.run.commanded.lock().contains(self.host)
    }

    fn refusal(&self, fault: Fault) -> End {
        log::warn!("{}: {fault}", self.host);
        End::Cut {
            fault,
            may_have_run: self.is_repeat() || self.was_commanded(),
        }
    }

    /// Waits until this worker knows that it holds the turn, and that the lead stands by its order.
    /// `asks` has the store say so afresh, which also shows that it is up.
    async fn be_sure(&self, mut asks: bool) -> Result<(), Fault> {
        let patience = (self.site.link.lease * LEASES_TO_RENEW).max(SHORTEST_TO_RENEW);
        let began = Instant::now();
        loop {
            if asks {
                self.site.soundings.ask(()).await;
            }
            let signal = *self.run.signal.lock();
            let is_valid = signal.is_some_and(|it| it.holds_at(self.site.leases.now()));
            if is_valid && self.lease.is_sure() {
                return Ok(());
            }
            if asks && !is_valid && began.elapsed() > patience && !had_outage_within(patience) {
                let message = "its order has run out, since the job's lead does not renew it";
                log::warn!("{}: {message}", self.host);
                return Err(Fault::new(Cause::Timeout, message));
            }
            if std::mem::replace(&mut asks, true) {
                sleep(RETRY_PAUSE).await;
            }
        }
    }

    async fn mark_started(&self) {
        if !self.is_marked.swap(true, Ordering::Relaxed) {
            self.is_pinned.send_replace(true);
            let is_held = self.site.marks.ask(self.lease.fence.clone()).await;
            self.go_on_if(is_held).await;
            self.run.commanded.lock().insert(self.host.to_owned());
        }
    }

    async fn leave_note(&self, note: &TurnNote) -> Result<(), Fault> {
        let sealed = self.site.link.seal(&[&self.delivery.run, self.host], note);
        let sealed = sealed.map_err(|error| Fault::new(Cause::Protocol, error.to_string()))?;
        self.is_pinned.send_replace(true);
        let is_held = self.site.notes.ask((self.lease.fence.clone(), sealed));
        self.go_on_if(is_held.await).await;
        (self.is_pinned).send_replace(note.pre_flight == PreFlight::Begun);
        Ok(())
    }

    async fn go_on_if(&self, is_held: Option<bool>) {
        if is_held != Some(true) {
            self.lease.lost.cancel();
            std::future::pending().await
        }
    }

    async fn take_step(&self, step: Step) -> Result<(), Fault> {
        match step {
            Step::Login => self.be_sure(false).await,
            Step::Request => self.be_sure(true).await,
            Step::Unguarded => {
                self.be_sure(true).await?;
                self.mark_started().await;
                self.be_sure(false).await
            }
            Step::Note(note) if note.pre_flight == PreFlight::Begun => {
                self.be_sure(true).await?;
                self.leave_note(&note).await
            }
            Step::Note(note) => self.leave_note(&note).await,
        }
    }
}

impl Emit for Turn<'_> {
    fn emit(&self, event: Event) -> BoxFuture<'_, ()> {
        self.outbox.add(event).boxed()
    }
}

impl TurnHolder for Turn<'_> {
    fn clear(&self, step: Step) -> BoxFuture<'_, Result<(), Fault>> {
        self.take_step(step).boxed()
    }
}
