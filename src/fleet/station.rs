//! A worker's end of a run: its hosts come one by one, each under a lease.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::host_run::{Afterwards, HostRun};
use super::open_link::OpenLink;
use super::{Control, Services, Shared, TurnEnd};
use crate::model::{Config, Fault, Host, Job};
use crate::session::{Emit, PreFlightScripts};
use crate::ssh::Priority;

/// What the hosts of one run share on one worker.
pub struct Station(Shared);

/// Whoever holds a turn's lease. It hears the turn's events, and is asked before each step that
/// may change the host.
pub trait TurnHolder: Emit {
    /// Waits until the step may be taken. A fault says that it never may.
    fn clear(&self, step: Step) -> BoxFuture<'_, Result<(), Fault>>;
}

pub enum Step {
    /// It may run the roster's `ssh_pre_hook`.
    Login,
    /// The host starts its jid only once.
    Request,
    /// Nothing on the host would keep it from running twice.
    Unguarded,
    /// Whoever takes the turn over must know this.
    Note(TurnNote),
}

/// What a turn has done that its host keeps no record of.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TurnNote {
    pub pre_flight: PreFlight,
    /// From before a reboot is asked for.
    pub boot_id: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PreFlight {
    #[default]
    NotRun,
    Begun,
    Done,
}

/// What is known of a turn as it comes.
pub struct TurnPast {
    /// Whether the job was seen to begin on the host, for a collection.
    pub has_begun: bool,
    /// `None` if no other worker has had the turn.
    pub taken_over: Option<TurnNote>,
}

/// The link to a host that has answered, and keeps its reply until it hears from us.
pub struct Unacknowledged<'a> {
    shared: &'a Shared,
    link: Option<(OpenLink, Host)>,
}

impl Station {
    /// `hosts` is how many the whole run has.
    pub fn new(
        config: Arc<Config>,
        job: Job,
        hosts: usize,
        services: Services,
        control: Control,
        priority: Priority,
    ) -> Self {
        let shared = Shared::new(config, job, hosts, services, control, priority);
        Self(Shared {
            recorder: None,
            mine_store: None,
            ..shared
        })
    }

    /// If this is dropped, the work on the host goes on, and another worker can attach to it.
    pub async fn run(
        &self,
        host: Host,
        past: TurnPast,
        holder: &dyn TurnHolder,
    ) -> (TurnEnd, Unacknowledged<'_>) {
        let shared = &self.0;
        let scripts = PreFlightScripts::read(std::slice::from_ref(&host)).await;
        let turn = HostRun::held(shared, host, past, holder, &scripts);
        let mut slot = Arc::clone(&shared.slots).try_acquire_owned().ok();
        // It is large, and each future around it would hold room for a copy.
        let (result, afterwards, link) = Box::pin(turn.until_ended(&mut slot)).await;
        let end = TurnEnd {
            result,
            may_be_at_work: matches!(afterwards, Afterwards::MayBeAtWork),
        };
        let link = link.map(|link| (link, turn.host().clone()));
        (end, Unacknowledged { shared, link })
    }
}

impl Unacknowledged<'_> {
    pub async fn acknowledge(self) {
        if let Some((link, host)) = self.link {
            Box::pin(link.finish(true, self.shared, &host)).await;
        }
    }
}
