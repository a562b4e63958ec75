//! Stands in for a host while the controller compiles its job, and notes what that looks up. It
//! runs nothing: a call gets the answer that the host claims, or stops its template.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rsalt_sls::{CallError, Context, Files, Functions, LogLevel, pillar};
use rsalt_tree::{Lookup, LookupKind, secrets};
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{CallId, Claims, Encoded, PillarQuery};

use super::notes::Notes;
use super::{Handed, Served, pillar_key};
use crate::config::as_texts;
use crate::model::signatures;
use crate::serve::bridge::SitePython;
use crate::serve::files::View;
use crate::serve::gpg::Gpg;
use crate::serve::{ServeError, grains_cache, opts};

/// As on a host, so that what nests there nests here.
const STACK_SIZE: usize = 64 << 20;
/// More than any host has.
const MAX_DEFERRED: usize = 256;

pub struct Replay {
    pub whole: Arc<View>,
    pub python: Arc<SitePython>,
    /// The environment of the job's addresses that name none.
    pub job_env: String,
    gpg: Arc<Gpg>,
    claims: Claims,
    /// Those that the job has changed, under the roster's.
    changed_grains: Option<Dict>,
    /// Where each call stands among the answers.
    places: HashMap<CallId, Vec<usize>>,
    pillars: HashMap<String, Encoded>,
    handed: Handed,
    /// The job's arguments, as text.
    arguments: String,
    /// All that the host claims, as text.
    claimed: OnceLock<String>,
    pub notes: Mutex<Notes>,
    /// How many times a template was stopped for want of an answer.
    stops: AtomicUsize,
    /// A template has read a grain that the host has not sent, so what follows means nothing.
    is_guessing: Arc<AtomicBool>,
}

impl Replay {
    pub fn new(
        served: Served,
        whole: Arc<View>,
        claims: Claims,
        pillars: HashMap<String, Encoded>,
        handed: Handed,
        args: &Args,
    ) -> Arc<Self> {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (place, answer) in claims.answers.iter().enumerate() {
            places.entry(answer.call.clone()).or_default().push(place);
        }
        let arguments = args.positional.iter().chain(args.named.values());
        let env = args.named.get("saltenv").map(Value::to_string);
        let env = env.or_else(|| served.server.config.settings.saltenv.clone());
        Arc::new(Self {
            whole,
            job_env: env.unwrap_or_else(|| "base".to_owned()),
            python: Arc::clone(&served.server.python),
            gpg: Arc::clone(&served.server.gpg),
            changed_grains: claims
                .changed_grains
                .as_ref()
                .map(|grains| grains_cache::under_roster(served.host, grains)),
            claims,
            places,
            pillars,
            handed,
            arguments: arguments.map(Value::repr).collect(),
            claimed: OnceLock::new(),
            notes: Mutex::default(),
            stops: AtomicUsize::new(0),
            is_guessing: Arc::default(),
        })
    }

