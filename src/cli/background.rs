//! `--async`: the job goes on in a process of its own, and the command returns.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};

use rustix::process::{Pid, WaitOptions, waitpid};

use super::exit;

pub enum Side {
    /// The command, which is to exit with this code.
    Command(u8),
    Background(Release),
}

/// Lets the waiting command return.
pub struct Release(PipeWriter);

/// Splits the process. Until [`Release::detach`] the new one still writes to the terminal, so that
/// a job that cannot start says why. Call this before the runtime or the job store is opened.
pub fn fork() -> io::Result<Side> {
    let (mut released, release) = io::pipe()?;
    // SAFETY: no other thread is running, so the child inherits no lock that one holds.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => return Ok(Side::Background(Release(release))),
        child => child,
    };
    drop(release);
    if released.read(&mut [0])? == 1 {
        return Ok(Side::Command(exit::OK));
    }
    let ended = waitpid(Pid::from_raw(child), WaitOptions::empty())?;
    let code = ended.and_then(|(_, status)| u8::try_from(status.exit_status()?).ok());
    Ok(Side::Command(code.unwrap_or(exit::BAD_INPUT)))
}

impl Release {
    pub fn detach(mut self) -> io::Result<()> {
        rustix::process::setsid()?;
        let null = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
        rustix::stdio::dup2_stderr(&null)?;
        self.0.write_all(&[0])
    }
}
