//! One request from the controller, made ready to run.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rsalt_secrets::texts_of;
use rsalt_value::{Args, Value};
use rsalt_wire::{JobCaption, JobRequest, Reply};

use super::cache::FileCache;
use super::channel::ControllerChannel;
use super::guard::GuardedJob;
use super::remote::Remote;
use super::secrets::HostSecrets;
use super::{execute, history, shorten, wipe};
use crate::host::job_record::JobInfo;
use crate::host::link::Call;
use crate::host::{leftovers, state_dir};

pub struct PreparedJob {
    pub info: JobInfo,
    pub channel: Arc<ControllerChannel>,
    pub state_dir: PathBuf,
    pub guard: Option<Arc<GuardedJob>>,
    secrets: Arc<HostSecrets>,
    request: JobRequest,
    thin: Option<PathBuf>,
}

impl PreparedJob {
    /// Call this before any thread starts: it sets the process's `PATH` and umask.
    pub fn new(request: JobRequest, thin: Option<PathBuf>) -> Self {
        if let Some(wanted) = &request.path {
            let current = env::var("PATH").unwrap_or_default();
            let path = wanted
                .replace("${PATH}", "$PATH")
                .replace("$PATH", &current)
                .replace('\0', "");
            // SAFETY: no other thread exists yet to read the environment.
            unsafe { env::set_var("PATH", path) };
        }
        if let Some(mask) = request.umask {
            rustix::process::umask(rustix::fs::Mode::from_raw_mode(mask & 0o777));
        }
        let state_dir = state_dir::locate(request.place.state_dir.as_deref());
        let channel = ControllerChannel::new(FileCache::new(&state_dir));
        let secrets = HostSecrets::new(&request.place.id, &request.opts, &channel);
        Self {
            guard: GuardedJob::of(&request, &state_dir, thin.as_deref(), &channel, &secrets),
            info: JobInfo::of_this_process(
                &request.jid,
                &request.place.id,
                &request.function,
                &request.started_by,
            ),
            secrets,
            channel,
            state_dir,
            request,
            thin,
        }
    }

    /// Always gives a reply that fits in a frame.
    pub fn run(&self) -> Reply {
        let request = self.request.clone();
        self.secrets.add(request.secrets);
        let thin_dir = wipe::uploaded_to(self.thin.as_deref()).and_then(Path::parent);
        request.opts.extend(thin_dir.map(|it| ("thin_dir", it)));
        let call = Call {
            id: request.place.id,
            jid: request.jid,
            family: Some(request.family),
            plan: request.plan,
            opts: request.opts,
            grains: request.grains,
            state_dir: self.state_dir.clone(),
            modules: request.modules,
            bundle: request.bundle,
            on_controller: false,
            journal: request.journal,
            streaming: request.streaming,
            has_stdin: request.has_stdin,
            is_stdin_open: request.is_stdin_open,
        };
        let link = Arc::new(Remote::new(
            call,
            self.info.clone(),
            Arc::clone(&self.channel),
            Arc::clone(&self.secrets),
            self.guard.clone(),
            request.manifest,
        ));
        let args = Args {
            positional: request.positional,
            named: request.named.into_iter().collect(),
        };
        self.channel.cache().remove_unscoped();
        let mut reply = execute(link.clone(), &request.function, args);
        link.trim_cache();
        // A state run that ends with no report could not be rendered or compiled.
        if request.function.starts_with("state.")
            && reply.retcode != 0
            && reply.value.as_dict().is_none()
        {
            let mut errors = reply.details.clone();
            errors.extend(texts_of(&reply.value).iter().map(Value::to_string));
            self.secrets.add_quoted(&errors.join("\n"));
        }
        reply.warnings = link.take_warnings();
        reply = shorten::to_fit(reply);
        if let Some(guard) = &self.guard {
            reply = guard.see_through(reply);
            leftovers::end();
        }
        reply
    }

    /// The reply as it may be stored.
    pub fn masked(&self, reply: &Reply) -> Reply {
        self.secrets.masked(&self.request.function, reply)
    }

    /// `None` for a job that has no place in the host's history.
    fn caption(&self) -> Option<&JobCaption> {
        (self.request.caption.as_ref()).filter(|_| !history::is_test(&self.request))
    }

    pub fn note_start_in_history(&self) {
        if self.caption().is_some() {
            history::note_start(&self.state_dir, &self.info);
        }
    }

    pub fn note_in_history(&self, masked: &Reply) {
        if let Some(caption) = self.caption() {
            let caption = JobCaption {
                arguments: self.secrets.masked_text(&caption.arguments),
                note: caption.note.as_ref().map(|it| self.secrets.masked_text(it)),
            };
            history::note(&self.state_dir, &self.info, &caption, masked);
        }
    }

    pub fn wipe_if_asked(&self) {
        if self.request.wipe {
            wipe::wipe(self.thin.as_deref(), &self.state_dir);
        }
    }
}
