//! Values that are kept outside the tree, such as in Vault.

use rsalt_secrets::texts_of;

use crate::bridge;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new("sdb", &[GET]);

/// Looks up `sdb://PROFILE/KEY`. The profile is a setting or a pillar key, and names a `driver`.
/// Any other text is returned as it is, unless `strict` is set.
#[function(read_only)]
pub fn get(host: &Host, uri: String, strict: bool) -> Result<Value> {
    let parts = uri
        .strip_prefix("sdb://")
        .and_then(|rest| rest.split_once('/'));
    let profile = match parts {
        Some((name, _)) => match host.option(name) {
            None => host.pillar()?.get(name),
            found => found,
        },
        None => None,
    };
    let driver = profile.as_ref().and_then(|profile| profile.get("driver"));
    let found: Value = match (parts, driver) {
        (Some((_, key)), Some(driver)) if driver.as_str() == Some("env") => {
            std::env::var(key).ok().into()
        }
        (Some((_, key)), Some(driver)) => {
            let request =
                dict! {"name" => driver, "key" => key, "profile" => profile, "secret" => true};
            bridge::perform(host, "sdb", request).map_err(|error| Error::new(error.message))?
        }
        _ if strict => bail!("'{uri}' is not sdb://PROFILE/KEY, or its profile has no driver"),
        _ => return Ok(uri.into()),
    };
    host.link().mask(texts_of(&found));
    Ok(found)
}
