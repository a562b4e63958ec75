//! Serves one host: what it is sent, and what it is answered.

mod files;
mod pillar;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rsalt_diagnostic::Diagnostic;
use rsalt_secrets::in_decrypted;
use rsalt_sls::Context;
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{Answer, Claims, JobRequest, Journaling, Question, RecordPlace, Reply};

use super::copy::Fetching;
use super::files::View;
use super::push::Pushes;
use super::scope::{FileScope, Served};
use super::transfer::Transfer;
use super::wrappers::Wrappers;
use super::{ServeError, Server, grains_cache, input, master_tops, opts, requests};
use crate::model::{Feed, Host, Job, Work};

pub struct HostServer {
    server: Arc<Server>,
    host: Host,
    /// The function and its arguments. A controller that only collects the job does not know them
    /// if one is secret.
    job: OnceLock<(String, Args)>,
    /// The `state.apply` that a `state.run_request` has come to.
    requested: OnceLock<(String, Args)>,
    feed: OnceLock<Feed>,
    is_collecting: bool,
    is_taken_over: bool,
    scope: Mutex<FileScope>,
    fetched: Mutex<BTreeSet<String>>,
    warnings: Mutex<BTreeSet<String>>,
    /// What a plan is to say of the pillar.
    unsteady: Mutex<BTreeSet<String>>,
    /// Where the pillar failed to render.
    pillar_faults: Mutex<BTreeSet<String>>,
    /// Why the pillar that the host was sent may not be read.
    missing_pillar: OnceLock<Diagnostic>,
    pushes: Mutex<Pushes>,
    fetching: Mutex<Fetching>,
    wrappers: Mutex<Wrappers>,
}

pub enum Response {
    Answer(Answer),
    Files(Transfer),
    Pillar(pillar::PillarAnswer),
}

impl HostServer {
    pub fn new(server: Arc<Server>, host: Host) -> Self {
        Self {
            server,
            host,
            job: OnceLock::new(),
            requested: OnceLock::new(),
            feed: OnceLock::new(),
            is_collecting: false,
            is_taken_over: false,
            scope: Mutex::default(),
            fetched: Mutex::default(),
            warnings: Mutex::default(),
            unsteady: Mutex::default(),
            pillar_faults: Mutex::default(),
            missing_pillar: OnceLock::new(),
            pushes: Mutex::default(),
            fetching: Mutex::default(),
            wrappers: Mutex::default(),
        }
    }

    /// For a job that another controller began.
    #[must_use]
    pub fn collecting(self, work: Option<&Work>) -> Self {
        if let Some(Work::Call { function, args }) = work {
            self.job.get_or_init(|| (function.clone(), args.clone()));
        }
        Self {
            is_collecting: true,
            ..self
        }
    }

