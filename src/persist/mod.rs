//! `--persist`: connections that outlast their job, each with a `salt-call` that waits for the next.
//!
//! The process that logged in holds the connection, and lends it over a private socket to one job
//! at a time. Only bytes pass through it. The borrower reads the roster, the trees and the
//! settings itself, and keeps the results, so nothing is stale and a holder that dies is no more
//! than a lost link.

mod folder;
mod holder;
mod listener;
mod message;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use rsalt_tree::Digest;
use tokio::net::UnixStream;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::folder::Folder;
use self::holder::Holder;
use self::listener::LoanListener;
use self::message::{Call, LoanAnswer, LoanRequest, receive, send};
use crate::bundle::{Thin, Thins, VERSION};
use crate::model::{Config, Host};
use crate::session::Wire;
use crate::ssh::{Channel, Connection, DescriptorPermit, Load, Priority};

/// How long a holder gets to answer, before we log in ourselves.
const PATIENCE: Duration = Duration::from_secs(10);

/// Where a process that outlasts its jobs holds their connections.
#[derive(Clone, Default)]
pub struct HolderTasks {
    tasks: TaskTracker,
    stop: CancellationToken,
    /// Only jobs with the same scope find these connections.
    scope: String,
}

/// One job's use of held connections.
pub struct Persist {
    folder: Folder,
    site: String,
    idle: Duration,
    max_age: Duration,
    /// No login of this job, not even a bastion's, is older.
    began: SystemTime,
    thins: Arc<Thins>,
    holders: Option<HolderTasks>,
    listener: OnceLock<Option<Arc<LoanListener>>>,
}

/// A held connection that has just answered, for one command.
pub struct Loan {
    stream: UnixStream,
    permit: DescriptorPermit,
}

pub enum Borrowed {
    Yes(Loan),
    /// Another job has it.
    Busy,
    No,
}

impl HolderTasks {
    /// For the jobs of one orchestration.
    pub fn private(scope: &str) -> Self {
        Self {
            scope: format!(" {scope}"),
            ..Self::default()
        }
    }

    /// Returns once nothing is held.
    pub async fn finished(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Closes the connections. A host that has gone silent is not waited for.
    pub async fn let_go(&self) {
        self.stop.cancel();
        let _ = timeout(Duration::from_secs(1), self.finished()).await;
    }
}

impl Persist {
    pub fn is_wanted(config: &Config) -> bool {
        !config.settings.ssh_persist.is_zero()
    }

    /// With no `holders`, the job only borrows.
    pub fn new(config: &Config, thins: Arc<Thins>, holders: Option<HolderTasks>) -> Option<Self> {
        let idle = Some(config.settings.ssh_persist).filter(|idle| !idle.is_zero())?;
        let folder = Folder::open(config)
            .inspect_err(|error| log::warn!("connections are not held: {error}"))
            .ok()?;
        Some(Self {
            folder,
            site: config.config_dir.display().to_string()
                + holders.as_ref().map_or("", |it| &it.scope),
            idle,
            max_age: config.settings.ssh_persist_max_age,
            began: SystemTime::now(),
            thins,
            holders,
            listener: OnceLock::new(),
        })
    }

    /// Whatever comes of it, nothing has run on the host.
    pub async fn borrow(
        &self,
        host: &Host,
        login: Digest,
        for_call: bool,
        priority: Priority,
    ) -> Borrowed {
        // An orchestration's next step asks before the holder has seen the last one hang up.
        let is_private = self.holders.as_ref().is_some_and(|it| !it.scope.is_empty());
        for wait in [5, 20, 100].into_iter().filter(|_| is_private) {
            match self.ask(host, login, for_call, priority).await {
                Borrowed::Busy => tokio::time::sleep(Duration::from_millis(wait)).await,
                settled => return settled,
            }
        }
        self.ask(host, login, for_call, priority).await
    }

