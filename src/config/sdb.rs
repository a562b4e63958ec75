//! `sdb://profile/key`: a value that is kept outside the file that uses it.

use super::{as_texts, file, paths};
use crate::model::Config;

/// What an `sdb://` address stands for, or `None` for any other text.
pub fn resolve_secret(config: &Config, text: &str) -> Result<Option<String>, String> {
    let Some(address) = text.strip_prefix("sdb://") else {
        return Ok(None);
    };
    let (name, key) = address
        .split_once('/')
        .ok_or("an sdb address is `sdb://PROFILE/KEY`")?;
    let profile = (config.settings.sdb_profiles.get(name))
        .ok_or_else(|| format!("the master config has no sdb profile `{name}`"))?;
    let found = match profile
        .get("driver")
        .map(|driver| driver.to_string())
        .as_deref()
    {
        Some("env") => std::env::var(key).ok(),
        Some("yaml") => {
            let mut found = None;
            for path in profile
                .get("files")
                .and_then(|files| as_texts(&files))
                .unwrap_or_default()
            {
                let document =
                    file::yaml(&paths::absolute(path)).map_err(|fault| fault.summary())?;
                let node = key
                    .split(':')
                    .try_fold(&document.node, |node, part| node.get(part));
                found = node
                    .and_then(|node| node.text())
                    .map(str::to_owned)
                    .or(found);
            }
            found
        }
        _ => {
            return Err(format!(
                "the sdb profile `{name}` needs `driver: env` or `driver: yaml`"
            ));
        }
    };
    found
        .map(Some)
        .ok_or_else(|| format!("the sdb profile `{name}` has no `{key}`"))
}
