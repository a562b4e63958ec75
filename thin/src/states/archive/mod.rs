//! Archives that are kept unpacked.

mod extracted;
mod extraction;
mod options;
mod owners;
mod record;

use crate::prelude::*;

pub static STATES: Family<StateFunction> =
    Family::new("archive", &[state::<extracted::Extracted>("extracted")]);
