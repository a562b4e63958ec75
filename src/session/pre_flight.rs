//! The roster's `ssh_pre_flight` script, which readies a host for its first run.

use std::path::Path;

use super::command::sh;
use super::{Setback, capture};
use crate::model::{Cause, Host};
use crate::ssh::Connection;

/// The script comes by stdin and goes to a private file, so that it can read stdin itself.
const RUNNER: &str = r#"file=$(mktemp) && cat >"$file" && [ "$(wc -c <"$file")" -eq "$1" ] && shift && /bin/sh "$file" "$@"; code=$?; rm -f "$file"; exit $code"#;

/// Runs the script as the login user. A failure is final: the script may have done half its work.
pub async fn pre_flight(
    connection: &Connection,
    host: &Host,
    script: &Path,
) -> Result<(), Setback> {
    let failed = |cause: String| {
        Setback::lasting(
            Cause::PreFlight,
            format!("the pre-flight script {} {cause}", script.display()),
        )
    };
    let text = tokio::fs::read(script)
        .await
        .map_err(|error| failed(format!("cannot be read: {error}")))?;
    let size = text.len().to_string();
    let arguments = [&size]
        .into_iter()
        .chain(&host.ssh_pre_flight_args)
        .map(String::as_str);
    let channel = connection.exec(&sh(RUNNER, arguments)?, false).await?;
    let ran = capture(channel, text.into())
        .await
        .map_err(|setback| failed(format!("did not finish: {}", setback.fault)))?;
    match ran.retcode {
        0 => Ok(()),
        code => Err(failed(
            format!("exited with {code}: {}{}", ran.stdout, ran.stderr)
                .trim_end()
                .to_owned(),
        )),
    }
}
