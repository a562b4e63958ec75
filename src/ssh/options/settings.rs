//! The options for one destination, checked and typed.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use rsalt_tree::Digest;
use russh::{Limits, MethodKind};

use super::algorithms::Algorithms;
use super::file::Chosen;
use super::tokens::{Local, Tokens};
use super::{ConfigFiles, Directive, RemoteForward, Route, keywords, matches_wildcard};
use crate::config::{parse_duration, scaled};
use crate::model::Host;
use crate::ssh::error::{ConnectError, Result};

const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(60);
const KEEPALIVE_COUNT: u32 = 3;
const SMALLEST_RSA_KEY: u32 = 1024;
const USER_KNOWN_HOSTS: &[&str] = &["~/.ssh/known_hosts", "~/.ssh/known_hosts2"];
const GLOBAL_KNOWN_HOSTS: &[&str] = &["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"];

/// `StrictHostKeyChecking`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    Yes,
    Ask,
    AcceptNew,
    No,
}

#[derive(Clone, Copy)]
pub enum Family {
    V4,
    V6,
}

pub struct Settings {
    pub hostname: String,
    pub port: u16,
    pub user: String,
    pub route: Route,
    pub family: Option<Family>,
    pub bind_address: Option<IpAddr>,
    /// For each step of a login that waits on the network.
    pub timeout: Duration,
    pub keepalive_interval: Option<Duration>,
    pub keepalive_count: u32,
    pub algorithms: Algorithms,
    pub rekey: Limits,
    pub smallest_rsa_key: u32,
    pub may_prompt: bool,

    pub strictness: Strictness,
    pub key_alias: Option<String>,
    /// New keys go into the first.
    pub user_known_hosts: Vec<PathBuf>,
    pub global_known_hosts: Vec<PathBuf>,
    pub hash_known_hosts: bool,
    pub trust_loopback: bool,

    /// The login methods to try, in order.
    pub methods: Vec<MethodKind>,
    pub identity_files: Vec<PathBuf>,
    pub certificate_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent: Option<PathBuf>,

    pub forwarded_agent: Option<PathBuf>,
    pub remote_forwards: Vec<RemoteForward>,
    pub require_forwards: bool,
    pub environment: Vec<(String, String)>,

    /// Of every option that applies, as it was written.
    written: Digest,
}

impl Settings {
    /// `given` options win over those in the files.
    pub async fn resolve(
        alias: &str,
        default_user: &str,
        given: &[Directive],
        files: &ConfigFiles,
        local: &Local,
    ) -> Result<Self> {
        let names = Tokens::new(local, alias, default_user);
        let chosen = files.choose(given, &names).await?;
        keywords::refuse_unsupported(&chosen)?;
        let mut names = names.with(&chosen)?;
        names.user = names.login(&chosen)?;
        Self::from_chosen(&chosen, &names)
    }

    fn from_chosen(chosen: &Chosen, names: &Tokens) -> Result<Self> {
        // Such a name would be a pattern, or a line of its own, in known_hosts.
        let is_special = |c: char| c.is_whitespace() || c.is_control() || ",*?!|#@".contains(c);
        let mut recorded = names.key_alias.iter().chain([&names.hostname]);
        if let Some(name) = recorded.find(|name| name.is_empty() || name.contains(is_special)) {
            return Err(ConnectError::config(format!(
                "{name:?} is not a host name or an address"
            )));
        }
        let time = |keyword| chosen.parsed(keyword, "a time, such as 30 or 2m", parse_duration);
        let number = |keyword| chosen.parsed(keyword, "a number", |word| word.parse::<u32>().ok());
        let agent = agent_socket(chosen.first("identityagent"), names)?;
        let forwarded_agent = match chosen.flag("forwardagent", false) {
            Ok(wanted) => agent.clone().filter(|_| wanted),
            Err(_) => agent_socket(chosen.first("forwardagent"), names)?,
        };
        let forwards = chosen
            .all("remoteforward")
            .map(|forward| RemoteForward::parse(&forward.words()?.join(":")));
        let written = Vec::from_iter(
            chosen
                .0
                .iter()
                .map(|option| (&option.keyword, &option.text)),
        );
        Ok(Self {
            hostname: names.hostname.clone(),
            port: names.port,
            user: names.user.clone(),
            route: Route::choose(chosen, names)?,
            family: chosen
                .parsed("addressfamily", "any, inet or inet6", family)?
                .flatten(),
            bind_address: chosen
                .parsed("bindaddress", "an IP address", |word| word.parse().ok())?,
            timeout: time("connecttimeout")?
                .filter(|time| !time.is_zero())
                .unwrap_or(Host::DEFAULT_TIMEOUT),
            keepalive_interval: Some(time("serveraliveinterval")?.unwrap_or(KEEPALIVE_INTERVAL))
                .filter(|time| !time.is_zero()),
            keepalive_count: number("serveralivecountmax")?.unwrap_or(KEEPALIVE_COUNT),
            algorithms: Algorithms::choose(chosen)?,
            rekey: chosen
                .first("rekeylimit")
                .map(rekey_limits)
                .transpose()?
                .unwrap_or_default(),
            smallest_rsa_key: number("requiredrsasize")?
                .unwrap_or(0)
                .max(SMALLEST_RSA_KEY),
            may_prompt: !chosen.flag("batchmode", false)?,
            strictness: chosen
                .parsed(
                    "stricthostkeychecking",
                    "yes, ask, accept-new or no",
                    strictness,
                )?
                .unwrap_or(Strictness::Ask),
            key_alias: names.key_alias.clone(),
            user_known_hosts: paths(chosen.first("userknownhostsfile"), USER_KNOWN_HOSTS, names)?,
            global_known_hosts: paths(
                chosen.first("globalknownhostsfile"),
                GLOBAL_KNOWN_HOSTS,
                names,
            )?,
            hash_known_hosts: chosen.flag("hashknownhosts", false)?,
            trust_loopback: chosen.flag("nohostauthenticationforlocalhost", false)?,
            methods: methods(chosen)?,
            identity_files: paths(chosen.all("identityfile"), &[], names)?,
            certificate_files: paths(chosen.all("certificatefile"), &[], names)?,
            identities_only: chosen.flag("identitiesonly", false)?,
            agent,
            forwarded_agent,
            remote_forwards: forwards.collect::<Result<_>>()?,
            require_forwards: chosen.flag("exitonforwardfailure", false)?,
            environment: environment(chosen, names)?,
            written: Digest::of(format!("{written:?}").as_bytes()),
        })
    }

