//! The process that does a job's work, in a session of its own, so that it outlives the link.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rsalt_wire::{FrameError, FromHost, Reply};

use super::job::Job;
use super::peer::Peer;
use crate::host::job_record::{self, Record};

/// A reply that is acknowledged this soon never needs to reach the disk.
const PROMPT_ACK: Duration = Duration::from_millis(500);
/// How long to wait on a controller that is attached and silent.
const SLOW_ACK: Duration = Duration::from_secs(600);
/// How long a reply that no disk would take is held in memory.
const HOLD_UNSTORED: Duration = Duration::from_secs(24 * 3600);

pub enum Side {
    Front,
    Worker,
}

/// Call this before any thread starts.
pub fn fork() -> io::Result<Side> {
    // SAFETY: the process has one thread, so the child inherits no lock that another holds.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(Side::Worker),
        _ => Ok(Side::Front),
    }
}

pub fn work(job: Job, record: &Record, front: UnixStream) -> Result<(), FrameError> {
    let ready = rustix::process::setsid()
        .map_err(io::Error::from)
        .and_then(|_| job.peer.attach(front.try_clone()?, front))
        .and_then(|()| accept_controllers(record.listen()?, Arc::clone(&job.peer)))
        .and_then(|()| record.mark_started(&job.info));
    if let Err(error) = ready {
        let _ = record.remove_socket();
        let place = job.state_dir.display();
        job.peer.say(&FromHost::Refused(format!(
            "cannot record the job in {place}: {error}"
        )))?;
        job.peer.wait_delivered();
        return Ok(());
    }
    job.peer.say(&FromHost::Started {
        pid: std::process::id(),
        recorded: true,
    })?;

    let reply = job.run();
    if hand_over(&job, record, reply)? {
        let _ = record.mark_collected();
        job.wipe_if_asked();
    }
    record.remove_socket()?;
    Ok(job_record::prune(&job.state_dir.join("jobs"))?)
}

/// Whether a controller acknowledged the reply.
fn hand_over(job: &Job, record: &Record, reply: Reply) -> Result<bool, FrameError> {
    let peer = &job.peer;
    let stored = record.store_reply(&job.masked(&reply));
    peer.say(&FromHost::Reply(reply))?;
    if peer.wait_acknowledged(PROMPT_ACK, true) {
        return Ok(true);
    }
    Ok(match stored.and_then(|()| record.sync_reply()) {
        Ok(()) => peer.wait_acknowledged(SLOW_ACK, true),
        Err(_) => peer.wait_acknowledged(HOLD_UNSTORED, false),
    })
}

fn accept_controllers(listener: UnixListener, peer: Arc<Peer>) -> io::Result<()> {
    let accept = move || {
        for stream in listener.incoming() {
            // The controller sees the link close, and tries again.
            if stream
                .and_then(|stream| peer.attach(stream.try_clone()?, stream))
                .is_err()
            {
                thread::sleep(Duration::from_millis(100));
            }
        }
    };
    thread::Builder::new().spawn(accept).map(drop)
}
