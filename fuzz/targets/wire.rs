//! A frame's body, from either side.

#![no_main]

use rsalt_wire::{FromHost, ToHost, decode, encode};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let _ = decode::<ToHost>(body);
    if let Ok(message) = decode::<FromHost>(body) {
        let _ = encode(&message);
    }
    if let Ok(value) = decode::<rsalt_value::Value>(body) {
        let _ = rsalt_value::json::dump(&value);
    }
});
