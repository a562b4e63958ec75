//! The state tree's files as blobs. A piece is named after its file's digest, so a file that the
//! store has is not read.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};

use rsalt_tree::{Digest, Listing};

use super::Result;
use super::blobs::{Name, PIECE, Packer};
use super::own_keys::OwnKeys;
use crate::model::{Config, SentContent, SentEnvironment, SentFile};
use crate::seal::ClusterKey;
use crate::serve::{FrozenFile, Place};

/// Why each of some files stayed behind.
type Faults = HashMap<Digest, String>;

pub(super) fn pieces(key: &ClusterKey, content: SentContent) -> Vec<Name> {
    let name = |number: u64| key.mac("piece", &[&number.to_string()], &content.digest.0);
    (0..content.size.div_ceil(PIECE as u64)).map(name).collect()
}

/// Sends the files whose paths are `wanted`. One that cannot go fails only the states that use it.
pub(super) fn freeze(
    packer: &mut Packer,
    config: &Config,
    environments: &[(String, Listing<FrozenFile>)],
    wanted: impl Fn(&str) -> bool,
    keys: &OwnKeys,
) -> Result<Vec<SentEnvironment>> {
    let content = |file: &FrozenFile| SentContent {
        digest: file.digest,
        size: file.size,
    };
    let files = environments.iter().flat_map(|(_, listing)| &listing.files);
    let files = files.filter(|(path, file)| wanted(path) && !keys.has(file.identity));
    let files = HashMap::<_, _>::from_iter(files.map(|(_, file)| (content(file), &file.place)));
    // The smallest first, so that what the bound leaves out is a few large ones.
    let mut files = Vec::from_iter(files);
    files.sort_unstable_by_key(|(content, _)| (content.size, content.digest));
    let (most, mut total) = (config.settings.snapshot_max_size, 0);
    let fitting = files.iter().take_while(|(content, _)| {
        total += content.size;
        total <= most.saturating_mul(1 << 20)
    });
    let (fitting, surplus) = files.split_at(fitting.count());
    let mut faults = upload(packer, fitting)?;
    let past = format!("the tree is past snapshot_max_size ({most} MiB), so no worker was sent it");
    faults.extend(surplus.iter().map(|(it, _)| (it.digest, past.clone())));

    let sent = |file: &FrozenFile| SentFile {
        origin: file.origin.to_string_lossy().into_owned(),
        mode: file.mode,
        identity: file.identity,
        content: content(file),
        fault: match keys.has(file.identity) {
            true => Some("it is one of the submitter's keys, which no worker is sent".to_owned()),
            false => faults.get(&file.digest).cloned(),
        },
    };
    let environment = |(name, listing): &(String, Listing<FrozenFile>)| {
        let files = listing.files.iter().filter(|(path, _)| wanted(path));
        SentEnvironment {
            name: name.clone(),
            files: files.map(|(path, it)| (path.clone(), sent(it))).collect(),
            dirs: listing.dirs.clone(),
            symlinks: listing.symlinks.clone(),
        }
    };
    Ok(environments.iter().map(environment).collect())
}

pub(super) fn upload(packer: &mut Packer, files: &[(SentContent, &Place)]) -> Result<Faults> {
    let names = Vec::from_iter(files.iter().map(|it| pieces(&packer.blobs.key, it.0)));
    let missing = packer.missing(&names.concat())?;
    let mut faults = Faults::new();
    for ((content, place), names) in files.iter().zip(names) {
        let names = names.into_iter().enumerate();
        for (number, name) in names.filter(|(_, name)| missing.contains(name)) {
            match piece(place, number) {
                Ok(bytes) => packer.upload(name, &bytes)?,
                Err(error) => {
                    faults.insert(content.digest, format!("on the submitter: {error}"));
                    break;
                }
            }
        }
    }
    Ok(faults)
}

fn piece(place: &Place, number: usize) -> io::Result<Vec<u8>> {
    place.read_with(|file| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(number as u64 * PIECE as u64))?;
        file.take(PIECE as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    })
}
