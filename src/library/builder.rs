//! Makes a controller from a config folder and settings.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use rsalt_diagnostic::Diagnostic;
use rsalt_value::Dict;

use super::{Controller, Error, Refusal, from_json, off_thread};
use crate::config;
use crate::model::Settings;

/// Says where a [`Controller`] takes its settings from.
#[derive(Clone, Default)]
#[must_use]
pub struct ControllerBuilder {
    config_dir: Option<PathBuf>,
    settings: serde_json::Map<String, serde_json::Value>,
}

impl ControllerBuilder {
    /// The folder that holds `master` and `roster`, as for `rsalt-ssh -c`. It may be empty.
    /// The default is `$SALT_CONFIG_DIR`, or else `/etc/salt`.
    pub fn config_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.config_dir = Some(folder.into());
        self
    }

    /// Sets a setting of the master config, such as `file_roots` or `ssh_priv`, over the file's.
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Reads the settings, and opens the job store unless `job_cache` is false.
    ///
    /// A store that cannot be opened is tried again for each job: see [`Controller::start`].
    pub async fn open(self) -> Result<Controller, Error> {
        off_thread(move || self.load()).await.map_err(Error)
    }

    fn load(self) -> Result<Controller, Refusal> {
        let overrides = Dict::new();
        for (name, value) in self.settings {
            let wrong =
                |kind| Refusal::Config(Diagnostic::error(format!("`{name}` must be {kind}")));
            let value = Settings::check(&name, from_json(value)).map_err(wrong)?;
            if let Some(meant) = config::meant_by(&name, &value) {
                let fault = format!("`{name}` is not a setting: did you mean `{meant}`?");
                return Err(Refusal::Config(Diagnostic::error(fault)));
            }
            overrides.insert(name, value);
        }
        let config = config::load(self.config_dir.as_deref(), &overrides);
        let mut controller = Controller::new(Arc::new(config.map_err(Refusal::Config)?));
        controller.overrides = overrides;
        controller.opens_store = true;
        if let Err(error) = controller.open_store() {
            log::warn!("{error}");
        }
        Ok(controller)
    }
}

/// Settings may be secret.
impl fmt::Debug for ControllerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControllerBuilder")
            .field("config_dir", &self.config_dir)
            .finish_non_exhaustive()
    }
}
