//! The members of a tar stream, with the extensions of pax and GNU.
//!
//! The `tar` crate decodes single headers. Its own reader cuts pax values at a line break, and does
//! not know sparse files in pax archives.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader, Header};

use super::read::{Kind, Member, Visit};
use crate::host::fs::Mode;
use crate::prelude::*;

const BLOCK: u64 = 512;
/// For one member's extended headers, and for its map of holes.
const METADATA_LIMIT: u64 = 16 << 20;

pub fn damaged() -> &'static str {
    "Failed to read from tar archive"
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}

fn number(digits: &[u8]) -> io::Result<u64> {
    let parsed = str::from_utf8(digits)
        .ok()
        .and_then(|digits| digits.parse().ok());
    parsed.ok_or_else(|| invalid("an extended header has a bad number"))
}

pub fn each(input: &mut dyn Read, visit: &mut Visit) -> Result<()> {
    while let Some((header, extended)) = next_header(input).explain(damaged)? {
        let size = extended
            .get("size")
            .map_or_else(|| header.entry_size(), number)
            .explain(damaged)?;
        // Some programs give a folder or a link the size that it has on disk.
        let has_no_data = matches!(header.entry_type().as_byte(), b'1'..=b'6');
        let size = if has_no_data { 0 } else { size };
        let old_map = old_sparse_map(&header, input).explain(damaged)?;
        let mut stored = Exact(input.take(size));
        let map = match old_map {
            None => extended.sparse_map(&mut stored).explain(damaged)?,
            some => some,
        };
        let member = member(&header, &extended, map.is_some());
        match map {
            Some(map) => visit(
                &member,
                &mut Expanded::new(&map, &mut stored).explain(damaged)?,
            )?,
            None => visit(&member, &mut stored)?,
        }
        io::copy(&mut stored, &mut io::sink()).explain(damaged)?;
        skip_padding(input, size).explain(damaged)?;
    }
    Ok(())
}

/// Fails where its input ends early.
struct Exact<R>(io::Take<R>);

impl<R: Read> Read for Exact<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => Err(invalid("it is cut short")),
            count => Ok(count),
        }
    }
}

fn skip_padding(input: &mut dyn Read, size: u64) -> io::Result<()> {
    let padding = (BLOCK - size % BLOCK) % BLOCK;
    io::copy(&mut Exact(input.take(padding)), &mut io::sink()).map(drop)
}

/// The next member's own header, and what the headers before it say.
fn next_header(input: &mut dyn Read) -> io::Result<Option<(Header, Extended)>> {
    let (mut extended, mut room) = (Extended::default(), METADATA_LIMIT);
    loop {
        let mut block = Vec::with_capacity(BLOCK as usize);
        input.take(BLOCK).read_to_end(&mut block)?;
        if block.iter().all(|&byte| byte == 0) && extended.0.is_empty() {
            // The end is two such blocks. One alone is a header that was wiped.
            input.take(BLOCK).read_to_end(&mut block)?;
            if block.iter().any(|&byte| byte != 0) {
                return Err(invalid("a header has only zeros"));
            }
            return Ok(None);
        }
        if block.len() < BLOCK as usize {
            return Err(invalid("it is cut short"));
        }
        let header = Header::from_byte_slice(&block).clone();
        block[148..156].fill(b' ');
        // Some old programs added the bytes up as signed ones.
        let sums: [i64; 2] = [
            block.iter().map(|&byte| i64::from(byte)).sum(),
            block
                .iter()
                .map(|&byte| i64::from(byte.cast_signed()))
                .sum(),
        ];
        if !header.cksum().is_ok_and(|sum| sums.contains(&sum.into())) {
            return Err(invalid("a header has a wrong checksum"));
        }
        let kind = header.entry_type().as_byte();
        if kind == b'M' {
            return Err(invalid(
                "it is a later part of an archive in several volumes",
            ));
        }
        if !b"xgLKV".contains(&kind) {
            return Ok(Some((header, extended)));
        }
        let size = if kind == b'V' {
            0
        } else {
            header.entry_size()?
        };
        room = room
            .checked_sub(size)
            .ok_or_else(|| invalid("a member's headers exceed 16 MiB"))?;
        let mut data = Vec::new();
        Exact(input.take(size)).read_to_end(&mut data)?;
        skip_padding(input, size)?;
        let name = || {
            data.split(|&byte| byte == 0)
                .next()
                .unwrap_or_default()
                .to_vec()
        };
        match kind {
            b'x' => extended
                .add_records(&data)
                .ok_or_else(|| invalid("a pax header is malformed"))?,
            b'L' => extended.0.push((b"path".to_vec(), name())),
            b'K' => extended.0.push((b"linkpath".to_vec(), name())),
            _ => {}
        }
    }
}

