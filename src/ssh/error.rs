//! Why a host could not be reached or logged in to.

use std::fmt;

use russh::Error as Russh;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// An SSH option, or a file that one names, cannot be used.
    Config,
    Dns,
    Refused,
    Unreachable,
    Timeout,
    /// The other side hung up, as sshd does past `MaxStartups`.
    Dropped,
    /// The other side does not speak SSH, or shares no algorithm with us.
    Protocol,
    HostKeyUnknown,
    HostKeyChanged,
    HostKeyRevoked,
    Auth,
    AccountExpired,
}

/// A failure after which nothing has run on the host.
#[derive(Clone, Debug)]
pub struct ConnectError {
    pub cause: Cause,
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    transient: bool,
}

pub(super) type Result<T, E = ConnectError> = std::result::Result<T, E>;

impl ConnectError {
    pub(super) fn new(cause: Cause, message: impl Into<String>) -> Self {
        use Cause::{Dropped, Refused, Timeout, Unreachable};
        let transient = matches!(cause, Refused | Unreachable | Timeout | Dropped);
        Self {
            cause,
            message: message.into(),
            hint: None,
            transient,
        }
    }

    pub(super) fn config(message: impl Into<String>) -> Self {
        Self::new(Cause::Config, message)
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    pub(super) fn transient(self, transient: bool) -> Self {
        Self { transient, ..self }
    }

    /// Whether the same attempt may succeed a moment later.
    pub fn is_transient(&self) -> bool {
        self.transient
    }

    /// Recognises an expired account or password in what a host printed. With a key, sshd lets
    /// such a user log in and refuses only the command.
    pub fn from_login_output(output: &[u8]) -> Option<Self> {
        const SIGNS: [&str; 7] = [
            "account has expired",
            "account expired",
            "password has expired",
            "password expired",
            "password is expired",
            "current password:",
            "required to change your password",
        ];
        let text = String::from_utf8_lossy(output);
        let line = text.lines().find(|line| {
            let line = line.to_lowercase();
            SIGNS.iter().any(|sign| line.contains(sign))
        })?;
        let message = format!(
            "The account or its password has expired: {}",
            printable(line)
        );
        Some(
            Self::new(Cause::AccountExpired, message)
                .hint("renew it on the host with `chage` or `passwd`"),
        )
    }
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint
            .iter()
            .try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for ConnectError {}

impl From<Russh> for ConnectError {
    fn from(error: Russh) -> Self {
        match error {
            Russh::NoCommonAlgo { kind, theirs, .. } => {
                no_common_algorithm(&format!("{kind:?}"), &theirs)
            }
            Russh::Version => Self::new(Cause::Protocol, "What answered is not an SSH server")
                .hint("check the port"),
            Russh::IO(_) | Russh::Disconnect | Russh::HUP | Russh::SendError | Russh::RecvError => {
                if let Russh::IO(error) = error {
                    log::trace!("a connection ended: {error}");
                }
                Self::new(Cause::Dropped, "Connection closed by the host")
            }
            Russh::KeepaliveTimeout => Self::new(Cause::Timeout, "The host stopped answering"),
            Russh::ChannelOpenFailure(reason) => Self::new(
                Cause::Refused,
                format!("The host refused a session: {reason:?}"),
            )
            .transient(false),
            other => Self::new(
                Cause::Protocol,
                format!("SSH protocol error: {}", printable(&other.to_string())),
            ),
        }
    }
}

fn no_common_algorithm(kind: &str, theirs: &[String]) -> ConnectError {
    let (what, option) = match kind {
        "Kex" => ("key exchange method", "KexAlgorithms"),
        "Key" => ("host key type", "HostKeyAlgorithms"),
        "Cipher" => ("cipher", "Ciphers"),
        "Mac" => ("MAC", "MACs"),
        _ => ("compression method", "Compression"),
    };
    let offer = printable(&theirs.join(","));
    let hint = match theirs
        .iter()
        .find(|name| super::options::is_implemented(option, name))
    {
        Some(name) => {
            format!(
                "it is weak, or ssh_config excludes it; to allow it, add `{option}=+{name}` to this host's ssh_options"
            )
        }
        None => "set `transport: openssh` for this host".into(),
    };
    ConnectError::new(
        Cause::Protocol,
        format!("No matching {what} found. Their offer: {offer}"),
    )
    .hint(hint)
}

/// A host's text as one short line that cannot steer a terminal.
pub(super) fn printable(text: &str) -> String {
    const LONGEST: usize = 500;
    text.trim()
        .chars()
        .take(LONGEST)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}
