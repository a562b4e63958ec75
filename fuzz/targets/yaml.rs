//! A YAML file in any encoding: read, written and read again.

#![no_main]

use rsalt_yaml::{DumpOptions, decode, dump, load};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(value) = decode(bytes).and_then(|text| load(&text))
        && let Ok(written) = dump(&value, &DumpOptions::default())
    {
        let _ = load(&written);
    }
});
