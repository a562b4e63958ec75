//! Name lookups in the static build.

/// Keeps a static glibc to its built-in sources. It would otherwise load the machine's NSS
/// modules, which were built for another glibc and can crash it. Call this before any lookup.
pub fn avoid_nss_modules() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};

        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
        }
        for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
            // SAFETY: both strings are static and end in NUL.
            unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
        }
    }
}