    /// What the job uses, and the faults that its compile ends with.
    pub fn run(
        self: Arc<Self>,
        served: Served,
        function: &str,
        args: &Args,
    ) -> Result<Notes, ServeError> {
        let Served { server, host, .. } = served;
        log::debug!("{}: compiling its job to find its files", host.id);
        let opts = opts::for_host(&server.config, host);
        let context = Context {
            id: host.id.clone(),
            grains: grains_cache::under_roster(host, &self.claims.grains.deep_copy()),
            pillar: self
                .sent_pillar(&PillarQuery::default())
                .unwrap_or_default(),
            saltenv: opts.get_str("saltenv").unwrap_or_else(|| "base".to_owned()),
            opts,
            files: self.clone(),
            functions: self.clone(),
            templates: server.templates.clone(),
        };
        let mut extras = server.config.settings.extra_filerefs.clone();
        extras.extend(
            args.named
                .get("extra_filerefs")
                .and_then(as_texts)
                .unwrap_or_default(),
        );
        let work = || {
            let context = self.with_unread_grains(&context);
            self.grant_site_modules(&context);
            extras
                .iter()
                .for_each(|addresses| self.grant_extras(addresses));
            self.follow_job(&context, function, args);
            for (function, args) in &self.handed.calls {
                self.follow_job(&context, function, args);
            }
            self.follow_python_templates(&context, function, args);
        };
        let ended = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
            thread.spawn_scoped(scope, work).ok()?.join().ok()
        });
        ended.ok_or_else(|| {
            ServeError::Failed("the controller could not compile the job".to_owned())
        })?;
        let notes = std::mem::take(&mut *self.notes.lock());
        // A fault may quote the pillar, so only its place is logged.
        let lines = notes.faults.iter().flat_map(|fault| fault.lines());
        for place in lines.filter_map(|line| line.trim_start().strip_prefix("--> ")) {
            log::debug!(
                "{}: its job does not compile on the controller, at {place}",
                host.id
            );
        }
        Ok(notes)
    }

    /// A context in which a costly grain that the host has not sent is noticed when it is read.
    fn with_unread_grains(&self, context: &Context) -> Context {
        let grains = context.grains.loaded();
        self.watch_unread(&grains);
        Context {
            grains,
            ..context.clone()
        }
    }

    fn watch_unread(&self, grains: &Dict) {
        let is_guessing = Arc::clone(&self.is_guessing);
        grains.defer(self.claims.deferred.iter().take(MAX_DEFERRED), move || {
            is_guessing.store(true, Relaxed);
            Dict::new()
        });
    }

    /// Brings the grains to where the host's are by now.
    pub fn change_grains(&self, context: &Context) {
        let Some(changed) = &self.changed_grains else {
            return;
        };
        for (name, _) in context.grains.loaded_entries() {
            if changed.get_value(&name).is_none()
                && !self.claims.deferred.contains(&name.to_string())
            {
                context.grains.remove_value(&name);
            }
        }
        context.grains.update(&changed.deep_copy());
    }

    /// Renders so that a grain which this template lacks does not hide the files of the next.
    /// A host asks for its pillar before it renders; without one, the wrong branches are taken.
    pub fn apart(&self, context: &Context, render: impl FnOnce(&Context)) {
        if !self.is_guessing.load(Relaxed) && !self.pillars.is_empty() {
            render(&self.with_unread_grains(context));
            self.is_guessing.store(false, Relaxed);
        }
    }

    /// What `work` gives, unless it wanted something that the host has yet to tell.
    pub fn unless_stopped<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let before = self.stops.load(Relaxed);
        let made = work();
        (self.stops.load(Relaxed) == before && !self.is_guessing.load(Relaxed)).then_some(made)
    }

    pub fn grant(&self, lookup: Lookup) {
        if !self.is_guessing.load(Relaxed) {
            self.notes.lock().grant.lookups.insert(lookup);
        }
    }

    /// The text of a file, which this does not grant.
    pub fn text(&self, file: &Lookup) -> Option<String> {
        let entry = self.whole.manifest.entry(&file.env, &file.path)?;
        if entry.size > rsalt_sls::limits::MAX_SOURCE_BYTES as u64 {
            return None;
        }
        let bytes = self.read_noting_fault(&file.env, &file.path).ok()??;
        // Finding where a binary file is not text would take a pass over all of it.
        let is_marked = encoding_rs::Encoding::for_bom(&bytes).is_some();
        (is_marked || str::from_utf8(&bytes).is_ok()).then(|| rsalt_yaml::decode(&bytes).ok())?
    }

    fn read_noting_fault(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        self.whole.read(env, path).inspect_err(|error| {
            let entry = self.whole.manifest.entry(env, path);
            // One that is withheld has no key, and the host can tell that itself.
            if entry.is_some_and(|it| it.content.key().is_some()) {
                self.notes.lock().unread.get_or_insert(error.to_string());
            }
        })
    }

    /// The pillar as the host has it: a copy that came through the wire.
    pub fn sent_pillar(&self, query: &PillarQuery) -> Option<Dict> {
        self.pillars.get(&pillar_key(query))?.decode().ok()
    }

    fn stop(&self) -> CallError {
        self.stops.fetch_add(1, Relaxed);
        CallError::failed("the host has not answered this call")
    }

    /// A compile makes its calls in the host's order. Which states render their templates is not
    /// known here, but the host asks while it renders one, so that one gets the latest answers.
    pub fn answer(&self, call: &CallId) -> Result<Value, CallError> {
        let mut notes = self.notes.lock();
        let answers = &self.claims.answers;
        let places = self.places.get(call).map_or(&[][..], Vec::as_slice);
        let due = places.get(places.partition_point(|place| *place < notes.next_answer));
        // Arguments differ from the host's where chance made them.
        let in_turn = || {
            let mut later = answers.iter().enumerate().skip(notes.next_answer);
            let (place, next) = later.find(|(_, answer)| !answer.call.is_test())?;
            (next.call.function == call.function).then_some(place)
        };
        let place = match notes.is_running {
            true => places.last().copied(),
            false => due.or(places.last()).copied().or_else(in_turn),
        };
        let place = place.ok_or_else(|| self.stop())?;
        if !notes.is_running {
            notes.next_answer = notes.next_answer.max(place + 1);
        }
        let result = answers[place].result.as_ref();
        result.map(Value::deep_copy).map_err(CallError::failed)
    }

    fn claimed(&self) -> &str {
        self.claimed.get_or_init(|| {
            let answers = self
                .claims
                .answers
                .iter()
                .filter_map(|answer| answer.result.as_ref().ok());
            let grains = Value::from(vec![
                Some(self.claims.grains.clone()),
                self.changed_grains.clone(),
            ]);
            answers.chain([&grains]).map(Value::repr).collect()
        })
    }
}

impl Files for Replay {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        self.whole.envs()
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallError> {
        self.whole.list(env)
    }

