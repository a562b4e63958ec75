//! Secrets, masked by value: which values are secret, and how they are taken out of what is shown
//! or stored. The controller and the thin share all of it.

mod curl;
mod diff;
mod find;
mod forms;
mod lines;
mod mask;
mod names;
mod private_key;
mod set;
mod settings;
mod shapes;
#[cfg(test)]
mod tests;
mod texts;

pub use find::{Findings, PillarRules, Standing, in_argument, in_decrypted, long_texts, texts_of};
pub use mask::Mask;
pub use names::{answers_with_secrets, is_secret_name};
pub use private_key::holds_private_key;
pub use set::{Found, Secrets};
pub use settings::without_spelt_secret;
pub use texts::Texts;

/// What stands in for a secret.
pub const MASK: &str = "**********";

/// The warning in a host's stored reply, if that has stars for secrets.
pub const STORED_MASKED: &str = "the job ended while its link was lost, so this is the host's stored \
    answer, in which secrets are masked";
