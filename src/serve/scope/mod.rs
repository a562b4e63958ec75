//! Which files of the tree one host's job uses. The controller finds out by compiling the job
//! itself, from the roster's id and what the host claims, and shows the host no other file.

mod calls;
mod grant;
mod memory;
mod notes;
mod python;
mod replay;
mod saltcheck;
mod sources;

use std::collections::HashMap;
use std::sync::Arc;

use rsalt_tree::Digest;
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{CallId, Claims, Encoded, PillarQuery};

pub use self::calls::by_name;
use self::grant::Grant;
use self::replay::Replay;
use super::files::View;
use super::{ServeError, Server, opts};
use crate::model::{Host, ServedFiles};

/// An honest host needs one for each name that only it can compute.
const MAX_COMPILES: usize = 1000;
const MAX_PILLARS: usize = 64;

#[derive(Default)]
pub struct FileScope {
    /// The pillars that the host was sent, by [`pillar_key`]. Compiling renders none of its own.
    pillars: HashMap<String, Encoded>,
    /// It only grows: a file that the job used once stays open to it.
    grant: Grant,
    view: Option<Arc<View>>,
    /// What `grant` is remembered by.
    inputs: Option<Digest>,
    /// What the host claimed when it asked for the job's pillar.
    first_claims: Claims,
    compiles: usize,
    /// The faults of the last compile, with hints that know the whole tree.
    faults: Vec<String>,
    /// Why the last compile could not read a file.
    unread: Option<String>,
    pub handed: Handed,
}

/// What the controller itself has told the host to do, beyond the job.
#[derive(Clone, Default)]
pub struct Handed {
    pub master_tops: Option<Value>,
    /// The calls of wrappers.
    calls: Vec<(String, Args)>,
}

/// One host of one job.
#[derive(Clone, Copy)]
pub struct Served<'a> {
    pub server: &'a Server,
    pub host: &'a Host,
    pub job: Option<&'a (String, Args)>,
    /// Whether another controller began the job.
    pub is_collecting: bool,
    /// Whether another worker may have.
    pub is_taken_over: bool,
}

impl FileScope {
    /// What the host may ask for by now. All of these read the tree, so they block.
    pub fn view(&mut self, served: Served) -> Result<Arc<View>, ServeError> {
        match &self.view {
            Some(view) => Ok(Arc::clone(view)),
            None => self.widen(served, self.first_claims.clone()),
        }
    }

    /// For a host that lacks a file. If that may be for a fault of ours, it learns the fault.
    pub fn widen_on_request(
        &mut self,
        served: Served,
        claims: Claims,
    ) -> Result<Arc<View>, ServeError> {
        let before = self.view.as_ref().map(|view| view.digest);
        let view = self.widen(served, claims)?;
        match self.unread.clone() {
            Some(why) if before == Some(view.digest) => Err(ServeError::Failed(why)),
            _ => Ok(view),
        }
    }

    fn widen(&mut self, served: Served, claims: Claims) -> Result<Arc<View>, ServeError> {
        let Served { server, host, .. } = served;
        let whole = server.files.view(&host.id)?;
        if server.config.settings.file_scope == ServedFiles::All {
            return Ok(Arc::clone(self.view.insert(whole)));
        }
        self.count_compile()?;
        if served.is_collecting
            && self.view.is_none()
            && let Some((last, _)) = memory::recall(&server.config, &host.id, None, &whole)
        {
            self.grant.merge(last);
        }
        let Some((function, args)) = served.job else {
            let view = Arc::new(self.grant.view(&whole)?);
            return Ok(Arc::clone(self.view.insert(view)));
        };
        let replay = Replay::new(
            served,
            Arc::clone(&whole),
            claims,
            self.pillars.clone(),
            self.handed.clone(),
            args,
        );
        let notes = replay.run(served, function, args)?;
        (self.faults, self.unread) = (notes.faults, notes.unread);
        self.grant.merge(notes.grant);
        let view = Arc::new(self.grant.view(&whole)?);
        let is_whole = self.faults.is_empty() && self.unread.is_none();
        if let Some(inputs) = self.inputs.filter(|_| is_whole) {
            memory::store(&server.config, &host.id, inputs, &self.grant, view.digest);
        }
        Ok(Arc::clone(self.view.insert(view)))
    }

    fn count_compile(&mut self) -> Result<(), ServeError> {
        self.compiles += 1;
        if self.compiles > MAX_COMPILES {
            return Err(ServeError::Refused(format!(
                "this host has asked {MAX_COMPILES} times for more files; name them with --extra-filerefs"
            )));
        }
        Ok(())
    }

