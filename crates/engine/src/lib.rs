//! Runs compiled states in order, with their requisites, over an executor. It knows no kind of
//! state, and no host. A state goes by its index among the chunks.

mod clock;
mod executor;
mod listen;
mod order;
mod passes;
mod record;
mod requisites;
mod retry;
mod schedule;
#[cfg(test)]
mod tests;

pub use executor::{Attempt, Executor, Mode, Observer, Options, Outlook, Pass, Turn, Upcoming};
pub use order::{Step, steps};
pub use retry::Retry;
pub use schedule::run;
