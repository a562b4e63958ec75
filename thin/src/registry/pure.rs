//! The pure functions of `rsalt_sls`, of which there are none yet.

use rsalt_value::{Args, Value};

use crate::error::Result;
use crate::host::Host;

pub fn names() -> impl Iterator<Item = String> {
    std::iter::empty()
}

pub fn exists(_name: &str) -> bool {
    false
}

pub fn call(_host: &Host, _name: &str, _args: Args) -> Option<Result<Value>> {
    None
}
