//! Values and bytes as blobs: compressed, sealed to their names, and of a bounded size.

use std::collections::{HashMap, HashSet};
use std::io::{Read, Write};
use std::sync::Arc;

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use super::{ParcelError, Result, malformed};
use crate::cluster::persist;
use crate::jobs::cluster::{Blob, ClusterStore};
use crate::seal::ClusterKey;

/// The most that one blob holds.
pub(super) const PIECE: usize = 1 << 20;
/// How many full blobs one statement carries.
pub(super) const AT_ONCE: usize = 8;
const NAMES_AT_ONCE: usize = 10_000;
const PURPOSE: &str = "blob";
/// Arguments and grains may nest as deep as the wire allows, and a parcel wraps them.
const DEEPEST: usize = 300;

/// The first byte of a value's blob says what follows: the value, or the names of its pieces.
const WHOLE: u8 = 0;
const IN_PIECES: u8 = 1;

/// A keyed digest.
pub(super) type Name = [u8; 32];

#[derive(Clone)]
pub(super) struct Blobs {
    store: Arc<dyn ClusterStore>,
    pub key: ClusterKey,
}

/// Gathers one run's blobs, and uploads those that the store lacks. Its methods block.
pub(super) struct Packer {
    pub blobs: Blobs,
    pub runtime: Handle,
    run: String,
    waits_out_outages: bool,
    /// They may be in the store.
    unchecked: HashMap<Name, Vec<u8>>,
    missing: Vec<Blob>,
    bytes: usize,
}

impl Blobs {
    pub fn new(store: Arc<dyn ClusterStore>, key: ClusterKey) -> Self {
        Self { store, key }
    }

    /// In the order of their names.
    pub async fn get(&self, names: &[Name]) -> Result<Vec<Vec<u8>>> {
        let found = persist(|| self.store.blobs(names)).await?;
        let (mut opened, mut refusal) = (HashMap::new(), None);
        for blob in &found {
            let name = hex::encode(blob.digest);
            match self.key.open(PURPOSE, &[&name], &blob.sealed) {
                Ok(packed) => drop(opened.insert(blob.digest, packed)),
                Err(cause) => {
                    // While it is there, no submitter sends the true one.
                    persist(|| self.store.drop_blob(blob)).await?;
                    refusal = Some(ParcelError::Refused { name, cause });
                }
            }
        }
        refusal.map_or(Ok(()), Err)?;
        let open = |digest: &Name| {
            let packed = opened.get(digest);
            let packed = packed.ok_or_else(|| ParcelError::Missing(hex::encode(digest)))?;
            let mut plain = Vec::new();
            let read = DeflateDecoder::new(&packed[..]).read_to_end(&mut plain);
            read.map(|_| plain).map_err(malformed)
        };
        names.iter().map(open).collect()
    }

    pub async fn value<T: DeserializeOwned>(&self, name: Name) -> Result<T> {
        let first = self.get(&[name]).await?.concat();
        let mut joined = Vec::new();
        let bytes = match first.split_first() {
            Some((&WHOLE, bytes)) => bytes,
            Some((&IN_PIECES, names)) => {
                for names in names.as_chunks().0.chunks(AT_ONCE) {
                    joined.extend(self.get(names).await?.concat());
                }
                &joined
            }
            _ => return Err(malformed("a blob holds no value")),
        };
        ciborium::de::from_reader_with_recursion_limit(bytes, DEEPEST).map_err(malformed)
    }
}

/// Does asynchronous work for a thread that may block.
pub(super) fn wait_for<T: Send + 'static>(
    runtime: &Handle,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let (sender, done) = std::sync::mpsc::channel();
    runtime.spawn(async move { drop(sender.send(work.await)) });
    let ending = |_| ParcelError::Unfit("this process is ending".to_owned());
    done.recv().map_err(ending)?
}

impl Packer {
    pub fn new(blobs: &Blobs, run: &str, waits_out_outages: bool) -> Self {
        Self {
            blobs: blobs.clone(),
            runtime: Handle::current(),
            run: run.to_owned(),
            waits_out_outages,
            unchecked: HashMap::new(),
            missing: Vec::new(),
            bytes: 0,
        }
    }

    pub fn add(&mut self, value: &impl Serialize) -> Result<Name> {
        let mut bytes = vec![WHOLE];
        ciborium::into_writer(value, &mut bytes).map_err(malformed)?;
        if bytes.len() <= PIECE {
            return self.add_bytes(bytes);
        }
        let mut names = vec![IN_PIECES];
        for piece in bytes[1..].chunks(PIECE) {
            names.extend(self.add_bytes(piece.to_vec())?);
        }
        self.add_bytes(names)
    }

    pub fn add_bytes(&mut self, bytes: Vec<u8>) -> Result<Name> {
        let name = self.blobs.key.digest(&bytes);
        self.bytes += bytes.len();
        self.unchecked.insert(name, bytes);
        self.flush_if_full().map(|()| name)
    }

    /// Those that the store lacks. The run holds all of them from now on.
    pub fn missing(&self, names: &[Name]) -> Result<HashSet<Name>> {
        let mut missing = HashSet::new();
        for names in names.chunks(NAMES_AT_ONCE) {
            let (store, waits) = (Arc::clone(&self.blobs.store), self.waits_out_outages);
            let (run, names) = (self.run.clone(), names.to_vec());
            missing.extend(wait_for(&self.runtime, async move {
                let ask = || store.missing_blobs(&run, &names);
                Ok(if waits {
                    persist(ask).await
                } else {
                    ask().await
                }?)
            })?);
        }
        Ok(missing)
    }

    /// For a name that [`Self::missing`] gave.
    pub fn upload(&mut self, name: Name, bytes: &[u8]) -> Result<()> {
        self.seal(name, bytes)?;
        self.bytes += bytes.len();
        self.flush_if_full()
    }

    pub fn flush(&mut self) -> Result<()> {
        let unchecked = std::mem::take(&mut self.unchecked);
        let missing = self.missing(&Vec::from_iter(unchecked.keys().copied()))?;
        for (name, bytes) in unchecked.iter().filter(|(name, _)| missing.contains(*name)) {
            self.seal(*name, bytes)?;
        }
        self.bytes = 0;
        let blobs = std::mem::take(&mut self.missing);
        if blobs.is_empty() {
            return Ok(());
        }
        let (store, waits) = (Arc::clone(&self.blobs.store), self.waits_out_outages);
        wait_for(&self.runtime, async move {
            let put = || store.put_blobs(&blobs);
            Ok(if waits {
                persist(put).await
            } else {
                put().await
            }?)
        })
    }

    fn flush_if_full(&mut self) -> Result<()> {
        match self.bytes >= PIECE * AT_ONCE {
            true => self.flush(),
            false => Ok(()),
        }
    }

    fn seal(&mut self, digest: Name, bytes: &[u8]) -> Result<()> {
        let mut packed = DeflateEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(bytes).map_err(malformed)?;
        let packed = packed.finish().map_err(malformed)?;
        let sealed = (self.blobs.key).seal(PURPOSE, &[&hex::encode(digest)], &packed);
        self.missing.push(Blob { digest, sealed });
        Ok(())
    }
}
