//! The warnings and errors that one piece of work logs, for an operator who is on another machine.

use std::sync::Arc;

use log::{Level, Record};

pub type Listener = Arc<dyn Fn(Level, String) + Send + Sync>;

tokio::task_local! {
    static LISTENER: Option<Listener>;
}

pub fn heard_by<F: Future>(listener: Listener, work: F) -> impl Future<Output = F::Output> {
    LISTENER.scope(Some(listener), work)
}

/// For a task of its own that whoever listens now is to hear too.
pub fn inherited<F: Future>(work: F) -> impl Future<Output = F::Output> {
    LISTENER.scope(listener(), work)
}

/// The same for work on another thread.
pub fn inherited_off_thread<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let listener = listener();
    move || LISTENER.sync_scope(listener, work)
}

/// For a line that would be out of date by the time it reached the operator.
pub fn unheard(log: impl FnOnce()) {
    LISTENER.sync_scope(None, log);
}

/// The logger calls this with each line.
pub fn overhear(line: &Record) {
    if line.level() <= Level::Warn
        && let Some(listener) = listener()
    {
        listener(line.level(), line.args().to_string());
    }
}

fn listener() -> Option<Listener> {
    LISTENER.try_with(Clone::clone).ok().flatten()
}
