//! What each roster key means.

use rsalt_value::{Dict, Value};

use crate::config::{as_flag, as_names, as_port, as_seconds, as_texts, checked_minion_opts, paths};
use crate::model::read::Expected;
use crate::model::{Escalation, Host, Identity, Secret, Transport};

pub(super) const KEYS: [&str; 35] = [
    "host",
    "user",
    "port",
    "passwd",
    "priv",
    "priv_passwd",
    "identities_only",
    "timeout",
    "keepalive",
    "keepalive_interval",
    "keepalive_count_max",
    "ssh_options",
    "remote_port_forwards",
    "transport",
    "tty",
    "sudo",
    "become",
    "become_flags",
    "sudo_user",
    "sudo_password",
    "thin_dir",
    "state_dir",
    "disable_wipe",
    "set_path",
    "cmd_umask",
    "ssh_pre_hook",
    "ssh_pre_flight",
    "ssh_pre_flight_args",
    "zone",
    "groups",
    "grains",
    "minion_opts",
    "mine_functions",
    "winrm",
    "relenv",
];

/// A host while its keys are applied.
#[derive(Clone)]
pub(super) struct HostBuilder {
    pub host: Host,
    sudo: Option<bool>,
    method: Option<Escalation>,
    /// `ssh_minion_opts`, which a roster's `minion_opts` adds to.
    shared_opts: Dict,
}

impl HostBuilder {
    pub fn new(host: Host, shared_opts: Dict) -> Self {
        Self {
            host,
            sudo: None,
            method: None,
            shared_opts,
        }
    }

    /// Sets one of [`KEYS`]. A null takes back what a default gave.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(), Expected> {
        let host = &mut self.host;
        let secret = || Ok::<_, Expected>(text(value)?.map(Secret::new));
        let seconds = || optional(value, as_seconds, "a number of seconds");
        match key {
            "host" => host.host = address(value)?,
            "user" => host.user = word(value)?,
            "port" => host.port = optional(value, as_port, "a port from 1 to 65535")?,
            "passwd" => host.passwd = secret()?,
            "priv" => host.identity = identity(text(value)?),
            "priv_passwd" => host.priv_passwd = secret()?,
            "identities_only" => host.identities_only = flag(value)?,
            "timeout" => host.timeout = seconds()?.filter(|timeout| !timeout.is_zero()),
            "keepalive" => host.keepalive.enabled = value.is_none() || flag(value)?,
            "keepalive_interval" => host.keepalive.interval = seconds()?,
            "keepalive_count_max" => {
                host.keepalive.count_max =
                    optional(value, |it| it.to_string().parse().ok(), "a count")?;
            }
            "ssh_options" => host.ssh_options = texts(value)?,
            "remote_port_forwards" => host.remote_port_forwards = split(value)?,
            "transport" => host.transport = transport(value)?,
            "tty" => host.tty = flag(value)?,
            "sudo" => self.sudo = Some(flag(value)?),
            "become" => {
                self.method = optional(value, escalation, "sudo, su or doas")?;
                self.sudo = self.sudo.filter(|sudo| *sudo || self.method.is_none());
            }
            "become_flags" => {
                let flags = texts(value)?.join(" ");
                host.become_flags = flags.split_whitespace().map(str::to_owned).collect();
            }
            "sudo_user" => host.sudo_user = word(value)?,
            "sudo_password" => host.sudo_password = secret()?,
            "thin_dir" => host.thin_dir = text(value)?,
            "state_dir" => host.state_dir = text(value)?,
            "disable_wipe" => host.disable_wipe = flag(value)?,
            "set_path" => host.set_path = text(value)?,
            "cmd_umask" => host.cmd_umask = optional(value, umask, "a mask such as 0077")?,
            "ssh_pre_hook" => host.ssh_pre_hook = text(value)?,
            "ssh_pre_flight" => host.ssh_pre_flight = text(value)?.map(paths::absolute),
            "ssh_pre_flight_args" => {
                let words = value
                    .as_str()
                    .map(|line| shlex::split(line).ok_or("text with paired quotes"));
                host.ssh_pre_flight_args = words.unwrap_or_else(|| texts(value))?;
            }
            "zone" => host.zone = zone(value),
            "groups" => host.groups = split(value)?,
            "grains" => host.grains = mapping(value)?,
            "minion_opts" => host.minion_opts = checked_minion_opts(&mapping(value)?)?,
            "mine_functions" => host.mine_functions = mapping(value)?,
            "winrm" if flag(value)? => return Err("False: only SSH is supported"),
            // `relenv` chooses a Python, and the thin needs none.
            _ => {}
        }
        Ok(())
    }

    pub fn finish(self) -> Host {
        let mut host = self.host;
        if self.sudo.unwrap_or(self.method.is_some()) {
            host.escalation = Some(self.method.unwrap_or(Escalation::Sudo));
        }
        // Copies, as a clone of a dict is the same dict.
        let opts = self.shared_opts.deep_copy();
        opts.update(&host.minion_opts.deep_copy());
        let grains = opts
            .get_dict("grains")
            .map(|grains| grains.shallow_copy())
            .unwrap_or_default();
        grains.update(&host.grains.deep_copy());
        (host.minion_opts, host.grains) = (opts, grains);
        host
    }
}

