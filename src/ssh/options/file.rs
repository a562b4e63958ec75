//! ssh_config: read once per job, then matched against each host.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::tokens::{Local, Tokens};
use super::{Directive, matches_list, matches_wildcard, read_text};
use crate::ssh::error::{ConnectError, Result};

const DEEPEST_INCLUDE: usize = 16;
const MOST_FILES: usize = 20_000;

/// Thousands of hosts may be matched at once, and each `Match exec` is a process.
static MATCH_COMMANDS: Semaphore = Semaphore::const_new(16);

enum Line {
    Host(Vec<String>),
    Match(Directive),
    Option(Directive),
    EnterFile,
    LeaveFile,
}

/// The user's and the system's files, with each `Include` laid out in place.
#[derive(Default)]
pub struct ConfigFiles {
    lines: Vec<Line>,
    files_read: usize,
    /// `Match final` asks for a second pass, in which `Host` sees the real host name.
    has_final_pass: bool,
}

/// The options that apply to a host, strongest first.
pub struct Chosen<'a>(pub Vec<&'a Directive>);

impl ConfigFiles {
    /// A named file replaces both usual ones, as with `ssh -F`.
    pub fn load(named: Option<&Path>, local: &Local) -> Result<Self> {
        let mut files = Self::default();
        let user_folder = local.home.join(".ssh");
        files.read(
            named.unwrap_or(&user_folder.join("config")),
            &user_folder,
            local,
            0,
        )?;
        if named.is_none() {
            files.read(
                Path::new("/etc/ssh/ssh_config"),
                Path::new("/etc/ssh"),
                local,
                0,
            )?;
        }
        Ok(files)
    }

    fn read(&mut self, path: &Path, base: &Path, local: &Local, depth: usize) -> Result<()> {
        let text = match read_text(path) {
            Ok(text) => text,
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory
                ) =>
            {
                return Ok(());
            }
            // A home that we may not enter, as under `su` without a login shell, holds no options.
            Err(_) if depth == 0 && !path.exists() => return Ok(()),
            Err(error) => {
                return Err(ConnectError::config(format!(
                    "Cannot read {}: {error}",
                    path.display()
                )));
            }
        };
        refuse_if_others_can_write(path, local)?;
        log::debug!("reading SSH options from {}", path.display());
        let name: Arc<str> = path.to_string_lossy().into();
        self.files_read += 1;
        self.lines.push(Line::EnterFile);
        for (index, line) in text.lines().enumerate() {
            let Some(mut directive) = Directive::parse(line) else {
                continue;
            };
            directive.position = Some((name.clone(), index + 1));
            match directive.keyword.as_str() {
                "host" => self.lines.push(Line::Host(directive.words()?)),
                "match" => {
                    self.has_final_pass |= directive
                        .words()?
                        .iter()
                        .any(|word| word.eq_ignore_ascii_case("final"));
                    self.lines.push(Line::Match(directive));
                }
                "include" if depth == DEEPEST_INCLUDE || self.files_read > MOST_FILES => {
                    return Err(
                        directive.error("reads too many files; does a file include itself?")
                    );
                }
                "include" => {
                    for pattern in directive.words()? {
                        for included in glob(&base.join(local.expand_home(&pattern))) {
                            self.read(&included, base, local, depth + 1)?;
                        }
                    }
                }
                _ => self.lines.push(Line::Option(directive)),
            }
        }
        self.lines.push(Line::LeaveFile);
        Ok(())
    }

    /// Adds what the files say of `alias` to the `given` options.
    pub async fn choose<'a>(
        &'a self,
        given: &'a [Directive],
        names: &Tokens<'_>,
    ) -> Result<Chosen<'a>> {
        let mut chosen = Chosen(given.iter().collect());
        self.pass(&mut chosen, names, false).await?;
        if self.has_final_pass {
            self.pass(&mut chosen, names, true).await?;
        }
        Ok(chosen)
    }

    pub async fn names_user(
        &self,
        alias: &str,
        given: &[Directive],
        local: &Local,
    ) -> Result<bool> {
        let names = Tokens::new(local, alias, crate::model::Host::DEFAULT_USER);
        Ok(self.choose(given, &names).await?.first("user").is_some())
    }

    async fn pass<'a>(
        &'a self,
        chosen: &mut Chosen<'a>,
        names: &Tokens<'_>,
        is_final: bool,
    ) -> Result<()> {
        let name = if is_final {
            names.with(chosen)?.hostname
        } else {
            names.alias.clone()
        };
        let mut active = true;
        // Whether the block around each open `Include` applies.
        let mut outer = Vec::new();
        for line in &self.lines {
            let reachable = outer.last() != Some(&false);
            match line {
                Line::EnterFile => outer.push(active),
                Line::LeaveFile => active = outer.pop().unwrap_or(true),
                Line::Host(patterns) => {
                    active = reachable && matches_list(patterns.iter().map(String::as_str), &name)
                }
                Line::Match(criteria) => {
                    active = reachable && is_met(criteria, chosen, names, is_final).await?
                }
                Line::Option(directive) => {
                    let repeated =
                        || is_final && chosen.0.iter().any(|&seen| std::ptr::eq(seen, directive));
                    if active && !repeated() {
                        chosen.0.push(directive);
                    }
                }
            }
        }
        Ok(())
    }
}

