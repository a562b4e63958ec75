//! What a job's submitter and its leads tell each other. All of it is sealed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cluster::Sealed;
use crate::cluster::parcel::ParcelId;
use crate::library::orchestrate::Asked;
use crate::model::Event;

/// From the submitter to each lead. Its context is the run.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub jid: rsalt_wire::Jid,
    pub parcel: ParcelId,
    pub collects: bool,
    /// In microseconds, by the database's clock, as all times here are.
    pub submitted: i64,
    /// With nobody to read them, a lead posts no events.
    pub is_followed: bool,
    pub pauses: bool,
    pub orchestration: Option<Asked>,
}

/// From a lead to the follower. Its context is the run, the delivery and the serial.
#[derive(Serialize, Deserialize)]
pub(super) struct Bulletin(pub Vec<News>);

#[derive(Serialize, Deserialize)]
pub(super) enum News {
    Event(Event),
    /// A line of the log.
    Remark {
        is_error: bool,
        text: String,
    },
    /// Whether to go on with a stage.
    Question {
        number: usize,
        total: usize,
        hosts: Vec<String>,
        ok: usize,
        not_ok: usize,
    },
}

/// From the follower to each lead. Its context is the run, and its number from 1.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Word {
    Cancel,
    Terminate,
    Abandon,
    /// Someone is still being asked.
    Asking,
    Answer {
        stage: usize,
        goes_on: bool,
    },
}

/// From each lead to the next. Its context is the run.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memos {
    pub written: i64,
    pub by_name: BTreeMap<String, Option<String>>,
}

impl Sealed for Order {
    const PURPOSE: &'static str = "lead's order";
}

impl Sealed for Bulletin {
    const PURPOSE: &'static str = "lead's bulletin";
}

impl Sealed for Word {
    const PURPOSE: &'static str = "follower's word";
}

impl Sealed for Memos {
    const PURPOSE: &'static str = "lead's memos";
}
