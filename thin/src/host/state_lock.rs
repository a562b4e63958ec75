//! One state run per host. The lock is the kernel's, so it ends with its holder.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use super::job_record::JobInfo;
use super::link::{LinkError, StateLock};

/// Takes the lock for `job`. Without `on_wait` a held lock is an error; with it, it is told who
/// holds the lock, and the call waits.
pub fn take(
    state_dir: &Path,
    job: &JobInfo,
    on_wait: Option<&dyn Fn(String)>,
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
    match (file.try_lock(), on_wait) {
        (Ok(()), _) => {}
        (Err(TryLockError::Error(error)), _) => return Err(failed(error)),
        (Err(TryLockError::WouldBlock), None) => {
            return Err(LinkError::Busy(describe_holder(&path)));
        }
        (Err(TryLockError::WouldBlock), Some(on_wait)) => {
            on_wait(describe_holder(&path));
            file.lock().map_err(failed)?;
        }
    }
    // Only the message to a second run needs this, so a full disk does not stop the first.
    let _ = name_holder(&file, job);
    Ok(Box::new(file))
}

fn name_holder(file: &File, job: &JobInfo) -> io::Result<()> {
    file.set_len(0)?;
    file.write_all_at(&serde_json::to_vec(job)?, 0)
}

fn describe_holder(path: &Path) -> String {
    // The holder writes its name just after it takes the lock.
    let holder = (0..20).find_map(|_| {
        let named = std::fs::read(path)
            .ok()
            .and_then(|text| serde_json::from_slice::<JobInfo>(&text).ok());
        let live = named.filter(|holder| holder.process.is_alive());
        live.or_else(|| {
            std::thread::sleep(Duration::from_millis(10));
            None
        })
    });
    let Some(JobInfo {
        function,
        process,
        start_time,
        jid,
        id,
        started_by,
        ..
    }) = holder
    else {
        return format!("Another state run holds {}", path.display());
    };
    let start = jiff::Timestamp::from_microsecond(start_time).unwrap_or_default();
    format!(
        "The function \"{function}\" is running as PID {} and was started at {} with jid {jid}. \
         {started_by} started it. Wait for it with queue=True, or stop it with: \
         rsalt-ssh {id} saltutil.term_job {jid}",
        process.pid,
        start.strftime("%Y, %b %d %H:%M:%S%.6f"),
    )
}
