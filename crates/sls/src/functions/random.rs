//! `random.*`
//!
//! Trees spread cron jobs with a seed such as the host's ID. Those numbers must stay what they
//! were under Salt, so a seeded generator is Python's: MT19937, seeded and sampled in its way.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rsalt_value::{Error, Result, Value};

use super::hashes::digest;
use super::{Call, Function, function};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("random.hash", "value, algorithm='sha512'", "A text's hash, in hexadecimal.",
        |call| Ok(hex::encode(digest(&call.text("algorithm")?, &call.bytes("value")?)?).into())),
    function("random.str_encode", "value, encoder='base64'", "Encodes text as Base64.", str_encode),
    function("random.seed", "range=10, hash=None", "A number below `range` that is always the same for a host.", seeded_number),
    function("random.rand_int", "start=1, end=10, seed=None", "A number from `start` to `end`.", rand_int),
    function("random.sample", "value, size, seed=None", "Some items of a list, in random order.", sample),
    function("random.shuffle", "value, seed=None", "A list in random order.", shuffle),
    function("random.get_str",
        "length=20, chars=None, lowercase=True, uppercase=True, digits=True, punctuation=True, whitespace=False, printable=False",
        "A random string that is fit for a password.", password),
];

const WORDS: usize = 624;

pub(crate) enum Generator {
    /// The kernel's, which is fit for secrets.
    System,
    Seeded {
        state: Vec<u32>,
        next: usize,
    },
}

impl Generator {
    fn new(seed: &Value) -> Result<Self> {
        let big_endian = match (seed, seed.as_bytes()) {
            (Value::None, _) => return Ok(Self::System),
            (Value::Int(number), _) => number.unsigned_abs().to_be_bytes().to_vec(),
            (_, Some(text)) => [text, &digest("sha512", text)?].concat(),
            _ => return Err("a seed must be a string or an integer".into()),
        };
        let word = |bytes: &[u8]| {
            bytes
                .iter()
                .fold(0, |word, &byte| word << 8 | u32::from(byte))
        };
        let mut key: Vec<u32> = big_endian.rchunks(4).map(word).collect();
        key.truncate(key.iter().rposition(|&word| word != 0).unwrap_or(0) + 1);
        Ok(Self::Seeded {
            state: initial_state(&key),
            next: 0,
        })
    }

    fn word(&mut self) -> Result<u32> {
        let Self::Seeded { state, next } = self else {
            return getrandom::u32().map_err(Error::new);
        };
        let index = std::mem::replace(next, (*next + 1) % WORDS);
        let mixed = state[index] & 0x8000_0000 | state[*next] & 0x7fff_ffff;
        state[index] = state[(index + 397) % WORDS] ^ (mixed >> 1) ^ ((mixed & 1) * 0x9908_b0df);
        let mut word = state[index];
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        Ok(word ^ (word >> 18))
    }

    pub(crate) fn below(&mut self, limit: i128) -> Result<i128> {
        if limit <= 0 {
            return Err("the range is empty".into());
        }
        let bits = limit.ilog2() + 1;
        loop {
            let mut number = 0;
            for shift in (0..bits).step_by(32) {
                number |= i128::from(self.word()? >> 32u32.saturating_sub(bits - shift)) << shift;
            }
            if number < limit {
                return Ok(number);
            }
        }
    }

    fn index(&mut self, length: usize) -> Result<usize> {
        Ok(self.below(length as i128)? as usize)
    }
}

fn initial_state(key: &[u32]) -> Vec<u32> {
    let spread = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
    let mut state = vec![19_650_218u32; WORDS];
    for index in 1..WORDS {
        state[index] = spread(state[index - 1], 1_812_433_253).wrapping_add(index as u32);
    }
    let key_rounds = key.len().max(WORDS);
    for round in 0..key_rounds + WORDS - 1 {
        let index = round % (WORDS - 1) + 1;
        state[index] = if round < key_rounds {
            let part = round % key.len();
            (state[index] ^ spread(state[index - 1], 1_664_525))
                .wrapping_add(key[part])
                .wrapping_add(part as u32)
        } else {
            (state[index] ^ spread(state[index - 1], 1_566_083_941)).wrapping_sub(index as u32)
        };
        if index == WORDS - 1 {
            state[0] = state[index];
        }
    }
    state[0] = 0x8000_0000;
    state
}

fn str_encode(call: &Call<'_>) -> Result<Value> {
    match call.text("encoder")?.as_str() {
        "base64" => Ok(BASE64_STANDARD.encode(call.bytes("value")?).into()),
        other => Err(format!("there is no encoder `{other}`; use base64").into()),
    }
}

fn seeded_number(call: &Call<'_>) -> Result<Value> {
    let seed = Some(call.get("hash")).filter(|seed| !seed.is_none());
    let mut generator = Generator::new(&seed.unwrap_or_else(|| call.context.id.as_str().into()))?;
    generator.below(call.int("range")?.into()).map(Value::Int)
}

fn rand_int(call: &Call<'_>) -> Result<Value> {
    let (start, end) = (i128::from(call.int("start")?), i128::from(call.int("end")?));
    Ok(Value::Int(
        start + Generator::new(&call.get("seed"))?.below(end - start + 1)?,
    ))
}

pub(crate) fn sample(call: &Call<'_>) -> Result<Value> {
    draw(call, call.items("value")?, call.size("size")?)
}

pub(crate) fn shuffle(call: &Call<'_>) -> Result<Value> {
    let items = call.items("value")?;
    let count = items.len();
    draw(call, items, count)
}

fn draw(call: &Call<'_>, mut pool: Vec<Value>, count: usize) -> Result<Value> {
    if count > pool.len() {
        return Err("the sample is larger than the list".into());
    }
    let seed = call
        .optional("seed", Call::bytes)?
        .map(|seed| digest("sha512", &seed))
        .transpose()?;
    let mut generator = Generator::new(&seed.map(hex::encode).into())?;
    // Python removes what it drew from a short list, and draws again on a repeat in a long one.
    let short = 21
        + if count > 5 {
            4usize.pow((count * 3 - 1).ilog(4) + 1)
        } else {
            0
        };
    let removes = pool.len() <= short;
    let (mut drawn, mut seen) = (Vec::new(), std::collections::HashSet::new());
    while drawn.len() < count {
        let index = generator.index(pool.len())?;
        if removes {
            drawn.push(pool.swap_remove(index));
        } else if seen.insert(index) {
            drawn.push(pool[index].clone());
        }
    }
    Ok(drawn.into())
}

pub(crate) fn secret(alphabet: &[char], length: usize) -> Result<Value> {
    let characters = (0..length).map(|_| Ok(alphabet[Generator::System.index(alphabet.len())?]));
    Ok(characters.collect::<Result<String>>()?.into())
}

fn password(call: &Call<'_>) -> Result<Value> {
    let is_wanted = |c: &char| {
        let class = match c {
            'a'..='z' => "lowercase",
            'A'..='Z' => "uppercase",
            '0'..='9' => "digits",
            '\t'..='\r' | ' ' => "whitespace",
            _ => "punctuation",
        };
        call.flag("printable") || call.flag(class)
    };
    let alphabet: Vec<char> = if call.flag("chars") && !call.flag("printable") {
        call.get("chars").to_string().chars().collect()
    } else {
        ('\t'..='\r').chain(' '..='~').filter(is_wanted).collect()
    };
    secret(&alphabet, call.size("length")?)
}
