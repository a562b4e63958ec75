//! Turns a [`Command`] into the standard library's, with its identity and limits.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use rustix::process::{Pid, WaitOptions, setpgid, waitpid};

use super::{Command, environment};
use crate::error::{Error, Result, bail};
use crate::host::accounts::{self, User};
use crate::host::leftovers::CommandNote;

/// How a command stands to the job that starts it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Awaited,
    /// Awaited, and killed with its process group at a deadline or when its input breaks off.
    Timed,
    Background,
}

/// What the child does to itself between fork and exec.
#[derive(Default)]
struct Setup {
    own_session: bool,
    own_group: bool,
    note: Option<CommandNote>,
    umask: Option<u32>,
    groups: Option<Vec<u32>>,
    gid: Option<u32>,
    uid: Option<u32>,
}

pub fn prepare(command: &Command, role: Role) -> Result<std::process::Command> {
    let host = &command.host;
    let mut setup = Setup {
        own_session: role != Role::Awaited,
        // `kill 0` must not reach the job. Only at a terminal is the group shared, for Ctrl-C.
        own_group: !io::stdin().is_terminal(),
        note: CommandNote::for_this_job().filter(|_| role != Role::Background),
        umask: command.umask,
        ..Setup::default()
    };
    let user = match &command.user {
        Some(name) => Some(
            accounts::user(host, name)?
                .ok_or_else(|| Error::new(format!("User '{name}' is not available")))?,
        ),
        None => None,
    };
    if let Some(user) = user
        .as_ref()
        .filter(|user| user.uid != rustix::process::geteuid().as_raw())
    {
        setup.groups = Some(accounts::group_ids(host, user)?);
        setup.gid = Some(user.gid);
        setup.uid = Some(user.uid);
    }
    if let Some(name) = &command.group {
        let Some(group) = accounts::group(host, name)? else {
            bail!("Group '{name}' is not available");
        };
        setup.gid = Some(group.gid);
    }

    let variables = environment::of(command, user.as_ref())?;
    let path = variables
        .get(OsStr::new("PATH"))
        .map(|path| path.as_os_str());
    let found = environment::search(Path::new(&command.program), path);
    let mut prepared =
        std::process::Command::new(found.unwrap_or_else(|| command.program.clone().into()));
    prepared
        .arg0(&command.program)
        .current_dir(directory(command, user.as_ref())?);
    prepared.args(&command.args).env_clear().envs(variables);
    // SAFETY: `Setup::enter` neither allocates nor locks.
    unsafe { prepared.pre_exec(move || setup.enter()) };
    Ok(prepared)
}

fn directory(command: &Command, user: Option<&User>) -> Result<PathBuf> {
    match &command.cwd {
        Some(dir) if dir.is_absolute() && dir.is_dir() => Ok(dir.clone()),
        Some(dir) => bail!(
            "Specified cwd '{}' either not absolute or does not exist",
            dir.display()
        ),
        None => {
            let home = match user {
                Some(user) => Some(user.home.clone()),
                None => command.host.env_var("HOME").map(PathBuf::from),
            };
            let usable = |home: &PathBuf| {
                home.is_dir() && rustix::fs::access(home, Access::READ_OK | Access::EXEC_OK).is_ok()
            };
            Ok(home.filter(usable).unwrap_or_else(|| "/".into()))
        }
    }
}

impl Setup {
    fn enter(&self) -> io::Result<()> {
        let checked = |status| {
            if status == -1 {
                Err(io::Error::last_os_error())
            } else {
                Ok(())
            }
        };
        if let Some(note) = self.note {
            note.write();
        }
        // SAFETY: these calls are safe after a fork, and each pointer is to data that `self` owns.
        unsafe {
            if self.own_session {
                checked(libc::setsid())?;
            } else if self.own_group {
                join_new_group()?;
            }
            if let Some(umask) = self.umask {
                libc::umask(umask);
            }
            if let Some(groups) = &self.groups {
                checked(libc::setgroups(groups.len(), groups.as_ptr()))?;
            }
            if let Some(gid) = self.gid {
                checked(libc::setgid(gid))?;
            }
            if let Some(uid) = self.uid {
                checked(libc::setuid(uid))?;
            }
            // An ignored signal stays ignored across exec, and a job may ignore these to outlive
            // its connection.
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                libc::signal(signal, libc::SIG_DFL);
            }
        }
        close_others_on_exec();
        Ok(())
    }
}

/// Moves this process to a new group that it does not lead. Started by a group's leader, `setsid`
/// would fork and report success at once, whatever became of its program.
fn join_new_group() -> io::Result<()> {
    extern "C" fn end_at_once(_: *mut libc::c_void) -> libc::c_int {
        0
    }
    let mut stack = [0_u128; 512];
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the child touches only `stack`, and this process waits until it has ended.
    let leader = unsafe {
        let top = stack.as_mut_ptr_range().end.cast();
        libc::clone(end_at_once, top, flags, std::ptr::null_mut())
    };
    let leader = Pid::from_raw(leader.max(0)).ok_or_else(io::Error::last_os_error)?;
    // Until it is reaped, the child that has ended can still found a group.
    setpgid(Some(leader), Some(leader))?;
    setpgid(None, Some(leader))?;
    waitpid(Some(leader), WaitOptions::empty())?;
    Ok(())
}

/// Our own descriptors close on exec already. This covers those that we inherited.
fn close_others_on_exec() {
    // SAFETY: both calls only set a flag on descriptors, and pass over those that are not open.
    unsafe {
        if libc::syscall(
            libc::SYS_close_range,
            3,
            u32::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        ) == -1
        {
            // Kernels before 5.11.
            for descriptor in 3..1024 {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
        }
    }
}
