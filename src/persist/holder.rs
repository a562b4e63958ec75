//! One held connection, from job to job.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rsalt_tree::Digest;
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use super::PATIENCE;
use super::listener::{BorrowQueue, Borrower};
use super::message::{LoanAnswer, LoanRequest, receive, send};
use crate::bundle::Thins;
use crate::model::Host;
use crate::session::{Boot, Install, USUAL_FOLDER, Wire};
use crate::ssh::{Channel, Connection, PasswordGuard};

/// A host that is slower than this to answer gets a new login.
const PROOF_OF_LIFE: Duration = Duration::from_secs(3);

/// russh keeps about 3 kB of each closed channel until its connection ends.
const MAX_LOANS: usize = 1000;

pub struct Holder {
    pub connection: Connection,
    pub host: Host,
    pub fingerprint: Digest,
    pub thins: Arc<Thins>,
    /// By the wall clock, which also runs while this machine sleeps.
    pub born: SystemTime,
    pub max_age: Duration,
}

impl Holder {
    pub async fn serve(self, mut queue: BorrowQueue, mut idle: Duration, mut for_call: bool) {
        for _ in 0..MAX_LOANS {
            let left = self.max_age.saturating_sub(self.age());
            let borrower = tokio::select! {
                biased;
                () = queue.stop.cancelled() => None,
                () = sleep(idle.min(left)) => None,
                () = self.connection.lost() => None,
                borrower = self.wait(&mut queue.borrowers, for_call) => borrower,
            };
            let Some(((ask, mut stream), ready)) = borrower else {
                break;
            };
            match self.lend(&ask, &mut stream, ready).await {
                Ok(channel) => relay(channel, stream, &mut queue).await,
                Err(why) => {
                    drop(queue);
                    let _ = send(&mut stream, &LoanAnswer::Declined(why)).await;
                    return self.connection.close().await;
                }
            }
            (idle, for_call) = (ask.idle, ask.for_call);
        }
        drop(queue);
        self.connection.close().await;
    }

    /// The next borrower. If the last job was a call, `salt-call` is started meanwhile. That is
    /// after the job, so that it finds the host as the job left it.
    async fn wait(
        &self,
        borrowers: &mut tokio::sync::mpsc::Receiver<Borrower>,
        for_call: bool,
    ) -> Option<(Borrower, Option<Wire>)> {
        self.connection.close_channels().await;
        // A hook runs when a call is made, and not ahead of one.
        let mut ready = match for_call && self.host.ssh_pre_hook.is_none() {
            true => {
                let tell =
                    |why: &String| log::debug!("{}: its connection is let go: {why}", self.host.id);
                Some(self.boot().await.inspect_err(tell).ok()?)
            }
            false => None,
        };
        if let Some(wire) = &mut ready {
            tokio::select! {
                biased;
                () = wire.ended() => ready = None,
                borrower = borrowers.recv() => return Some((borrower?, ready)),
            }
        }
        Some((borrowers.recv().await?, ready))
    }

    /// An error says why the connection cannot be used again. Nothing has run then.
    async fn lend(
        &self,
        ask: &LoanRequest,
        stream: &mut UnixStream,
        ready: Option<Wire>,
    ) -> Result<Channel, String> {
        if ask.fingerprint != self.fingerprint {
            return Err("its settings have changed".into());
        }
        if self.age() >= self.max_age.min(ask.max_age) {
            return Err("it has reached its maximum age".into());
        }
        // Without this, a host that went down in silence would seem to have been sent the job.
        if timeout(PROOF_OF_LIFE, self.connection.ping()).await != Ok(true) {
            return Err("the host does not answer on it".into());
        }
        let channel = if ask.for_call {
            match ready {
                Some(wire) => wire.into_channel(),
                None => self.boot().await?.into_channel(),
            }
        } else {
            drop(ready);
            self.connection.close_channels().await;
            let _ = send(stream, &LoanAnswer::Granted).await;
            let Ok(Ok(command)) = timeout(PATIENCE, receive::<String>(stream)).await else {
                return Err("no command came".into());
            };
            let started = self.connection.exec(&command, self.host.tty).await;
            started.map_err(|error| error.message)?
        };
        let _ = send(stream, &LoanAnswer::Granted).await;
        Ok(channel)
    }

    /// It installs nothing: where the thin is missing, the borrower logs in and sees to it.
    async fn boot(&self) -> Result<Wire, String> {
        let boot = Boot {
            host: &self.host,
            thins: &self.thins,
            passwords: &PasswordGuard::default(),
            install: Install::Never,
            folder: USUAL_FOLDER,
        };
        let started = Box::pin(boot.start(&self.connection)).await;
        started.map_err(|error| error.fault.message)
    }

    fn age(&self) -> Duration {
        self.born.elapsed().unwrap_or(Duration::MAX)
    }
}

/// A loan is never cut short, by a stop or by age.
async fn relay(channel: Channel, borrower: UnixStream, queue: &mut BorrowQueue) {
    let turn_away = async {
        while let Some((_, mut other)) = queue.borrowers.recv().await {
            let _ = send(&mut other, &LoanAnswer::Busy).await;
        }
        pending().await
    };
    tokio::select! {
        biased;
        () = channel.relay(borrower) => {}
        never = turn_away => never,
    }
}
