//! `--async` and `--persist`: a process of its own goes on after the command has returned.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

use super::exit;

static CHILD: AtomicI32 = AtomicI32::new(0);
static IS_DETACHED: AtomicBool = AtomicBool::new(false);

pub enum Side {
    /// The command, which is to exit with this code.
    Command(u8),
    Background(Release),
}

/// Lets the waiting command return.
pub struct Release(UnixStream);

/// Splits the process. Until [`Release::detach`] the new one has the terminal, gets the
/// command's signals and dies with it. Call this before the runtime or the job store is opened.
pub fn fork() -> io::Result<Side> {
    let (mut released, release) = UnixStream::pair()?;
    // SAFETY: no other thread is running, so the child inherits no lock that one holds.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {
            drop(released);
            erase_arguments();
            die_with_the_command(release.try_clone()?)?;
            return Ok(Side::Background(Release(release)));
        }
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

/// Whoever kills the command means to stop its rollout.
fn die_with_the_command(mut command: UnixStream) -> io::Result<()> {
    let watch = move || {
        // The command writes nothing, so this returns when it has gone.
        let _ = command.read_exact(&mut [0]);
        if !IS_DETACHED.load(Ordering::SeqCst) {
            let _ = kill_process(getpid(), Signal::KILL);
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// Leaves only the program's name for `ps` to show, since an argument may be secret.
fn erase_arguments() {
    let mut lengths = std::env::args_os().map(|word| word.len() + 1);
    let (name_len, rest_len) = (lengths.next().unwrap_or(0), lengths.sum());
    if let Some(start) = first_argument() {
        // SAFETY: the kernel lays the arguments end to end in writable memory, and no other thread
        // is there to read them. Each is still a C string afterwards.
        unsafe { start.add(name_len).write_bytes(0, rest_len) };
    }
}

#[cfg(target_os = "linux")]
fn first_argument() -> Option<*mut u8> {
    /// Where `arg_start` is among the fields that follow the program's name.
    const FIELD: usize = 45;
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let address = stat.rsplit_once(") ")?.1.split(' ').nth(FIELD)?;
    let address = address.parse().ok().filter(|address| *address != 0)?;
    Some(std::ptr::with_exposed_provenance_mut(address))
}

#[cfg(target_os = "macos")]
fn first_argument() -> Option<*mut u8> {
    // SAFETY: it points to `argv`, which has at least the program's name.
    Some(unsafe { **libc::_NSGetArgv() }.cast())
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn first_argument() -> Option<*mut u8> {
    None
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
        IS_DETACHED.store(true, Ordering::SeqCst);
        self.0.write_all(&[code])
    }
}
