//! The socket in front of the connections that one job left.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::PATIENCE;
use super::folder::{Folder, from_us};
use super::message::{Ask, Call, Verdict, receive, send};

const AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub type Visit = (Ask, UnixStream);

/// It is open for as long as its job or one of its connections lasts.
pub struct Door {
    folder: Folder,
    socket: String,
    /// By name: the roster id, and the way to its holder.
    held: Mutex<HashMap<String, (String, mpsc::Sender<Visit>)>>,
    stop: CancellationToken,
    _accepting: DropGuard,
}

/// Where one connection's borrowers arrive.
pub struct Desk {
    pub visits: mpsc::Receiver<Visit>,
    pub stop: CancellationToken,
    door: Arc<Door>,
    name: String,
}

impl Door {
    pub fn open(folder: Folder, tasks: &TaskTracker) -> io::Result<Arc<Self>> {
        let (listener, socket) = folder.listen()?;
        let closed = CancellationToken::new();
        let door = Arc::new(Self {
            folder,
            socket,
            held: Mutex::default(),
            stop: CancellationToken::new(),
            _accepting: closed.clone().drop_guard(),
        });
        tasks.spawn(closed.run_until_cancelled_owned(accept(listener, Arc::downgrade(&door))));
        Ok(door)
    }

    pub fn enter(self: &Arc<Self>, name: String, id: &str) -> Desk {
        let (way, visits) = mpsc::channel(1);
        self.held.lock().insert(name.clone(), (id.to_owned(), way));
        self.folder.link(&name, &self.socket);
        Desk {
            visits,
            stop: self.stop.clone(),
            door: Arc::clone(self),
            name,
        }
    }

    async fn answer(self: Arc<Self>, stream: UnixStream) -> io::Result<()> {
        let mut stream = from_us(stream)?;
        match timeout(PATIENCE, receive(&mut stream)).await?? {
            Call::Borrow(ask) => {
                let way = self.held.lock().get(&ask.name).map(|(_, way)| way.clone());
                match way.ok_or(io::ErrorKind::NotFound)?.try_reserve() {
                    Ok(place) => place.send((ask, stream)),
                    Err(_) => send(&mut stream, &Verdict::Busy).await?,
                }
                Ok(())
            }
            Call::List { stop } => {
                let mut ids = Vec::from_iter(self.held.lock().values().map(|(id, _)| id.clone()));
                if self.stop.is_cancelled() {
                    ids.clear();
                } else if stop {
                    self.stop.cancel();
                }
                send(&mut stream, &ids).await
            }
        }
    }
}

async fn accept(listener: UnixListener, door: Weak<Door>) {
    loop {
        match (listener.accept().await, door.upgrade()) {
            (Ok((stream, _)), Some(door)) => drop(tokio::spawn(door.answer(stream))),
            _ => tokio::time::sleep(AFTER_A_FAILED_ACCEPT).await,
        }
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.folder.remove(&self.socket);
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.door.held.lock().remove(&self.name);
        self.door.folder.unlink(&self.name, &self.door.socket);
    }
}
