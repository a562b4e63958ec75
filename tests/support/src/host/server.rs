//! A host's SSH port, served as inetd would.
//!
//! Each accepted socket is handed to an SSH server inside the host. Nothing relays the bytes, so
//! a client meets the real server's TCP behaviour, which is most of what a login costs.

use std::collections::BTreeMap;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::namespaces::Namespaces;

pub(crate) struct Server {
    namespaces: Namespaces,
    program: &'static [&'static str],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    listeners: Vec<TcpListener>,
    open: BTreeMap<usize, TcpStream>,
    accepted: usize,
    link_is_down: bool,
}

impl Server {
    pub fn new(namespaces: Namespaces, program: &'static [&'static str]) -> Arc<Self> {
        Arc::new(Self {
            namespaces,
            program,
            state: Mutex::default(),
        })
    }

    /// Answers on `listener` until [`Self::stop`].
    pub fn serve(self: &Arc<Self>, listener: TcpListener) {
        let handle = listener.try_clone().expect("clone the listener");
        self.state.lock().listeners.push(handle);
        let server = Arc::clone(self);
        thread::spawn(move || {
            while let Ok((socket, _)) = listener.accept() {
                let server = Arc::clone(&server);
                // A connection that cannot be served is closed, which the test then sees.
                thread::spawn(move || server.hand_over(socket).ok());
            }
        });
    }

    fn hand_over(&self, socket: TcpStream) -> io::Result<()> {
        let mut command = Command::new(self.program[0]);
        command
            .args(&self.program[1..])
            .stdin(OwnedFd::from(socket.try_clone()?))
            .stdout(OwnedFd::from(socket.try_clone()?))
            .stderr(Stdio::null());
        let mut state = self.state.lock();
        state.accepted += 1;
        if state.link_is_down {
            return Ok(());
        }
        let number = state.accepted;
        state.open.insert(number, socket);
        drop(state);
        let ended = self
            .namespaces
            .spawn(command)
            .and_then(|mut child| child.wait());
        self.state.lock().open.remove(&number);
        ended.map(drop)
    }

    pub fn accepted(&self) -> usize {
        self.state.lock().accepted
    }

    pub fn cut_connections(&self) {
        for socket in self.state.lock().open.values() {
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    pub fn set_link(&self, up: bool) {
        self.state.lock().link_is_down = !up;
        if !up {
            self.cut_connections();
        }
    }

    pub fn stop(&self) {
        for listener in self.state.lock().listeners.drain(..) {
            // This wakes the thread that waits in `accept`.
            rustix::net::shutdown(&listener, rustix::net::Shutdown::Both).ok();
        }
    }
}
