//! Filters that look at the machine which renders the template.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rsalt_value::{Args, Result, Value};

use crate::functions::ip::parse_address;
use crate::functions::{Call, Function, MAX_ITEMS, function, hashes, paths};

#[rustfmt::skip]
pub(super) const FILTERS: &[Function] = &[
    function("which", "exe=None", "The path of a program.", which),
    function("is_empty", "filename", "Whether a file exists and is empty.",
        |call| Ok(fs::metadata(call.text("filename")?).is_ok_and(|file| file.len() == 0).into())),
    function("is_text_file", "path, blocksize=512", "Whether a file starts like text.",
        |call| Ok((starts_binary(&call.text("path")?, call.size("blocksize")?) == Some(false)).into())),
    function("is_bin_file", "path", "Whether a file starts like binary data.",
        |call| Ok((starts_binary(&call.text("path")?, 2048) == Some(true)).into())),
    function("list_files", "directory", "A directory and every path below it.", list_files),
    function("file_hashsum", "path, form='sha256', chunk_size=65536", "A file's hash.",
        |call| Ok(hex::encode(hashes::digest(&call.text("form")?, &hashes::read(call, "path")?)?).into())),
    function("get_uid", "user=None", "A user's ID.", user_id),
    function("dns_check", "addr, port=None, safe=False, ipv6=None", "The first address of a name.", first_address),
    function("http_query", "url, **kwargs", "The result of `http.query`.", http_query),
];

const STANDARD_PATH: &str = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin";

fn which(call: &Call<'_>) -> Result<Value> {
    let Some(name) = call.optional("exe", Call::text)? else {
        return Ok(Value::None);
    };
    let search = format!(
        "{}:{STANDARD_PATH}",
        std::env::var("PATH").unwrap_or_default()
    );
    let folders = if name.contains('/') {
        vec![""]
    } else {
        search
            .split(':')
            .filter(|folder| !folder.is_empty())
            .collect()
    };
    let is_program = |path: &String| {
        fs::metadata(path)
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    Ok(folders
        .iter()
        .map(|folder| paths::joined(folder, &name))
        .find(is_program)
        .into())
}

/// `None` if there is no such file to read.
fn starts_binary(path: &str, length: usize) -> Option<bool> {
    let mut start = Vec::new();
    let file = Path::new(path).is_file().then(|| File::open(path))?.ok()?;
    file.take(length as u64).read_to_end(&mut start).ok()?;
    Some(looks_binary(&start))
}

/// Salt's rule for the start of a file: a NUL, or over 30% of bytes that are not text.
pub fn looks_binary(start: &[u8]) -> bool {
    let is_utf8 = (str::from_utf8(start).err()).is_none_or(|error| error.error_len().is_none());
    let is_text = |byte: u8| {
        matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t' | 8 | 12) || is_utf8 && byte >= 0x80
    };
    start.contains(&0)
        || start.iter().filter(|&&byte| !is_text(byte)).count() * 10 > start.len() * 3
}

/// Links to directories are listed, not followed.
fn list_files(call: &Call<'_>) -> Result<Value> {
    let mut found = vec![call.text("directory")?];
    let mut pending = found.clone();
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let path = paths::joined(&folder, &entry.file_name().to_string_lossy());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(path.clone());
            }
            found.push(path);
        }
        if found.len() > MAX_ITEMS {
            return Err(format!("list_files: there are more than {MAX_ITEMS} paths").into());
        }
    }
    found.sort();
    Ok(found.into())
}

fn user_id(call: &Call<'_>) -> Result<Value> {
    match call.get("user") {
        Value::None => Ok(call.context.grains.get("uid").into()),
        user => Ok(call
            .delegate("user.info", Args::new().arg(user))?
            .get("uid")
            .into()),
    }
}

fn first_address(call: &Call<'_>) -> Result<Value> {
    let name = call.text("addr")?;
    let lookups: &[&str] = match call.get("ipv6").as_bool() {
        Some(false) => &["dnsutil.A"],
        Some(true) => &["dnsutil.AAAA", "dnsutil.A"],
        None => &["dnsutil.A", "dnsutil.AAAA"],
    };
    let mut address = parse_address(&name).ok();
    for lookup in lookups {
        if address.is_none() {
            let answers = call
                .delegate(lookup, Args::new().arg(name.as_str()))?
                .to_vec();
            address = answers
                .iter()
                .flatten()
                .find_map(|answer| answer.as_str()?.parse().ok());
        }
    }
    let address = address.ok_or_else(|| format!("DNS lookup of '{name}' failed."))?;
    Ok(if address.is_ipv6() {
        format!("[{address}]")
    } else {
        address.to_string()
    }
    .into())
}

fn http_query(call: &Call<'_>) -> Result<Value> {
    let args = Args::new().arg(call.get("url"));
    call.delegate(
        "http.query",
        call.extra().iter().fold(args, |args, (name, value)| {
            args.kwarg(name.to_string(), value)
        }),
    )
}
