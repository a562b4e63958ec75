//! `persist.*`: the connections that `--persist` has left open.

use rsalt_diagnostic::Diagnostic;

use super::Call;
use crate::cli::exit::Failure;
use crate::cli::run::runtime;

pub fn print_held(call: Call, stop: bool) -> Result<u8, Failure> {
    let held = crate::persist::held(&call.site.controller.config, stop);
    let ids = runtime(1)?.block_on(held).map_err(Diagnostic::error)?;
    call.screen.print(ids.into())
}
