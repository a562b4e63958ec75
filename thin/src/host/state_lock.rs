//! One state run per host. The lock is the kernel's, so it ends with its holder.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::guard_record::{GuardRecord, Terms};
use super::job_record::JobInfo;
use super::link::{LinkError, LockRequest, StateLock};

/// How long a run that did not ask to queue waits for a dry run.
const DRY_RUN_PATIENCE: Duration = Duration::from_secs(600);
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// What the lock's file says.
#[derive(Serialize, Deserialize)]
struct Holder {
    #[serde(flatten)]
    job: JobInfo,
    #[serde(default)]
    is_dry: bool,
}

/// Takes the lock for `job`. A lock that a real run holds is an error, unless the request is to
/// queue. `on_wait` is told who is being waited for.
///
/// A job that may yet be rolled back counts as running: another would build on what is to go.
pub fn take(
    state_dir: &Path,
    job: &JobInfo,
    request: LockRequest,
    on_wait: &dyn Fn(String),
) -> Result<StateLock, LinkError> {
    let guard = GuardRecord::in_folder(state_dir);
    let undecided = || guard.terms().filter(|it| !it.are_of(&job.jid, &job.id));
    loop {
        let lock = take_file(state_dir, job, request, on_wait)?;
        let Some(Terms { jid, .. }) = undecided() else {
            return Ok(lock);
        };
        // Its rollback needs the lock.
        drop(lock);
        let text = format!(
            "Job {jid} ran with --rollback, and is yet to be confirmed or rolled back. \
             Wait for that with queue=True, or settle it with: rsalt-run jobs.collect {jid}"
        );
        if !request.queue {
            return Err(LinkError::Busy(text));
        }
        on_wait(text);
        while undecided().is_some() {
            std::thread::sleep(LOOK_AGAIN);
        }
    }
}

fn take_file(
    state_dir: &Path,
    job: &JobInfo,
    LockRequest { queue, is_dry }: LockRequest,
    on_wait: &dyn Fn(String),
) -> Result<StateLock, LinkError> {
    let path = state_dir.join("state.lock");
    let failed =
        |error: io::Error| LinkError::Failed(format!("cannot lock {}: {error}", path.display()));
    let mut options = OpenOptions::new();
    options
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600);
    let file = options.open(&path).map_err(failed)?;
    let try_lock = || match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(failed(error)),
    };
    let mut waiting_since = None;
    while !try_lock()? {
        match holder(&path) {
            holder if queue => {
                on_wait(describe(holder, &path));
                file.lock().map_err(failed)?;
                break;
            }
            Some(Holder { job, is_dry: true })
                if waiting_since
                    .is_none_or(|since: Instant| since.elapsed() < DRY_RUN_PATIENCE) =>
            {
                if waiting_since.is_none() {
                    waiting_since = Some(Instant::now());
                    let (jid, owner) = (job.jid, job.started_by);
                    on_wait(format!(
                        "Waiting for the dry run {jid}, which {owner} started"
                    ));
                }
                std::thread::sleep(LOOK_AGAIN);
            }
            // It may have ended while we looked for its name.
            _ if try_lock()? => break,
            holder => return Err(LinkError::Busy(describe(holder, &path))),
        }
    }
    let job = job.clone();
    // Only a second run needs this, so a full disk does not stop the first.
    let _ = name_holder(&file, &Holder { job, is_dry });
    Ok(Box::new(Held(file)))
}

struct Held(File);

impl Drop for Held {
    /// The process may live on, and must not be taken for the next holder.
    fn drop(&mut self) {
        let _ = self.0.set_len(0);
    }
}

fn name_holder(file: &File, holder: &Holder) -> io::Result<()> {
    file.set_len(0)?;
    file.write_all_at(&serde_json::to_vec(holder)?, 0)
}

fn holder(path: &Path) -> Option<Holder> {
    // The holder writes its name just after it takes the lock.
    (0..20).find_map(|_| {
        let named = std::fs::read(path)
            .ok()
            .and_then(|text| serde_json::from_slice::<Holder>(&text).ok());
        let live = named.filter(|holder| holder.job.process.is_alive());
        live.or_else(|| {
            std::thread::sleep(Duration::from_millis(10));
            None
        })
    })
}

fn describe(holder: Option<Holder>, path: &Path) -> String {
    let Some(Holder { job, .. }) = holder else {
        return format!("Another state run holds {}", path.display());
    };
    format!(
        "{}. {} started it. Wait for it with queue=True, or stop it with: \
         rsalt-ssh {} saltutil.term_job {}",
        job.describe(),
        job.started_by,
        job.id,
        job.jid,
    )
}