/// Keys and values, in their order.
#[derive(Default)]
struct Extended(Vec<(Vec<u8>, Vec<u8>)>);

struct SparseMap {
    /// The offset and length of each run of data, in turn.
    runs: Vec<u64>,
    size: u64,
}

impl Extended {
    /// A record is `LENGTH key=value\n`, and its length counts all of it.
    fn add_records(&mut self, mut data: &[u8]) -> Option<()> {
        while data.first().is_some_and(|&byte| byte != 0) {
            let space = data.iter().position(|&byte| byte == b' ')?;
            let (record, rest) =
                data.split_at_checked(number(&data[..space]).ok()?.try_into().ok()?)?;
            let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
            let equals = pair.iter().position(|&byte| byte == b'=')?;
            self.0
                .push((pair[..equals].to_vec(), pair[equals + 1..].to_vec()));
            data = rest;
        }
        Some(())
    }

    fn get(&self, key: &str) -> Option<&[u8]> {
        let found = self.0.iter().rfind(|(name, _)| name == key.as_bytes());
        found
            .map(|(_, value)| &value[..])
            .filter(|value| !value.is_empty())
    }

    /// Format 1.0 has the map before the data, 0.1 in one record, and 0.0 in two for each run.
    fn sparse_map(&self, stored: &mut dyn Read) -> io::Result<Option<SparseMap>> {
        let Some(size) = self
            .get("GNU.sparse.realsize")
            .or(self.get("GNU.sparse.size"))
        else {
            return Ok(None);
        };
        let runs = match (self.get("GNU.sparse.major"), self.get("GNU.sparse.map")) {
            (Some(b"1"), _) => leading_map(stored),
            (Some(major), _) if major != b"0" => {
                Err(invalid("a sparse file has an unknown format"))
            }
            (_, Some(list)) => list.split(|&byte| byte == b',').map(number).collect(),
            _ => self
                .0
                .iter()
                .filter(|(key, _)| {
                    matches!(&key[..], b"GNU.sparse.offset" | b"GNU.sparse.numbytes")
                })
                .map(|(_, value)| number(value))
                .collect(),
        };
        Ok(Some(SparseMap {
            runs: runs?,
            size: number(size)?,
        }))
    }
}

/// Lines with the number of runs and then the runs, filled up to a whole block.
fn leading_map(stored: &mut dyn Read) -> io::Result<Vec<u64>> {
    let (mut numbers, mut digits) = (Vec::new(), Vec::new());
    for _ in 0..METADATA_LIMIT / BLOCK {
        let mut block = [0; BLOCK as usize];
        stored.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' {
                digits.push(byte);
                continue;
            }
            numbers.push(number(&std::mem::take(&mut digits))?);
            if numbers[0].checked_mul(2) == Some(numbers.len() as u64 - 1) {
                return Ok(numbers.split_off(1));
            }
        }
    }
    Err(invalid("a sparse file's map exceeds 16 MiB"))
}