    fn folders(&self, env: &str) -> Result<BTreeSet<String>, CallError> {
        self.whole.folders(env)
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        self.grant(Lookup::new(LookupKind::File, env, path));
        let bytes = self.read_noting_fault(env, path)?;
        if let Some(bytes) = &bytes {
            let text = || rsalt_yaml::decode(bytes).unwrap_or_default();
            let file = (env.to_owned(), path.to_owned());
            self.notes.lock().texts.entry(file).or_insert_with(text);
        }
        Ok(bytes)
    }

    fn look_up(&self, lookup: Lookup) -> Result<(), CallError> {
        self.grant(lookup);
        Ok(())
    }

    /// A host may fill in a name, but the climb in it must be the operator's: written in the job's
    /// files, arguments or pillar as far as the name that it leads to, and in none of the claims.
    fn may_climb(&self, name: &str) -> bool {
        let is_sls_name = name.starts_with("..") && !name.contains('/');
        if !is_sls_name
            && !name
                .split(['/', '?'])
                .any(|part| part.trim_start_matches('|') == "..")
        {
            return true;
        }
        let tail = &name[name.find("..").unwrap_or_default()..];
        let target = tail.trim_start_matches(['.', '/']);
        let after = target
            .find(['.', '/', '?'])
            .map_or("", |end| &target[end..]);
        let climb = if after.contains("..") {
            tail
        } else {
            &tail[..tail.len() - after.len()]
        };
        let is_written = self.arguments.contains(climb)
            || self
                .notes
                .lock()
                .texts
                .values()
                .any(|text| text.contains(climb))
            || self.pillars.values().any(|pillar| {
                pillar
                    .decode()
                    .is_ok_and(|it: Value| it.repr().contains(climb))
            });
        is_written && !target.is_empty() && !self.claimed().contains(climb)
    }
}

impl Functions for Replay {
    fn call(&self, context: &Context, name: &str, args: Args) -> Result<Value, CallError> {
        let call = CallId::new(name, &args);
        if self.python.needs().of_wrapper(name).is_some() && !self.is_guessing.load(Relaxed) {
            let mut notes = self.notes.lock();
            if !notes.is_running {
                notes.wrapper_calls.insert(call.clone());
            }
        }
        self.follow_call(context, name, &args);
        let answer = self.answer(&call)?;
        // Those that only read are pure, and do not come here.
        if name.starts_with("grains.") {
            self.change_grains(context);
        }
        Ok(answer)
    }

    fn observe(
        &self,
        name: &str,
        args: Args,
        _run: &dyn Fn(Args) -> Result<Value, CallError>,
    ) -> Result<Value, CallError> {
        self.answer(&CallId::new(name, &args))
    }

    fn looks_ahead(&self) -> bool {
        !self.is_guessing.load(Relaxed)
    }

    /// The template drops what it made of a grain that it lacks, so what follows counts again.
    fn misses(&self, context: &Context) -> usize {
        if self.is_guessing.swap(false, Relaxed) {
            self.watch_unread(&context.grains);
            self.stop();
        }
        self.stops.load(Relaxed)
    }

    fn names(&self) -> Vec<String> {
        signatures::functions()
            .keys()
            .map(|name| (*name).to_owned())
            .collect()
    }

    /// Until the host has said otherwise, it has what most hosts have.
    fn has(&self, name: &str) -> bool {
        let places = self.places.get(&CallId::has(name));
        let place = match self.notes.lock().is_running {
            true => places.and_then(|places| places.last()),
            false => places.and_then(|places| places.first()),
        };
        match place {
            Some(place) => self.claims.answers[*place]
                .result
                .as_ref()
                .is_ok_and(Value::is_truthy),
            None => self.python.needs().is_known(name),
        }
    }

    fn replaces(&self, name: &str) -> bool {
        let needs = self.python.needs();
        needs.is_replaced(name) || needs.of_wrapper(name).is_some()
    }

    fn master_tops(&self, _context: &Context) -> Result<Value, CallError> {
        self.handed.master_tops.clone().ok_or_else(|| self.stop())
    }

    fn bridge(&self, context: &Context, task: &str, request: Dict) -> Result<Value, CallError> {
        self.follow_python_template(context, task, &request)
    }

    /// A message that came in by a grain or an answer could be anyone's.
    fn decrypt(&self, armored: &str) -> Result<Value, CallError> {
        let fingerprint = secrets::pgp_fingerprint(armored);
        let mut notes = self.notes.lock();
        let is_written = notes.texts.values().any(|text| {
            secrets::pgp_messages(text)
                .any(|message| secrets::pgp_fingerprint(message) == fingerprint)
        });
        if !is_written || self.is_guessing.load(Relaxed) {
            return Err(CallError::failed("this message is not the job's"));
        }
        notes.grant.pgp_messages.insert(fingerprint);
        drop(notes);
        self.gpg.decrypt(armored)
    }

    fn pillar(&self, query: pillar::Query) -> Result<Dict, CallError> {
        let query = PillarQuery {
            saltenv: query.saltenv,
            pillarenv: query.pillarenv,
            overrides: query.overrides,
        };
        self.sent_pillar(&query).ok_or_else(|| self.stop())
    }

    /// The host says it too.
    fn log(&self, _context: &Context, _level: LogLevel, _message: &str) {}
}
