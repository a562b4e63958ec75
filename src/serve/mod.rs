//! Answers a host's questions: files, pillar, secrets and pushes. The host is not trusted, so
//! each answer is bound to the roster entry that the controller dialled.

pub mod access;
mod backends;
pub mod bridge;
mod chunks;
pub mod copy;
pub mod files;
pub mod git;
pub mod gpg;
pub mod grains_cache;
mod host_server;
mod input;
pub mod local_call;
mod master_tops;
mod missing_pillar;
mod on_controller;
pub mod opts;
mod pillar;
mod pillar_calls;
mod private_dir;
mod push;
mod records;
mod requests;
pub mod scope;
mod snapshot;
mod sops;
mod transfer;
mod wrappers;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use rsalt_value::{Dict, Value};
use rsalt_wire::MineQuery;

pub use backends::tree_as_last_fetched;
pub use host_server::{HostServer, Response};
pub use on_controller::ControllerContext;
pub use private_dir::make_private_dir;
pub use records::Records;
pub use snapshot::{FrozenFile, Place, Snapshot};

use crate::model::Config;
use crate::secrets::JobSecrets;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ServeError {
    #[error("{0}")]
    Config(String),
    #[error("on the controller, {0}")]
    Unreadable(String),
    #[error("cannot write {} on the controller: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: String },
    #[error("the controller refuses: {0}")]
    Refused(String),
    #[error("{0}")]
    Failed(String),
}

/// Gathers other hosts' mine data.
pub trait Mine: Send + Sync {
    fn get(&self, query: MineQuery) -> BoxFuture<'_, Result<Mined, String>>;
}

#[derive(Clone, Default)]
pub struct Mined {
    /// By host.
    pub data: Dict,
    /// Those in the data.
    pub secrets: Vec<Value>,
    /// For the operator: which answers are old, and which hosts are left out.
    pub warnings: Vec<String>,
}

/// What all hosts of a job are served from.
pub struct Server {
    config: Arc<Config>,
    files: files::FileServer,
    chunks: chunks::ChunkLists,
    python: Arc<bridge::SitePython>,
    pillar: pillar::PillarServer,
    gpg: Arc<gpg::Gpg>,
    mine: Arc<dyn Mine>,
    secrets: Arc<JobSecrets>,
    copying: copy::Copying,
    /// Those of the state tree.
    templates: rsalt_sls::TemplateCache,
}

impl Server {
    /// The `salt-call` for work on the controller itself. The first call blocks.
    pub fn own_program(&self) -> std::io::Result<PathBuf> {
        self.pillar.local_calls().program()
    }

    pub fn new(
        config: Arc<Config>,
        snapshot: &Arc<Snapshot>,
        mine: Arc<dyn Mine>,
        secrets: Arc<JobSecrets>,
        copying: copy::Copying,
    ) -> Self {
        let gpg = gpg_of(&config);
        let calls = local_call::LocalCalls::new(Arc::clone(&config), Arc::clone(&gpg), snapshot);
        Self {
            python: calls.python(),
            files: files::FileServer::new(Arc::clone(&config), snapshot),
            pillar: pillar::PillarServer::new(
                Arc::clone(&config),
                snapshot,
                calls,
                Arc::clone(&secrets),
            ),
            chunks: chunks::ChunkLists::default(),
            gpg,
            config,
            mine,
            secrets,
            copying,
            templates: rsalt_sls::TemplateCache::default(),
        }
    }
}

fn gpg_of(config: &Config) -> Arc<gpg::Gpg> {
    Arc::new(gpg::Gpg::new(config.gpg_keydir()))
}
