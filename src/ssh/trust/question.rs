//! Asks the operator about unknown host keys: many in one question, and none twice.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use russh::keys::ssh_key::public::KeyData;

use super::{Trust, describe, recorded_name};
use crate::ssh::options::Settings;
use crate::ssh::prompt::Operator;

/// A host that showed a key which is not on file.
#[derive(Clone)]
pub struct UnknownHost {
    pub settings: Arc<Settings>,
    pub key: KeyData,
}

impl UnknownHost {
    fn line(&self) -> String {
        format!(
            "  {} {}\n",
            recorded_name(&self.settings),
            describe(&self.key)
        )
    }
}

/// The answers so far, by the line that showed the host and its key.
#[derive(Default)]
pub struct Questions(tokio::sync::Mutex<HashMap<String, bool>>);

impl Questions {
    /// Asks about those that have no answer yet, and saves their keys if told to.
    /// True if all of them are accepted.
    pub async fn ask(&self, strangers: &[UnknownHost], operator: &Operator, trust: &Trust) -> bool {
        let mut answers = self.0.lock().await;
        let lines: IndexMap<_, _> = strangers
            .iter()
            .map(|stranger| (stranger.line(), stranger))
            .collect();
        let open: Vec<&str> = lines
            .keys()
            .filter(|line| !answers.contains_key(*line))
            .map(String::as_str)
            .collect();
        if !open.is_empty() {
            let these = if open.len() == 1 {
                "this key".into()
            } else {
                format!("these {} keys", open.len())
            };
            let accepted = operator
                .confirm(format!(
                    "Unknown host keys:\n{}Trust {these} from now on?",
                    open.concat()
                ))
                .await;
            answers.extend(open.into_iter().map(|line| (line.into(), accepted)));
        }
        let is_accepted = |stranger: &&UnknownHost| answers.get(&stranger.line()) == Some(&true);
        let accepted = strangers.iter().filter(is_accepted);
        accepted
            .inspect(|stranger| trust.remember(&stranger.settings, &stranger.key))
            .count()
            == strangers.len()
    }
}
