//! Names the cause of a failed login from what `ssh` printed.

use crate::ssh::error::{Cause, ConnectError, printable};
use crate::ssh::link::resolution_error;
use crate::ssh::trust::{ACCEPT_NEW, NEEDS_ACCEPTING};

/// The first that appears decides.
const SIGNS: [(&str, Cause); 13] = [
    ("REVOKED HOST KEY", Cause::HostKeyRevoked),
    ("has changed and you have requested", Cause::HostKeyChanged),
    ("Host key verification failed", Cause::HostKeyUnknown),
    ("Permission denied", Cause::Auth),
    ("Too many authentication failures", Cause::Auth),
    ("Could not resolve hostname", Cause::Dns),
    ("Connection refused", Cause::Refused),
    ("timed out", Cause::Timeout),
    ("No route to host", Cause::Unreachable),
    ("is unreachable", Cause::Unreachable),
    ("Unable to negotiate", Cause::Protocol),
    ("Connection closed", Cause::Dropped),
    ("Connection reset", Cause::Dropped),
];

pub fn diagnose(hostname: &str, stderr: &str) -> ConnectError {
    if let Some(expired) = ConnectError::from_login_output(stderr.as_bytes()) {
        return expired;
    }
    let found = SIGNS.iter().find_map(|&(sign, cause)| {
        Some((stderr.lines().rfind(|line| line.contains(sign))?, cause))
    });
    match found {
        Some((line, Cause::Dns)) => resolution_error(
            hostname,
            &printable(line.rsplit(": ").next().unwrap_or(line)),
        ),
        Some((_, Cause::HostKeyUnknown)) => ConnectError::new(
            Cause::HostKeyUnknown,
            format!("{NEEDS_ACCEPTING}\n{}", printable(stderr)),
        )
        .hint(ACCEPT_NEW),
        Some((line, cause)) => ConnectError::new(cause, printable(line)),
        None => ConnectError::config(format!("ssh failed: {}", printable(stderr))),
    }
}
