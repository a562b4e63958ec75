//! The thread that serves every connection. The store's blocking methods are called from any thread
//! and any runtime, so it can rely on none of theirs.

use std::io;
use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};
use tokio::task::JoinHandle;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("job store");
    builder.enable_all().build()
});

pub fn start() -> io::Result<()> {
    RUNTIME.as_ref().map(drop).map_err(io::Error::other)
}

fn started() -> &'static Runtime {
    RUNTIME.as_ref().expect("a store opens only if it started")
}

pub fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    started().spawn(task)
}

pub fn block_on<T: Send>(task: impl AsyncFnOnce() -> T + Send) -> T {
    let wait = || started().block_on(task());
    match Handle::try_current().map(|caller| caller.runtime_flavor()) {
        // Such a runtime lets no other run on its thread.
        Ok(RuntimeFlavor::CurrentThread) => std::thread::scope(|scope| scope.spawn(wait).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        _ => tokio::task::block_in_place(wait),
    }
}
