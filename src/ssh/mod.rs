//! Connect to a host, log in, and run a command. Nothing here knows what the command is for.
//!
//! `options` works out what applies to a host, `link` carries the bytes, `trust` judges the
//! host's key and `login` proves who we are. [`Connector`] puts them in order.

mod channel;
mod client;
mod connection;
mod connector;
mod descriptors;
mod embedded;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod key_deploy;
mod link;
mod login;
mod openssh;
mod options;
mod prompt;
mod relayed;
mod trust;

pub use channel::{Channel, Exit, Output, Reader, Writer};
pub use connection::Connection;
pub use connector::Connector;
pub use descriptors::{
    DescriptorPermit, Load, Priority, expect_connections, raise_descriptor_limit,
};
pub use error::{Cause, ConnectError};
pub use login::password_guard::{PasswordGuard, Trial};
pub use prompt::{Prompter, Terminal};
