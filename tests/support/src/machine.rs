//! A controller's machine: a network of its own, on which only what the test puts there answers.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::{Host, Ran};

/// Programs run on it with this machine's files, and reach only its own 127.0.0.1.
pub struct Machine {
    network: Host,
    listeners: Vec<TcpListener>,
    gate: Arc<Gate>,
}

/// Holds relayed bytes back for as long as it is shut.
#[derive(Default)]
struct Gate {
    is_shut: Mutex<bool>,
    opened: Condvar,
}

impl Machine {
    /// A machine from which these hosts answer, each on its usual port.
    pub fn beside(hosts: &[&Host]) -> Self {
        let network = Host::busybox();
        for host in hosts {
            network.route_to(host, host.port());
        }
        Self {
            network,
            listeners: Vec::new(),
            gate: Arc::default(),
        }
    }

    /// Relays a port of the test's own loopback, such as a database's, to the same port here.
    pub fn reaching(mut self, port: u16) -> Self {
        let (listener, gate) = (self.network.listen(port), Arc::clone(&self.gate));
        self.listeners
            .push(listener.try_clone().expect("clone the listener"));
        thread::spawn(move || {
            while let Ok((near, _)) = listener.accept() {
                let gate = Arc::clone(&gate);
                // A connection that cannot be relayed is closed, which the program then sees.
                thread::spawn(move || relay(&near, port, &gate).ok());
            }
        });
        self
    }

    /// Makes a command run here.
    pub fn adopt(&self, command: &mut Command) {
        self.network.lend_network(command);
    }

    /// While it is off, the relayed ports take bytes and pass none on, nor any close.
    pub fn set_relays(&self, on: bool) {
        *self.gate.is_shut.lock() = !on;
        self.gate.opened.notify_all();
    }

    /// While it is down, every packet is lost, to hosts and relayed ports alike.
    pub fn set_network(&self, up: bool) {
        let mut command = Command::new("ip");
        command.args(["link", "set", "lo", if up { "up" } else { "down" }]);
        self.adopt(&mut command);
        Ran::of(&mut command).ok();
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.set_relays(true);
        for listener in &self.listeners {
            // This wakes the thread that waits in `accept`.
            rustix::net::shutdown(listener, rustix::net::Shutdown::Both).ok();
        }
    }
}

impl Gate {
    fn pass(&self) {
        self.opened
            .wait_while(&mut self.is_shut.lock(), |is_shut| *is_shut);
    }
}

fn relay(near: &TcpStream, port: u16, gate: &Gate) -> io::Result<()> {
    gate.pass();
    let far = TcpStream::connect(("127.0.0.1", port))?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| copy(near, &far, gate));
        copy(&far, near, gate);
    });
    Ok(())
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, gate: &Gate) {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        gate.pass();
        if length == 0 || to.write_all(&buffer[..length]).is_err() {
            to.shutdown(Shutdown::Both).ok();
            return;
        }
    }
}
