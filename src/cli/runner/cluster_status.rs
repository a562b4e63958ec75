//! `cluster.status`.

use rsalt_output::harmless;

use super::Call;
use crate::cli::exit::{self, Failure};
use crate::cli::screen::print_text;
use crate::library::cluster_status::status;
use crate::output::cluster_as_text;

pub fn show(mut call: Call) -> Result<u8, Failure> {
    call.site.open_store()?;
    let done = status(&call.site.controller)?;
    let text = harmless(&cluster_as_text(&done.value)).to_string();
    if call.screen.wants_table() {
        call.screen.print_own(|_| text)?;
    } else if call.screen.has_format() {
        call.screen.print(done.value)?;
    } else {
        print_text(text)?;
    }
    Ok(if done.is_ok {
        exit::OK
    } else {
        exit::HOST_TROUBLE
    })
}