    /// Whether the job's templates make this call, if the host's claims are true.
    pub fn calls_wrapper(
        &mut self,
        served: Served,
        claims: Claims,
        call: &CallId,
    ) -> Result<bool, ServeError> {
        let Some((function, args)) = served.job else {
            return Ok(false);
        };
        self.count_compile()?;
        let whole = served.server.files.view(&served.host.id)?;
        let (pillars, handed) = (self.pillars.clone(), self.handed.clone());
        let replay = Replay::new(served, whole, claims, pillars, handed, args);
        let notes = replay.run(served, function, args)?;
        Ok(notes.wrapper_calls.contains(call))
    }

    /// The host may have the files of a call that a wrapper makes.
    pub fn add_call(&mut self, function: &str, args: &Args) {
        self.handed.calls.push((function.to_owned(), args.clone()));
    }

    /// The job's own pillar, as the host was sent it.
    pub fn jobs_pillar(&self, served: Served) -> Dict {
        let query = served
            .job
            .and_then(|job| calls::pillar_query(&job.0, &job.1));
        let pillar = self.pillars.get(&pillar_key(&query.unwrap_or_default()));
        pillar.and_then(|it| it.decode().ok()).unwrap_or_default()
    }

    /// Every state run asks for its pillar first. That answer names the manifest, which this
    /// returns, so a host that has it need not ask.
    pub fn take_pillar(
        &mut self,
        served: Served,
        query: &PillarQuery,
        pillar: &Encoded,
        claims: Claims,
    ) -> Result<Option<Digest>, ServeError> {
        let Served { server, host, .. } = served;
        let key = pillar_key(query);
        if self.pillars.len() < MAX_PILLARS || self.pillars.contains_key(&key) {
            self.pillars.insert(key.clone(), pillar.clone());
        }
        let Some((function, args)) = served.job.filter(|_| !served.is_collecting) else {
            return Ok(None);
        };
        let is_jobs_own =
            key == pillar_key(&calls::pillar_query(function, args).unwrap_or_default());
        if is_jobs_own {
            self.first_claims = claims.clone();
        }
        // A job that has not looked at the tree, such as `pillar.items`, is spared its reading.
        if self.view.is_none()
            || !is_jobs_own
            || server.config.settings.file_scope == ServedFiles::All
        {
            return Ok(None);
        }
        let grains = claims.grains.shallow_copy();
        // It differs in every run.
        grains.remove("pid");
        let settings = (
            opts::for_host(&server.config, host),
            &server.config.settings.extra_filerefs,
        );
        let inputs = (
            env!("CARGO_PKG_VERSION"),
            function,
            args,
            settings,
            &host.grains,
            grains,
            Digest::of(&pillar.to_vec()),
        );
        self.inputs = rsalt_wire::encode(&inputs)
            .ok()
            .map(|bytes| Digest::of(&bytes));

        let whole = server.files.view(&host.id)?;
        let recall = |inputs| memory::recall(&server.config, &host.id, Some(inputs), &whole);
        // What these give the host is no input, and may have changed.
        let is_open = server.config.settings.master_tops
            || (server.python.read().modules.of_kind("wrapper").next()).is_some();
        let Some((grant, mut view)) = self.inputs.filter(|_| !is_open).and_then(recall) else {
            return Ok(Some(self.widen(served, claims)?.digest));
        };
        let remembered = grant.size();
        self.grant.merge(grant);
        if self.grant.size() > remembered {
            view = self.grant.view(&whole)?;
        }
        Ok(Some(self.view.insert(Arc::new(view)).digest))
    }

    /// The job's own pillar, if the host was sent it by another controller and not by this one.
    pub fn missing_pillar(&self, served: Served) -> Option<PillarQuery> {
        let (function, args) =
            (served.job).filter(|_| served.is_collecting || served.is_taken_over)?;
        let query = calls::pillar_query(function, args).unwrap_or_default();
        (!self.pillars.contains_key(&pillar_key(&query))).then_some(query)
    }

    /// A host cannot suggest a name that it was never told, so its faults get our hints.
    pub fn add_hints(&self, details: &mut [String]) {
        let bare = |message: &str| {
            message
                .split("\nhint: ")
                .next()
                .unwrap_or_default()
                .trim_end()
                .to_owned()
        };
        let hinted =
            HashMap::<_, _>::from_iter(self.faults.iter().map(|fault| (bare(fault), fault)));
        for detail in details {
            if let Some(fault) = hinted.get(&bare(detail)) {
                detail.clone_from(fault);
            }
        }
    }
}

fn pillar_key(query: &PillarQuery) -> String {
    let overrides = Value::from(query.overrides.clone()).repr();
    format!("{:?} {:?} {overrides}", query.saltenv, query.pillarenv)
}
