//! Talks to another repository. A login travels in the environment, and is not stored.

use indexmap::IndexMap;
use rsalt_tree::Address;
use tempfile::NamedTempFile;

use super::{Git, finish, operand};
use crate::host::process::Command;
use crate::host::{edit_lock, fs, http};
use crate::modules::file::args::expand_home;
use crate::modules::file::source::Origin;
use crate::prelude::*;

const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$RSALT_GIT_USER" "$RSALT_GIT_PASSWORD"; }; f"#;

/// For a dry run. ssh adds a new key to the first of its files, and still checks the others.
const FORGETFUL: &str = r#"-oUpdateHostKeys=no -oUserKnownHostsFile="/dev/null ${known#none}""#;
const KNOWN_HOSTS: &str = r#"known=$(ssh -TG "$@" | sed -n 's/^userknownhostsfile //p')"#;

#[derive(Arguments)]
pub struct Access {
    /// Private SSH keys, as paths or `salt://` addresses.
    pub identity: Vec<String>,
    https_user: Option<String>,
    https_pass: Option<String>,
}

pub struct Remote {
    /// Holds no login: a token may stand in the place of the user's name.
    pub url: String,
    login: Option<(String, String)>,
    /// The password for a bare name, from the credential store of the user who runs git.
    remembered: Option<String>,
    ssh: Option<String>,
    _keys: Vec<NamedTempFile>,
}

/// A web address without its `user:password@`, and those two.
pub(super) fn split_login(url: &str) -> (String, Option<(String, String)>) {
    let (bare, Some(login)) = http::split_login(url) else {
        return (url.to_owned(), None);
    };
    if !url.starts_with("http") {
        return (url.to_owned(), None);
    }
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decoded = |text| String::from_utf8_lossy(&http::percent_decode(text)).into_owned();
    (bare, Some((decoded(user), decoded(password))))
}

pub fn without_login(url: &str) -> String {
    split_login(url).0
}

fn remembered(git: &Git, url: &str, user: &str) -> Result<Option<String>> {
    if [url, user].iter().any(|text| text.contains(['\n', '\r'])) {
        bail!("The address of a repository cannot hold a line break");
    }
    let question = format!("url={url}\nusername={user}\n\n");
    let command = git.command().args(["credential", "fill"]);
    let answer = command.stdin(question).run()?.stdout;
    let password = answer.lines().find_map(|it| it.strip_prefix("password="));
    Ok(password.map(str::to_owned))
}

/// An address up to its path.
pub(super) fn server_of(url: &str) -> String {
    url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/")
}

