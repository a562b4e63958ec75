//! An ssh_config file, read and applied to one host.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| rsalt_ssh::fuzzing::ssh_config(text));
