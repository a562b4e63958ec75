//! A template, parsed and rendered.

#![no_main]

use rsalt_jinja::Environment;
use rsalt_value::{dict, list};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let variables = dict! {
        "n" => 7,
        "s" => "é b,c",
        "l" => list![3, 1.5, "x"],
        "d" => dict! {"a" => list![1], "b" => true},
    };
    if let Err(error) = Environment::new().render_str(text, &variables) {
        assert!(!error.to_string().is_empty());
    }
});