/// `key=value` as an item of `GIT_CONFIG_PARAMETERS`, which is `-c` without a command line.
pub(super) fn setting(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Access {
    pub fn to(&self, git: &Git, address: &str) -> Result<Remote> {
        let (url, mut login) = split_login(address);
        let named_in_url = login
            .clone()
            .map(|(user, _)| user)
            .filter(|_| self.https_pass.is_some());
        if let Some(user) = self.https_user.as_ref().or(named_in_url.as_ref()) {
            if !url.starts_with("https://") {
                bail!("Basic Auth only supported for HTTPS");
            }
            login = Some((user.clone(), self.https_pass.clone().unwrap_or_default()));
        } else if self.https_pass.is_some() {
            bail!("https_pass needs https_user");
        }
        let remembered = match &login {
            Some((user, password)) if password.is_empty() => remembered(git, &url, user)?,
            _ => None,
        };
        // Like Salt, trust a server that has not been seen. Unlike it, refuse a changed key.
        let mut ssh = "ssh -oBatchMode=yes -oStrictHostKeyChecking=accept-new".to_owned();
        if !edit_lock::may_change() {
            ssh = format!("{KNOWN_HOSTS}; {ssh} {FORGETFUL}");
        }
        let mut keys = Vec::new();
        for identity in &self.identity {
            let path = if Address::parse(identity).is_some() {
                let key = fs::read(&*Origin::new(&git.host, identity)?.fetch(&git.host)?)?;
                let file = git.host.private_file(&key, git.user.as_deref())?;
                let path = file.path().display().to_string();
                keys.push(file);
                path
            } else {
                expand_home(identity)
            };
            if !path.starts_with('/') {
                bail!("identity '{identity}' is not an absolute path");
            }
            ssh += &format!(" -i '{}'", path.replace('\'', r"'\''"));
        }
        if !edit_lock::may_change() {
            ssh = format!(r#"f() {{ {ssh} "$@"; }}; f"#);
        }
        Ok(Remote {
            url,
            login,
            remembered,
            ssh: (!self.identity.is_empty()).then_some(ssh),
            _keys: keys,
        })
    }
}

impl Remote {
    fn command(&self, git: &Git) -> Command {
        let mut command = git.command();
        if let Some(ssh) = &self.ssh {
            command = (command.env("GIT_SSH_COMMAND", ssh)).env("GIT_SSH_VARIANT", "ssh");
        }
        let Some((user, password)) = &self.login else {
            return command;
        };
        if let Some(rewrites) = self.rewrites(git) {
            command = command.env("GIT_CONFIG_PARAMETERS", rewrites);
        }
        // Only this server gets the password, wherever a submodule or a redirect leads.
        let server = server_of(&self.url);
        command
            .args([
                "-c",
                "credential.helper=",
                "-c",
                &format!("credential.{server}.helper={CREDENTIAL_HELPER}"),
            ])
            .env("RSALT_GIT_USER", user)
            .env(
                "RSALT_GIT_PASSWORD",
                self.remembered.as_ref().unwrap_or(password),
            )
    }

    /// Settings that take the login out of an address that a clone has stored, as Salt's do. git
    /// would put it on the command line of its helper for HTTP.
    fn rewrites(&self, git: &Git) -> Option<String> {
        git.folder.as_ref()?;
        let stored = git.ask(&["config", "--get-regexp", r"^remote\..*\.url$"]);
        let stored = stored.ok()??;
        let addresses = stored.lines().filter_map(|line| line.split_once(' '));
        let mut settings = Vec::from_iter(git.host.env_var("GIT_CONFIG_PARAMETERS"));
        for (_, address) in addresses.filter(|(_, it)| *it != self.url && self.is_at(it)) {
            let (bare, whole) = (server_of(&self.url), server_of(address));
            settings.push(setting(&format!("url.{bare}/.insteadOf={whole}/")));
        }
        (!settings.is_empty()).then(|| settings.join(" "))
    }

    pub fn run(&self, git: &Changing<Git>, args: &[&str]) -> Result<String> {
        finish(self.command(git).changing(git.changer).args(args))
    }

    /// Whether a stored address leads here. One that Salt stored holds the login.
    pub fn is_at(&self, stored: &str) -> bool {
        stored == self.url || split_login(stored) == (self.url.clone(), self.login.clone())
    }

    /// Object names, by the full name of each ref.
    pub fn refs(
        &self,
        git: &Git,
        options: &[&str],
        pattern: Option<&str>,
    ) -> Result<IndexMap<String, String>> {
        let listed = finish(
            self.command(git)
                .arg("ls-remote")
                .args(options)
                .arg(operand(&self.url)?)
                .args(pattern),
        )?;
        let entries = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(entries
            .map(|(object, name)| (name.to_owned(), object.to_owned()))
            .collect())
    }

    pub fn clone_to(&self, git: &Changing<Git>, target: &str, options: &[&str]) -> Result<()> {
        let args = [&["clone"], options, &["--", &self.url, target]].concat();
        self.run(git, &args).map(drop)
    }

    /// Gives git's line for each ref that was updated.
    pub fn fetch(&self, git: &Changing<Git>, args: &[&str]) -> Result<Vec<String>> {
        let command = self.command(git).changing(git.changer);
        let said = finish(command.arg("fetch").args(args).merge_stderr(true))?;
        let updates = said
            .lines()
            .filter(|line| line.contains(" -> ") && !line.ends_with("FETCH_HEAD"));
        Ok(updates.map(str::to_owned).collect())
    }

    /// Makes this the address of the remote `name`.
    pub fn store(&self, git: &Changing<Git>, name: &str) -> Result<()> {
        let verb = if git.url(name)?.is_some() {
            "set-url"
        } else {
            "add"
        };
        git.run(&["remote", verb, operand(name)?, operand(&self.url)?])
            .map(drop)
    }

    pub fn update_submodules(&self, git: &Changing<Git>) -> Result<()> {
        self.run(git, &["submodule", "update", "--init", "--recursive"])
            .map(drop)
            .explain(|| "Failed to update submodules")
    }
}
