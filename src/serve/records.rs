//! What the controller knows of hosts before it dials any: the roster, cached grains and pillar.

use std::sync::{Arc, OnceLock};

use rsalt_sls::{Context, Files, Folders, pillar};
use rsalt_tree::expand_roots;
use rsalt_value::Dict;

use super::git::Git;
use super::local_call::LocalCalls;
use super::{backends, gpg_of, grains_cache, opts};
use crate::model::{Config, Host};
use crate::roster::{Facts, Roster};

pub struct Records {
    config: Arc<Config>,
    /// A roster's Jinja imports from `salt://`, and its functions run on the controller.
    context: Context,
    pillar_roots: OnceLock<Arc<dyn Files>>,
}

impl Records {
    pub fn new(config: Arc<Config>) -> Self {
        let git = Git::new(&config);
        let context = Context {
            opts: config.master.clone(),
            files: backends::for_templates(&config, &git),
            functions: Arc::new(LocalCalls::new(Arc::clone(&config), gpg_of(&config), git)),
            ..Context::default()
        };
        Self {
            config,
            context,
            pillar_roots: OnceLock::new(),
        }
    }

    pub fn roster(&self) -> Roster<'_> {
        Roster::new(&self.config, self.context.clone())
    }
}

impl Facts for Records {
    fn grains(&self, host: &Host) -> Option<Dict> {
        grains_cache::load(&self.config, &host.id)
    }

    fn pillar(&self, host: &Host, grains: &Dict) -> Result<Dict, String> {
        let roots = self
            .pillar_roots
            .get_or_init(|| Arc::new(Folders::new(expand_roots(&self.config.pillar_roots))));
        let context = Context {
            id: host.id.clone(),
            grains: grains.clone(),
            opts: opts::for_pillar(&self.config, host),
            files: Arc::clone(roots),
            ..self.context.clone()
        };
        pillar::compile(&context, Arc::clone(roots), &pillar::Query::default())
            .map_err(|faults| faults.messages().join("\n"))
    }
}
