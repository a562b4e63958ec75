//! The options of `pip install`.

use rsalt_tree::Address;
use tempfile::NamedTempFile;

use super::Pip;
use super::requirement::{Requirement, public_version};
use crate::host::process::{Command, Output};
use crate::host::{fs, http};
use crate::modules::file::source::Origin;
use crate::modules::git::Logins;
use crate::prelude::*;

/// How deep requirements files may include each other.
const MAX_NESTING: usize = 10;

#[derive(Arguments)]
#[args(
    ignores(disable_version_check),
    unsupported(
        use_wheel,
        no_use_wheel,
        repo,
        mirrors,
        build,
        download,
        download_cache,
        no_install,
        no_download,
        install_options,
        global_options,
        allow_all_external,
        allow_external,
        allow_unverified,
        process_dependency_links
    )
)]
pub struct Install {
    /// Requirements files, as paths or `salt://` addresses.
    pub requirements: Words,
    pub editable: Words,
    pub upgrade: bool,
    pub force_reinstall: bool,
    pub ignore_installed: bool,
    no_deps: bool,
    pre_releases: bool,
    no_index: bool,
    no_cache_dir: bool,
    find_links: Words,
    index_url: Option<String>,
    extra_index_url: Words,
    trusted_host: Words,
    proxy: Option<Value>,
    cert: Option<String>,
    timeout: Option<u32>,
    no_binary: Words,
    /// Install into this folder.
    pub target: Option<String>,
    source: Option<String>,
    cache_dir: Option<String>,
    exists_action: Option<String>,
    log: Option<String>,
    /// More arguments for pip, each a text or `{option: value}`.
    extra_args: Vec<Value>,
}

/// The options in `extra_args` whose address may hold a login, and the variable for each.
const ADDRESS_OPTIONS: [(&str, &str); 6] = [
    ("--index-url", "PIP_INDEX_URL"),
    ("-i", "PIP_INDEX_URL"),
    ("--extra-index-url", "PIP_EXTRA_INDEX_URL"),
    ("--find-links", "PIP_FIND_LINKS"),
    ("-f", "PIP_FIND_LINKS"),
    ("--proxy", "PIP_PROXY"),
];

