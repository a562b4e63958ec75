//! The `git.*` functions.

use indexmap::IndexMap;

use super::{Access, Git, Remote, RunAs, config, operand};
use crate::host::http;
use crate::modules::cmd::split_words;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "git",
    &[
        CHECKOUT,
        CLONE,
        config::CONFIG_GET,
        config::CONFIG_SET,
        CURRENT_BRANCH,
        DESCRIBE,
        FETCH,
        LIST_BRANCHES,
        LIST_TAGS,
        PULL,
        REMOTE_REFS,
        REMOTES,
        RESET,
        REVISION,
        STATUS,
        VERSION,
    ],
);

#[derive(Arguments)]
#[args(unsupported(git_opts))]
pub struct Options {
    /// More options for the command, as one text or a list.
    opts: Option<Value>,
}

impl Options {
    fn words(self) -> Result<Vec<String>> {
        match self.opts {
            Some(Value::Str(line)) => split_words(&line),
            other => Vec::from_value(other.into()),
        }
    }
}

fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

fn stored_remote(git: &Git, access: &Access, name: Option<&str>) -> Result<Remote> {
    access.to(git, &git.url(name.unwrap_or("origin"))?.unwrap_or_default())
}

/// Gives git's version, or with `versioninfo` its parts.
#[function(read_only)]
pub fn version(host: &Host, versioninfo: bool) -> Result<Value> {
    let said = host.command("git").arg("--version").read()?;
    let version = said.split_whitespace().nth(2).unwrap_or_default();
    let part = |part: &str| {
        part.parse::<i64>()
            .map_or_else(|_| Value::from(part), Value::from)
    };
    Ok(if versioninfo {
        version.split('.').map(part).collect()
    } else {
        version.into()
    })
}

/// Clones a repository to `cwd`, or to the folder `name` in it.
#[function(changing)]
pub fn clone(
    host: &Changer,
    cwd: String,
    url: String,
    name: Option<String>,
    #[arg(flatten)] options: Options,
    #[arg(flatten)] run_as: RunAs,
    #[arg(flatten)] access: Access,
) -> Result<bool> {
    let target = name.map_or(cwd.clone(), |name| format!("{cwd}/{name}"));
    let git = host.using(run_as.git(host));
    access
        .to(&git, &url)?
        .clone_to(&git, &target, &borrowed(&options.words()?))
        .map(|()| true)
}

/// Fetches from a remote, and says which refs are new or updated.
#[function(changing)]
#[allow(clippy::too_many_arguments)]
pub fn fetch(
    host: &Changer,
    cwd: String,
    remote: Option<String>,
    force: bool,
    refspecs: Words,
    #[arg(flatten)] options: Options,
    #[arg(flatten)] run_as: RunAs,
    #[arg(flatten)] access: Access,
) -> Result<Dict> {
    let (git, words) = (host.using(run_as.git_in(host, cwd)), options.words()?);
    let mut args = borrowed(&words);
    args.extend(
        force
            .then_some("--force")
            .into_iter()
            .chain(["--"])
            .chain(remote.as_deref())
            .chain(borrowed(&refspecs)),
    );
    let (mut listed, moved) = (IndexMap::<_, Vec<_>>::new(), Dict::new());
    for line in stored_remote(&git, &access, remote.as_deref())?.fetch(&git, &args)? {
        let words: Vec<_> = line
            .split_whitespace()
            .take_while(|word| *word != "->")
            .collect();
        let (kind, name) = match words[..] {
            [_, "[new", "tag]", name] => ("new tags", name),
            [_, "[new", "branch]", name] => ("new branches", name),
            [_, "[tag", "update]", name] => ("updated tags", name),
            [.., range, name] => {
                if let Some((old, new)) = range.split_once("..") {
                    moved.insert(
                        name,
                        dict! {"old" => old, "new" => new.trim_start_matches('.')},
                    );
                }
                continue;
            }
            _ => continue,
        };
        listed.entry(kind).or_default().push(name.to_owned());
    }
    let report: Dict = listed.into_iter().collect();
    if !moved.is_empty() {
        report.insert("updated branches", moved);
    }
    Ok(report)
}

/// Fetches and merges, and gives git's output.
#[function(changing)]
pub fn pull(
    host: &Changer,
    cwd: String,
    #[arg(flatten)] options: Options,
    #[arg(flatten)] run_as: RunAs,
    #[arg(flatten)] access: Access,
) -> Result<String> {
    let git = host.using(run_as.git_in(host, cwd));
    stored_remote(&git, &access, None)?
        .run(&git, &[vec!["pull"], borrowed(&options.words()?)].concat())
}

