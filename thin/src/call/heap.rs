//! Fits glibc's `malloc` to a short process whose work is on one thread.

/// By default each thread gets a heap of its own, which grows by a system call for every page.
/// Call this before any thread starts.
#[cfg(target_env = "gnu")]
pub fn tune() {
    for (setting, value) in [
        (libc::M_ARENA_MAX, 1),
        (libc::M_TOP_PAD, 1 << 20),
        // Setting the padding stops these two from adapting.
        (libc::M_MMAP_THRESHOLD, 2 << 20),
        (libc::M_TRIM_THRESHOLD, 4 << 20),
        // Small blocks that are set aside are merged later, when they have left the CPU's cache.
        (libc::M_MXFAST, 0),
    ] {
        // SAFETY: no other thread is allocating, and a setting that is refused keeps its default.
        unsafe { libc::mallopt(setting, value) };
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn tune() {}
