//! The controller's copy of one repository, in `cachedir/git-1/KEY`:
//!
//! - `lock` is held while `repo.git` is fetched and its refs are read.
//! - `fetched` is touched after each fetch that worked.
//! - `files/` and `trees/` hold what was taken out of it. Each entry is named by its content and
//!   appears whole, so a job never sees the fetch of another.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rsalt_tree::Digest;
use tempfile::NamedTempFile;

use super::command::GitCommand;
use super::remote::Remote;
use crate::model::Config;
use crate::serve::{ServeError, make_private_dir};

const LINK_MODE: u32 = 0o120_000;

pub struct Repository {
    folder: PathBuf,
    timeout: Duration,
    /// Object ids by name, as they were right after the fetch.
    pub branches: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
}

/// A file or a link in a commit.
pub struct Blob {
    id: String,
    mode: u32,
    size: u64,
    /// Its name in `files/`. The path is part of it, since `file_access` takes two names of one
    /// file for a link.
    name: String,
}

impl Blob {
    pub fn is_link(&self) -> bool {
        self.mode == LINK_MODE
    }
}

impl Repository {
    /// With no refs read yet.
    fn new(config: &Config, remote: &Remote) -> Self {
        Self {
            folder: config.cachedir.join(super::FOLDER).join(remote.key()),
            timeout: config.settings.git_timeout,
            branches: BTreeMap::new(),
            tags: BTreeMap::new(),
        }
    }

    pub fn as_last_fetched(config: &Config, remote: &Remote) -> Result<Self, ServeError> {
        let mut repository = Self::new(config, remote);
        if repository.last_fetch().is_some() {
            (repository.read_refs()).map_err(|error| repository.broken(error))?;
        }
        Ok(repository)
    }

    /// Returns whether a branch or a tag moved. An old copy never does instead.
    pub fn refresh(config: &Config, remote: &Remote) -> Result<bool, ServeError> {
        let mut new = Self::new(config, remote);
        let _lock = new.lock().map_err(|error| new.broken(error))?;
        let old = Self::as_last_fetched(config, remote)?;
        let failed = |cause| ServeError::Failed(format!("cannot fetch the {remote}: {cause}"));
        new.update(remote).map_err(failed)?;
        new.read_refs().map_err(|error| new.broken(error))?;
        Ok((old.branches, old.tags) != (new.branches, new.tags))
    }

    pub fn fetch(config: &Config, remote: &Remote) -> Result<Self, ServeError> {
        let mut repository = Self::new(config, remote);
        let _lock = repository
            .lock()
            .map_err(|error| repository.broken(error))?;
        if let Err(cause) = repository.update(remote) {
            let fault = format!("cannot fetch the {remote}: {cause}");
            match repository.last_fetch() {
                Some(time) if config.settings.git_allow_stale => {
                    log::warn!("{fault}. Using the copy of {time}");
                }
                Some(time) => {
                    return Err(ServeError::Failed(format!(
                        "{fault}. To use the copy of {time}, set `git_allow_stale: True`"
                    )));
                }
                None => return Err(ServeError::Failed(fault)),
            }
        }
        (repository.read_refs()).map_err(|error| repository.broken(error))?;
        Ok(repository)
    }

    pub fn broken(&self, cause: io::Error) -> ServeError {
        ServeError::Failed(format!(
            "cannot use the git cache {}, which is safe to delete: {cause}",
            self.folder.display()
        ))
    }

    pub fn trees(&self) -> PathBuf {
        self.folder.join("trees")
    }

    fn git(&self) -> GitCommand {
        GitCommand::new(&self.folder.join("repo.git"))
    }

    fn lock(&self) -> io::Result<File> {
        make_private_dir(&self.folder.join("files"))?;
        make_private_dir(&self.trees())?;
        let lock = File::create(self.folder.join("lock"))?;
        lock.lock().map(|()| lock)
    }

    fn update(&self, remote: &Remote) -> io::Result<()> {
        if self.last_fetch().is_none() {
            self.start_over("sha1")?;
        }
        match self.pull_in(remote) {
            Err(error) if is_of_another_hash(&error) => {
                let ours = self.output(&["rev-parse", "--show-object-format"])?;
                let is_sha256 = ours.starts_with(b"sha256");
                self.start_over(if is_sha256 { "sha1" } else { "sha256" })?;
                self.pull_in(remote)
            }
            outcome => outcome,
        }
    }

