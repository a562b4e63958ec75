//! Where the test kit finds things.

use std::env;
use std::path::{Path, PathBuf};

/// The `PATH` of every host, and of the scripts that start one.
pub(crate) const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The folder that `scripts/setup` fills.
pub fn test_home() -> PathBuf {
    env::var_os("RSALT_TEST_HOME").map_or_else(|| "/var/tmp/rsalt-test".into(), PathBuf::from)
}

/// The top of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the test kit lives in tests/support")
}

/// The private key that `root` and `deploy` accept on every host.
pub fn client_key() -> PathBuf {
    test_home().join("layers/key/id_ed25519")
}

/// One of the project's programs: from `$RSALT_BIN_DIR`, else the one cargo built for this test,
/// else from `target/debug`.
pub fn program(name: &str) -> PathBuf {
    if let Some(folder) = env::var_os("RSALT_BIN_DIR") {
        return Path::new(&folder).join(name);
    }
    env::var_os(format!("CARGO_BIN_EXE_{name}")).map_or_else(
        || repository().join("target/debug").join(name),
        PathBuf::from,
    )
}

pub(crate) fn script(name: &str) -> PathBuf {
    repository().join("tests/support/shell").join(name)
}