    /// It differs whenever the options do, or what they take from the environment.
    pub fn summary(&self) -> String {
        let proxy = match &self.route {
            Route::Command { command, .. } => Some(command),
            _ => None,
        };
        let login = (&self.hostname, self.port, &self.user, &self.agent);
        format!("{:?}", (self.written, login, proxy, &self.environment))
    }

    /// The destination as messages name it.
    pub fn address(&self) -> String {
        format!("{} port {}", self.hostname, self.port)
    }
}

fn family(word: &str) -> Option<Option<Family>> {
    match word {
        "any" => Some(None),
        "inet" => Some(Some(Family::V4)),
        "inet6" => Some(Some(Family::V6)),
        _ => None,
    }
}

fn strictness(word: &str) -> Option<Strictness> {
    match word {
        "yes" | "true" => Some(Strictness::Yes),
        "ask" => Some(Strictness::Ask),
        "accept-new" => Some(Strictness::AcceptNew),
        "no" | "false" | "off" => Some(Strictness::No),
        _ => None,
    }
}

fn rekey_limits(directive: &Directive) -> Result<Limits> {
    let invalid = || directive.error("must be a size and perhaps a time, such as `1G 1h`");
    let words: Vec<_> = directive
        .words()?
        .iter()
        .map(|word| word.to_lowercase())
        .collect();
    let mut limits = Limits::default();
    if !matches!(&*words[0], "default" | "none" | "0") {
        let bytes = scaled(&words[0], &[('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30)])
            .ok_or_else(invalid)?;
        limits.rekey_write_limit = limits.rekey_write_limit.min(bytes as usize);
        limits.rekey_read_limit = limits.rekey_write_limit;
    }
    let time = words
        .get(1)
        .map(|word| parse_duration(word).ok_or_else(invalid))
        .transpose()?;
    limits.rekey_time_limit = time
        .filter(|time| !time.is_zero())
        .unwrap_or(limits.rekey_time_limit);
    Ok(limits)
}

fn paths<'a>(
    directives: impl IntoIterator<Item = &'a Directive>,
    usual: &[&str],
    names: &Tokens,
) -> Result<Vec<PathBuf>> {
    let mut directives = directives.into_iter().peekable();
    if directives.peek().is_none() {
        return Ok(usual
            .iter()
            .map(|path| names.local.expand_home(path))
            .collect());
    }
    let mut paths = Vec::new();
    for directive in directives {
        for word in directive.words()?.iter().filter(|word| *word != "none") {
            paths.push(names.path(directive, word)?);
        }
    }
    Ok(paths)
}

fn agent_socket(directive: Option<&Directive>, names: &Tokens) -> Result<Option<PathBuf>> {
    let variable = |name: &str| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let Some(directive) = directive else {
        return Ok(variable("SSH_AUTH_SOCK"));
    };
    let word = directive.word()?;
    Ok(match (word.as_str(), word.strip_prefix('$')) {
        ("none", _) => None,
        ("SSH_AUTH_SOCK", _) => variable(&word),
        (_, Some(name)) if !name.starts_with('{') => variable(name),
        _ => Some(names.path(directive, &word)?),
    })
}

fn methods(chosen: &Chosen) -> Result<Vec<MethodKind>> {
    let order = chosen.word("preferredauthentications")?;
    let mut methods = Vec::new();
    for name in order
        .as_deref()
        .unwrap_or("publickey,password,keyboard-interactive")
        .split(',')
    {
        let (method, switch) = match name {
            "publickey" => (MethodKind::PublicKey, "pubkeyauthentication"),
            "password" => (MethodKind::Password, "passwordauthentication"),
            "keyboard-interactive" => (
                MethodKind::KeyboardInteractive,
                "kbdinteractiveauthentication",
            ),
            _ => continue,
        };
        let binding = chosen.word(switch)?.unwrap_or_default().to_lowercase();
        if matches!(&*binding, "unbound" | "host-bound") || chosen.flag(switch, true)? {
            methods.push(method);
        }
    }
    Ok(methods)
}

fn environment(chosen: &Chosen, names: &Tokens) -> Result<Vec<(String, String)>> {
    let mut patterns: Vec<String> = Vec::new();
    for directive in chosen.all("sendenv") {
        for word in directive.words()? {
            match word.strip_prefix('-') {
                Some(withdrawn) => patterns.retain(|pattern| !matches_wildcard(withdrawn, pattern)),
                None => patterns.push(word),
            }
        }
    }
    let ours = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let mut variables: Vec<_> = ours
        .filter(|(name, _)| {
            patterns
                .iter()
                .any(|pattern| matches_wildcard(pattern, name))
        })
        .collect();
    if let Some(directive) = chosen.first("setenv") {
        for word in directive.words()? {
            let (name, value) = word
                .split_once('=')
                .ok_or_else(|| directive.error("must be NAME=value"))?;
            variables.push((name.into(), names.text(directive, value)?));
        }
    }
    Ok(variables)
}
