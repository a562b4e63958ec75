//! The names that a site has. No host is dialled, no remote is fetched, nothing is decrypted, and
//! no command of a template runs. Whatever cannot be read has no names.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rsalt_arguments::words::split_named;
use rsalt_sls::{CallError, Context, Folders, Functions};
use rsalt_tree::modules::{self, SiteModules};
use rsalt_tree::{ANY_ENV, Listing, expand_roots};
use rsalt_value::{Args, Dict, Value};

use super::Candidate;
use super::line::Line;
use crate::cli::site::Site;
use crate::jobs::{Filter, open_store};
use crate::model::{Config, JobSpec, signatures};
use crate::roster::Roster;
use crate::serve::tree_as_last_fetched;

const JIDS_SHOWN: usize = 20;
const STORE_PATIENCE: Duration = Duration::from_secs(3);
/// The flags that say where things are. Another's value may be half typed, or wrong.
const PLACES: [&str; 4] = ["config_dir", "saltfile", "roster", "roster_file"];

pub struct SiteNames<'a> {
    line: &'a Line,
    config: OnceCell<Option<Arc<Config>>>,
}

/// A roster calls functions for passwords and the like, and seldom for names.
struct EmptyAnswers;

impl Functions for EmptyAnswers {
    fn call(&self, _: &Context, _: &str, _: Args) -> Result<Value, CallError> {
        Ok("".into())
    }

    fn names(&self) -> Vec<String> {
        let names = signatures::functions().keys();
        names.map(|name| (*name).to_owned()).collect()
    }

    fn has(&self, _: &str) -> bool {
        true
    }

    fn decrypt(&self, _: &str) -> Result<Value, CallError> {
        Ok("encrypted".into())
    }

    fn decrypt_sops(&self, _: &str, encrypted: &Dict) -> Result<Value, CallError> {
        Ok(encrypted.into())
    }
}

impl<'a> SiteNames<'a> {
    pub fn new(line: &'a Line) -> Self {
        let config = OnceCell::new();
        Self { line, config }
    }

    pub fn hosts_and_groups(&self) -> (Vec<String>, BTreeSet<String>) {
        let Some(config) = self.config() else {
            return Default::default();
        };
        let context = Context {
            opts: config.opts(),
            files: Arc::new(Folders::new(expand_roots(&config.file_roots))),
            functions: Arc::new(EmptyAnswers),
            ..Context::default()
        };
        let (ids, mut groups) = Roster::new(config, context).names();
        let settings = &config.settings;
        let defined = (settings.nodegroups.iter()).chain([&settings.ssh_list_nodegroups]);
        groups.extend(defined.flat_map(Dict::keys).map(|name| name.to_string()));
        (ids, groups)
    }

    /// The newest first.
    pub fn jids(&self) -> Vec<Candidate> {
        let config = self.config().filter(|it| it.settings.job_cache);
        let typed = &self.line.whole[self.line.start.len()..];
        let mut found = vec![("last".to_owned(), "your newest job".to_owned())];
        // No jid would fit, and every job would be looked at.
        if typed.is_empty() || !"last".starts_with(typed) {
            let jobs =
                config.and_then(|config| newest_jobs(Config::clone(config), typed.to_owned()));
            found.extend(jobs.into_iter().flatten().rev().map(|job| {
                let about = format!("{} on {}", job.call.function, job.target);
                (job.jid.to_string(), about)
            }));
        }
        found
    }

    pub fn environments(&self) -> Vec<String> {
        let names = self.tree().into_iter().map(|(name, _)| name);
        names.filter(|name| name != ANY_ENV).collect()
    }

    pub fn sls_names(&self) -> BTreeSet<String> {
        let mut named = self.line.words.iter().filter_map(|word| split_named(word));
        let typed = named.find_map(|(name, env)| (name == "saltenv").then(|| env.to_owned()));
        let env = typed.or_else(|| self.config()?.settings.saltenv.clone());
        let tree = self.tree();
        let of = |env: &str| tree.iter().find(|(name, _)| name == env);
        let listing = of(env.as_deref().unwrap_or("base")).or_else(|| of(ANY_ENV));
        let name = |path: &String| {
            let path = path
                .strip_suffix(".sls")
                .filter(|it| *it != "top" && !it.contains('.'))?;
            Some(path.strip_suffix("/init").unwrap_or(path).replace('/', "."))
        };
        let paths = listing.into_iter().flat_map(|(_, it)| it.files.keys());
        paths.filter_map(name).collect()
    }

    /// Those of `_modules` and `_wrapper`.
    pub fn own_functions(&self) -> Vec<String> {
        let roots = self.config().map(|it| expand_roots(&it.file_roots));
        let roots = Vec::from_iter(roots.into_iter().flatten().flat_map(|(_, folders)| folders));
        let all = SiteModules::read(&modules::files(&modules::folders(&roots, "_")));
        let mut names = Vec::new();
        for module in all.of_kind("modules").chain(all.of_kind("wrapper")) {
            for family in &module.families {
                names.extend(module.functions.iter().map(|it| format!("{family}.{it}")));
            }
        }
        names
    }

    fn tree(&self) -> Vec<(String, Listing)> {
        let tree = self.config().and_then(|it| tree_as_last_fetched(it).ok());
        tree.unwrap_or_default()
    }

    fn config(&self) -> Option<&Arc<Config>> {
        let load = || {
            let given = |name: &&'static str| Some((*name, self.line.settings.get(name)?));
            let site = Site::load(PLACES.iter().filter_map(given).collect());
            site.ok().map(|site| site.controller.config)
        };
        self.config.get_or_init(load).as_ref()
    }
}

/// Those whose jids start so. A store on another machine must not hold up the shell.
fn newest_jobs(config: Config, start: String) -> Option<Vec<JobSpec>> {
    let (tell, found) = std::sync::mpsc::channel();
    let search = move || {
        let filter = Filter {
            newest: Some(JIDS_SHOWN),
            ..Filter::default()
        };
        let fits = |job: &JobSpec| job.jid.as_str().starts_with(&start);
        let _ = tell.send(open_store(&config).and_then(|store| store.jobs(&filter, &fits)));
    };
    std::thread::Builder::new().spawn(search).ok()?;
    found.recv_timeout(STORE_PATIENCE).ok()?.ok()
}
