//! Reads tar and zip archives, member by member.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;

use super::tar_format;
use crate::host::fs::{self, Mode, path};
use crate::modules::cmd::split_words;
use crate::prelude::*;

/// The most that xz's strongest preset needs is 65 MB.
const XZ_MEMORY_KB: u32 = 256 << 10;
const LINK_LIMIT: u64 = 4096;
const TAR_ENDINGS: [&str; 10] = [
    ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tbz", ".tar.xz", ".txz", ".tar.zst", ".tzst",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Tar,
    Zip,
}

impl Format {
    pub fn guess(file_name: &str) -> Result<Self> {
        let name = file_name.to_lowercase();
        if TAR_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            return Ok(Self::Tar);
        }
        if name.ends_with(".zip") {
            return Ok(Self::Zip);
        }
        bail!(
            "Could not guess archive_format from the value of the 'source' argument. Please set \
             this archive_format to one of the following: tar, zip"
        )
    }

    pub fn name(self) -> &'static str {
        if self == Self::Tar { "tar" } else { "zip" }
    }
}

impl Arg for Format {
    fn from_value(value: Value) -> Result<Self> {
        match &*String::from_value(value)?.to_lowercase() {
            "tar" => Ok(Self::Tar),
            "zip" => Ok(Self::Zip),
            other => Err(Error::invalid(format!(
                "'{other}' is not supported; use tar or zip"
            ))),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Folder,
    File,
    Symlink(PathBuf),
    HardLink(PathBuf),
    /// A device or a pipe.
    Special,
}

pub struct Member {
    /// As stored, without a last slash.
    pub name: PathBuf,
    pub kind: Kind,
    pub mode: Option<Mode>,
    pub mtime: Option<i64>,
    /// The name and number of the owner, then of the group.
    pub owner: Option<[(String, u32); 2]>,
    pub is_sparse: bool,
}

/// Where `name` goes below the target, without its first `strip` parts; `None` if nothing is left.
pub fn relative(name: &Path, strip: usize) -> Result<Option<PathBuf>> {
    if name.components().any(|part| part == Component::ParentDir) {
        bail!(
            "The archive's member '{}' would leave the target directory",
            name.display()
        );
    }
    let parts = name
        .components()
        .filter(|part| *part != Component::RootDir)
        .skip(strip);
    let relative: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
    Ok(Some(relative).filter(|relative| !relative.as_os_str().is_empty()))
}

pub type Visit<'a> = dyn FnMut(&Member, &mut dyn Read) -> Result<()> + 'a;

pub struct Archive {
    file: File,
    pub format: Format,
    password: Option<String>,
}

impl Archive {
    /// `decompress` is a command that prints a tar archive whose compression is not built in.
    pub fn open(
        host: &Host,
        path: &Path,
        format: Format,
        decompress: Option<&str>,
    ) -> Result<Self> {
        let mut file = fs::open(path)?;
        let is_zstd = magic(&file).starts_with(b"\x28\xb5\x2f\xfd");
        // With --force, zstd passes on the zeros that bsdtar pads its output with.
        let command = decompress
            .or(is_zstd.then_some("zstd --decompress --stdout --force"))
            .filter(|_| format == Format::Tar);
        if let Some((program, arguments)) = command
            .map(split_words)
            .transpose()?
            .unwrap_or_default()
            .split_first()
        {
            file = crate::host::scratch::unnamed_in(&host.link().persistent_dir()?)?;
            host.command(program)
                .as_self()
                .args(arguments)
                .arg(path)
                .stdout_to(file.try_clone()?)
                .read()?;
        }
        Ok(Self {
            file,
            format,
            password: None,
        })
    }

    pub fn with_password(self, password: Option<String>) -> Self {
        Self { password, ..self }
    }

    /// Calls `visit` with each member and its content, in the order of the archive.
    pub fn each(&self, visit: &mut Visit) -> Result<()> {
        let mut file = &self.file;
        file.rewind()?;
        let input = BufReader::new(file);
        if self.format == Format::Zip {
            return self.each_zipped(input, visit);
        }
        let input: Box<dyn Read + '_> = match &magic(file) {
            [0x1f, 0x8b, ..] => Streams::boxed(input, GzDecoder::new, GzDecoder::into_inner),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A'] => {
                Streams::boxed(input, BzDecoder::new, BzDecoder::into_inner)
            }
            b"\xfd7zXZ\0" => Box::new(lzma_rust2::XzReader::new_mem_limit(
                input,
                true,
                XZ_MEMORY_KB,
            )),
            _ => Box::new(input),
        };
        let mut input = BufReader::new(input);
        tar_format::each(&mut input, visit)?;
        // The compression's checksum comes after the last member.
        io::copy(&mut input, &mut io::sink()).explain(tar_format::damaged)?;
        Ok(())
    }

