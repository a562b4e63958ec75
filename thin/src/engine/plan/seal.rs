//! Keyed digests. The key stays in the state folder, so a reader of the job store cannot test a
//! guess at a secret against them.

use std::io::ErrorKind;
use std::path::PathBuf;

use ring::hmac;
use rsalt_wire::HostPlan;

use crate::host::fs::Perms;
use crate::host::scratch;
use crate::prelude::*;

const KEY_BYTES: usize = 32;
const SEAL_BYTES: usize = 12;

pub struct Sealer(hmac::Key);

impl Sealer {
    /// Makes the host's key if it has none. The caller holds the state lock.
    pub fn for_new_plan(host: &Host, nonce: &str) -> Result<Self> {
        if let Some(key) = read_key(host)? {
            return Ok(Self::new(&key, nonce));
        }
        let (key, path) = (rand::random::<[u8; KEY_BYTES]>(), key_file(host)?);
        scratch::write(&path, &key, Perms::KEEP)
            .explain(|| format!("Cannot write {}", path.display()))?;
        Ok(Self::new(&key, nonce))
    }

    /// `None` unless this host has the key that sealed the plan.
    pub fn for_plan(host: &Host, plan: &HostPlan) -> Result<Option<Self>> {
        let sealer = read_key(host)?.map(|key| Self::new(&key, &plan.nonce));
        Ok(sealer.filter(|sealer| sealer.key_seal() == plan.key_seal))
    }

    pub fn seal(&self, text: &str) -> String {
        hex::encode(&hmac::sign(&self.0, text.as_bytes()).as_ref()[..SEAL_BYTES])
    }

    pub fn key_seal(&self) -> String {
        self.seal("key")
    }

    fn new(key: &[u8], nonce: &str) -> Self {
        let own = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), nonce.as_bytes());
        Self(hmac::Key::new(hmac::HMAC_SHA256, own.as_ref()))
    }
}

fn key_file(host: &Host) -> Result<PathBuf> {
    Ok(host.link().persistent_dir()?.join("plan-1.key"))
}

fn read_key(host: &Host) -> Result<Option<Vec<u8>>> {
    let path = key_file(host)?;
    match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => {
            let key = read.explain(|| format!("Cannot read {}", path.display()))?;
            Ok(Some(key).filter(|key| key.len() == KEY_BYTES))
        }
    }
}
