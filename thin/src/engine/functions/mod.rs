//! The `state.*` functions.

mod apply;
mod options;
mod package;
mod request;
mod running;
mod show;
mod switch;
mod template;
mod undo;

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
        package::PKG,
        request::CHECK_REQUEST,
        request::CLEAR_REQUEST,
        request::REQUEST,
        request::RUN_REQUEST,
        running::RUNNING,
        template::TEMPLATE,
        template::TEMPLATE_STR,
        undo::UNDO,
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
