//! `rsalt-api`: salt-api's HTTP interface, job routes of our own, and a web page.

mod access;
mod event_tail;
mod events;
mod exchange;
mod history;
mod jobs;
mod listener;
mod lowstate;
mod orchestrate;
mod order;
mod page;
mod routes;
mod runner;
mod settings;
mod views;

use std::sync::Arc;

use tokio::sync::Semaphore;

pub use self::listener::Listener;
pub use self::settings::ServerSettings;
use crate::jobs::Store;
use crate::library::Controller;

/// Of a request's body.
const MAX_BODY: usize = 1 << 20;
const MAX_CONNECTIONS: usize = 1024;
const MAX_STREAMS: usize = 512;
const MAX_RUNNING_JOBS: usize = 1000;
/// Commands in one request.
const MAX_COMMANDS: usize = 100;

pub struct Server {
    controller: Controller,
    store: Store,
    /// `netapi_enable_clients`.
    clients: Vec<String>,
    authenticator: access::Authenticator,
    running: jobs::Running,
    streams: Arc<Semaphore>,
    tail: event_tail::EventTail,
    /// One permit for each stream that may ask the store at once.
    stream_reads: Arc<Semaphore>,
    recent: views::Readings,
}

impl Server {
    /// Also takes up the jobs that an earlier server left, and later those of any that dies.
    pub async fn start(
        controller: Controller,
        store: Store,
        settings: ServerSettings,
    ) -> Arc<Self> {
        // More threads would only queue for a local store, ahead of requests.
        let reads = store.shared().map_or(1, |_| MAX_STREAMS);
        let server = Arc::new(Self {
            tail: event_tail::EventTail::default(),
            stream_reads: Arc::new(Semaphore::new(reads)),
            controller,
            store,
            clients: settings.clients,
            authenticator: settings.authenticator,
            running: jobs::Running::default(),
            recent: views::Readings::default(),
            streams: Arc::new(Semaphore::new(MAX_STREAMS)),
        });
        server.collect_unsettled().await;
        if server.store.shared().is_some() {
            tokio::spawn(Self::collect_orphans(Arc::downgrade(&server)));
        }
        server
    }
}
