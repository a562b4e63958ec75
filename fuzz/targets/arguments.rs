//! A word of the command line.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let words = Vec::from_iter(text.split('\0').map(str::to_owned));
    let args = rsalt_arguments::words::parse(&words);
    assert!(args.positional.len() + args.named.len() <= words.len() + text.len());
});
