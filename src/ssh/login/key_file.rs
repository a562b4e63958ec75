//! Private keys on disk: each is read once per job, and unlocked only when a host wants it.

use std::collections::HashMap;
use std::fs::DirBuilder;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::ssh_key::LineEnding;
use russh::keys::ssh_key::private::RsaKeypair;
use russh::keys::{Certificate, PrivateKey, PublicKey, decode_secret_key};

use super::signing::SigningKey;
use crate::model::Secret;
use crate::ssh::options::read_text;
use crate::ssh::prompt::Operator;

const NEW_KEY_BITS: usize = 3072;
const PASSPHRASE_PROMPTS: usize = 3;

/// A key, or why it cannot be used.
pub type Loaded<T> = Result<Arc<T>, String>;

pub struct KeyFile {
    pub path: PathBuf,
    /// Unknown for an encrypted PEM key with no `.pub` beside it.
    pub public: Option<PublicKey>,
    pub certificate: Option<Certificate>,
    pub private: Private,
}

pub enum Private {
    Plain(Arc<SigningKey>),
    Encrypted {
        text: Arc<str>,
        unlocking: tokio::sync::Mutex<Unlocking>,
    },
    /// The file holds a public key, which picks one of the agent's.
    InAgent,
}

/// The outcome for each passphrase from the roster. `None` stands for asking the operator.
type Unlocking = HashMap<Option<Secret>, Loaded<SigningKey>>;

#[derive(Default)]
pub struct KeyFiles(tokio::sync::Mutex<HashMap<PathBuf, Loaded<KeyFile>>>);

impl KeyFiles {
    pub async fn get(&self, path: &Path, make_if_missing: bool) -> Loaded<KeyFile> {
        let mut files = self.0.lock().await;
        if let Some(file) = files.get(path) {
            return file.clone();
        }
        let mut made = Ok(());
        if make_if_missing && !path.exists() {
            let path = path.to_owned();
            made = tokio::task::spawn_blocking(move || generate(&path))
                .await
                .unwrap_or_else(|error| Err(error.into()));
        }
        let file = made
            .map_err(|error| format!("it is missing, and cannot be made: {error}"))
            .and_then(|()| KeyFile::load(path));
        files
            .entry(path.into())
            .or_insert(file.map(Arc::new))
            .clone()
    }
}

impl KeyFile {
    fn load(path: &Path) -> Result<Self, String> {
        let text = read_text(path).map_err(|error| error.to_string())?;
        let text: String = text
            .trim()
            .lines()
            .flat_map(|line| [line.trim(), "\n"])
            .collect();
        let beside = |suffix| read_text(&with_suffix(path, suffix)).unwrap_or_default();
        let (public, private) = if let Ok(public) = PublicKey::from_openssh(text.trim()) {
            (Some(public), Private::InAgent)
        } else {
            refuse_if_exposed(path)?;
            let sealed = PrivateKey::from_openssh(&text)
                .ok()
                .filter(PrivateKey::is_encrypted);
            if sealed.is_some() || text.contains("ENCRYPTED") || text.contains("Encryption: aes") {
                let public = sealed.map(|key| key.public_key().clone());
                let public = public.or_else(|| PublicKey::from_openssh(beside(".pub").trim()).ok());
                (
                    public,
                    Private::Encrypted {
                        text: text.into(),
                        unlocking: Default::default(),
                    },
                )
            } else {
                let key = decode_secret_key(&text, None)
                    .map_err(|_| "it is not a private key in OpenSSH, PEM or PuTTY format")?;
                (
                    Some(key.public_key().clone()),
                    Private::Plain(SigningKey::new(key)),
                )
            }
        };
        let certificate = Certificate::from_openssh(beside("-cert.pub").trim()).ok();
        Ok(Self {
            path: path.into(),
            public,
            certificate,
            private,
        })
    }