    fn each_zipped(&self, input: BufReader<&File>, visit: &mut Visit) -> Result<()> {
        let damaged = || "Failed to read from zip archive";
        let mut archive = zip::ZipArchive::new(input).explain(damaged)?;
        for index in 0..archive.len() {
            let is_encrypted = archive.by_index_raw(index).explain(damaged)?.encrypted();
            let opened = match &self.password {
                Some(password) if is_encrypted => {
                    archive.by_index_decrypt(index, password.as_bytes())
                }
                None if is_encrypted => bail!(
                    "The archive is password-protected, but no password was specified. Please set \
                     the 'password' argument."
                ),
                _ => archive.by_index(index),
            };
            let mut entry = opened.explain(damaged)?;
            // The crate's own `unix_mode` makes one up for a member from Windows.
            let mut stored = entry.external_attributes() >> 16;
            let mut name = entry.name().explain(damaged)?.into_owned();
            if entry.system() == zip::System::Dos {
                name = name.replace('\\', "/");
                // Programs there store 0666 and 0777 for a file that is not read-only.
                if stored & 0o002 != 0 {
                    stored &= !0o022;
                }
            }
            let kind = if stored & libc::S_IFMT == libc::S_IFLNK {
                let mut target = String::new();
                (&mut entry)
                    .take(LINK_LIMIT)
                    .read_to_string(&mut target)
                    .explain(damaged)?;
                Kind::Symlink(target.into())
            } else if name.ends_with('/') {
                Kind::Folder
            } else {
                Kind::File
            };
            let name = name.trim_end_matches('/').into();
            let mode = Some(Mode::new(stored & 0o777)).filter(|mode| mode.bits() != 0);
            visit(
                &Member {
                    name,
                    kind,
                    mode,
                    mtime: None,
                    owner: None,
                    is_sparse: false,
                },
                &mut entry,
            )?;
        }
        Ok(())
    }

    /// Fails if a member would leave the target, so that nothing of such an archive is unpacked.
    pub fn list(&self, strip: usize) -> Result<Listing> {
        let mut members = Vec::new();
        self.each(&mut |member, _| {
            if let Kind::HardLink(target) = &member.kind {
                relative(target, 0)?;
            }
            members.extend(relative(&member.name, strip)?.map(|path| (path, member.kind.clone())));
            Ok(())
        })?;
        members.sort_by(|left, right| left.0.cmp(&right.0));
        for [(link, kind), (next, _)] in members.array_windows() {
            if matches!(kind, Kind::Symlink(_)) && next != link && next.starts_with(link) {
                bail!(
                    "The archive's member '{}' would be written through the link '{}'",
                    next.display(),
                    link.display()
                );
            }
        }
        Ok(Listing(members))
    }
}

fn magic(file: &File) -> [u8; 6] {
    let mut start = [0; 6];
    // A file that is too short or unreadable fails when it is read as an archive.
    let _ = file.read_at(&mut start, 0);
    start
}

/// Compressed streams, one after the other, up to the zeros that pad a tape's last block.
struct Streams<Input, Decoder> {
    decoder: Option<Decoder>,
    open: fn(Input) -> Decoder,
    close: fn(Decoder) -> Input,
}

impl<'a, Input: BufRead + 'a, Decoder: Read + 'a> Streams<Input, Decoder> {
    fn boxed(
        input: Input,
        open: fn(Input) -> Decoder,
        close: fn(Decoder) -> Input,
    ) -> Box<dyn Read + 'a> {
        Box::new(Self {
            decoder: Some(open(input)),
            open,
            close,
        })
    }
}

impl<Input: BufRead, Decoder: Read> Read for Streams<Input, Decoder> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if let Some(mut input) = self.decoder.take().map(self.close)
                && input.fill_buf()?.first().is_some_and(|&byte| byte != 0)
            {
                self.decoder = Some((self.open)(input));
            }
        }
        Ok(0)
    }
}

/// The paths that an archive would make below its target, sorted.
pub struct Listing(pub Vec<(PathBuf, Kind)>);

impl Listing {
    /// What lies directly in the target, with the folders that are only implied.
    pub fn top_level(&self) -> Self {
        let first = |(path, kind): &(PathBuf, Kind)| {
            let top = path.iter().next().map(PathBuf::from).unwrap_or_default();
            let kind = if top == *path {
                kind.clone()
            } else {
                Kind::Folder
            };
            (top, kind)
        };
        let mut tops: Vec<_> = self.0.iter().map(first).collect();
        tops.dedup_by(|next, earlier| next.0 == earlier.0);
        Self(tops)
    }

    /// The folders, each with a last slash; the files; the links.
    pub fn by_kind(&self) -> [Vec<String>; 3] {
        let mut lists = [Vec::new(), Vec::new(), Vec::new()];
        for (path, kind) in &self.0 {
            match kind {
                Kind::Folder => lists[0].push(path::show(path) + "/"),
                Kind::Symlink(_) => lists[2].push(path::show(path)),
                _ => lists[1].push(path::show(path)),
            }
        }
        lists.iter_mut().for_each(|list| list.sort());
        lists
    }
}
