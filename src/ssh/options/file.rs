//! ssh_config: read once per job, then matched against each host.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::tokens::{Local, Tokens};
use super::{Directive, matches_list, read_text};
use crate::config::ssh_include;
use crate::ssh::error::{ConnectError, Result};

const DEEPEST_INCLUDE: usize = 16;
const MOST_FILES: usize = 20_000;

/// Thousands of hosts may be matched at once, and each `Match exec` is a process.
static MATCH_COMMANDS: Semaphore = Semaphore::const_new(16);

enum Line {
    Host(Vec<String>),
    Match(Directive),
    Include(Directive),
    Option(Arc<Directive>),
}

type File = Arc<[Line]>;

/// The user's and the system's files. What an `Include` names can depend on the host, so it is
/// read when a host first comes to it.
#[derive(Default)]
pub struct ConfigFiles {
    /// Each with the folder that its relative includes start at.
    top: Vec<(File, PathBuf)>,
    /// By that folder and the expanded pattern.
    included: Mutex<HashMap<(PathBuf, String), Vec<File>>>,
}

/// The options that apply to a host, strongest first.
pub struct Chosen(pub Vec<Arc<Directive>>);

/// A file that is being matched.
struct Cursor {
    file: File,
    next: usize,
    depth: usize,
    /// Whether the block that it has come to applies.
    is_active: bool,
}

impl ConfigFiles {
    /// A named file replaces both usual ones, as with `ssh -F`.
    pub fn load(named: Option<&Path>, local: &Local) -> Result<Self> {
        let (user_folder, system_folder) = (local.home.join(".ssh"), PathBuf::from("/etc/ssh"));
        let mut files = Self::default();
        if let Some(path) = named {
            files.top.push((read(path, None)?, user_folder));
            return Ok(files);
        }
        let usual = [
            (user_folder, "config", Some(local.uid)),
            (system_folder, "ssh_config", None),
        ];
        for (folder, name, owner) in usual {
            let path = folder.join(name);
            // A home that we may not enter, as under `su` without a login shell, holds no options.
            if path.exists() && !path.is_dir() {
                files.top.push((read(&path, owner)?, folder));
            }
        }
        Ok(files)
    }

    /// Adds what the files say of `alias` to the `given` options.
    pub async fn choose(&self, given: &[Directive], names: &Tokens<'_>) -> Result<Chosen> {
        let mut chosen = Chosen(given.iter().cloned().map(Arc::new).collect());
        if self.pass(&mut chosen, names, false).await? {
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

    /// Returns whether a `Match final` asks for a second pass, in which `Host` sees the real name.
    async fn pass(&self, chosen: &mut Chosen, names: &Tokens<'_>, is_final: bool) -> Result<bool> {
        let name = match is_final {
            true => names.with(chosen)?.hostname,
            false => names.alias.clone(),
        };
        let (mut wants_final, mut files_read) = (false, 0);
        for (file, base) in &self.top {
            let mut open = vec![Cursor::new(file, 0)];
            while let Some(cursor) = open.last_mut() {
                let file = Arc::clone(&cursor.file);
                cursor.next += 1;
                match file.get(cursor.next - 1) {
                    None => drop(open.pop()),
                    Some(Line::Host(patterns)) => {
                        cursor.is_active = matches_list(patterns.iter().map(String::as_str), &name);
                    }
                    Some(Line::Match(criteria)) => {
                        let words = criteria.words()?;
                        wants_final |= words.iter().any(|word| word.eq_ignore_ascii_case("final"));
                        cursor.is_active = is_met(criteria, chosen, names, is_final).await?;
                    }
                    Some(_) if !cursor.is_active => {}
                    Some(Line::Include(directive)) => {
                        let depth = cursor.depth + 1;
                        if depth > DEEPEST_INCLUDE || files_read > MOST_FILES {
                            let problem = "reads too many files; does a file include itself?";
                            return Err(directive.error(problem));
                        }
                        let files = self.include(directive, base, chosen, names)?;
                        files_read += files.len();
                        open.extend(files.iter().rev().map(|file| Cursor::new(file, depth)));
                    }
                    Some(Line::Option(directive)) => {
                        // The first pass has settled the host's name, even if it left it as it was.
                        let is_settled = is_final
                            && (directive.keyword == "hostname"
                                || chosen.0.iter().any(|seen| Arc::ptr_eq(seen, directive)));
                        if !is_settled {
                            chosen.0.push(Arc::clone(directive));
                        }
                    }
                }
            }
        }
        Ok(wants_final)
    }

    fn include(
        &self,
        directive: &Directive,
        base: &Path,
        chosen: &Chosen,
        names: &Tokens,
    ) -> Result<Vec<File>> {
        let Local { home, uid, .. } = names.local;
        let mut files = Vec::new();
        for word in directive.words()? {
            let key = (base.to_owned(), names.included(chosen, directive, &word)?);
            let mut included = self.included.lock();
            if !included.contains_key(&key) {
                let paths = ssh_include::files(&key.1, base, home);
                let found = paths.iter().map(|path| read(path, Some(*uid)));
                included.insert(key.clone(), found.collect::<Result<_>>()?);
            }
            files.extend_from_slice(&included[&key]);
        }
        Ok(files)
    }
}

impl Cursor {
    fn new(file: &File, depth: usize) -> Self {
        Self {
            file: Arc::clone(file),
            next: 0,
            depth,
            is_active: true,
        }
    }
}

/// With an `owner`, the file must belong to that user or to root.
fn read(path: &Path, owner: Option<u32>) -> Result<File> {
    let unreadable =
        |error| ConnectError::config(format!("Cannot read {}: {error}", path.display()));
    let text = read_text(path).map_err(unreadable)?;
    refuse_if_others_can_write(path, owner)?;
    log::debug!("reading SSH options from {}", path.display());
    let name: Arc<str> = path.to_string_lossy().into();
    let mut lines = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let Some(mut directive) = Directive::parse(line) else {
            continue;
        };
        directive.position = Some((name.clone(), index + 1));
        lines.push(match directive.keyword.as_str() {
            "host" => Line::Host(directive.words()?),
            "match" => Line::Match(directive),
            "include" => Line::Include(directive),
            _ => Line::Option(Arc::new(directive)),
        });
    }
    Ok(lines.into())
}

async fn is_met(
    line: &Directive,
    chosen: &Chosen,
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
fn refuse_if_others_can_write(path: &Path, owner: Option<u32>) -> Result<()> {
    let is_foreign = |uid| owner.is_some_and(|owner| ![0, owner].contains(&uid));
    match path.metadata() {
        Ok(meta) if meta.is_file() && (meta.mode() & 0o002 != 0 || is_foreign(meta.uid())) => Err(
            ConnectError::config(format!("Bad owner or permissions on {}", path.display()))
                .hint("it must belong to you or to root, and others must not be able to write it"),
        ),
        _ => Ok(()),
    }
}

impl Chosen {
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &Directive> {
        let all = self.0.iter().map(Arc::as_ref);
        all.filter(move |directive| directive.keyword == keyword)
    }

    pub fn first(&self, keyword: &str) -> Option<&Directive> {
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
