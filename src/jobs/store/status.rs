//! The part of a store that says how jobs stand now, and carries requests to stop them.

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use rsalt_value::Value;
use rsalt_wire::Jid;

use super::Result;
use crate::model::{Cancellation, Cause, HostCounts, HostReturn, HostStatus, Record};

/// What a list shows of a host. Reading it costs the same however large the result is.
pub struct HostLine {
    pub id: String,
    pub status: HostStatus,
    pub cause: Option<Cause>,
    /// For a host that did not end ok.
    pub headline: Option<String>,
    pub started: Option<Timestamp>,
    pub seconds: Option<f64>,
    /// How many states went each way.
    pub states: Value,
}

pub trait StatusStore {
    /// The first request stands, unless a later one is the first to terminate.
    fn request_cancel(&self, jid: Jid, asked: Cancellation) -> BoxFuture<'_, Result<()>>;
    fn cancellation(&self, jid: &Jid) -> Result<Option<Cancellation>>;

    /// The controller turns to a host whose result is not known. It may return once the change is
    /// queued.
    fn mark_running(&self, jid: Jid, host: String) -> BoxFuture<'_, ()>;
    /// These three give what was last written, also if the controller has died since.
    fn host_counts(&self, jid: &Jid) -> Result<HostCounts>;
    /// In the roster's order.
    fn host_lines(&self, jid: &Jid) -> Result<Vec<HostLine>>;
    fn host_line(&self, jid: &Jid, host: &str) -> Result<Option<HostLine>>;
    fn result_of(&self, jid: &Jid, host: &str) -> Result<Option<HostReturn>>;
    /// The [`Record::StateFinished`] events of one host, oldest first.
    fn finished_states(&self, jid: &Jid, host: &str) -> Result<Vec<Record>>;
    /// The jobs that were started to undo this one, oldest first.
    fn undos(&self, jid: &Jid) -> Result<Vec<Jid>>;
}
