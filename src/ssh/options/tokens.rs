//! `%h`, `~` and `${NAME}` in the values of options.

use std::path::PathBuf;
use std::sync::OnceLock;

use sha1::{Digest, Sha1};

use super::Directive;
use super::file::Chosen;
use crate::config::ssh_include;
use crate::model::Host;
use crate::ssh::error::Result;

/// The tokens whose values a roster or a request gives.
const HOST_TOKENS: &str = "hknr";

/// The account that runs the controller.
pub struct Local {
    pub home: PathBuf,
    pub uid: u32,
    user: OnceLock<String>,
}

impl Local {
    pub fn current() -> Self {
        let home = std::env::home_dir().unwrap_or_else(|| "/".into());
        Self {
            home,
            uid: rustix::process::geteuid().as_raw(),
            user: OnceLock::new(),
        }
    }

    pub fn user(&self) -> &str {
        self.user.get_or_init(|| {
            let output = std::process::Command::new("id").arg("-un").output().ok();
            let name = output
                .filter(|output| output.status.success())
                .map(|output| output.stdout);
            name.map_or_else(
                || self.uid.to_string(),
                |name| String::from_utf8_lossy(&name).trim().into(),
            )
        })
    }

    pub fn hostname(&self) -> String {
        rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned()
    }

    pub fn expand_home(&self, path: &str) -> PathBuf {
        ssh_include::expand_home(path, &self.home)
    }
}

/// The names of one destination.
#[derive(Clone)]
pub struct Tokens<'a> {
    pub local: &'a Local,
    /// The host as the roster names it.
    pub alias: String,
    pub hostname: String,
    pub key_alias: Option<String>,
    pub user: String,
    pub port: u16,
}

impl<'a> Tokens<'a> {
    pub fn new(local: &'a Local, alias: &str, default_user: &str) -> Self {
        let alias = unbracketed(alias).to_owned();
        let hostname = alias.to_lowercase();
        Self {
            local,
            alias,
            hostname,
            key_alias: None,
            user: default_user.into(),
            port: Host::DEFAULT_PORT,
        }
    }

    /// The names once the options chosen so far apply.
    pub fn with(&self, chosen: &Chosen) -> Result<Self> {
        let mut names = self.clone();
        names.hostname = self.hostname_as_written(chosen)?.to_lowercase();
        let port = chosen.parsed("port", "a port number", |word| {
            word.parse().ok().filter(|&port| port != 0)
        })?;
        names.port = port.unwrap_or(self.port);
        names.user = chosen.word("user")?.unwrap_or(names.user);
        names.key_alias = chosen
            .word("hostkeyalias")?
            .map(|alias| alias.to_lowercase());
        Ok(names)
    }

    fn hostname_as_written(&self, chosen: &Chosen) -> Result<String> {
        let Some(directive) = chosen.first("hostname") else {
            return Ok(self.alias.clone());
        };
        let word = directive.word()?;
        let parts = unbracketed(&word).split("%%");
        let parts = Vec::from_iter(parts.map(|part| part.replace("%h", &self.alias)));
        Ok(parts.join("%"))
    }

    /// The user to log in as. One from the roster is never expanded.
    pub fn login(&self, chosen: &Chosen) -> Result<String> {
        match chosen.first("user") {
            Some(directive) if !directive.is_literal => self.text(directive, &self.user),
            _ => Ok(self.user.clone()),
        }
    }

    /// A word of an `Include`, by the options chosen above it.
    pub fn included(&self, chosen: &Chosen, directive: &Directive, word: &str) -> Result<String> {
        let names = Self {
            hostname: self.hostname_as_written(chosen)?,
            ..self.with(chosen)?
        };
        for token in HOST_TOKENS
            .chars()
            .filter(|it| word.contains(&format!("%{it}")))
        {
            if let Some(name) = names.value(token).filter(|name| name.contains('/')) {
                return Err(directive.error(format!("cannot put {name:?} into a path as %{token}")));
            }
        }
        names.text(directive, word)
    }

    pub fn text(&self, directive: &Directive, word: &str) -> Result<String> {
        ssh_include::expand_variables(
            word,
            |text| self.expand(directive, text, false),
            |complaint| directive.error(complaint),
        )
    }

    pub fn path(&self, directive: &Directive, word: &str) -> Result<PathBuf> {
        Ok(self.local.expand_home(&self.text(directive, word)?))
    }

    /// A shell command. We cannot know how it quotes a token, so a name from the roster that a
    /// shell could read as more than text is refused.
    pub fn command(&self, directive: &Directive, text: &str) -> Result<String> {
        self.expand(directive, text, true)
    }

    fn expand(&self, directive: &Directive, text: &str, for_shell: bool) -> Result<String> {
        let mut expanded = String::new();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            if c != '%' {
                expanded.push(c);
                continue;
            }
            let token = chars.next().unwrap_or(' ');
            let value = self
                .value(token)
                .ok_or_else(|| directive.error(format!("has an unknown token `%{token}`")))?;
            if for_shell && HOST_TOKENS.contains(token) && !is_plain(&value) {
                return Err(directive
                    .error(format!(
                        "cannot put {value:?} into a shell command as %{token}"
                    ))
                    .hint("such a name may hold only letters, digits and . _ - : @ % + /"));
            }
            expanded += &value;
        }
        Ok(expanded)
    }

    fn value(&self, token: char) -> Option<String> {
        let Self {
            local,
            hostname,
            port,
            user,
            ..
        } = self;
        Some(match token {
            '%' => "%".into(),
            'C' => hex::encode(Sha1::digest(format!(
                "{}{hostname}{port}{user}",
                local.hostname()
            ))),
            'd' => local.home.to_string_lossy().into_owned(),
            'h' => hostname.clone(),
            'i' => local.uid.to_string(),
            'k' => self.key_alias.as_ref().unwrap_or(&self.alias).clone(),
            'L' => local.hostname().split('.').next()?.into(),
            'l' => local.hostname(),
            'n' => self.alias.clone(),
            'p' => port.to_string(),
            'r' => user.clone(),
            'u' => local.user().into(),
            _ => return None,
        })
    }
}

fn is_plain(name: &str) -> bool {
    !name.starts_with('-')
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "._-:@%+/".contains(c))
}

pub fn unbracketed(address: &str) -> &str {
    address
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
        .unwrap_or(address)
}
