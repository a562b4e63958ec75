//! All that a host prints: login noise, the shim's reports, then frames.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| rsalt_ssh::fuzzing::host_output(bytes));
