//! `--async` and `--persist`: a process of its own goes on after the command has returned.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::process::{Pid, WaitOptions, waitpid};

use super::exit;

static CHILD: AtomicI32 = AtomicI32::new(0);

pub enum Side {
    /// The command, which is to exit with this code.
    Command(u8),
    Background(Release),
}

/// Lets the waiting command return.
pub struct Release(PipeWriter);

/// Splits the process. Until [`Release::detach`] the new one has the terminal and gets the
/// command's signals. Call this before the runtime or the job store is opened.
pub fn fork() -> io::Result<Side> {
    let (mut released, release) = io::pipe()?;
    // SAFETY: no other thread is running, so the child inherits no lock that one holds.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => return Ok(Side::Background(Release(release))),
        child => child,
    };
    drop(release);
    pass_signals_to(child);
    let mut code = [0];
    if released.read_exact(&mut code).is_ok() {
        return Ok(Side::Command(code[0]));
    }
    let ended = waitpid(Pid::from_raw(child), WaitOptions::empty())?;
    let code = ended.and_then(|(_, status)| u8::try_from(status.exit_status()?).ok());
    Ok(Side::Command(code.unwrap_or(exit::BAD_INPUT)))
}

fn pass_signals_to(child: libc::pid_t) {
    extern "C" fn pass_on(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        // SAFETY: the kernel gives a valid `info`, and `kill` may be called in a handler.
        unsafe {
            // One from the terminal has no sender, and has reached the child too.
            if (*info).si_pid() != 0 {
                libc::kill(CHILD.load(Ordering::Relaxed), signal);
            }
        }
    }
    CHILD.store(child, Ordering::Relaxed);
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the form that its flags say.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = pass_on as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

impl Release {
    /// The command exits with `code`.
    pub fn detach(mut self, code: u8) -> io::Result<()> {
        let _ = io::stdout().flush();
        rustix::process::setsid()?;
        let null = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
        rustix::stdio::dup2_stderr(&null)?;
        self.0.write_all(&[code])
    }
}
