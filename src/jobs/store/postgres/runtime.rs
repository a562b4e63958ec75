//! The thread that serves every connection. The store's blocking methods are called from any thread
//! and any runtime, so it can rely on none of theirs. It ends with the last store, so that a command
//! which has only looked something up can still fork.

use std::io;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};
use tokio::task::JoinHandle;

static CURRENT: Mutex<Weak<Running>> = Mutex::new(Weak::new());

pub struct Running {
    handle: Handle,
    /// Taken when it is dropped.
    runtime: Option<Runtime>,
}

pub fn start() -> io::Result<Arc<Running>> {
    let mut current = CURRENT.lock();
    if let Some(running) = current.upgrade() {
        return Ok(running);
    }
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("job store");
    let runtime = builder.enable_all().build()?;
    let running = Arc::new(Running {
        handle: runtime.handle().clone(),
        runtime: Some(runtime),
    });
    *current = Arc::downgrade(&running);
    Ok(running)
}

fn running() -> Arc<Running> {
    let running = CURRENT.lock().upgrade();
    running.expect("the caller's store keeps it running")
}

pub fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    running().handle.spawn(task)
}

pub fn block_on<T: Send>(task: impl AsyncFnOnce() -> T + Send) -> T {
    let running = running();
    let wait = || running.handle.block_on(task());
    match Handle::try_current().map(|caller| caller.runtime_flavor()) {
        // Such a runtime lets no other run on its thread.
        Ok(RuntimeFlavor::CurrentThread) => std::thread::scope(|scope| scope.spawn(wait).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        _ => tokio::task::block_in_place(wait),
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        match self.runtime.take() {
            Some(runtime) if Handle::try_current().is_ok() => runtime.shutdown_background(),
            // Only a name that is still being looked up takes any time.
            Some(runtime) => runtime.shutdown_timeout(std::time::Duration::from_millis(200)),
            None => {}
        }
    }
}
