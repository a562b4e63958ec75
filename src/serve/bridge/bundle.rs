//! Salt and the libraries that it needs, packed to run on any Python of a host.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use flate2::Compression;
use flate2::write::GzEncoder;
use rsalt_tree::{Digest, Found, Symlinks};

use crate::model::Config;
use crate::serve::files::Source;
use crate::serve::{Place, ServeError, make_private_dir};

pub const DEFAULT_SALT: &str = "3008.4";

/// The number in the name is the format's version. It holds one `DIGEST.tar.gz`.
const FOLDER: &str = "bundle-1";
const ENDING: &str = ".tar.gz";

/// Each works without compiled code.
const LIBRARIES: [&str; 17] = [
    "certifi",
    "charset-normalizer",
    "distro",
    "idna",
    "jinja2",
    "jmespath",
    "looseversion",
    "mako",
    "markupsafe",
    "msgpack",
    "networkx",
    "packaging",
    "pyyaml",
    "requests",
    "tornado",
    "typing-extensions",
    "urllib3",
];

#[derive(Clone)]
pub struct Bundle {
    pub digest: Digest,
    pub file: PathBuf,
}

impl Bundle {
    /// Packs what the settings name, and says what that was.
    pub fn make_as_set(config: &Config) -> Result<rsalt_value::Dict, String> {
        let version = config.settings.bridge_salt_version.as_deref();
        let (salt, extensions) = (
            version.unwrap_or(DEFAULT_SALT),
            &config.settings.bridge_extensions,
        );
        let bundle = Self::make(config, salt, extensions).map_err(|it| it.to_string())?;
        Ok(rsalt_value::dict! {
            "salt" => salt,
            "extensions" => extensions.clone(),
            "file" => bundle.file.display().to_string(),
        })
    }

    /// On a worker it is the submitter's.
    pub fn find(config: &Config) -> Option<Self> {
        if let Some(submitted) = &config.submitted {
            let content = submitted.summary().bundle?;
            let unread = |error: &io::Error| log::warn!("the bundle of Salt is left out: {error}");
            let (digest, file) = (
                content.digest,
                submitted.fetch(content).inspect_err(unread).ok()?,
            );
            return Some(Self { digest, file });
        }
        let entries = fs::read_dir(config.cachedir.join(FOLDER)).ok()?.flatten();
        let bundles = entries.filter_map(|entry| {
            let mut digest = Digest([0; 32]);
            let name = entry.file_name();
            hex::decode_to_slice(name.to_str()?.strip_suffix(ENDING)?, &mut digest.0).ok()?;
            let made = entry.metadata().ok()?.modified().ok()?;
            Some((
                made,
                Self {
                    digest,
                    file: entry.path(),
                },
            ))
        });
        bundles
            .max_by_key(|(made, _)| *made)
            .map(|(_, bundle)| bundle)
    }

    /// Has pip fetch Salt and `extensions`, and puts the result in place of the last bundle.
    pub fn make(config: &Config, salt: &str, extensions: &[String]) -> Result<Self, ServeError> {
        let folder = config.cachedir.join(FOLDER);
        let unwritable = |cause: io::Error| ServeError::Unwritable {
            path: folder.clone(),
            cause: cause.to_string(),
        };
        make_private_dir(&folder).map_err(unwritable)?;
        let work = tempfile::tempdir_in(&folder).map_err(unwritable)?;
        let (packages, archive) = (work.path().join("packages"), work.path().join("archive"));
        install(config, &packages, salt, extensions)?;
        pack(&packages, &archive).map_err(unwritable)?;

        let digest = Digest::of(&fs::read(&archive).map_err(unwritable)?);
        let file = folder.join(format!("{digest}{ENDING}"));
        let last = Self::find(config).filter(|last| last.file != file);
        fs::rename(archive, &file).map_err(unwritable)?;
        last.map_or(Ok(()), |last| fs::remove_file(last.file))
            .map_err(unwritable)?;
        Ok(Self { digest, file })
    }

    pub fn source(&self) -> io::Result<Source> {
        let found = Found {
            location: self.file.clone(),
            metadata: fs::metadata(&self.file)?,
        };
        Ok(Source {
            name: "the bundle of Salt".to_owned(),
            place: Place::Disk(self.file.clone(), found.stamp()),
        })
    }
}

fn install(
    config: &Config,
    target: &Path,
    salt: &str,
    extensions: &[String],
) -> Result<(), ServeError> {
    let python = config.settings.bridge_controller_python.as_deref();
    let python = python.unwrap_or("python3");
    let failed =
        |why: String| ServeError::Failed(format!("`{python} -m pip install` failed: {why}"));
    let output = Command::new(python)
        .args("-m pip install --quiet --no-deps --no-compile --no-input --target".split(' '))
        .arg(target)
        .args(["--", &format!("salt=={salt}")])
        .args(LIBRARIES)
        .args(extensions)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| failed(error.to_string()))?;
    match output.status.success() {
        true => Ok(()),
        false => Err(failed(
            String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        )),
    }
}

fn pack(packages: &Path, archive: &Path) -> io::Result<()> {
    // Compiled code suits one Python and one CPU, and the rest has this machine's paths or is unused.
    let is_left_out = |path: &str| {
        path.starts_with("bin/")
            || path.contains("/tests/")
            || [".so", ".pyc", "/RECORD"]
                .iter()
                .any(|end| path.ends_with(end))
    };
    let listing = rsalt_tree::scan(&[packages.to_owned()], Symlinks::Ignore, &is_left_out);
    let mut builder =
        tar::Builder::new(GzEncoder::new(File::create(archive)?, Compression::best()));
    builder.mode(tar::HeaderMode::Deterministic);
    for (path, found) in listing.map_err(io::Error::other)?.files {
        builder.append_path_with_name(found.location, path)?;
    }
    builder.into_inner()?.finish()?.sync_all()
}
