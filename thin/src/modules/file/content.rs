//! The `file.*` functions that read, hash and compare contents.

use std::io::{Read, Seek, SeekFrom};

use super::args::AnyPath;
use super::source::Origin;
use crate::host::fs::hash::{Algorithm, Checksum};
use crate::host::fs::{self, At, path};
use crate::prelude::*;

/// A file's hash, in hex.
#[function(read_only, ignores(chunk_size))]
pub fn get_hash(path: AnyPath, #[arg(default = "sha256")] form: String) -> Result<String> {
    Ok(form.parse::<Algorithm>()?.of_file(path)?)
}

/// As `file.get_hash`, but a missing file gives `File not found`.
#[function(read_only)]
pub fn get_sum(path: AnyPath, #[arg(default = "sha256")] form: String) -> Result<String> {
    if path.path().is_file() {
        get_hash(path, form)
    } else {
        Ok("File not found".to_owned())
    }
}

/// Whether a file has this hash.
#[function(read_only)]
pub fn check_hash(path: AnyPath, file_hash: String) -> Result<bool> {
    Ok(file_hash.parse::<Checksum>()?.matches(path)?)
}

/// The type and digits of the hash that a `source_hash` stands for.
#[function(read_only)]
pub fn get_source_sum(
    host: &Host,
    #[arg(default = "")] file_name: String,
    #[arg(default = "")] source: String,
    source_hash: String,
    source_hash_name: Option<String>,
    saltenv: Option<String>,
) -> Result<Dict> {
    let host = &host.clone().with_saltenv(saltenv.as_deref());
    let names = [
        source_hash_name.as_deref().unwrap_or_default(),
        path::basename(&file_name),
    ];
    let sum = Origin::new(host, &source)?.read_checksum(host, &source_hash, &names)?;
    Ok(dict! { "hash_type" => sum.algorithm.name(), "hsum" => sum.hex })
}

/// The unified diff of two files, each a path or an address.
#[function(read_only)]
pub fn get_diff(
    host: &Host,
    file1: String,
    file2: String,
    saltenv: Option<String>,
    #[arg(default = true)] show_filenames: bool,
    #[arg(default = true)] show_changes: bool,
) -> Result<String> {
    let host = &host.clone().with_saltenv(saltenv.as_deref());
    let (old, new) = (Origin::new(host, &file1)?, Origin::new(host, &file2)?);
    let (old_file, new_file) = (old.fetch(host)?, new.fetch(host)?);
    if fs::same_content(&mut fs::open(&*old_file)?, &mut fs::open(&*new_file)?)? {
        return Ok(String::new());
    }
    if !show_changes {
        return Ok(fs::diff::HIDDEN.to_owned());
    }
    let names = if show_filenames {
        (&*old.to_string(), &*new.to_string())
    } else {
        ("", "")
    };
    Ok(fs::diff::of_streams(
        &mut fs::open(&*old_file)?,
        &mut fs::open(&*new_file)?,
        names,
    )?)
}

/// A file's text, or with `binary` its bytes.
#[function(read_only)]
pub fn read(path: AnyPath, binary: bool) -> Result<Value> {
    let content = fs::read(&path)?;
    if binary {
        return Ok(Value::bytes(content));
    }
    let text = String::from_utf8(content)
        .explain(|| format!("{path} is not UTF-8 text; pass binary=True"))?;
    Ok(text.replace("\r\n", "\n").into())
}

/// Up to `size` bytes of a file, from `offset`.
#[function(read_only)]
pub fn seek_read(path: AnyPath, size: u64, offset: u64) -> Result<Value> {
    let (mut file, mut content) = (fs::open(&path)?, Vec::new());
    file.seek(SeekFrom::Start(offset)).at("read", &path)?;
    file.take(size)
        .read_to_end(&mut content)
        .at("read", &path)?;
    Ok(Value::bytes(content))
}
