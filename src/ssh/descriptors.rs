//! How many connections this process can have open. A host waits here for its file descriptors,
//! whichever job it belongs to, so that running out of them never fails one.

use std::sync::LazyLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

/// Some programs that we start try to close every possible descriptor, so no more is asked for.
const MOST_DESCRIPTORS: u64 = 1 << 16;
/// For the job store, logs and the like.
const OWN_DESCRIPTORS: u64 = 32;
/// For the files that are being read on hosts' behalf, by threads whose number is bounded.
const MOST_PASSING_DESCRIPTORS: u64 = 1024;
/// A local `ssh` or proxy needs about this many.
const PROCESS_DESCRIPTORS: usize = 8;
/// Each is a process here, or a socket in a bastion's sshd, whose own limit is often 1,024.
const MOST_INDIRECT: usize = 512;
const MOST_RESERVED: usize = 256;
const MOST_EXPECTED: usize = 8000;

static BUDGET: LazyLock<Budget> = LazyLock::new(|| Budget::for_limit(raised_limit()));

struct Budget {
    main: Pool,
    reserve: Pool,
    /// Counts the connections that outlast their jobs, so that they never fill `main`.
    lingering: Pool,
}

struct Pool {
    size: usize,
    free: Semaphore,
}

#[derive(Clone, Copy)]
pub enum Priority {
    Main,
    /// For a job that connected hosts are waiting on, and so must not queue behind them.
    Reserve,
}

#[derive(Clone, Copy)]
pub enum Load {
    Socket,
    /// Both ends of a local socket, which may be in this process.
    SocketPair,
    /// By way of a bastion or a local program.
    Indirect,
}

/// Held for as long as a connection is open.
pub struct DescriptorPermit(Option<SemaphorePermit<'static>>);

impl DescriptorPermit {
    pub async fn take(priority: Priority, load: Load) -> Self {
        let pool = match priority {
            Priority::Main => &BUDGET.main,
            Priority::Reserve => &BUDGET.reserve,
        };
        let weight = match load {
            Load::Socket => 1,
            Load::SocketPair => 2,
            Load::Indirect => PROCESS_DESCRIPTORS.max(pool.size.div_ceil(MOST_INDIRECT)),
        };
        let weight = weight.min(pool.size.div_ceil(2));
        Self(pool.free.acquire_many(weight as u32).await.ok())
    }

    /// Leave to keep this permit past its job. `None` if too many do already.
    pub fn linger(&self) -> Option<Self> {
        let weight = self.0.as_ref()?.num_permits();
        let permit = BUDGET.lingering.free.try_acquire_many(weight as u32);
        permit.ok().map(|permit| Self(Some(permit)))
    }
}

/// For a process that needs many descriptors before it dials any host.
pub fn raise_descriptor_limit() {
    LazyLock::force(&BUDGET);
}

/// Linux doubles its table of descriptors as that fills, and in a process with threads each time
/// stalls all that open one for some 10 ms. So this grows it at once, before the threads start.
pub fn expect_connections(count: usize) {
    let wanted = count.saturating_mul(2).min(MOST_EXPECTED) as u64;
    if wanted > OWN_DESCRIPTORS {
        let highest = (wanted + OWN_DESCRIPTORS).min(raised_limit().saturating_sub(1));
        let _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), highest as i32);
    }
}

impl Budget {
    fn for_limit(limit: u64) -> Self {
        let usable = limit.saturating_sub(OWN_DESCRIPTORS);
        let size = (usable - (usable / 2).min(MOST_PASSING_DESCRIPTORS)) as usize;
        let reserve = (size / 8).clamp(1, MOST_RESERVED);
        let main = size.saturating_sub(reserve).max(1);
        let pool = |size| Pool {
            size,
            free: Semaphore::new(size),
        };
        Self {
            main: pool(main),
            reserve: pool(reserve),
            lingering: pool(main / 2),
        }
    }
}

fn raised_limit() -> u64 {
    let limits = getrlimit(Resource::Nofile);
    let bounded = |limit: Option<u64>| limit.unwrap_or(u64::MAX).min(MOST_DESCRIPTORS);
    let (given, wanted) = (bounded(limits.current), bounded(limits.maximum));
    let raised = Rlimit {
        current: Some(wanted),
        ..limits
    };
    match given < wanted && setrlimit(Resource::Nofile, raised).is_ok() {
        true => wanted,
        false => given,
    }
}
