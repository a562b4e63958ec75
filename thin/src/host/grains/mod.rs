//! The grains that a host finds out about itself.

use rsalt_value::{Dict, dict};

pub fn core() -> Dict {
    dict! {
        "kernel" => rustix::system::uname().sysname().to_string_lossy(),
        "shell" => std::env::var("SHELL").unwrap_or_else(|_| "/bin/sh".to_owned()),
    }
}
