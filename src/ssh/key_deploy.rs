//! `--key-deploy`: adds our public key to the user's authorized_keys.

use std::time::Duration;

use russh::keys::PublicKey;

use super::error::{Cause, ConnectError, Result, printable};
use super::{Connection, Exit, Output};

/// One line with no `'` or `!` inside, so that every login shell passes it on. It reads the key
/// from stdin, and ends the file's last line first if need be.
const SCRIPT: &str = concat!(
    r#"exec sh -c 'read -r type key && cd && umask 077 && mkdir -p .ssh && f=.ssh/authorized_keys && touch $f && "#,
    r#"{ grep -v "^[[:space:]]*#" $f | grep -qF "$key" || "#,
    r#"{ [ -z "$(tail -c 1 $f)" ] || echo; echo "$type $key salt-ssh"; } >> $f; } && "#,
    r#"{ restorecon -F .ssh $f 2>/dev/null || true; }'"#,
);
const MOST_KEPT: usize = 4096;

pub async fn install(connection: &Connection, key: &PublicKey, timeout: Duration) -> Result<()> {
    let failed = |reason: &str| {
        ConnectError::new(
            Cause::Auth,
            format!("Could not deploy the key: {}", printable(reason)),
        )
    };
    let line = PublicKey::from(key.key_data().clone())
        .to_openssh()
        .map_err(|error| failed(&error.to_string()))?;
    let (mut input, mut output) = connection.exec(SCRIPT, false).await?.split();
    let run = async {
        // If the command has already failed, its output says why.
        let _ = input.write_all(format!("{line}\n").into()).await;
        let _ = input.eof().await;
        let mut complaints = Vec::new();
        loop {
            match output.next().await {
                Some(Output::Exit(Exit::Code(0))) => return Ok(()),
                Some(Output::Exit(_)) => return Err(failed(&String::from_utf8_lossy(&complaints))),
                Some(Output::Stderr(text)) if complaints.len() < MOST_KEPT => {
                    complaints.extend(text)
                }
                Some(_) => {}
                None => return Err(russh::Error::Disconnect.into()),
            }
        }
    };
    tokio::time::timeout(timeout, run)
        .await
        .map_err(|_| failed("the host did not answer"))?
}