    /// For a job that another worker may have begun, from the same tree.
    #[must_use]
    pub fn taking_over(self, job: &Job) -> Self {
        if let Work::Call { function, args } = &job.work {
            self.job.get_or_init(|| (function.clone(), args.clone()));
            self.feed.get_or_init(|| job.feed.clone());
        }
        Self {
            is_taken_over: true,
            ..self
        }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn place(&self) -> RecordPlace {
        RecordPlace {
            id: self.host.id.clone(),
            state_dir: self.host.state_dir.clone(),
        }
    }

    pub fn fetched(&self) -> Vec<String> {
        self.fetched.lock().iter().cloned().collect()
    }

    /// Adds what the controller has to say to a host's reply, and notes the grains in it.
    pub fn receive(&self, function: &str, reply: &mut Reply) {
        reply
            .warnings
            .extend(std::mem::take(&mut *self.warnings.lock()));
        if let Some(plan) = &mut reply.plan {
            (plan.warnings).extend(std::mem::take(&mut *self.unsteady.lock()));
        }
        if reply.retcode != 0 {
            let places = std::mem::take(&mut *self.pillar_faults.lock());
            reply.details.extend(places);
        }
        // A compile that a lost link left running must not hold up the reply.
        if let Some(scope) = self.scope.try_lock() {
            scope.add_hints(&mut reply.details);
        }
        if let Some(wrappers) = self.wrappers.try_lock() {
            wrappers.complete(reply);
        }
        if let Some(mut fetching) = self.fetching.try_lock() {
            fetching.complete(reply);
        }
        grains_cache::learn(&self.server.config, &self.host, function, reply);
        // On a worker they travel on, to the caches of those who choose hosts.
        reply
            .grains
            .take_if(|_| self.server.config.submitted.is_none());
    }

    pub async fn request(
        self: &Arc<Self>,
        job: &Job,
        function: &str,
        args: &Args,
        wipe: bool,
    ) -> JobRequest {
        self.job.get_or_init(|| (function.to_owned(), args.clone()));
        self.feed.get_or_init(|| job.feed.clone());
        if function == "state.request"
            && let Err(error) = requests::remember(&self.server.config, &self.host.id, args)
        {
            let warning =
                format!("The controller cannot note the request, so will not run it: {error}");
            self.warnings.lock().insert(warning);
        }
        // With the digest at hand, a host that has the manifest need not ask for it.
        let manifest = match function.starts_with("state.") {
            true => self.off_thread(|this| Ok(this.view()?.digest)).await.ok(),
            false => None,
        };
        if self.server.python.if_read().is_none() {
            let _ = self
                .off_thread(|this| Ok(this.server.python.read().bundle.is_some()))
                .await;
        }
        let python = self.server.python.read();
        let controller = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        JobRequest {
            jid: job.spec.jid.clone(),
            family: job.spec.family().clone(),
            plan: job.plan_step(&self.host.id),
            place: self.place(),
            function: function.to_owned(),
            positional: args.positional.clone(),
            named: args.named.clone().into_iter().collect(),
            secrets: self.server.secrets.of_arguments().clone(),
            started_by: format!("{}@{controller}", job.spec.user),
            caption: job.caption.clone(),
            opts: opts::for_host(&self.server.config, &self.host),
            grains: self.host.grains.clone(),
            path: self.host.set_path.clone(),
            umask: self.host.cmd_umask,
            guard: job.policy.safeguards.for_hosts(),
            manifest,
            modules: python.modules.for_hosts(),
            bundle: python.bundle.as_ref().map(|bundle| bundle.digest),
            wipe,
            streaming: job.policy.streaming,
            has_stdin: job.feed.stdin.is_some(),
            is_stdin_open: (job.feed.stdin.as_ref()).is_some_and(|it| !it.has_ended()),
            journal: match &job.policy.safeguards {
                it if it.rollback.is_on() => Journaling::Required,
                it if it.keeps_journal => Journaling::On,
                _ => Journaling::Off,
            },
        }
    }

    pub async fn respond(self: &Arc<Self>, question: Question) -> Result<Response, ServeError> {
        let answer = match question {
            Question::Files(keys) => {
                return self
                    .off_thread(|this| this.files(keys))
                    .await
                    .map(Response::Files);
            }
            Question::Ranges { file, ranges, key } => {
                let transfer = self.off_thread(move |this| this.ranges(file, ranges, key));
                return transfer.await.map(Response::Files);
            }
            Question::Chunks(file) => self.off_thread(move |this| this.chunks(file)).await?,
            Question::Manifest => {
                log::debug!("{}: asks for its manifest", self.host.id);
                self.off_thread(|this| Ok(manifest(&*this.view()?))).await?
            }
            Question::WiderManifest(claims) => {
                let _core = self.server.pillar.wait_for_a_core().await;
                self.off_thread(|this| this.widen(claims)).await?
            }
            Question::Decrypt(armored) => {
                self.off_thread(move |this| this.decrypt(&armored)).await?
            }
            Question::Mine(query) => {
                let mined = self.server.mine.get(query).await;
                let mined = mined.map_err(ServeError::Failed)?;
                self.warnings.lock().extend(mined.warnings);
                Answer::Mine(mined.data.into(), mined.secrets)
            }
            Question::Copy(question) => {
                let answer = |this: &Self| {
                    (this.server.copying).answer(&this.host.id, &mut this.fetching.lock(), question)
                };
                Answer::Copy(self.off_thread(answer).await?)
            }
            Question::MasterTops(grains) => {
                self.off_thread(move |this| this.master_tops(&grains))
                    .await?
            }
            Question::RunRequest(stored) => {
                self.off_thread(move |this| this.run_request(&stored))
                    .await?
            }
            Question::Wrapper { call, number, step } => {
                let take = move |this: &Self| {
                    (this.wrappers.lock()).step(this.served(), &this.scope, (call, number), *step)
                };
                self.off_thread(take).await?
            }
            Question::Pillar {
                grains,
                deferred,
                query,
            } => {
                let _core = self.server.pillar.wait_for_a_core().await;
                let render = move |this: &Self| Ok(this.pillar(&grains, deferred, query));
                return self.off_thread(render).await;
            }
            Question::Input { kind, offset } => input::piece(self.feed.get(), kind, offset).await?,
            Question::Push {
                path,
                offset,
                bytes,
                last,
            } => {
                let store = move |this: &Self| {
                    this.pushes.lock().take(
                        &this.server.config,
                        &this.host.id,
                        &path,
                        offset,
                        &bytes,
                        last,
                    )
                };
                self.off_thread(store).await?;
                Answer::Done
            }
        };
        Ok(Response::Answer(answer))
    }

    fn served(&self) -> Served<'_> {
        Served {
            server: &self.server,
            host: &self.host,
            job: self.requested.get().or(self.job.get()),
            is_collecting: self.is_collecting,
            is_taken_over: self.is_taken_over,
        }
    }

