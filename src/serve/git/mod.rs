//! State trees and pillar in git repositories, through the system's `git`.

mod command;
mod gitfs;
mod pillar;
mod remote;
mod repository;
mod tree;
mod update;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

pub use self::gitfs::Gitfs;
pub use self::pillar::{all_checkouts, pillar};
use self::remote::Remote;
use self::repository::Repository;
pub use self::update::{update_gitfs, update_pillar};
use super::ServeError;
use crate::model::Config;

/// In `cachedir`. The number in the name is the format's version.
pub const FOLDER: &str = "git-1";
/// A server may refuse more logins at once: sshd's default `MaxStartups` is 10.
const FETCHES_AT_ONCE: usize = 6;

type Fetched = Arc<OnceLock<Result<Arc<Repository>, ServeError>>>;

/// One job's view of the repositories. Each is fetched once, when first needed, so all hosts get
/// states and pillar from the same commits.
pub struct Git {
    config: Arc<Config>,
    repositories: Mutex<HashMap<String, Fetched>>,
    checkouts: pillar::Checkouts,
    open: fn(&Config, &Remote) -> Result<Repository, ServeError>,
    /// The commit that the first remote gave each environment of the state tree.
    served: Mutex<HashMap<String, String>>,
}

impl Git {
    pub fn new(config: &Arc<Config>) -> Arc<Self> {
        Self::opening_by(config, Repository::fetch)
    }

    /// It reaches no remote.
    pub fn as_last_fetched(config: &Arc<Config>) -> Arc<Self> {
        Self::opening_by(config, Repository::as_last_fetched)
    }

    fn opening_by(
        config: &Arc<Config>,
        open: fn(&Config, &Remote) -> Result<Repository, ServeError>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: Arc::clone(config),
            repositories: Mutex::default(),
            checkouts: pillar::Checkouts::default(),
            open,
            served: Mutex::default(),
        })
    }

    pub fn served_commit(&self, env: &str) -> Option<String> {
        self.served.lock().get(env).cloned()
    }

    fn fetch(&self, remote: &Remote) -> Result<Arc<Repository>, ServeError> {
        let slot = Arc::clone(self.repositories.lock().entry(remote.key()).or_default());
        slot.get_or_init(|| (self.open)(&self.config, remote).map(Arc::new))
            .clone()
    }

    fn fetch_all(&self, remotes: &[Remote]) -> Result<Vec<Arc<Repository>>, ServeError> {
        let is_new = |remote: &&Remote| !self.repositories.lock().contains_key(&remote.key());
        let new = Vec::from_iter(remotes.iter().filter(is_new));
        let (count, queue) = (new.len(), Mutex::new(new.into_iter()));
        let next = || queue.lock().next();
        std::thread::scope(|scope| {
            for _ in 0..count.min(FETCHES_AT_ONCE) {
                scope.spawn(|| while next().is_some_and(|remote| self.fetch(remote).is_ok()) {});
            }
        });
        remotes.iter().map(|remote| self.fetch(remote)).collect()
    }
}
