//! Decrypts sops files with the system's `sops`, which finds its keys as it always does.

use std::collections::HashMap;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rsalt_sls::CallError;
use rsalt_value::{Value, json};

use crate::config::paths;
use crate::model::Config;

type Answer = Arc<OnceLock<Result<Value, CallError>>>;

/// Each file is decrypted once, however many hosts ask. Plain text stays in memory.
pub struct Sops {
    age_key_file: Option<PathBuf>,
    answers: Mutex<HashMap<String, Answer>>,
}

impl Sops {
    pub fn new(config: &Config) -> Self {
        let key_file = config.settings.sops_age_key_file.as_ref();
        Self {
            age_key_file: key_file.map(paths::absolute),
            answers: Mutex::default(),
        }
    }

    /// It blocks.
    pub fn decrypt(&self, text: &str) -> Result<Value, CallError> {
        let answer = Arc::clone(self.answers.lock().entry(text.to_owned()).or_default());
        let plain = answer.get_or_init(|| self.run(text).map_err(CallError::failed));
        // Each host's pillar is merged into its own copy.
        plain.as_ref().map(Value::deep_copy).map_err(Clone::clone)
    }

    fn run(&self, text: &str) -> io::Result<Value> {
        // The text may come from git, so there may be no file to name.
        let mut input = tempfile::tempfile()?;
        input.write_all(text.as_bytes())?;
        input.rewind()?;
        let is_json = text.trim_start().starts_with('{');
        let output = Command::new("sops")
            .args(["--decrypt", "--output-type", "json", "--input-type"])
            .args([if is_json { "json" } else { "yaml" }, "/dev/stdin"])
            .envs(self.age_key_file.iter().map(|it| ("SOPS_AGE_KEY_FILE", it)))
            .stdin(input)
            .output()
            .map_err(|error| {
                io::Error::other(format!(
                    "cannot run sops on the controller: {error}; install it"
                ))
            })?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let cause = said.lines().next().unwrap_or("it failed");
            return Err(io::Error::other(format!(
                "sops says: {cause}\nhint: check that `sops --decrypt` opens the file; \
                 `sops_age_key_file` in the master config names the age keys"
            )));
        }
        json::parse(&String::from_utf8_lossy(&output.stdout))
            .map_err(|_| io::Error::other("sops printed no JSON"))
    }
}
