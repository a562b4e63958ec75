//! The process that does a job's work, in a session of its own, so that it outlives the link.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rsalt_wire::{FrameError, FromHost, Reply};

use super::channel::ControllerChannel;
use super::guard::GuardedJob;
use super::prepared_job::PreparedJob;
use crate::host::job_record::{self, JobRecord};

/// A reply that is acknowledged this soon never needs to reach the disk.
const PROMPT_ACK: Duration = Duration::from_millis(500);
/// How long to wait on a controller that is attached and silent.
const SLOW_ACK: Duration = Duration::from_secs(600);
/// How long a reply that no disk would take is held in memory.
const HOLD_UNSTORED: Duration = Duration::from_secs(24 * 3600);

pub enum ForkSide {
    Relay,
    Worker,
}

/// Call this before any thread starts.
pub fn fork() -> io::Result<ForkSide> {
    // SAFETY: the process has one thread, so the child inherits no lock that another holds.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(ForkSide::Worker),
        _ => Ok(ForkSide::Relay),
    }
}

pub fn work(job: PreparedJob, record: &JobRecord, relay: UnixStream) -> Result<(), FrameError> {
    let ready = rustix::process::setsid()
        .map_err(io::Error::from)
        .and_then(|_| job.channel.attach(relay.try_clone()?, relay))
        .and_then(|()| accept_controllers(record, &job.channel))
        .and_then(|()| record.mark_started(&job.info));
    if let Err(error) = ready {
        let _ = record.remove_socket();
        let place = job.state_dir.display();
        job.channel.say(&FromHost::Refused(format!(
            "cannot record the job in {place}: {error}"
        )))?;
        job.channel.wait_delivered();
        return Ok(());
    }
    job.channel.say(&FromHost::Started {
        pid: std::process::id(),
        recorded: true,
    })?;

    job.note_start_in_history();
    let reply = job.run();
    let masked = job.masked(&reply);
    job.note_in_history(&masked);
    if hand_over(&job.channel, record, job.guard.as_deref(), masked, reply)? {
        let _ = record.mark_collected();
        job.wipe_if_asked();
    }
    record.remove_socket()?;
    Ok(job_record::prune(&job.state_dir.join("jobs"))?)
}

/// Whether a controller acknowledged the reply.
pub fn hand_over(
    channel: &ControllerChannel,
    record: &JobRecord,
    guard: Option<&GuardedJob>,
    masked: Reply,
    reply: Reply,
) -> Result<bool, FrameError> {
    let stored = record.store_reply(&masked);
    drop(masked);
    // The decision is on disk before the timer goes, and the timer before anyone is told.
    if let Some(guard) = guard.filter(|guard| guard.is_armed()) {
        let _ = record.sync_reply();
        guard.disarm();
    }
    channel.say(&FromHost::Reply(reply))?;
    if channel.wait_acknowledged(PROMPT_ACK, true) {
        return Ok(true);
    }
    Ok(match stored.and_then(|()| record.sync_reply()) {
        Ok(()) => channel.wait_acknowledged(SLOW_ACK, true),
        Err(_) => channel.wait_acknowledged(HOLD_UNSTORED, false),
    })
}

pub fn accept_controllers(record: &JobRecord, channel: &Arc<ControllerChannel>) -> io::Result<()> {
    let (listener, channel) = (record.listen()?, Arc::clone(channel));
    let accept = move || {
        for stream in listener.incoming() {
            // The controller sees the link close, and tries again.
            if stream
                .and_then(|stream| channel.attach(stream.try_clone()?, stream))
                .is_err()
            {
                thread::sleep(Duration::from_millis(100));
            }
        }
    };
    thread::Builder::new().spawn(accept).map(drop)
}
