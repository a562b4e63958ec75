//! The roster's `ssh_pre_flight` script, which readies a host for its first run.

use std::collections::hash_map::{Entry, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rsalt_value::dict;

use super::command::sh;
use super::{AttemptError, capture};
use crate::model::{Cause, Host};
use crate::ssh::Connection;

/// The script comes by stdin and goes to a private file, so that it can read stdin itself.
const RUNNER: &str = r#"file=$(mktemp) && cat >"$file" && [ "$(wc -c <"$file")" -eq "$1" ] && shift && /bin/sh "$file" "$@"; code=$?; rm -f "$file"; exit $code"#;

/// The scripts of a job's hosts, as they were when it started.
#[derive(Default)]
pub struct PreFlightScripts(HashMap<PathBuf, io::Result<Bytes>>);

impl PreFlightScripts {
    pub async fn read(hosts: &[Host]) -> Self {
        let mut scripts = HashMap::new();
        for host in hosts {
            if let Some(path) = &host.ssh_pre_flight
                && let Entry::Vacant(place) = scripts.entry(path.clone())
            {
                place.insert(match host.pre_flight_script.clone() {
                    Some(sent) => sent.map_err(io::Error::other),
                    None => tokio::fs::read(path).await.map(Bytes::from),
                });
            }
        }
        Self(scripts)
    }
}

/// Runs the script as the login user. A failure is final: the script may have done half its work.
pub async fn pre_flight(
    connection: &Connection,
    host: &Host,
    script: &Path,
    scripts: &PreFlightScripts,
) -> Result<(), AttemptError> {
    let failed = |cause: String| {
        AttemptError::permanent(
            Cause::PreFlight,
            format!("the pre-flight script {} {cause}", script.display()),
        )
    };
    let text = match scripts.0.get(script) {
        Some(Ok(text)) => text.clone(),
        Some(Err(error)) => return Err(failed(format!("cannot be read: {error}"))),
        None => return Err(failed("is not one of this job's".to_owned())),
    };
    let size = text.len().to_string();
    let arguments = [&size]
        .into_iter()
        .chain(&host.ssh_pre_flight_args)
        .map(String::as_str);
    let channel = connection.exec(&sh(RUNNER, arguments)?, false).await?;
    let ran = capture(channel, text)
        .await
        .map_err(|error| failed(format!("did not finish: {}", error.fault)))?;
    if ran.retcode == 0 {
        return Ok(());
    }
    let said = format!("exited with {}: {}{}", ran.retcode, ran.stdout, ran.stderr);
    let mut error = failed(said.trim_end().to_owned());
    error.fault.output =
        Some(dict! {"stdout" => ran.stdout, "stderr" => ran.stderr, "retcode" => ran.retcode});
    Err(error)
}