    pub fn if_unlocked(&self, passphrase: Option<&Secret>) -> Option<Arc<SigningKey>> {
        match &self.private {
            Private::Plain(key) => Some(key.clone()),
            Private::Encrypted { unlocking, .. } => unlocking
                .try_lock()
                .ok()?
                .get(&passphrase.cloned())?
                .clone()
                .ok(),
            Private::InAgent => None,
        }
    }

    pub async fn unlock(
        &self,
        passphrase: Option<&Secret>,
        operator: Option<&Operator>,
    ) -> Loaded<SigningKey> {
        let (text, unlocking) = match &self.private {
            Private::Plain(key) => return Ok(key.clone()),
            Private::InAgent => {
                return Err("it is a public key, and no agent holds its private half".into());
            }
            Private::Encrypted { text, unlocking } => (text, unlocking),
        };
        let is_readable = text.contains("BEGIN RSA") && text.contains("DEK-Info: AES-128-CBC");
        if text.contains("DEK-Info:") && !is_readable {
            return Err(
                "its old PEM encryption is not supported; `ssh-keygen -p -f FILE` converts it"
                    .into(),
            );
        }
        let mut outcomes = unlocking.lock().await;
        if let Some(outcome) = outcomes.get(&passphrase.cloned()) {
            return outcome.clone();
        }
        let outcome = match (passphrase, operator) {
            (Some(passphrase), _) => decrypt(text, passphrase.clone()).await,
            (None, Some(operator)) => self.ask(text, operator).await,
            (None, None) => {
                return Err(
                    "it needs a passphrase: set priv_passwd, or add the key to an agent".into(),
                );
            }
        };
        outcomes
            .entry(passphrase.cloned())
            .or_insert(outcome)
            .clone()
    }

    async fn ask(&self, text: &Arc<str>, operator: &Operator) -> Loaded<SigningKey> {
        let mut outcome = Err("no passphrase was given".into());
        for _ in 0..PASSPHRASE_PROMPTS {
            let prompt = format!("Enter passphrase for key '{}': ", self.path.display());
            let Some(passphrase) = operator.secret(prompt).await else {
                break;
            };
            outcome = decrypt(text, passphrase).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}

async fn decrypt(text: &Arc<str>, passphrase: Secret) -> Loaded<SigningKey> {
    let text = text.clone();
    let key =
        tokio::task::spawn_blocking(move || decode_secret_key(&text, Some(passphrase.expose())))
            .await;
    key.ok()
        .and_then(Result::ok)
        .map(SigningKey::new)
        .ok_or_else(|| "the passphrase is wrong".into())
}

/// OpenSSH's rule.
fn refuse_if_exposed(path: &Path) -> Result<(), String> {
    match path.metadata() {
        Ok(meta)
            if meta.uid() == rustix::process::getuid().as_raw() && meta.mode() & 0o077 != 0 =>
        {
            Err(format!(
                "its permissions {:04o} are too open; run `chmod 600` on it",
                meta.mode() & 0o777
            ))
        }
        _ => Ok(()),
    }
}

/// Of two runs that race, one key wins, and both use it.
fn generate(path: &Path) -> io::Result<()> {
    let folder = path
        .parent()
        .filter(|folder| *folder != "")
        .unwrap_or(Path::new("."));
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    let pair = RsaKeypair::random(&mut rand::rng(), NEW_KEY_BITS).map_err(io::Error::other)?;
    let key = PrivateKey::new(pair.into(), "salt-ssh").map_err(io::Error::other)?;
    draft.write_all(
        key.to_openssh(LineEnding::LF)
            .map_err(io::Error::other)?
            .as_bytes(),
    )?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(path) {
        Ok(_) => log::info!("made the key {}", path.display()),
        Err(lost) if lost.error.kind() == ErrorKind::AlreadyExists => return Ok(()),
        Err(failed) => return Err(failed.error),
    }
    let public = key.public_key().to_openssh().map_err(io::Error::other)?;
    std::fs::write(with_suffix(path, ".pub"), public + "\n")
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
