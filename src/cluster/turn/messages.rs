//! What the two ends of a turn send each other. All of it is sealed.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cluster::link::Sealed;
use crate::cluster::parcel::{PackedHost, ParcelId};
use crate::fleet::{Control, TurnNote};
use crate::model::{Event, Fault, HostResult};
use crate::secrets::SecretsFound;

/// A turn as it is offered. Its context is the run, the host and the zone.
#[derive(Serialize, Deserialize)]
pub struct TurnOrder {
    pub run: RunTerms,
    pub host: PackedHost,
    /// For a collection: whether the job was seen to begin on the host.
    pub has_begun: bool,
}

/// The same for each turn of a run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RunTerms {
    pub parcel: ParcelId,
    pub hosts: usize,
    pub keeps_mine: bool,
}

/// The lead's standing word to a run's workers, which it renews. Its context is the run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Signal {
    pub course: Course,
    /// In seconds, by the database's clock. Later, no order of the run is carried out.
    pub until: i64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Course {
    #[default]
    Going,
    Stopped,
    Abandoned,
}

/// What has happened in a turn since its last letter. Its context is the run and the host.
#[derive(Default, Serialize, Deserialize)]
pub struct TurnLetter {
    pub secrets: SecretsFound,
    pub events: Vec<Event>,
    pub remarks: Vec<Remark>,
    pub end: Option<End>,
}

/// A line that the worker logged for the host.
#[derive(Serialize, Deserialize)]
pub struct Remark {
    pub is_error: bool,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub enum End {
    Ran {
        result: Arc<HostResult>,
        may_be_at_work: bool,
    },
    /// The turn was not carried through.
    Cut { fault: Fault, may_have_run: bool },
}

impl Sealed for TurnOrder {
    const PURPOSE: &'static str = "turn";
}

impl Sealed for Signal {
    const PURPOSE: &'static str = "signal";
}

impl Sealed for TurnLetter {
    const PURPOSE: &'static str = "turn's letter";
}

impl Sealed for TurnNote {
    const PURPOSE: &'static str = "turn's note";
}

impl TurnOrder {
    pub fn context<'a>(run: &'a str, host: &'a str, zone: Option<&'a str>) -> [&'a str; 3] {
        [run, host, zone.unwrap_or_default()]
    }
}

impl Signal {
    pub fn holds_at(self, now: Timestamp) -> bool {
        now.as_second() < self.until
    }
}

impl Course {
    pub fn of(control: &Control) -> Self {
        match (control.has_stopped(), control.is_abandoned()) {
            (_, true) => Self::Abandoned,
            (true, false) => Self::Stopped,
            (false, false) => Self::Going,
        }
    }

    pub fn impose(self, control: &Control) {
        match self {
            Self::Going => {}
            Self::Stopped => control.stop_starting(),
            Self::Abandoned => control.abandon(),
        }
    }
}

impl End {
    pub fn unsent(fault: Fault) -> Self {
        Self::Cut {
            fault,
            may_have_run: false,
        }
    }

    pub fn unanswered(fault: Fault) -> Self {
        Self::Cut {
            fault,
            may_have_run: true,
        }
    }
}
