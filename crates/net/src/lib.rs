//! Hosts' names, as the controller and the thin both look them up.

pub mod known_hosts;

/// Keeps glibc to its built-in sources. A static program would otherwise load the machine's NSS
/// modules, which were built for another glibc and can crash it. Call this before any lookup.
pub fn avoid_nss_modules() {
    #[cfg(target_env = "gnu")]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
        }
        static CONFIGURED: std::sync::Once = std::sync::Once::new();
        // SAFETY: the arguments are static C strings, and `Once` keeps out a second caller.
        CONFIGURED.call_once(|| unsafe {
            __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
            __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr());
        });
    }
}
