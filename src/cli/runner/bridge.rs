//! `bridge.bundle`: the Salt that hosts are sent when they need it.

use rsalt_diagnostic::Diagnostic;
use rsalt_value::dict;

use super::Call;
use crate::cli::exit::Failure;
use crate::serve::bridge::bundle::{Bundle, DEFAULT_SALT};

pub fn bundle(call: Call) -> Result<u8, Failure> {
    let config = &call.site.controller.config;
    let salt = config
        .settings
        .bridge_salt_version
        .clone()
        .unwrap_or_else(|| DEFAULT_SALT.to_owned());
    let extensions = config.settings.bridge_extensions.clone();
    let bundle = Bundle::make(config, &salt, &extensions).map_err(Diagnostic::error)?;
    let made = dict! {
        "salt" => salt,
        "extensions" => extensions,
        "file" => bundle.file.display().to_string(),
    };
    call.screen.print(made.into())
}