    async fn ask(
        &self,
        host: &Host,
        login: Digest,
        for_call: bool,
        priority: Priority,
    ) -> Borrowed {
        let permit = DescriptorPermit::take(priority, Load::SocketPair).await;
        let name = self.name(host);
        let ask = Call::Borrow(LoanRequest {
            name: name.clone(),
            fingerprint: fingerprint(host, login),
            for_call,
            idle: self.idle,
            max_age: self.max_age,
        });
        let asking = async {
            let mut stream = self.folder.connect(&name).await?;
            send(&mut stream, &ask).await?;
            io::Result::Ok((receive(&mut stream).await?, stream))
        };
        match timeout(PATIENCE, asking).await {
            Ok(Ok((LoanAnswer::Granted, stream))) => {
                log::debug!("{}: using a held connection", host.id);
                Borrowed::Yes(Loan { stream, permit })
            }
            Ok(Ok((LoanAnswer::Busy, _))) => Borrowed::Busy,
            Ok(Ok((LoanAnswer::Declined(why), _))) => {
                log::debug!("{}: its held connection is given up: {why}", host.id);
                Borrowed::No
            }
            Ok(Err(_)) | Err(_) => Borrowed::No,
        }
    }

    /// Holds the connection if it can, and otherwise closes it.
    pub async fn hold(&self, connection: Connection, host: &Host, login: Digest, for_call: bool) {
        let (Some(HolderTasks { tasks, stop, .. }), Some(leave)) =
            (&self.holders, connection.leave_to_linger())
        else {
            return connection.close().await;
        };
        let open = || {
            LoanListener::open(self.folder.clone(), tasks, stop.child_token())
                .inspect_err(|error| log::warn!("connections are not held: {error}"))
                .ok()
        };
        let Some(listener) = self.listener.get_or_init(open) else {
            return connection.close().await;
        };
        let queue = listener.enter(self.name(host), &host.id);
        let holder = Holder {
            connection,
            host: host.clone(),
            fingerprint: fingerprint(host, login),
            thins: Arc::clone(&self.thins),
            born: self.began,
            max_age: self.max_age,
        };
        let idle = self.idle;
        tasks.spawn(async move {
            holder.serve(queue, idle, for_call).await;
            drop(leave);
        });
    }

    /// What a host's connection goes by, whatever its settings. So new ones retire the old.
    fn name(&self, host: &Host) -> String {
        let digest = Digest::of(format!("{:?}", (&self.site, &host.id)).as_bytes());
        hex::encode(&digest.0[..12])
    }
}

impl Loan {
    /// For a loan that was made for a call.
    pub fn into_wire(self) -> (Wire, DescriptorPermit) {
        (Wire::greeted(Channel::relayed(self.stream)), self.permit)
    }

    /// `None` if nothing has run. Where that is not known, the channel reads as a lost link.
    pub async fn exec(mut self, command: &str) -> Option<(Channel, DescriptorPermit)> {
        let _ = send(&mut self.stream, &command).await;
        match receive(&mut self.stream).await {
            Ok(LoanAnswer::Declined(_)) => None,
            _ => Some((Channel::relayed(self.stream), self.permit)),
        }
    }
}

/// The roster ids of the hosts whose connections are held. With `stop`, they are let go.
pub async fn held(config: &Config, stop: bool) -> io::Result<Vec<String>> {
    let folder = Folder::open(config)?;
    let mut ids = Vec::new();
    for socket in folder.sockets()? {
        let Ok(mut stream) = folder.connect(&socket).await else {
            continue;
        };
        let asking = async {
            send(&mut stream, &Call::List { stop }).await?;
            receive::<Vec<String>>(&mut stream).await
        };
        match timeout(PATIENCE, asking).await {
            // One that hangs up was just ending.
            Ok(answer) => ids.extend(answer.unwrap_or_default()),
            Err(_) => {
                let pid = stream.peer_cred()?.pid().unwrap_or_default();
                let message =
                    format!("process {pid} holds connections and does not answer; end it");
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
        }
    }
    ids.sort();
    Ok(ids)
}

/// Adds what starting `salt-call` rests on.
fn fingerprint(host: &Host, login: Digest) -> Digest {
    let sudo_password = host.sudo_password.as_ref().map(|secret| secret.expose());
    let sudo = (
        host.escalation,
        &host.sudo_user,
        sudo_password,
        &host.become_flags,
    );
    let shim = (host.tty, &host.thin_dir, &host.ssh_pre_hook);
    let build = (VERSION, Thin::embedded().map(|thin| thin.gzip.digest));
    Digest::of(format!("{:?}", (login, sudo, shim, build)).as_bytes())
}
