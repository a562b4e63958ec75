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
use super::message::{Call, LoanAnswer, LoanRequest, receive, send};

const AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub type Borrower = (LoanRequest, UnixStream);

/// It is open for as long as its job or one of its connections lasts.
pub struct LoanListener {
    folder: Folder,
    socket: String,
    /// By name: the roster id, and the way to its holder.
    held: Mutex<HashMap<String, (String, mpsc::Sender<Borrower>)>>,
    stop: CancellationToken,
    _accepting: DropGuard,
}

/// Those who ask for one connection.
pub struct BorrowQueue {
    pub borrowers: mpsc::Receiver<Borrower>,
    pub stop: CancellationToken,
    listener: Arc<LoanListener>,
    name: String,
}

impl LoanListener {
    pub fn open(
        folder: Folder,
        tasks: &TaskTracker,
        stop: CancellationToken,
    ) -> io::Result<Arc<Self>> {
        let (bound, socket) = folder.listen()?;
        let closed = CancellationToken::new();
        let listener = Arc::new(Self {
            folder,
            socket,
            held: Mutex::default(),
            stop,
            _accepting: closed.clone().drop_guard(),
        });
        tasks.spawn(closed.run_until_cancelled_owned(accept(bound, Arc::downgrade(&listener))));
        Ok(listener)
    }

    pub fn enter(self: &Arc<Self>, name: String, id: &str) -> BorrowQueue {
        let (sender, borrowers) = mpsc::channel(1);
        self.held
            .lock()
            .insert(name.clone(), (id.to_owned(), sender));
        self.folder.link(&name, &self.socket);
        BorrowQueue {
            borrowers,
            stop: self.stop.clone(),
            listener: Arc::clone(self),
            name,
        }
    }

    async fn answer(self: Arc<Self>, stream: UnixStream) -> io::Result<()> {
        let mut stream = from_us(stream)?;
        match timeout(PATIENCE, receive(&mut stream)).await?? {
            Call::Borrow(ask) => {
                let sender = self
                    .held
                    .lock()
                    .get(&ask.name)
                    .map(|(_, sender)| sender.clone());
                match sender.ok_or(io::ErrorKind::NotFound)?.try_reserve() {
                    Ok(place) => place.send((ask, stream)),
                    Err(_) => send(&mut stream, &LoanAnswer::Busy).await?,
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

async fn accept(bound: UnixListener, listener: Weak<LoanListener>) {
    loop {
        match (bound.accept().await, listener.upgrade()) {
            (Ok((stream, _)), Some(listener)) => drop(tokio::spawn(listener.answer(stream))),
            _ => tokio::time::sleep(AFTER_A_FAILED_ACCEPT).await,
        }
    }
}

impl Drop for LoanListener {
    fn drop(&mut self) {
        self.folder.remove(&self.socket);
    }
}

impl Drop for BorrowQueue {
    fn drop(&mut self) {
        self.listener.held.lock().remove(&self.name);
        self.listener
            .folder
            .unlink(&self.name, &self.listener.socket);
    }
}