impl Install {
    /// The words of `extra_args` that may be seen, and the addresses with a login, by variable.
    fn extras(&self) -> (Vec<String>, Vec<(&'static str, String)>) {
        let words = self
            .extra_args
            .iter()
            .flat_map(|extra| match extra.as_dict() {
                Some(pairs) => Vec::from_iter(pairs.iter().flat_map(|(key, value)| [key, value])),
                None => vec![extra.clone()],
            });
        let variable_of = |option: &str| {
            let known = ADDRESS_OPTIONS.iter().find(|(name, _)| *name == option);
            known.map(|(_, variable)| *variable)
        };
        let (mut open, mut private) = (Vec::<String>::new(), Vec::new());
        for word in words.map(|word| word.to_string()) {
            let joined = word.split_once('=');
            let joined = joined.and_then(|(option, address)| Some((variable_of(option)?, address)));
            match (joined, open.last().and_then(|option| variable_of(option))) {
                (Some((variable, address)), _) if has_login(address) => {
                    private.push((variable, address.to_owned()));
                }
                (_, Some(variable)) if has_login(&word) => {
                    open.pop();
                    private.push((variable, word));
                }
                _ => open.push(word),
            }
        }
        (open, private)
    }

    /// Says where packages come from. Addresses may hold passwords, so they go in the environment.
    fn with_index(&self, mut command: Command) -> Command {
        let list = |words: &Words| Some(words.join(" ")).filter(|text| !text.is_empty());
        let (private_links, links): (Vec<_>, Vec<_>) =
            (self.find_links.iter().cloned()).partition(|place| has_login(place));
        let (_, extras) = self.extras();
        for (name, value) in [
            ("PIP_FIND_LINKS", list(&Words(private_links))),
            ("PIP_INDEX_URL", self.index_url.clone()),
            ("PIP_EXTRA_INDEX_URL", list(&self.extra_index_url)),
            (
                "PIP_PROXY",
                self.proxy
                    .as_ref()
                    .filter(|proxy| proxy.is_truthy())
                    .map(Value::to_string),
            ),
            ("PIP_CERT", self.cert.clone()),
            (
                "PIP_TIMEOUT",
                self.timeout.map(|seconds| seconds.to_string()),
            ),
        ] {
            let extras = extras.iter().filter(|(variable, _)| *variable == name);
            let values = Vec::from_iter(value.into_iter().chain(extras.map(|(_, it)| it.clone())));
            match values.last() {
                Some(last) if ["PIP_INDEX_URL", "PIP_PROXY"].contains(&name) => {
                    command = command.env(name, last)
                }
                Some(_) => command = command.env(name, values.join(" ")),
                None => {}
            }
        }
        command
            .args(links.iter().map(|place| format!("--find-links={place}")))
            .args(
                self.trusted_host
                    .iter()
                    .map(|host| format!("--trusted-host={host}")),
            )
            .args(
                self.no_binary
                    .iter()
                    .map(|name| format!("--no-binary={name}")),
            )
            .args(self.no_index.then_some("--no-index"))
            .args(self.pre_releases.then_some("--pre"))
    }

    /// The best version on offer. `None` if pip cannot tell, as before its version 21.2.
    pub fn newest(
        &self,
        pip: &Pip,
        project: &str,
        requirement: &Requirement,
    ) -> Result<Option<pep440_rs::Version>> {
        let said = self
            .with_index(pip.command(&["index", "versions", "--no-cache-dir", project]))
            .run()?
            .stdout;
        let versions = said
            .lines()
            .filter_map(|line| line.strip_prefix("Available versions: "))
            .flat_map(|list| list.split(", "));
        Ok(versions
            .filter(|version| requirement.allows(version))
            .filter_map(public_version)
            .max())
    }

    pub fn run(&self, host: &Changer, pip: &Pip, packages: &[&str]) -> Result<Output> {
        let switches = [
            ("--upgrade", self.upgrade),
            ("--force-reinstall", self.force_reinstall),
            ("--ignore-installed", self.ignore_installed),
            ("--no-deps", self.no_deps),
            ("--no-cache-dir", self.no_cache_dir),
        ];
        let options = [
            ("target", &self.target),
            ("src", &self.source),
            ("cache-dir", &self.cache_dir),
            ("exists-action", &self.exists_action),
            ("log", &self.log),
        ];
        let mut command = (self.with_index(pip.command(&["install"])))
            .args(
                switches
                    .iter()
                    .filter(|(_, on)| *on)
                    .map(|(switch, _)| switch),
            )
            .args(
                options
                    .iter()
                    .filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?))),
            );
        let mut copies = Vec::new();
        let editable = self.editable.iter().map(|it| format!("--editable={it}"));
        let (mut private, editable): (Vec<_>, Vec<_>) = editable.partition(|it| has_login(it));
        let mut logins = Logins::default();
        let packages = packages.iter().map(|text| match text.find("git+http") {
            Some(at) => {
                let (head, address) = text.split_at(at + "git+".len());
                head.to_owned() + &logins.take_from(address)
            }
            None => text.to_string(),
        });
        let (private_packages, packages): (Vec<_>, Vec<_>) = packages.partition(|it| has_login(it));
        private.extend(private_packages);
        command = logins.give_to(command, &pip.host).args(editable);
        if !private.is_empty() {
            command = command.args(["--requirement", &private_list(pip, &private, &mut copies)?]);
        }
        for file in self.requirements.iter() {
            command = command.args(["--requirement", &readable(pip, file, &mut copies, 0)?]);
        }
        let command = command.args(self.extras().0);
        let install = || command.arg("--").args(packages).changing(host).run();
        // These may put the packages where `pip list` does not look.
        match self.target.is_none() && self.extra_args.is_empty() {
            true => host.tracked(&super::undo::PythonPackages::of(pip), install),
            false => install(),
        }
    }
}

fn has_login(text: &str) -> bool {
    http::split_login(text).1.is_some() && text.contains("http")
}

/// A requirements file with these lines, which keeps their logins off the command line.
fn private_list(pip: &Pip, lines: &[String], copies: &mut Vec<NamedTempFile>) -> Result<String> {
    if lines.iter().any(|line| line.contains(['\n', '\r'])) {
        bail!("The address of a package cannot hold a line break");
    }
    private_copy(pip, &(lines.join("\n") + "\n"), copies)
}

fn private_copy(pip: &Pip, text: &str, copies: &mut Vec<NamedTempFile>) -> Result<String> {
    let copy = pip
        .host
        .private_file(text.as_bytes(), pip.user.as_deref())?;
    let path = copy.path().display().to_string();
    copies.push(copy);
    Ok(path)
}

/// A path by which pip's user can read a requirements file, and the files that it includes.
pub fn readable(
    pip: &Pip,
    address: &str,
    copies: &mut Vec<NamedTempFile>,
    depth: usize,
) -> Result<String> {
    if has_login(address) {
        return private_list(pip, &[format!("--requirement {address}")], copies);
    }
    let Some(Address { path, env }) = Address::parse(address) else {
        return Ok(address.to_owned());
    };
    if depth > MAX_NESTING {
        bail!("{address}: requirements files include each other more than {MAX_NESTING} deep");
    }
    let content =
        fs::text::Text::read(&*Origin::new(&pip.host, address)?.fetch(&pip.host)?, None)?.text;
    let mut text = String::new();
    for line in content.lines() {
        text += &match line.split_whitespace().collect::<Vec<_>>()[..] {
            [
                option @ ("-r" | "--requirement" | "-c" | "--constraint"),
                other,
                ..,
            ] if !other.starts_with('/') && !other.contains("://") => {
                let path = fs::path::join(fs::path::dirname(&path), other);
                let other = Address { path, env }.to_string();
                format!("{option} {}\n", readable(pip, &other, copies, depth + 1)?)
            }
            _ => format!("{line}\n"),
        };
    }
    private_copy(pip, &text, copies)
}