    fn view(&self) -> Result<Arc<View>, ServeError> {
        self.scope.lock().view(self.served())
    }

    fn widen(&self, claims: Claims) -> Result<Answer, ServeError> {
        let missing = self.scope.lock().missing_pillar(self.served());
        if let Some(query) = missing {
            let grains = claims.changed_grains.as_ref().unwrap_or(&claims.grains);
            self.pillar(grains, claims.deferred.clone(), query);
        }
        let view = self.scope.lock().widen_on_request(self.served(), claims)?;
        match self.missing_pillar.get() {
            Some(fault) if self.may_read_pillar(&view) => {
                Err(ServeError::Failed(fault.to_string()))
            }
            _ => Ok(manifest(&view)),
        }
    }

    /// They are asked once for each job. As with the pillar, only the operator learns why one failed.
    fn master_tops(&self, grains: &Dict) -> Result<Answer, ServeError> {
        if let Some(known) = &self.scope.lock().handed.master_tops {
            return Ok(Answer::Value(known.clone()));
        }
        let context = Context {
            id: self.host.id.clone(),
            grains: grains_cache::under_roster(&self.host, grains),
            opts: opts::for_pillar(&self.server.config, &self.host),
            ..Context::default()
        };
        let conceal = |error: ServeError| {
            self.warnings.lock().insert(error.to_string());
            ServeError::Failed("master_tops failed. The controller shows why on stderr.".to_owned())
        };
        let matches = master_tops::matches(self.server.pillar.local_calls(), &context);
        let matches = Value::from(matches.map_err(conceal)?);
        self.scope.lock().handed.master_tops = Some(matches.clone());
        Ok(Answer::Value(matches))
    }

    fn run_request(&self, stored: &Dict) -> Result<Answer, ServeError> {
        let job = self.job.get().filter(|job| job.0 == "state.run_request");
        let (_, args) = job.ok_or_else(|| {
            ServeError::Refused("state.run_request must be a job of its own".to_owned())
        })?;
        let args = requests::resolve(&self.server.config, &self.host.id, args, stored)?;
        self.requested.get_or_init(|| ("state.apply".into(), args));
        Ok(Answer::Done)
    }

    fn decrypt(&self, armored: &str) -> Result<Answer, ServeError> {
        if !self.view()?.holds_pgp_message(armored) {
            let why =
                "it decrypts only PGP messages that this host's job renders from the state tree";
            return Err(ServeError::Refused(why.to_owned()));
        }
        let plain = self.server.gpg.decrypt(armored);
        plain
            .inspect(|plain| self.server.secrets.add(&in_decrypted(plain)))
            .map(Answer::Value)
            .map_err(|error| ServeError::Failed(error.to_string()))
    }

    /// Reading and rendering block, and must not hold up other hosts' connections.
    async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, ServeError> + Send + 'static,
    ) -> Result<T, ServeError> {
        let this = Arc::clone(self);
        let work = crate::remarks::inherited_off_thread(move || work(&this));
        let done = tokio::task::spawn_blocking(work).await;
        done.unwrap_or_else(|_| {
            Err(ServeError::Failed(
                "an internal error on the controller".to_owned(),
            ))
        })
    }
}

fn manifest(view: &View) -> Answer {
    Answer::Manifest {
        digest: view.digest,
        manifest: view.manifest.clone(),
    }
}
