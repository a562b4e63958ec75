//! The environment that children get.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::fs::Access;

use super::Command;
use crate::error::Result;
use crate::host::accounts::User;
use crate::host::{Fact, Host};

pub type Variables = BTreeMap<OsString, OsString>;

/// Searched after `PATH`, which under sshd or sudo may lack the `sbin` folders.
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const LOCALE_VARIABLES: [&str; 13] = [
    "LC_CTYPE",
    "LC_NUMERIC",
    "LC_TIME",
    "LC_COLLATE",
    "LC_MONETARY",
    "LC_MESSAGES",
    "LC_PAPER",
    "LC_NAME",
    "LC_ADDRESS",
    "LC_TELEPHONE",
    "LC_MEASUREMENT",
    "LC_IDENTIFICATION",
    "LANGUAGE",
];

/// The job's environment. It is a copy, since the real one cannot be changed beside threads.
pub struct Environment(Mutex<Variables>);

impl Default for Environment {
    fn default() -> Self {
        Self(Mutex::new(std::env::vars_os().collect()))
    }
}

impl Host {
    pub fn environ(&self) -> Variables {
        self.job.environment.0.lock().clone()
    }

    pub fn env_var(&self, name: &str) -> Option<String> {
        let value = self.job.environment.0.lock().get(OsStr::new(name)).cloned();
        value.map(|value| value.to_string_lossy().into_owned())
    }

    /// Sets or removes a variable for every later command of this job.
    pub fn set_env_var(&self, name: &str, value: Option<&str>) {
        let mut variables = self.job.environment.0.lock();
        match value {
            Some(value) => variables.insert(name.into(), value.into()),
            None => variables.remove(OsStr::new(name)),
        };
    }

    /// Where a program is, on `PATH` or in the system's usual folders.
    pub fn which(&self, program: impl AsRef<Path>) -> Option<PathBuf> {
        search(
            program.as_ref(),
            self.env_var("PATH").as_deref().map(OsStr::new),
        )
    }
}

pub fn search(program: &Path, path: Option<&OsStr>) -> Option<PathBuf> {
    let runnable =
        |file: &PathBuf| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok();
    if program.as_os_str().as_bytes().contains(&b'/') {
        return Some(program.to_owned()).filter(runnable);
    }
    let dirs = path
        .into_iter()
        .chain([OsStr::new(SYSTEM_PATH)])
        .flat_map(std::env::split_paths);
    dirs.filter(|dir| dir.is_absolute())
        .map(|dir| dir.join(program))
        .find(runnable)
}

pub fn of(command: &Command, user: Option<&User>) -> Result<Variables> {
    let mut variables = if command.clean_env {
        Variables::new()
    } else {
        command.host.environ()
    };
    // With this, a child would report to the service manager in our name.
    variables.remove(OsStr::new("NOTIFY_SOCKET"));
    if !command.keep_locale {
        variables.extend(LOCALE_VARIABLES.map(|name| (name.into(), "C".into())));
    }
    if let Some(user) = user {
        variables.extend([
            ("LOGNAME".into(), user.name.clone().into()),
            ("SHELL".into(), user.shell.clone().into()),
        ]);
        variables.extend(login(&command.host, user)?);
        variables.extend([
            ("USER".into(), user.name.clone().into()),
            ("HOME".into(), user.home.clone().into()),
        ]);
    }
    variables.extend(command.env.iter().cloned());
    if let Some(dirs) = &command.prepend_path {
        let mut path = OsString::from(format!("{dirs}:"));
        path.push(
            variables
                .get(OsStr::new("PATH"))
                .map_or(OsStr::new(SYSTEM_PATH), |old| old),
        );
        variables.insert("PATH".into(), path);
    }
    Ok(variables)
}

#[derive(Default)]
struct Logins(Mutex<HashMap<String, Variables>>);

impl Fact for Logins {
    fn read(_host: &Host) -> Result<Self> {
        Ok(Self::default())
    }
}

/// What PAM and the user's profile set at login, which is where tools such as rbenv put
/// themselves. Empty where `su` cannot tell.
fn login(host: &Host, user: &User) -> Result<Variables> {
    const MARKER: &[u8] = b"<login-environment>";
    const SCRIPT: &str =
        "printf '<login-environment>'; cat /proc/self/environ; printf '<login-environment>'";

    let logins = host.fact::<Logins>()?;
    if let Some(known) = logins.0.lock().get(&user.name) {
        return Ok(known.clone());
    }
    let Some(su) = host
        .which("su")
        .filter(|_| rustix::process::geteuid().is_root())
    else {
        return Ok(Variables::new());
    };
    let printed = (host.command(su).as_self())
        .args(["-s", &host.default_shell(), "-", &user.name, "-c", SCRIPT])
        .timeout(Some(Duration::from_secs(10)))
        .run_bytes()?
        .stdout;
    let mut marks = (0..printed.len()).filter(|at| printed[*at..].starts_with(MARKER));
    let block = match (marks.next(), marks.next_back()) {
        (Some(start), Some(end)) => &printed[start + MARKER.len()..end],
        _ => &[],
    };
    let variables: Variables = (block.split(|byte| *byte == 0))
        .filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().position(|byte| *byte == b'=')?);
            Some((
                OsStr::from_bytes(name).into(),
                OsStr::from_bytes(&value[1..]).into(),
            ))
        })
        .collect();
    logins.0.lock().insert(user.name.clone(), variables.clone());
    Ok(variables)
}
