//! Reboots and shuts down the host.

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new("system", &[HALT, POWEROFF, REBOOT, SHUTDOWN]);

/// Lets the reply out before the host goes down.
const SOON: &str = r#"sleep 2; exec "$@""#;

/// Reboots, now or in `at_time` minutes. From rsalt-ssh, `wait=True` returns when the host is
/// back, which may take `wait_timeout` seconds (600).
#[function(changing)]
pub fn reboot(host: &Changer, at_time: Option<String>) -> Result<String> {
    go_down(host, "-r", "reboot", at_time)
}

/// Shuts the host down, now or in `at_time` minutes.
#[function(changing)]
pub fn shutdown(host: &Changer, at_time: Option<String>) -> Result<String> {
    go_down(host, "-h", "poweroff", at_time)
}

/// Powers the host off.
#[function(changing)]
pub fn poweroff(host: &Changer) -> Result<String> {
    go_down(host, "-P", "poweroff", None)
}

/// Halts the host.
#[function(changing)]
pub fn halt(host: &Changer) -> Result<String> {
    go_down(host, "-H", "halt", None)
}

/// BusyBox has no `shutdown`, only a program for each action.
fn go_down(host: &Changer, flag: &str, program: &str, at_time: Option<String>) -> Result<String> {
    if !rustix::process::geteuid().is_root() {
        bail!("only root may {program}; set sudo: True in the roster");
    }
    let has = |name| host.which(name).is_some();
    let now = match at_time
        .as_deref()
        .filter(|time| !["0", "now"].contains(time))
    {
        Some(time) => {
            return host
                .command("shutdown")
                .args([flag, time])
                .merge_stderr(true)
                .read();
        }
        None if has("shutdown") => vec!["shutdown", flag, "now"],
        None if has(program) => vec![program],
        None => bail!("the host has neither shutdown nor {program}"),
    };
    host.command("/bin/sh")
        .args(["-c", SOON, "sh"])
        .args(now)
        .spawn()?;
    Ok(String::new())
}
