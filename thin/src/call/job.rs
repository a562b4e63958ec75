//! One request from the controller, made ready to run.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use rsalt_value::Args;
use rsalt_wire::{Reply, Request};

use super::cache::FileCache;
use super::peer::Peer;
use super::remote::Remote;
use super::{execute, shorten, wipe};
use crate::host::job_record::JobInfo;
use crate::host::link::Call;
use crate::host::state_dir;

pub struct Job {
    pub info: JobInfo,
    pub peer: Arc<Peer>,
    pub state_dir: PathBuf,
    request: Request,
    thin: Option<PathBuf>,
}

impl Job {
    /// Call this before any thread starts: it sets the process's `PATH` and umask.
    pub fn new(request: Request, thin: Option<PathBuf>) -> Self {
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
        Self {
            info: JobInfo::of_this_process(
                &request.jid,
                &request.place.id,
                &request.function,
                &request.started_by,
            ),
            peer: Peer::new(FileCache::new(&state_dir)),
            state_dir,
            request,
            thin,
        }
    }

    /// Always gives a reply that fits in a frame.
    pub fn run(&self) -> Reply {
        let request = self.request.clone();
        let call = Call {
            id: request.place.id,
            jid: request.jid,
            family: Some(request.family),
            opts: request.opts,
            grains: request.grains,
            state_dir: self.state_dir.clone(),
            modules: request.modules,
            bundle: request.bundle,
            on_controller: false,
        };
        let link = Arc::new(Remote::new(
            call,
            self.info.clone(),
            Arc::clone(&self.peer),
            request.manifest,
        ));
        let args = Args {
            positional: request.positional,
            named: request.named.into_iter().collect(),
        };
        self.peer.cache().remove_unscoped();
        let mut reply = execute(link.clone(), &request.function, args);
        link.trim_cache();
        reply.warnings = link.take_warnings();
        shorten::to_fit(reply)
    }

    pub fn wipe_if_asked(&self) {
        if self.request.wipe {
            wipe::wipe(self.thin.as_deref(), &self.state_dir);
        }
    }
}
