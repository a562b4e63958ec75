//! `system.reboot wait=True`: the host's turn lasts until it is back with a new boot id.

use std::time::Duration;

use parking_lot::Mutex;
use rsalt_value::dict;
use rsalt_wire::{JobRequest, Reply};
use tokio::time::{Instant, sleep, timeout};

use crate::model::{Cause, Ending, Fault, Host, Outcome, Work};
use crate::session::{AttemptError, capture};
use crate::ssh::{Connection, Connector, Priority};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(600);
const POLL_EVERY: Duration = Duration::from_secs(1);
/// A connection made just as the host goes down can hang for minutes.
const POLL_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Reboot {
    patience: Result<Duration, String>,
    old_boot_id: Mutex<String>,
}

impl Reboot {
    pub(super) fn awaited_by(work: &Work) -> Option<Self> {
        let Work::Call { function, args } = work else {
            return None;
        };
        let patience = args
            .named
            .get("wait_timeout")
            .map_or(Ok(DEFAULT_PATIENCE), |seconds| {
                let whole = seconds
                    .as_i64()
                    .and_then(|seconds| u64::try_from(seconds).ok());
                whole.map(Duration::from_secs).ok_or_else(|| {
                    format!(
                        "wait_timeout is a number of seconds, not {}",
                        seconds.repr()
                    )
                })
            });
        let waits = args.named.get("wait").is_some_and(|wait| wait.is_truthy());
        (function == "system.reboot" && waits).then(|| Self {
            patience,
            old_boot_id: Mutex::default(),
        })
    }

    /// The health check too waits until the host is back.
    pub(super) fn strip_own_arguments(request: &mut JobRequest) {
        request.guard = None;
        request
            .named
            .retain(|(name, _)| name != "wait" && name != "wait_timeout");
    }

    /// A host that went down before it could reply has rebooted all the same.
    pub(super) fn may_be_under_way(ending: &Ending) -> bool {
        let abandoned = ending
            .fault()
            .is_some_and(|fault| fault.cause == Cause::Abandoned);
        matches!(ending.outcome(), Outcome::Ok | Outcome::NoReturn) && !abandoned
    }

    pub(super) async fn note_boot(&self, connection: &Connection) -> Result<String, AttemptError> {
        self.patience
            .clone()
            .map_err(|why| AttemptError::permanent(Cause::Config, why))?;
        let id = boot_id(connection).await?;
        self.set_old_boot_id(id.clone());
        Ok(id)
    }

    pub(super) fn set_old_boot_id(&self, id: String) {
        *self.old_boot_id.lock() = id;
    }

    pub(super) async fn wait(&self, connector: &Connector, host: &Host) -> Ending {
        let patience = self.patience.clone().unwrap_or_default();
        let old = self.old_boot_id.lock().clone();
        let began = Instant::now();
        let mut last_seen = "it has not gone down".to_owned();
        while began.elapsed() < patience {
            sleep(POLL_EVERY).await;
            let poll = async {
                let connection = Box::pin(connector.connect(host, Priority::Main)).await?;
                let id = boot_id(&connection).await;
                connection.close().await;
                id
            };
            match timeout(POLL_TIMEOUT, poll).await {
                Ok(Ok(new)) if new != old => {
                    let value = dict! {"rebooted" => true, "boot_id" => new, "seconds" => began.elapsed().as_secs()};
                    return Ending::Replied(Reply {
                        value: value.into(),
                        retcode: 0,
                        plan: None,
                        details: Vec::new(),
                        outputter: None,
                        warnings: Vec::new(),
                        grains: None,
                        journal: None,
                        setback: None,
                        divergences: Vec::new(),
                    });
                }
                Ok(Ok(_)) => last_seen = "it has not gone down".to_owned(),
                Ok(Err(error)) => last_seen = error.fault.message,
                Err(_) => last_seen = "it does not answer".to_owned(),
            }
        }
        let message = format!(
            "the host was told to reboot, and is not back after {} seconds: {last_seen}",
            patience.as_secs()
        );
        Ending::NoReturn(Fault::new(Cause::Timeout, message))
    }
}

async fn boot_id(connection: &Connection) -> Result<String, AttemptError> {
    let channel = connection
        .exec("cat /proc/sys/kernel/random/boot_id", false)
        .await?;
    let output = capture(channel, Default::default()).await?;
    let is_id = |word: &&str| {
        word.len() == 36
            && word
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
    };
    let id = output
        .stdout
        .split_whitespace()
        .rev()
        .find(is_id)
        .map(str::to_owned);
    id.ok_or_else(|| {
        AttemptError::permanent(
            Cause::Protocol,
            "the host has no boot id to wait on; leave out wait=True",
        )
    })
}
