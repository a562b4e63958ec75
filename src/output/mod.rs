//! Events in, text out: answers on stdout, and news for the operator on stderr.

mod alarm;
mod answer;
mod cluster;
mod events;
mod grouped;
mod history;
pub mod junit;
mod live;
mod long_text;
mod plan;
mod printer;
mod progress;
mod spool;
mod summary;
mod words;

pub use alarm::Alarm;
pub use answer::{answer_of, orchestration_answer, split_hint};
pub use cluster::cluster_as_text;
pub use events::{event_data, lines_data, record_of, return_of};
pub use history::{changes_as_text, fleet_as_text};
pub use long_text::{as_nested, shortened};
pub use plan::plan_as_text;
pub use printer::{Layout, Printer, Sink};
pub use progress::{Progress, StatusLine, ended_step};
pub use spool::Spool;
pub use summary::Tally;
pub use words::{hosts, some_of};
