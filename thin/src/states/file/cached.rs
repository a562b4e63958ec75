//! Files in the host's cache. It is ours, so to fill or empty it is no change to take back.

use crate::host::fs::hash::{Algorithm, Checksum};
use crate::host::fs::path;
use crate::host::scratch;
use crate::modules::file::args::OptionalText;
use crate::modules::file::source::{Origin, Place};
use crate::prelude::*;

/// Where the cache has it.
fn copy_of(host: &Host, origin: &Origin) -> Result<Option<String>> {
    let copy = origin.cache_path(host)?;
    Ok(copy.is_file().then(|| path::show(copy)))
}

/// Fetches a file into the host's cache, where `cp.is_cached` finds it.
#[derive(Arguments)]
#[args(strict, ignores(sig_backend))]
#[args(unsupported(source_hash_sig, signed_by_any, signed_by_all, keyring, gnupghome))]
pub struct Cached {
    /// A `salt://` or `http(s)://` address. A path is only checked.
    name: String,
    /// A hash, `<type>=<hash>`, or the address of a file of hashes.
    source_hash: OptionalText,
    source_hash_name: OptionalText,
    /// Accept a download without a hash.
    skip_verify: bool,
    use_etag: bool,
}

impl State for Cached {
    type Plan = Origin;

    fn check(&self, run: &Run) -> Result<Check<Origin>> {
        let mut origin = Origin::new(run, &self.name)?;
        let hash = self.source_hash.get().filter(|_| !self.skip_verify);
        if origin.place == Place::Web && hash.is_none() && !self.skip_verify && !self.use_etag {
            bail!(
                "Unable to verify upstream hash of source file {origin}, please set source_hash or set skip_verify or use_etag to True"
            );
        }
        let names = [self.source_hash_name.get().unwrap_or_default()];
        origin.checksum = hash
            .map(|hash| origin.read_checksum(run, hash, &names))
            .transpose()?;
        let comment = match (copy_of(run, &origin)?, &origin.checksum) {
            (Some(copy), Some(checksum)) if checksum.matches(&copy)? => "File already cached",
            (Some(_), Some(_)) => "Hashes don't match.\nFile will be cached",
            (Some(_), None) => "No hash found. File will be cached",
            (None, _) => "File will be cached",
        };
        let comment = format!("{comment}: {origin}");
        Ok(Check::needs(origin, comment, Dict::new()))
    }

    fn apply(&self, origin: Origin, host: &Changer) -> Result<Report> {
        let wanted = origin.checksum.as_ref();
        let algorithm = wanted.map_or(Algorithm::SHA256, |it| it.algorithm);
        if let Place::Local(file) = &origin.place {
            let file = path::show(path::realpath(file));
            let there = format!("File {file} is present on the minion");
            let comment = match wanted {
                _ if !origin.exists(host)? => bail!("File {file} is not present on the minion"),
                Some(Checksum { hex, .. }) => match algorithm.of_file(&file)? {
                    hash if hash == *hex => format!("{there} and has hash {hash}"),
                    hash => bail!(
                        "{there}, but the hash ({hash}) does not match the specified hash ({hex})"
                    ),
                },
                None => there,
            };
            return Ok(Report::new(comment, Dict::new()));
        }
        let old = copy_of(host, &origin)?
            .map(|copy| algorithm.of_file(copy))
            .transpose()?;
        let copy = path::show(origin.cache(host)?);
        let new = algorithm.of_file(&copy)?;
        let comment = match wanted {
            Some(_) => format!("File is already cached to {copy} with hash {new}"),
            None => format!("File is cached to {copy}"),
        };
        if old.as_ref() == Some(&new) {
            return Ok(Report::new(comment, Dict::new()));
        }
        Ok(Report::new(
            comment,
            dict! {"hash" => dict! {"old" => old, "new" => new}},
        ))
    }
}

/// Removes a file from the host's cache.
#[derive(Arguments)]
#[args(strict)]
pub struct NotCached {
    name: String,
}

impl State for NotCached {
    type Plan = String;

    fn check(&self, run: &Run) -> Result<Check<String>> {
        let origin = Origin::new(run, &self.name)?;
        if let Place::Local(file) = &origin.place {
            let file = path::show(path::realpath(file));
            return Ok(Check::satisfied(format!(
                "File {file} is a local path, no action taken"
            )));
        }
        Ok(match copy_of(run, &origin)? {
            Some(copy) => Check::needs(
                copy.clone(),
                format!("{copy} would be deleted"),
                dict! {"deleted" => true},
            ),
            None => Check::satisfied(format!("{origin} is not cached")),
        })
    }

    fn apply(&self, copy: String, _: &Changer) -> Result<Report> {
        scratch::remove(&copy)?;
        Ok(Report::new(
            format!("{copy} was deleted"),
            dict! {"deleted" => true},
        ))
    }
}