/// GNU's own format has the map in the header, and in blocks that follow it.
fn old_sparse_map(header: &Header, input: &mut dyn Read) -> io::Result<Option<SparseMap>> {
    let Some(gnu) = header
        .as_gnu()
        .filter(|_| header.entry_type().is_gnu_sparse())
    else {
        return Ok(None);
    };
    let mut runs = Vec::new();
    let mut add = |listed: &[GnuSparseHeader]| {
        for run in listed.iter().filter(|run| !run.is_empty()) {
            runs.extend([run.offset()?, run.length()?]);
        }
        io::Result::Ok(())
    };
    add(&gnu.sparse)?;
    let (mut has_more, mut input) = (gnu.is_extended(), input.take(METADATA_LIMIT));
    while has_more {
        let mut more = GnuExtSparseHeader::new();
        input.read_exact(more.as_mut_bytes())?;
        add(more.sparse())?;
        has_more = more.is_extended();
    }
    Ok(Some(SparseMap {
        runs,
        size: gnu.real_size()?,
    }))
}

/// A sparse file's content, with zeros in its holes.
struct Expanded<'a> {
    stored: &'a mut dyn Read,
    /// Lengths, each with whether it is a hole.
    pieces: VecDeque<(u64, bool)>,
}

impl<'a> Expanded<'a> {
    fn new<R: Read>(map: &SparseMap, stored: &'a mut Exact<R>) -> io::Result<Self> {
        let wrong = || invalid("a sparse file's map does not fit its data");
        let (mut pieces, mut end, mut data) = (VecDeque::new(), 0, 0);
        for &[offset, length] in map.runs.as_chunks::<2>().0 {
            pieces.extend([
                (offset.checked_sub(end).ok_or_else(wrong)?, true),
                (length, false),
            ]);
            end = offset.checked_add(length).ok_or_else(wrong)?;
            data += length;
        }
        pieces.push_back((map.size.checked_sub(end).ok_or_else(wrong)?, true));
        pieces.retain(|&(length, _)| length > 0);
        if data != stored.0.limit() {
            return Err(wrong());
        }
        Ok(Self { stored, pieces })
    }
}

impl Read for Expanded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((left, is_hole)) = self.pieces.front_mut() else {
            return Ok(0);
        };
        let count = if *is_hole {
            io::repeat(0).take(*left).read(buffer)?
        } else {
            (&mut *self.stored).take(*left).read(buffer)?
        };
        *left -= count as u64;
        if *left == 0 {
            self.pieces.pop_front();
        }
        Ok(count)
    }
}

/// A time may have a fraction, and may be before 1970.
fn seconds(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.split('.').next()?.parse().ok()
}

fn member(header: &Header, extended: &Extended, is_sparse: bool) -> Member {
    let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
    let (own_name, own_target) = (
        header.path_bytes(),
        header.link_name_bytes().unwrap_or_default(),
    );
    let name = extended
        .get("GNU.sparse.name")
        .or(extended.get("path"))
        .unwrap_or(&own_name);
    let target = path(extended.get("linkpath").unwrap_or(&own_target));
    let kind = match header.entry_type() {
        EntryType::Directory => Kind::Folder,
        EntryType::Symlink => Kind::Symlink(target),
        EntryType::Link => Kind::HardLink(target),
        EntryType::Char | EntryType::Block | EntryType::Fifo => Kind::Special,
        _ if name.ends_with(b"/") => Kind::Folder,
        _ => Kind::File,
    };
    let whole = |key, own: io::Result<u64>| extended.get(key).map_or(own, number).ok();
    let account = |name: Option<&[u8]>, id: Option<u64>| {
        let name = String::from_utf8_lossy(name.unwrap_or_default()).into_owned();
        (name, id.and_then(|id| id.try_into().ok()).unwrap_or(0))
    };
    Member {
        name: Path::new(OsStr::from_bytes(name))
            .components()
            .as_path()
            .to_owned(),
        kind,
        mode: header.mode().ok().map(Mode::new),
        mtime: match extended.get("mtime") {
            Some(text) => seconds(text),
            None => header.mtime().ok().map(u64::cast_signed),
        },
        owner: Some([
            account(
                extended.get("uname").or(header.username_bytes()),
                whole("uid", header.uid()),
            ),
            account(
                extended.get("gname").or(header.groupname_bytes()),
                whole("gid", header.gid()),
            ),
        ]),
        is_sparse,
    }
}