fn optional<T>(
    value: &Value,
    read: fn(&Value) -> Option<T>,
    expected: Expected,
) -> Result<Option<T>, Expected> {
    if value.is_none() {
        Ok(None)
    } else {
        read(value).map(Some).ok_or(expected)
    }
}

fn flag(value: &Value) -> Result<bool, Expected> {
    Ok(optional(value, as_flag, "True or False")?.unwrap_or(false))
}

fn text(value: &Value) -> Result<Option<String>, Expected> {
    match value {
        Value::None => Ok(None),
        Value::List(_) | Value::Dict(_) => Err("text: quote it if it starts with `[` or `{`"),
        _ => Ok(Some(value.to_string()).filter(|text| !text.is_empty())),
    }
}

/// A name that is safe to hand to `ssh` or `sudo` as an argument.
fn word(value: &Value) -> Result<Option<String>, Expected> {
    match text(value)? {
        Some(word) if word.starts_with('-') || word.contains(char::is_control) => {
            Err("a name with no control characters and no leading `-`")
        }
        word => Ok(word),
    }
}

fn address(value: &Value) -> Result<String, Expected> {
    let name = word(value)?.filter(|name| !name.contains(char::is_whitespace));
    let name = name.ok_or("an address or a DNS name")?;
    match name.split_once(':') {
        Some((_, port)) if port.parse::<u16>().is_ok() => {
            Err("an address alone: put the port under `port`")
        }
        _ => Ok(name
            .strip_prefix('[')
            .and_then(|name| name.strip_suffix(']'))
            .unwrap_or(&name)
            .to_owned()),
    }
}

fn zone(value: &Value) -> Option<String> {
    let name = value.to_string().trim().to_ascii_lowercase();
    (!value.is_none() && !name.is_empty()).then_some(name)
}

fn texts(value: &Value) -> Result<Vec<String>, Expected> {
    as_texts(value).ok_or("text or a list of texts")
}

/// A list, or text with commas.
fn split(value: &Value) -> Result<Vec<String>, Expected> {
    as_names(value).ok_or("text or a list of texts")
}

fn mapping(value: &Value) -> Result<Dict, Expected> {
    Ok(optional(value, |value| value.as_dict().cloned(), "a mapping")?.unwrap_or_default())
}

pub fn identity(path: Option<String>) -> Identity {
    match path.as_deref() {
        None => Identity::Default,
        Some("agent-forwarding") => Identity::AgentForwarding,
        Some(path) => Identity::File(paths::absolute(path)),
    }
}

fn transport(value: &Value) -> Result<Transport, Expected> {
    match text(value)?
        .map(|name| name.to_ascii_lowercase())
        .as_deref()
    {
        None | Some("embedded") => Ok(Transport::Embedded),
        Some("openssh") => Ok(Transport::OpenSsh),
        Some(_) => Err("embedded or openssh"),
    }
}

fn escalation(value: &Value) -> Option<Escalation> {
    match value.to_string().to_ascii_lowercase().as_str() {
        "sudo" | "true" => Some(Escalation::Sudo),
        "su" => Some(Escalation::Su),
        "doas" => Some(Escalation::Doas),
        _ => None,
    }
}

/// Octal with a leading zero, and otherwise decimal, as Salt documents it: `0077` or `63`.
fn umask(value: &Value) -> Option<u32> {
    let text = value.to_string().replacen("0o", "0", 1);
    u32::from_str_radix(&text, if text.starts_with('0') { 8 } else { 10 })
        .ok()
        .filter(|mask| *mask <= 0o777)
}
