use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use parking_lot::ReentrantMutex;

use crate::Dict;

/// Keys of a dict that are still to be computed.
#[derive(Clone)]
pub(crate) struct Deferred {
    pub names: Vec<String>,
    pub provider: Arc<Provider>,
}

/// Runs once, for a dict and all its copies. Other threads wait for the result.
pub(crate) struct Provider(ReentrantMutex<State>);

struct State {
    compute: Cell<Option<Box<dyn FnOnce() -> Dict + Send>>>,
    result: OnceCell<Dict>,
}

impl Provider {
    pub fn new(compute: impl FnOnce() -> Dict + Send + 'static) -> Self {
        let compute = Cell::new(Some(Box::new(compute) as _));
        Self(ReentrantMutex::new(State {
            compute,
            result: OnceCell::new(),
        }))
    }

    /// `None` when the provider itself is asking.
    pub fn result(&self) -> Option<Dict> {
        let state = self.0.lock();
        if let Some(compute) = state.compute.take() {
            let result = compute();
            state.result.get_or_init(|| result);
        }
        state.result.get().cloned()
    }
}
