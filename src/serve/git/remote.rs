//! An item of `gitfs_remotes` or of the `git` pillar, with its options.

use percent_encoding::percent_decode_str;
use rsalt_diagnostic::closest;
use rsalt_tree::Digest;
use rsalt_value::{Dict, Value};

use crate::config::{as_flag, as_texts};
use crate::model::Config;
use crate::serve::ServeError;

/// What both kinds of remote take. `depth`, `name`, `pubkey` and `update_interval` tune Salt's
/// own cache and libraries, and have no bearing on what is served.
const COMMON_OPTIONS: [&str; 19] = [
    "all_saltenvs",
    "base",
    "depth",
    "disable_saltenv_mapping",
    "fallback",
    "insecure_auth",
    "mountpoint",
    "name",
    "passphrase",
    "password",
    "privkey",
    "proxy",
    "pubkey",
    "ref_types",
    "refspecs",
    "root",
    "ssl_verify",
    "update_interval",
    "user",
];
const REFSPECS: [&str; 2] = [
    "+refs/heads/*:refs/remotes/origin/*",
    "+refs/tags/*:refs/tags/*",
];
const REF_TYPES: [&str; 3] = ["branch", "tag", "sha"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Files,
    Pillar,
}

impl Role {
    /// How the names of its settings start.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Files => "gitfs",
            Self::Pillar => "git_pillar",
        }
    }

    fn options(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::Files => &["saltenv", "saltenv_blacklist", "saltenv_whitelist"],
            Self::Pillar => &["env"],
        };
        [&COMMON_OPTIONS, own].concat()
    }
}

pub struct Remote {
    pub role: Role,
    /// It holds no password, so it may be shown.
    pub url: String,
    /// The word before a pillar's URL.
    pub branch: Option<String>,
    /// Its own options, laid over the settings for all remotes.
    options: Dict,
}

impl Remote {
    pub fn parse(config: &Config, role: Role, item: &Value) -> Result<Self, ServeError> {
        let malformed = || {
            ServeError::Config(format!(
                "each {} remote must be a URL, or a URL with a list of options such as `- root: salt`",
                role.prefix()
            ))
        };
        let (name, own) = match item.as_dict().map(Dict::entries).as_deref() {
            None => (item.clone(), Dict::new()),
            Some([(name, options)]) => (name.clone(), flatten(options).ok_or_else(malformed)?),
            Some(_) => return Err(malformed()),
        };
        let name = name.as_str().ok_or_else(malformed)?.trim();
        let (branch, url) = match name.split_once(char::is_whitespace) {
            Some((branch, url)) if role == Role::Pillar => (Some(branch.into()), url.trim_start()),
            _ => (None, name),
        };
        let (url, login) = without_login(url);
        let global = match role {
            Role::Files => &config.settings.gitfs,
            Role::Pillar => &config.settings.git_pillar,
        };
        let options = Dict::new();
        for name in role.options().into_iter().filter(|name| *name != "saltenv") {
            options.extend(global.get(name).map(|value| (name, value)));
        }
        options.update(&own);
        options.update(&login);
        let remote = Self {
            role,
            url,
            branch,
            options,
        };
        remote.check(&own).map(|()| remote)
    }

    fn check(&self, own: &Dict) -> Result<(), ServeError> {
        let known = self.role.options();
        let mut names = own.keys().into_iter().map(|name| name.to_string());
        if let Some(stray) = names.find(|name| !known.contains(&name.as_str())) {
            let hint = closest(&stray, &known).map(|name| format!("; did you mean `{name}`?"));
            let hint = hint.unwrap_or_default();
            return Err(self.fault(&format!("there is no option `{stray}`{hint}")));
        }
        if (self.ref_types().iter()).any(|kind| !REF_TYPES.contains(&kind.as_str())) {
            return Err(self.fault("`ref_types` may hold branch, tag and sha"));
        }
        // YAML reads 1.10 as 1.1, so what was written is no longer known.
        for name in ["base", "fallback", "all_saltenvs"] {
            if let Some(Value::Float(_)) = self.options.get(name) {
                return Err(self.fault(&format!("put the value of `{name}` in quotes")));
            }
        }
        if self.url.starts_with("http://")
            && self.text("password").is_some()
            && !self.flag("insecure_auth", false)
        {
            return Err(self.fault(
                "the password would be sent in the clear; use https, or set `insecure_auth`",
            ));
        }
        Ok(())
    }

    pub fn fault(&self, cause: &str) -> ServeError {
        ServeError::Config(format!("{self}: {cause}"))
    }

    /// The same for all remotes that can share a copy of the repository.
    pub fn key(&self) -> String {
        let identity = format!("{:?} {:?}", self.absolute_url(), self.refspecs());
        Digest::of(identity.as_bytes()).to_string()
    }

    fn absolute_url(&self) -> String {
        match std::fs::canonicalize(&self.url) {
            Ok(path) => path.display().to_string(),
            Err(_) => self.url.clone(),
        }
    }

    pub fn get(&self, option: &str) -> Option<Value> {
        self.options.get(option).filter(|value| !value.is_none())
    }

    /// An option, unless it is missing or empty.
    pub fn text(&self, option: &str) -> Option<String> {
        let text = self.get(option)?.to_string();
        (!text.is_empty()).then_some(text)
    }

    pub fn flag(&self, option: &str, default: bool) -> bool {
        (self.get(option).as_ref().and_then(as_flag)).unwrap_or(default)
    }

    pub fn list(&self, option: &str) -> Option<Vec<String>> {
        as_texts(&self.get(option)?)
    }

    /// The branch that stands for the environment `base`.
    pub fn base(&self) -> String {
        self.text("base").unwrap_or_else(|| "master".to_owned())
    }

    pub fn refspecs(&self) -> Vec<String> {
        (self.list("refspecs")).unwrap_or_else(|| REFSPECS.map(str::to_owned).into())
    }

    pub fn ref_types(&self) -> Vec<String> {
        match self.list("ref_types") {
            Some(kinds) => kinds.iter().map(|kind| kind.to_lowercase()).collect(),
            None => REF_TYPES.map(str::to_owned).into(),
        }
    }
}

impl std::fmt::Display for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} remote {}", self.role.prefix(), self.url)
    }
}

/// Salt writes options as a list of mappings with one key each.
pub fn flatten(options: &Value) -> Option<Dict> {
    let flat = Dict::new();
    for part in options.to_vec().unwrap_or_else(|| vec![options.clone()]) {
        for (key, value) in part.as_dict()? {
            flat.insert(key.to_string(), value);
        }
    }
    Some(flat)
}

/// Turns the login in a web address into options, to keep it from command lines and messages.
fn without_login(url: &str) -> (String, Dict) {
    let options = Dict::new();
    let parts = url.split_once("://").and_then(|(scheme, rest)| {
        let at = rest.split('/').next()?.rfind('@')?;
        Some((scheme, &rest[..at], &rest[at + 1..]))
    });
    let Some((scheme @ ("http" | "https"), login, rest)) = parts else {
        return (url.to_owned(), options);
    };
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (user, password) = login.split_once(':').unzip();
    options.insert("user", decoded(user.unwrap_or(login)));
    options.extend(password.map(|password| ("password", decoded(password))));
    options.insert("insecure_auth", true);
    (format!("{scheme}://{rest}"), options)
}
