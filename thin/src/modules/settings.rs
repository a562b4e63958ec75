//! Defaults that a family reads from the configuration, grains or pillar, such as `mysql.host`.

use rsalt_sls::pillar_use;

use crate::prelude::*;

/// The argument if it was given, or else the setting.
pub fn given_or(host: &Host, given: &Option<String>, setting: &str) -> Result<Option<String>> {
    match given {
        Some(text) if !text.is_empty() => Ok(Some(text.clone())),
        _ => read(host, setting),
    }
}

pub fn read(host: &Host, setting: &str) -> Result<Option<String>> {
    let value = host.call("config.option", Args::new().arg(setting))?;
    // Else a state could act on the default server, in place of the one that the pillar names.
    if !value.is_truthy() && host.link().lacks_pillar() {
        bail!("The setting {setting} {}", pillar_use::NO_FOLDER);
    }
    Ok(value.is_truthy().then(|| value.to_string()))
}