async fn is_met(
    line: &Directive,
    chosen: &Chosen<'_>,
    names: &Tokens<'_>,
    is_final: bool,
) -> Result<bool> {
    let names = names.with(chosen)?;
    let mut words = line.words()?.into_iter();
    while let Some(word) = words.next() {
        let (criterion, attached) = word
            .split_once('=')
            .map_or((&*word, None), |(name, value)| (name, Some(value)));
        let criterion = criterion.to_lowercase();
        let mut argument = || {
            let value = attached.map(String::from).or_else(|| words.next());
            value.ok_or_else(|| line.error(format!("{criterion} needs a value")))
        };
        let met = match criterion.trim_start_matches('!') {
            "all" => true,
            "final" | "canonical" => is_final,
            "host" => matches_list(argument()?.to_lowercase().split(','), &names.hostname),
            "originalhost" => matches_list(
                argument()?.to_lowercase().split(','),
                &names.alias.to_lowercase(),
            ),
            "user" => matches_list(argument()?.split(','), &names.user),
            "localuser" => matches_list(argument()?.split(','), names.local.user()),
            "tagged" => matches_list(
                argument()?.split(','),
                &chosen.word("tag")?.unwrap_or_default(),
            ),
            "sessiontype" => matches_list(argument()?.split(','), "exec"),
            "exec" => {
                let command = names.command(line, &argument()?)?;
                let _turn = MATCH_COMMANDS.acquire().await;
                let mut shell = tokio::process::Command::new("/bin/sh");
                shell
                    .args(["-c", &command])
                    .stdin(Stdio::null())
                    .stdout(Stdio::null())
                    .kill_on_drop(true);
                shell
                    .status()
                    .await
                    .map_err(|error| line.error(format!("exec cannot run: {error}")))?
                    .success()
            }
            other => return Err(super::keywords::unsupported(line, other)),
        };
        if met == criterion.starts_with('!') {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whoever can write the file can run commands as us, through `ProxyCommand`.
fn refuse_if_others_can_write(path: &Path, local: &Local) -> Result<()> {
    match path.metadata() {
        Ok(meta)
            if meta.is_file()
                && (meta.mode() & 0o002 != 0 || ![0, local.uid].contains(&meta.uid())) =>
        {
            Err(
                ConnectError::config(format!("Bad owner or permissions on {}", path.display()))
                    .hint(
                        "it must belong to you or to root, and others must not be able to write it",
                    ),
            )
        }
        _ => Ok(()),
    }
}

fn glob(pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        let wildcard = part.to_string_lossy();
        if !wildcard.contains(['*', '?']) {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let entries = found
            .iter()
            .filter_map(|folder| folder.read_dir().ok())
            .flatten()
            .flatten();
        let wanted = |name: &str| {
            (wildcard.starts_with('.') || !name.starts_with('.'))
                && matches_wildcard(&wildcard, name)
        };
        found = entries
            .filter(|entry| wanted(&entry.file_name().to_string_lossy()))
            .map(|entry| entry.path())
            .collect();
        found.sort();
    }
    found
}

impl<'a> Chosen<'a> {
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Directive> {
        self.0
            .iter()
            .copied()
            .filter(move |directive| directive.keyword == keyword)
    }

    pub fn first(&self, keyword: &str) -> Option<&'a Directive> {
        self.all(keyword).next()
    }

    pub fn word(&self, keyword: &str) -> Result<Option<String>> {
        self.first(keyword).map(Directive::word).transpose()
    }

    /// The value of an option, by a parser that returns `None` for anything but `expected`.
    pub fn parsed<T>(
        &self,
        keyword: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(directive) = self.first(keyword) else {
            return Ok(None);
        };
        let word = directive.word()?;
        let value = parse(&word.to_lowercase());
        value
            .map(Some)
            .ok_or_else(|| directive.error(format!("must be {expected}, not `{word}`")))
    }

    pub fn flag(&self, keyword: &str, default: bool) -> Result<bool> {
        let parse = |word: &str| match word {
            "yes" | "true" => Some(true),
            "no" | "false" => Some(false),
            _ => None,
        };
        Ok(self.parsed(keyword, "yes or no", parse)?.unwrap_or(default))
    }
}
