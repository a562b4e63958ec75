//! What Ctrl-C and SIGTERM do to a job that is being shown.

use std::io::{self, Write};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::exit;
use crate::library::Canceller;

/// The first Ctrl-C starts no more hosts. A second, or SIGTERM, also stops the waiting. Each gives
/// a message that says whether we still wait. A job that was `submitted` outlives a SIGTERM.
pub fn obey_signals(
    canceller: Canceller,
    submitted: Option<String>,
) -> io::Result<mpsc::Receiver<bool>> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let (sender, receiver) = mpsc::channel(2);
    tokio::spawn(async move {
        // With output stuck in a full pipe, a third signal is the only way out.
        for count in 1.. {
            let still_waits = tokio::select! {
                _ = interrupt.recv() => count == 1,
                _ = terminate.recv() => match &submitted {
                    Some(jid) => {
                        tell_of_leaving(jid);
                        break;
                    }
                    None => false,
                },
            };
            // With no listener the job has ended, and this process only holds connections.
            if count == 3 || sender.send(still_waits).await.is_err() {
                break;
            }
            if still_waits {
                canceller.cancel()
            } else {
                canceller.abandon()
            }
        }
        std::process::exit(exit::INTERRUPTED.into());
    });
    Ok(receiver)
}

fn tell_of_leaving(jid: &str) {
    // Not by way of the spool, which the exit would cut short.
    let _ = writeln!(
        io::stderr(),
        "\nJob {jid} goes on in the cluster.\
         \n  To follow it: rsalt-run jobs.follow {jid}\
         \n  To stop it:   rsalt-run jobs.cancel {jid}"
    );
}
