//! What each host's last jobs were granted, so that an unchanged job is not compiled again, and
//! its host need not repeat its answers. No pillar, argument or answer is kept, only a digest.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use rsalt_tree::Digest;
use serde::{Deserialize, Serialize};

use super::grant::Grant;
use crate::model::Config;
use crate::serve::files::View;
use crate::serve::{grains_cache, make_private_dir};

/// The number in the name is the format's version: one frame for each host, the latest job first.
const FOLDER: &str = "scopes-1";
const JOBS_KEPT: usize = 8;
const MAX_LEN: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
struct Verdict {
    inputs: Digest,
    grant: Grant,
    /// It covers every file that the compile read, and every listing.
    manifest: Digest,
}

/// The grant for these inputs, or with none the latest, unless its part of the tree has changed.
pub fn recall(
    config: &Config,
    id: &str,
    inputs: Option<Digest>,
    whole: &View,
) -> Option<(Grant, View)> {
    let fits = |verdict: &Verdict| inputs.is_none_or(|inputs| inputs == verdict.inputs);
    let verdict = load(config, id).into_iter().find(fits)?;
    let view = verdict.grant.view(whole).ok()?;
    (view.digest == verdict.manifest).then_some((verdict.grant, view))
}

/// A verdict that cannot be kept only costs the next run a compile.
pub fn store(config: &Config, id: &str, inputs: Digest, grant: &Grant, manifest: Digest) {
    let others = load(config, id)
        .into_iter()
        .filter(|verdict| verdict.inputs != inputs);
    let latest = Verdict {
        inputs,
        grant: grant.clone(),
        manifest,
    };
    let verdicts = Vec::from_iter([latest].into_iter().chain(others).take(JOBS_KEPT));
    if let Err(error) = write(config, id, &verdicts) {
        log::debug!("{id}: the files of its job were not remembered: {error}");
    }
}

fn load(config: &Config, id: &str) -> Vec<Verdict> {
    let frame = fs::read(path(config, id)).unwrap_or_default();
    rsalt_wire::read_frame(&mut frame.as_slice()).unwrap_or_default()
}

fn write(config: &Config, id: &str, verdicts: &[Verdict]) -> io::Result<()> {
    let frame = rsalt_wire::encode(&verdicts).map_err(io::Error::other)?;
    if frame.len() > MAX_LEN {
        return Err(io::Error::other("they are over 8 MiB"));
    }
    let folder = config.cachedir.join(FOLDER);
    make_private_dir(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&frame)?;
    file.persist(path(config, id))?;
    Ok(())
}

fn path(config: &Config, id: &str) -> PathBuf {
    config
        .cachedir
        .join(FOLDER)
        .join(grains_cache::file_name(id))
}
