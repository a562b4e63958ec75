//! `hashutil.*`

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::BASE64_STANDARD;
use hmac::{KeyInit, Mac, SimpleHmac};
use rsalt_value::{Result, Value};
use sha2::digest::DynDigest;

use super::{Call, Function, function};

const SIGNED: &str = "string, shared_secret, challenge_hmac";

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("hashutil.digest", "instr, checksum='md5'", "A text's hash, in hexadecimal.", |call| hex_digest(call, &call.text("checksum")?)),
    function("hashutil.md5_digest", "instr", "A text's MD5 hash.", |call| hex_digest(call, "md5")),
    function("hashutil.sha256_digest", "instr", "A text's SHA-256 hash.", |call| hex_digest(call, "sha256")),
    function("hashutil.sha512_digest", "instr", "A text's SHA-512 hash.", |call| hex_digest(call, "sha512")),
    function("hashutil.digest_file", "infile, checksum='md5'", "A file's hash.",
        |call| Ok(hex::encode(digest(&call.text("checksum")?, &read(call, "infile")?)?).into())),
    function("hashutil.base64_b64encode", "instr", "Encodes text as one line of Base64.", encode),
    function("hashutil.base64_b64decode", "instr", "Decodes Base64.", decode),
    function("hashutil.base64_encodestring", "instr", "Encodes text as Base64, in lines of 76 characters.", |call| Ok(encode_lines(&call.bytes("instr")?))),
    function("hashutil.base64_decodestring", "instr", "Decodes Base64.", decode),
    function("hashutil.base64_encodefile", "fname", "Encodes a file as Base64, in lines of 76 characters.", |call| Ok(encode_lines(&read(call, "fname")?))),
    function("hashutil.hmac_compute", "string, shared_secret", "A text's HMAC-SHA256, in hexadecimal.", hmac_compute),
    function("hashutil.hmac_signature", SIGNED, "Whether a Base64 HMAC-SHA256 is right.", hmac_signature),
    function("hashutil.github_signature", SIGNED, "Whether a signature such as `sha256=…` is right.", github_signature),
];

pub const ALGORITHMS: [&str; 6] = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"];

/// Evaluates an expression with `$hash` standing for the algorithm's type.
macro_rules! with_algorithm {
    ($name:expr, $hash:ident => $body:expr) => {
        with_algorithm!($name, $hash => $body; "md5" md5::Md5, "sha1" sha1::Sha1, "sha224" sha2::Sha224,
            "sha256" sha2::Sha256, "sha384" sha2::Sha384, "sha512" sha2::Sha512)
    };
    ($name:expr, $hash:ident => $body:expr; $($known:literal $type:ty),*) => {
        match $name {
            $($known => { type $hash = $type; Ok($body) })*
            other => Err(format!("Hash func '{other}' is not supported.").into()),
        }
    };
}

pub fn hasher(algorithm: &str) -> Result<Box<dyn DynDigest>> {
    with_algorithm!(algorithm, Hash => Box::<Hash>::default())
}

pub(crate) fn digest(algorithm: &str, data: &[u8]) -> Result<Vec<u8>> {
    with_algorithm!(algorithm, Hash => <Hash as sha2::Digest>::digest(data).to_vec())
}

fn sign(call: &Call<'_>, algorithm: &str) -> Result<Vec<u8>> {
    let (key, message) = (call.bytes("shared_secret")?, call.bytes("string")?);
    with_algorithm!(algorithm, Hash => {
        let signer = SimpleHmac::<Hash>::new_from_slice(&key).map_err(rsalt_value::Error::new)?;
        signer.chain_update(&message).finalize().into_bytes().to_vec()
    })
}

/// The content of the file that an argument names.
pub(crate) fn read(call: &Call<'_>, name: &str) -> Result<Vec<u8>> {
    let path = call.text(name)?;
    if !std::path::Path::new(&path).is_file() {
        return Err(format!("File path '{path}' not found.").into());
    }
    std::fs::read(&path).map_err(|error| format!("Could not read {path}: {error}").into())
}

pub(crate) fn hex_digest(call: &Call<'_>, algorithm: &str) -> Result<Value> {
    Ok(hex::encode(digest(algorithm, &call.bytes("instr")?)?).into())
}

pub(crate) fn encode(call: &Call<'_>) -> Result<Value> {
    Ok(BASE64_STANDARD.encode(call.bytes("instr")?).into())
}

fn encode_lines(data: &[u8]) -> Value {
    data.chunks(57)
        .map(|line| BASE64_STANDARD.encode(line) + "\n")
        .collect::<String>()
        .into()
}

/// Text, or bytes if the result is not UTF-8.
pub(crate) fn decode(call: &Call<'_>) -> Result<Value> {
    let mut digits = call.bytes("instr")?;
    digits.retain(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'));
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let decoded = GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(digits);
    let decoded = decoded.map_err(|_| "the text is not valid Base64")?;
    Ok(String::from_utf8(decoded)
        .map_or_else(|error| Value::bytes(error.into_bytes()), Value::from))
}

pub(crate) fn hmac_compute(call: &Call<'_>) -> Result<Value> {
    Ok(hex::encode(sign(call, "sha256")?).into())
}

pub(crate) fn hmac_signature(call: &Call<'_>) -> Result<Value> {
    Ok((BASE64_STANDARD.encode(sign(call, "sha256")?).as_bytes()
        == call.bytes("challenge_hmac")?)
    .into())
}

fn github_signature(call: &Call<'_>) -> Result<Value> {
    let challenge = call.text("challenge_hmac")?;
    let (algorithm, signature) = challenge
        .split_once('=')
        .ok_or("expected a signature such as `sha256=…`")?;
    Ok((hex::encode(sign(call, algorithm)?) == signature).into())
}
