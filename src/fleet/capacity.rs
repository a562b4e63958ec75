//! How many hosts to work on at once, where `--max-procs` does not say.

use crate::model::Rollout;

/// Salt's default, which any machine can bear.
const FEWEST: u64 = 25;
/// Past this, logins that queue for one agent or one core come near their timeouts.
const MOST: u64 = 4096;
/// Twice the buffers of a host that is being sent large files.
const MEMORY_PER_HOST: u64 = 2 << 20;

pub fn for_job(hosts: usize, rollout: &Rollout) -> usize {
    if to_spare_hosts(rollout).is_some() || hosts as u64 <= FEWEST {
        return FEWEST as usize;
    }
    capacity_of_machine()
}

pub fn capacity_of_machine() -> usize {
    let memory = physical_memory().into_iter().chain(container_memory());
    (memory.min().unwrap_or(0) / MEMORY_PER_HOST).clamp(FEWEST, MOST) as usize
}

/// A threshold could spare no host if all of them started at once.
pub fn to_spare_hosts(rollout: &Rollout) -> Option<usize> {
    (rollout.stop_after.is_some() && rollout.batch.is_none()).then_some(FEWEST as usize)
}

fn physical_memory() -> Option<u64> {
    // SAFETY: `sysconf` only reads a number.
    let ask = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
    ask(libc::_SC_PHYS_PAGES)?.checked_mul(ask(libc::_SC_PAGESIZE)?)
}

fn container_memory() -> Option<u64> {
    let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok()?;
    limit.trim().parse().ok()
}
