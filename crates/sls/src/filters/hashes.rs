//! Hashes, encodings and random values.

use rsalt_value::{Result, Value};

use crate::functions::hashes::{self, digest, hex_digest};
use crate::functions::random::{self, Generator};
use crate::functions::{Call, Function, function};

const RANDOM_HASH: &str = "size=9999999999, hash_type=None";

#[rustfmt::skip]
pub(super) const FILTERS: &[Function] = &[
    function("md5", "instr", "A text's MD5 hash.", |call| hex_digest(call, "md5")),
    function("sha1", "instr", "A text's SHA-1 hash.", |call| hex_digest(call, "sha1")),
    function("sha256", "instr", "A text's SHA-256 hash.", |call| hex_digest(call, "sha256")),
    function("sha512", "instr", "A text's SHA-512 hash.", |call| hex_digest(call, "sha512")),
    function("base64_encode", "instr", "Encodes text as Base64.", hashes::encode),
    function("base64_decode", "instr", "Decodes Base64.", hashes::decode),
    function("hmac", "string, shared_secret, challenge_hmac", "Whether a Base64 HMAC-SHA256 is right.", hashes::hmac_signature),
    function("hmac_compute", "string, shared_secret", "A text's HMAC-SHA256.", hashes::hmac_compute),
    function("uuid", "val", "A UUID that is always the same for a text.", uuid),
    function("random_hash", RANDOM_HASH, "The hash of a random number up to this one.", random_hash),
    function("rand_str", RANDOM_HASH, "The same as `random_hash`.", random_hash),
    function("random_str", "size=32", "A random string of Base64 characters.", random_text),
    function("random_sample", "value, size, seed=None", "Some items of a list, in random order.", random::sample),
    function("random_shuffle", "value, seed=None", "A list in random order.", random::shuffle),
    function("gen_mac", "prefix='AC:DE:48'", "A random MAC address with this prefix.", random_mac),
];

/// Version 5, in Salt's namespace.
fn uuid(call: &Call<'_>) -> Result<Value> {
    let namespace = 0x9163_3ebf_1c86_5e33_935a_2806_1f4b_480e_u128.to_be_bytes();
    let mut bytes = digest(
        "sha1",
        &[&namespace, call.bytes("val")?.as_slice()].concat(),
    )?;
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16]
        .map(|part| hex::encode(&bytes[part]))
        .join("-")
        .into())
}

fn random_hash(call: &Call<'_>) -> Result<Value> {
    let number = Generator::System.below(i128::from(call.int("size")?) + 1)?;
    let algorithm = call.optional("hash_type", Call::text)?;
    Ok(hex::encode(digest(
        algorithm.as_deref().unwrap_or("md5"),
        number.to_string().as_bytes(),
    )?)
    .into())
}

fn random_text(call: &Call<'_>) -> Result<Value> {
    let alphabet: Vec<char> = base64::alphabet::STANDARD.as_str().chars().collect();
    random::secret(&alphabet, call.size("size")?)
}

fn random_mac(call: &Call<'_>) -> Result<Value> {
    let [a, b, c, ..] = Generator::System.below(1 << 24)?.to_le_bytes();
    Ok(format!("{}:{a:02X}:{b:02X}:{c:02X}", call.get("prefix")).into())
}
