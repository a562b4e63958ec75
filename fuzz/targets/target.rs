//! A target expression of each kind, with the globs and regular expressions in it.

#![no_main]

use rsalt_sls::Context;
use rsalt_sls::functions::matching::matches;
use rsalt_value::{dict, list};

libfuzzer_sys::fuzz_target!(|expression: &str| {
    let context = Context {
        id: "web1.example".to_owned(),
        grains: dict! {"os" => "Debian", "ipv4" => list!["127.0.0.1"], "a" => dict! {"b" => 1}},
        pillar: dict! {"roles" => list!["db", dict! {"web" => true}]},
        opts: dict! {"nodegroups" => dict! {"one" => "web* or N@two", "two" => list!["N@one"]}},
        ..Context::default()
    };
    for kind in ["compound", "glob", "pcre", "grain_pcre", "ipcidr"] {
        let _ = matches(&context, kind, expression);
    }
});
