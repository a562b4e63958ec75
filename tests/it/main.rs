//! The tests that go through the real binaries. They need root and `scripts/setup`.

mod fleet;
mod twin;