    /// Makes `repo.git` an empty repository. It can hold only objects that are named by `hash`.
    fn start_over(&self, hash: &str) -> io::Result<()> {
        for removal in [
            fs::remove_file(self.folder.join("fetched")),
            fs::remove_dir_all(self.folder.join("repo.git")),
        ] {
            match removal {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        // With no template, none of the operator's hooks is copied in.
        let init = ["init", "--quiet", "--bare", "--template="];
        (self.git().hashing_with(hash).run(&init, self.timeout)).map(drop)
    }

    fn pull_in(&self, remote: &Remote) -> io::Result<()> {
        let refspecs = remote.refspecs();
        let mut fetch = vec![
            "fetch",
            "--quiet",
            "--prune",
            "--no-tags",
            "--",
            &remote.url,
        ];
        fetch.extend(refspecs.iter().map(String::as_str));
        (self.git().reaching(remote, &self.folder)?).run(&fetch, self.timeout)?;
        fs::write(self.folder.join("fetched"), "\n")
    }

    fn last_fetch(&self) -> Option<String> {
        let time = self
            .folder
            .join("fetched")
            .metadata()
            .ok()?
            .modified()
            .ok()?;
        let time = jiff::Timestamp::try_from(time).ok()?;
        Some(time.strftime("%F %T UTC").to_string())
    }

    fn output(&self, args: &[&str]) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (self.git().run(args, self.timeout)?).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn read_refs(&mut self) -> io::Result<()> {
        let listed = self.output(&["for-each-ref", "--format=%(objectname) %(refname)"])?;
        let listed = String::from_utf8_lossy(&listed);
        for (id, name) in listed.lines().filter_map(|line| line.split_once(' ')) {
            if let Some(branch) = name.strip_prefix("refs/remotes/origin/") {
                self.branches.insert(branch.to_owned(), id.to_owned());
            } else if let Some(tag) = name.strip_prefix("refs/tags/") {
                self.tags.insert(tag.to_owned(), id.to_owned());
            }
        }
        Ok(())
    }

    /// The object that a branch, tag or commit id names, trying `kinds` in order. A host may
    /// have sent the name, so git gets it only if it is hexadecimal.
    pub fn resolve(&self, name: &str, kinds: &[String]) -> Option<String> {
        let is_hex = name.len() >= 4 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        kinds.iter().find_map(|kind| match kind.as_str() {
            "branch" => self.branches.get(name).cloned(),
            "tag" => self.tags.get(name).cloned(),
            _ if is_hex => {
                let commit = format!("{name}^{{commit}}");
                let id = self.output(&["rev-parse", "--quiet", "--verify", &commit]);
                let id = String::from_utf8(id.ok()?).ok()?;
                // git would rather take it for a tag's name.
                (id.starts_with(&name.to_lowercase())).then(|| id.trim().to_owned())
            }
            _ => None,
        })
    }

    /// The files and links of a commit, by path. Submodules have none, as in Salt.
    pub fn blobs(&self, commit: &str) -> io::Result<BTreeMap<String, Blob>> {
        let listed = self.output(&["ls-tree", "-r", "-l", "-z", "--full-tree", commit])?;
        let parse = |line: &[u8]| {
            let line = String::from_utf8_lossy(line);
            let (facts, path) = line.split_once('\t')?;
            let [mode, "blob", id, size] = Vec::from_iter(facts.split_whitespace())[..] else {
                return None;
            };
            let blob = Blob {
                id: id.to_owned(),
                mode: u32::from_str_radix(mode, 8).ok()?,
                size: size.parse().ok()?,
                name: Digest::of(format!("{mode} {id} {path}").as_bytes()).to_string(),
            };
            let is_odd = |part| matches!(part, "" | "." | ".." | ".git");
            (!path.split('/').any(is_odd)).then(|| (path.to_owned(), blob))
        };
        Ok(listed.split(|byte| *byte == 0).filter_map(parse).collect())
    }

    pub fn location(&self, blob: &Blob) -> PathBuf {
        self.folder.join("files").join(&blob.name)
    }

    /// Makes sure that each blob is at its [`Repository::location`].
    pub fn extract<'a>(&self, blobs: impl Iterator<Item = &'a Blob>) -> io::Result<()> {
        // A power cut can leave a file empty.
        let is_whole = |blob: &Blob| has_size(&self.location(blob), blob.size);
        let mut seen = BTreeSet::new();
        let missing =
            Vec::from_iter(blobs.filter(|blob| !is_whole(blob) && seen.insert(&blob.name)));
        if missing.is_empty() {
            return Ok(());
        }
        let ids = String::from_iter(missing.iter().map(|blob| format!("{}\n", blob.id)));
        let contents = (self.git().input(&ids)?).run(&["cat-file", "--batch"], self.timeout)?;
        let mut contents = BufReader::new(contents);
        for blob in missing {
            let mut header = String::new();
            contents.read_line(&mut header)?;
            let mut file = NamedTempFile::new_in(&self.folder)?;
            let copied = io::copy(&mut contents.by_ref().take(blob.size), &mut file)?;
            if header != format!("{} blob {copied}\n", blob.id) {
                return Err(io::Error::other(format!("object {} is missing", blob.id)));
            }
            contents.skip_until(b'\n')?;
            let mode = if blob.mode & 0o100 == 0 { 0o644 } else { 0o755 };
            (file.as_file()).set_permissions(Permissions::from_mode(mode))?;
            // To replace what another job has just written would change it under that job.
            if let Err(taken) = file.persist_noclobber(self.location(blob))
                && !is_whole(blob)
            {
                taken.file.persist(self.location(blob))?;
            }
        }
        Ok(())
    }
}

/// git words this in three ways, by the version of its protocol.
fn is_of_another_hash(error: &io::Error) -> bool {
    let said = error.to_string();
    let signs = [
        "mismatched algorithms",
        "does not support algorithm",
        "object format",
    ];
    signs.iter().any(|words| said.contains(words))
}

fn has_size(path: &Path, size: u64) -> bool {
    path.metadata().is_ok_and(|found| found.len() == size)
}
