//! Decrypts PGP messages with the system's `gpg`, and the keys in `gpg_keydir`.

use std::collections::HashMap;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rsalt_sls::CallError;
use rsalt_value::Value;

/// A message may be compressed, so its size says little about that of its plain text.
const MAX_PLAIN_BYTES: usize = 16 << 20;

type Answer = Arc<OnceLock<Result<Value, CallError>>>;

/// Each message is decrypted once, however many hosts ask. Plain text stays in memory.
pub struct Gpg {
    keydir: PathBuf,
    answers: Mutex<HashMap<String, Answer>>,
}

impl Gpg {
    pub fn new(keydir: PathBuf) -> Self {
        Self {
            keydir,
            answers: Mutex::default(),
        }
    }

    /// A string, or bytes if the plain text is not UTF-8. It blocks.
    pub fn decrypt(&self, armored: &str) -> Result<Value, CallError> {
        let answer = Arc::clone(self.answers.lock().entry(armored.to_owned()).or_default());
        let decrypt = || {
            let plain = self.run(armored).map_err(|error| {
                CallError::failed(format_args!("Could not decrypt a PGP message: {error}"))
            })?;
            Ok(String::from_utf8(plain)
                .map_or_else(|error| Value::bytes(error.into_bytes()), Value::from))
        };
        answer.get_or_init(decrypt).clone()
    }

    #[cfg(test)]
    pub fn knowing(armored: impl IntoIterator<Item = (String, Value)>) -> Self {
        let known = |(armored, plain)| (armored, Arc::new(OnceLock::from(Ok(plain))));
        Self {
            keydir: PathBuf::new(),
            answers: Mutex::new(armored.into_iter().map(known).collect()),
        }
    }

    fn run(&self, armored: &str) -> io::Result<Vec<u8>> {
        if !self.keydir.is_dir() {
            let keydir = self.keydir.display();
            return Err(io::Error::other(format!(
                "{keydir} is not a folder; set `gpg_keydir` to the one with the keys"
            )));
        }
        // With files for input and messages, the one pipe cannot deadlock.
        let (mut input, mut messages) = (tempfile::tempfile()?, tempfile::tempfile()?);
        input.write_all(armored.as_bytes())?;
        input.rewind()?;
        let mut command = Command::new("gpg");
        command.arg("--homedir").arg(&self.keydir).args([
            "--batch",
            "--no-tty",
            "--status-fd",
            "2",
            "--decrypt",
        ]);
        command
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(messages.try_clone()?);
        let mut child = command.spawn().map_err(|error| {
            io::Error::other(format!(
                "cannot run gpg on the controller: {error}; install GnuPG"
            ))
        })?;
        let mut plain = Vec::new();
        let read = child
            .stdout
            .take()
            .map(|out| out.take(MAX_PLAIN_BYTES as u64 + 1).read_to_end(&mut plain));
        let status = child.wait()?;
        read.transpose()?;
        if plain.len() > MAX_PLAIN_BYTES {
            return Err(io::Error::other(format!(
                "it holds more than {} MiB",
                MAX_PLAIN_BYTES >> 20
            )));
        }
        let mut said = Vec::new();
        messages.rewind()?;
        messages.read_to_end(&mut said)?;
        let said = String::from_utf8_lossy(&said);
        // gpg also fails for a signature whose key it lacks, which does not concern us.
        if status.success() || said.lines().any(|line| line == "[GNUPG:] DECRYPTION_OKAY") {
            return Ok(plain);
        }
        let cause = said
            .lines()
            .rfind(|line| line.starts_with("gpg: "))
            .unwrap_or("gpg failed");
        Err(io::Error::other(format!(
            "{cause} (keys in {})",
            self.keydir.display()
        )))
    }
}
