//! Which returner the settings ask for.

use super::StoreError;
#[cfg(feature = "mysql")]
pub use super::mysql::Returner;
use crate::model::Config;

const NAME: &str = "mysql";

#[derive(Debug, thiserror::Error)]
pub enum ReturnerError {
    #[error("{0}")]
    Config(String),
    #[cfg(feature = "mysql")]
    #[error("MySQL: {0}")]
    Database(#[from] mysql_async::Error),
    #[cfg(feature = "mysql")]
    #[error("MySQL took all that it could, and refused {tag}: {cause}")]
    Refused {
        tag: String,
        cause: mysql_async::Error,
    },
    #[error("MySQL did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Returner {
    pub(super) fn takes_returns(config: &Config) -> bool {
        let [for_returns @ .., _] = named(config);
        for_returns
            .iter()
            .flat_map(|row| row.1)
            .any(|name| name == NAME)
    }

    pub(super) fn takes_events(config: &Config) -> bool {
        config.settings.event_return.iter().any(|name| name == NAME)
    }

    /// The returner, if the settings ask for one.
    pub fn wanted_by(config: &Config) -> Result<Option<Self>, ReturnerError> {
        for (setting, names) in named(config) {
            if let Some(other) = names
                .iter()
                .find(|it| ![NAME, "local_cache"].contains(&it.as_str()))
            {
                return Err(ReturnerError::Config(format!(
                    "{setting} names the returner `{other}`, and only `{NAME}` exists"
                )));
            }
        }
        (Self::takes_returns(config) || Self::takes_events(config))
            .then(|| Self::new(config))
            .transpose()
    }
}

fn named(Config { settings, .. }: &Config) -> [(&'static str, &[String]); 4] {
    [
        ("return", &settings.r#return),
        ("master_job_cache", &settings.master_job_cache),
        ("ext_job_cache", &settings.ext_job_cache),
        ("event_return", &settings.event_return),
    ]
}

/// A build without MySQL has no returner.
#[cfg(not(feature = "mysql"))]
pub enum Returner {}

#[cfg(not(feature = "mysql"))]
impl Returner {
    pub fn new(_: &Config) -> Result<Self, ReturnerError> {
        let fault = "this build has no MySQL returner: build it with the feature `mysql`";
        Err(ReturnerError::Config(fault.to_owned()))
    }

    pub async fn follow(&self, _: &super::Store) -> std::convert::Infallible {
        match *self {}
    }

    pub async fn flush(&self, _: &super::Store) -> Result<usize, ReturnerError> {
        match *self {}
    }
}
