//! The methods of `bytes`, and `str.encode`.

use rsalt_value::{Args, Value};

use super::text;
use crate::Result;
use crate::error::bail;
use crate::params::{bind, no_args};

pub(super) const METHODS: [&str; 22] = [
    "count",
    "decode",
    "endswith",
    "find",
    "hex",
    "index",
    "join",
    "lower",
    "lstrip",
    "partition",
    "removeprefix",
    "removesuffix",
    "replace",
    "rfind",
    "rindex",
    "rpartition",
    "rsplit",
    "rstrip",
    "split",
    "startswith",
    "strip",
    "upper",
];

/// Bytes past ASCII are mapped to this private-use block, where they have no case and are no space.
const HIGH_BYTES: u32 = 0xe000;

pub(super) fn call(bytes: &[u8], name: &str, mut args: Args) -> Result<Value> {
    match name {
        "decode" => decode(bytes, args),
        "hex" => no_args(args).map(|()| {
            bytes
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<String>()
                .into()
        }),
        _ => {
            args.positional = args
                .positional
                .iter()
                .map(|value| each_scalar(value, &as_text))
                .collect::<Result<_>>()?;
            let owner = as_text(&Value::bytes(bytes))?;
            each_scalar(
                &text::call(&owner, owner.as_str().unwrap_or_default(), name, args)?,
                &|value| {
                    Ok(value.as_str().map_or_else(
                        || value.clone(),
                        |text| Value::Bytes(text.chars().map(|letter| letter as u8).collect()),
                    ))
                },
            )
        }
    }
}

fn each_scalar(value: &Value, convert: &dyn Fn(&Value) -> Result<Value>) -> Result<Value> {
    match value {
        Value::List(items) => items.iter().map(|item| convert(&item)).collect(),
        Value::Tuple(items) => items
            .iter()
            .map(convert)
            .collect::<Result<_>>()
            .map(Value::Tuple),
        _ => convert(value),
    }
}

fn as_text(value: &Value) -> Result<Value> {
    let letter =
        |&byte: &u8| char::from_u32(u32::from(byte) + if byte.is_ascii() { 0 } else { HIGH_BYTES });
    match value {
        Value::Bytes(bytes) => Ok(bytes.iter().filter_map(letter).collect::<String>().into()),
        _ if value.as_str().is_some() => bail!("a bytes-like object is required, not 'str'"),
        _ => Ok(value.clone()),
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    /// One byte for each character up to this one.
    UpTo(char),
    Utf16 {
        big_endian: bool,
    },
}

/// The encoding, and whether a character that it lacks is replaced, dropped (`false`) or an error.
fn codec(args: Args) -> Result<(Encoding, Option<bool>)> {
    let [encoding, errors] = bind(args, ["encoding", "errors"])?;
    let name = encoding.optional_text()?.unwrap_or("utf-8");
    let encoding = match name.to_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" => Encoding::Utf8,
        "ascii" | "usascii" => Encoding::UpTo('\x7f'),
        "latin1" | "iso88591" => Encoding::UpTo('\u{ff}'),
        "utf16le" => Encoding::Utf16 { big_endian: false },
        "utf16be" => Encoding::Utf16 { big_endian: true },
        _ => bail!(
            "the encoding '{name}' is not supported: use utf-8, ascii, latin-1, utf-16-le or utf-16-be"
        ),
    };
    match errors.optional_text()? {
        None | Some("strict") => Ok((encoding, None)),
        Some(mode @ ("replace" | "ignore")) => Ok((encoding, Some(mode == "replace"))),
        Some(other) => {
            bail!("the error handler '{other}' is not supported: use strict, ignore or replace")
        }
    }
}

fn recover<T: Copy>(
    units: impl Iterator<Item = Option<T>>,
    replace: Option<bool>,
    replacement: T,
) -> Result<Vec<T>> {
    let recovered = units
        .filter(|unit| unit.is_some() || replace != Some(false))
        .map(|unit| unit.or(replace.map(|_| replacement)));
    recovered
        .collect::<Option<_>>()
        .ok_or_else(|| "the text is not valid in that encoding".into())
}

pub(super) fn encode(text: &str, args: Args) -> Result<Value> {
    Ok(Value::bytes(match codec(args)? {
        (Encoding::Utf8, _) => text.as_bytes().to_vec(),
        (Encoding::UpTo(last), replace) => recover(
            text.chars()
                .map(|letter| (letter <= last).then_some(letter as u8)),
            replace,
            b'?',
        )?,
        (Encoding::Utf16 { big_endian }, _) => text
            .encode_utf16()
            .flat_map(if big_endian {
                u16::to_be_bytes
            } else {
                u16::to_le_bytes
            })
            .collect(),
    }))
}

fn decode(bytes: &[u8], args: Args) -> Result<Value> {
    let (encoding, replace) = codec(args)?;
    let letters: Vec<Option<char>> = match encoding {
        Encoding::Utf8 => bytes
            .utf8_chunks()
            .flat_map(|chunk| {
                chunk
                    .valid()
                    .chars()
                    .map(Some)
                    .chain(chunk.invalid().first().map(|_| None))
            })
            .collect(),
        Encoding::UpTo(last) => bytes
            .iter()
            .map(|&byte| Some(char::from(byte)).filter(|letter| *letter <= last))
            .collect(),
        Encoding::Utf16 { big_endian } => {
            let (pairs, odd) = bytes.as_chunks();
            let units = pairs.iter().copied().map(if big_endian {
                u16::from_be_bytes
            } else {
                u16::from_le_bytes
            });
            char::decode_utf16(units)
                .map(Result::ok)
                .chain(odd.iter().map(|_| None))
                .collect()
        }
    };
    Ok(String::from_iter(recover(
        letters.into_iter(),
        replace,
        char::REPLACEMENT_CHARACTER,
    )?)
    .into())
}
