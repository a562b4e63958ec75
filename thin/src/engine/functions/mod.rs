//! The `state.*` functions.

mod apply;
mod options;
mod show;
mod switch;

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "state",
    &[
        apply::APPLY,
        apply::HIGH,
        apply::HIGHSTATE,
        apply::LOW,
        apply::SINGLE,
        apply::SLS,
        apply::SLS_ID,
        apply::TEST,
        apply::TOP,
        show::ID_EXISTS,
        switch::DISABLE,
        switch::ENABLE,
        switch::LIST_DISABLED,
        show::SHOW_HIGHSTATE,
        show::SHOW_LOW_SLS,
        show::SHOW_LOWSTATE,
        show::SHOW_SLS,
        show::SHOW_STATES,
        show::SHOW_TOP,
        show::SLS_EXISTS,
    ],
);