/// Checks out a revision, and gives git's output.
#[function(changing)]
pub fn checkout(
    host: &Changer,
    cwd: String,
    rev: Option<String>,
    force: bool,
    #[arg(flatten)] options: Options,
    #[arg(flatten)] run_as: RunAs,
) -> Result<String> {
    let git = host.using(run_as.git_in(host, cwd));
    let command = git
        .command()
        .arg("checkout")
        .args(force.then_some("--force"));
    super::finish(
        command
            .args(options.words()?)
            .args(rev.as_deref().map(operand).transpose()?)
            .merge_stderr(true),
    )
}

/// Runs `git reset`, and gives its output.
#[function(changing)]
pub fn reset(
    host: &Changer,
    cwd: String,
    #[arg(flatten)] options: Options,
    #[arg(flatten)] run_as: RunAs,
) -> Result<String> {
    host.using(run_as.git_in(host, cwd))
        .run(&[vec!["reset"], borrowed(&options.words()?)].concat())
}

/// Gives the object name of a revision.
#[function(read_only)]
pub fn revision(
    host: &Host,
    cwd: String,
    #[arg(default = "HEAD")] rev: String,
    short: bool,
    #[arg(flatten)] run_as: RunAs,
) -> Result<String> {
    run_as.git_in(host, cwd).read(&[
        "rev-parse",
        if short { "--short" } else { "--verify" },
        operand(&rev)?,
    ])
}

/// Names a revision by the nearest annotated tag.
#[function(read_only)]
pub fn describe(
    host: &Host,
    cwd: String,
    #[arg(default = "HEAD")] rev: String,
    #[arg(flatten)] run_as: RunAs,
) -> Result<String> {
    run_as
        .git_in(host, cwd)
        .read(&["describe", "--always", operand(&rev)?])
}

/// Gives the branch that is checked out, or `HEAD`.
#[function(read_only)]
pub fn current_branch(host: &Host, cwd: String, #[arg(flatten)] run_as: RunAs) -> Result<String> {
    run_as
        .git_in(host, cwd)
        .read(&["rev-parse", "--abbrev-ref", "HEAD"])
}

/// Lists the local branches, or those of the remotes.
#[function(read_only)]
pub fn list_branches(
    host: &Host,
    cwd: String,
    remote: bool,
    #[arg(flatten)] run_as: RunAs,
) -> Result<Vec<String>> {
    run_as.git_in(host, cwd).names(if remote {
        "refs/remotes/"
    } else {
        "refs/heads/"
    })
}

/// Lists the tags.
#[function(read_only)]
pub fn list_tags(host: &Host, cwd: String, #[arg(flatten)] run_as: RunAs) -> Result<Vec<String>> {
    run_as.git_in(host, cwd).names("refs/tags/")
}

/// Gives the `fetch` and `push` address of each remote.
#[function(read_only)]
pub fn remotes(
    host: &Host,
    cwd: String,
    #[arg(flatten)] run_as: RunAs,
    #[arg(default = true)] redact_auth: bool,
) -> Result<Dict> {
    let mut remotes = IndexMap::<_, Dict>::new();
    for line in run_as
        .git_in(host, cwd)
        .read(&["remote", "--verbose"])?
        .lines()
    {
        if let Some((name, rest)) = line.split_once('\t')
            && let Some((url, action)) = rest.rsplit_once(" (")
        {
            let url = if redact_auth && url.starts_with("http") {
                http::redact(url)
            } else {
                url.to_owned()
            };
            remotes
                .entry(name.to_owned())
                .or_default()
                .insert(action.trim_end_matches(')'), url);
        }
    }
    Ok(remotes.into_iter().collect())
}

/// Gives the refs of another repository, with their object names.
#[function(read_only)]
pub fn remote_refs(
    host: &Host,
    url: String,
    heads: bool,
    tags: bool,
    #[arg(flatten)] run_as: RunAs,
    #[arg(flatten)] access: Access,
    filter: Option<String>,
) -> Result<Dict> {
    let git = run_as.git(host);
    let options: Vec<_> = heads
        .then_some("--heads")
        .into_iter()
        .chain(tags.then_some("--tags"))
        .collect();
    Ok(access
        .to(&git, &url)?
        .refs(&git, &options, filter.as_deref())?
        .into_iter()
        .collect())
}

/// Lists the files that are `modified`, `new`, `deleted` or `untracked`.
#[function(read_only)]
pub fn status(host: &Host, cwd: String, #[arg(flatten)] run_as: RunAs) -> Result<Dict> {
    let said = run_as
        .git_in(host, cwd)
        .read(&["status", "-z", "--porcelain"])?;
    let (mut files, mut entries) = (IndexMap::<_, Vec<_>>::new(), said.split_terminator('\0'));
    while let Some((code, name)) = entries.next().and_then(|entry| entry.split_at_checked(3)) {
        if code.contains(['R', 'C']) {
            // The old name follows.
            entries.next();
        }
        let kind = match code.trim() {
            "M" => "modified",
            "A" => "new",
            "D" => "deleted",
            "??" => "untracked",
            other => other,
        };
        files.entry(kind).or_default().push(name);
    }
    Ok(files.into_iter().collect())
}
