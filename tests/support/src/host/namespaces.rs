//! Starting processes and opening sockets inside a host.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::thread;

use rustix::process::{Pid, PidfdFlags, pidfd_open};
use rustix::thread::{ThreadNameSpaceType as Space, move_into_thread_name_spaces};

use crate::paths::SYSTEM_PATH;

/// The namespaces of a host's init. A pidfd names them, so a reused PID can never lead elsewhere.
#[derive(Clone)]
pub(crate) struct Namespaces(Arc<OwnedFd>);

impl Namespaces {
    pub fn of(init: i32) -> io::Result<Self> {
        let pid = Pid::from_raw(init).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Self(Arc::new(pidfd_open(pid, PidfdFlags::empty())?)))
    }

    /// Starts `command` as the host's root, with a clean environment.
    pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
        command
            .env_clear()
            .env("PATH", SYSTEM_PATH)
            .env("HOME", "/root");
        let init = Arc::clone(&self.0);
        let enter = move || {
            let spaces = Space::USER
                | Space::MOUNT
                | Space::NETWORK
                | Space::HOST_NAME_AND_NIS_DOMAIN_NAME
                | Space::INTER_PROCESS_COMMUNICATION
                | Space::CONTROL_GROUP;
            Ok(move_into_thread_name_spaces(init.as_fd(), spaces)?)
        };
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe { command.pre_exec(enter) };
        // A PID namespace is entered by the parent, on behalf of its children.
        self.on_thread(Space::PROCESS_ID, move || command.spawn())
    }

    /// Runs `work` on the host's network. Sockets that it opens stay there.
    pub fn on_network<T: Send>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        self.on_thread(Space::NETWORK, work)
    }

    /// Makes a command of this machine run on the host's network.
    pub fn lend_network(&self, command: &mut Command) {
        let init = Arc::clone(&self.0);
        let enter = move || Ok(move_into_thread_name_spaces(init.as_fd(), Space::NETWORK)?);
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe { command.pre_exec(enter) };
    }

    fn on_thread<T: Send>(
        &self,
        space: Space,
        work: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        thread::scope(|scope| {
            let worker = scope.spawn(|| {
                move_into_thread_name_spaces(self.0.as_fd(), space)?;
                work()
            });
            worker.join().expect("work inside a host")
        })
    }
}
