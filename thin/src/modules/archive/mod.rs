//! `archive.*`

mod read;
mod tar_format;
mod unpack;

pub use read::{Archive, Format, Kind, Listing};
pub use unpack::Unpacking;

use crate::host::fs::{self, path};
use crate::host::process::Command;
use crate::modules::file::args::AnyPath;
use crate::modules::file::source::Origin;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new("archive", &[GUNZIP, GZIP, LIST, TAR, UNZIP]);

/// How many names a result shows: all, a number, or 100 for True.
#[derive(Clone, Copy)]
pub struct Trim(pub Option<usize>);

impl Arg for Trim {
    const ABSENT: Option<&'static str> = Some("False");

    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Bool(true) => Some(100),
            value if value.is_truthy() => Some(usize::from_value(value)?),
            _ => None,
        }))
    }
}

impl Trim {
    /// Cuts the list, and says so at its end.
    pub fn with_note(self, mut names: Vec<String>) -> Vec<String> {
        if let Some(count) = self.0.filter(|&count| names.len() > count) {
            names.truncate(count);
            names.push(format!("List trimmed after {count} files."));
        }
        names
    }
}

/// The names in a tar or zip archive; with `verbose`, by kind.
#[function(read_only, ignores(clean, use_etag))]
pub fn list(
    host: &Host,
    name: String,
    archive_format: Option<Format>,
    options: Option<String>,
    strip_components: Option<usize>,
    verbose: bool,
    saltenv: Option<String>,
    source_hash: Option<String>,
) -> Result<Value> {
    let host = &host.clone().with_saltenv(saltenv.as_deref());
    let mut origin = Origin::new(host, &name)?;
    origin.checksum = source_hash
        .map(|hash| origin.read_checksum(host, &hash, &[]))
        .transpose()?;
    let format = archive_format.map_or_else(|| Format::guess(origin.file_name()), Ok)?;
    let listing = Archive::open(host, &origin.fetch(host)?, format, options.as_deref())?
        .list(strip_components.unwrap_or(0))?;
    if !verbose {
        let mut names = listing.by_kind().concat();
        names.sort();
        return Ok(names.into());
    }
    let all = ["dirs", "files", "links"]
        .into_iter()
        .zip(listing.by_kind());
    let top = ["top_level_dirs", "top_level_files", "top_level_links"]
        .into_iter()
        .zip(listing.top_level().by_kind());
    Ok(all.chain(top).collect::<Dict>().into())
}

/// Unpacks a zip archive, and returns the names in it.
#[function(changing, unsupported(options, template, runas))]
pub fn unzip(
    host: &Changer,
    zip_file: AnyPath,
    dest: AnyPath,
    excludes: Words,
    trim_output: Trim,
    password: Option<String>,
    #[arg(default = true)] extract_perms: bool,
) -> Result<Vec<String>> {
    let archive = Archive::open(host, zip_file.path(), Format::Zip, None)?.with_password(password);
    archive.list(0)?;
    let unpacking = Unpacking {
        without_modes: !extract_perms,
        excluded: excludes.0,
        mark_folders: true,
        ..Unpacking::default()
    };
    let mut batch = host.batch(&rand::random::<u64>().to_string());
    let root = path::realpath(dest);
    batch.make_dirs(&root, fs::Perms::KEEP)?;
    let names = unpacking.stage(host, &archive, &root, &mut batch)?;
    batch.sync()?;
    host.commit(batch)?;
    Ok(trim_output.with_note(names))
}

pub fn printed_lines(command: Command) -> Result<Vec<String>> {
    Ok(command.read()?.lines().map(str::to_owned).collect())
}

/// Runs the host's `tar` with these options, such as `czf`, and returns the lines that it prints.
#[function(changing, unsupported(template))]
pub fn tar(
    host: &Changer,
    options: String,
    tarfile: String,
    sources: Words,
    dest: Option<String>,
    cwd: Option<String>,
    runas: Option<String>,
) -> Result<Vec<String>> {
    let mut tar = host
        .command("tar")
        .runas(runas.as_deref())
        .args(options.split_whitespace())
        .arg(tarfile);
    tar = tar.args(dest.iter().flat_map(|dest| ["-C", dest]));
    let base = cwd
        .as_deref()
        .map(|cwd| path::join(cwd, ""))
        .unwrap_or_default();
    for source in sources.iter() {
        let matches = if source.contains(['*', '?', '[']) {
            fs::glob(&path::join(&base, source))
        } else {
            vec![source.clone()]
        };
        let prefix = if source.starts_with('/') { "" } else { &base };
        tar = tar.args(
            matches
                .iter()
                .map(|path| path.strip_prefix(prefix).unwrap_or(path)),
        );
    }
    printed_lines(cwd.iter().fold(tar, Command::cwd))
}

/// Compresses a file with the host's `gzip`.
#[function(changing, unsupported(template))]
pub fn gzip(
    host: &Changer,
    sourcefile: String,
    runas: Option<String>,
    options: Option<String>,
) -> Result<Vec<String>> {
    printed_lines(
        host.command("gzip")
            .runas(runas.as_deref())
            .args(options)
            .args(["--", &sourcefile]),
    )
}

/// Expands a file with the host's `gunzip`.
#[function(changing, unsupported(template))]
pub fn gunzip(
    host: &Changer,
    gzipfile: String,
    runas: Option<String>,
    options: Option<String>,
) -> Result<Vec<String>> {
    printed_lines(
        host.command("gunzip")
            .runas(runas.as_deref())
            .args(options)
            .args(["--", &gzipfile]),
    )
}
