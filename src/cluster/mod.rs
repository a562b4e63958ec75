//! A job over many workers: what travels between them, and each one's part.

mod batches;
mod link;
mod pace;
pub mod parcel;
mod turn;
mod worker;

pub use self::link::{Link, Sealed, await_store, fit, persist, warn_of_outage};
pub use self::pace::spacing;
pub use self::turn::{Dispatcher, Leading};
pub use self::worker::{Leads, Worker};
