//! JSON that is read can be written and read again, to the same text.

#![no_main]

use rsalt_value::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(written) = json::parse(text).and_then(|value| json::dump(&value)) {
        let again = json::parse(&written).and_then(|value| json::dump(&value));
        assert_eq!(again.ok(), Some(written));
    }
});
