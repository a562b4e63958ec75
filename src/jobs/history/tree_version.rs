//! Which commit a job's state tree is at. Git is asked while the job connects, and only a host that
//! has changed waits for the answer.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use rsalt_tree::{ANY_ENV, expand_roots};
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;

use crate::jobs::Store;
use crate::model::{Config, JobSpec};
use crate::serve::Snapshot;

const GIT_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeVersion {
    pub commit: String,
    /// Whether a checkout of the states or the pillar had changes that were not committed.
    pub is_dirty: bool,
}

impl TreeVersion {
    /// For a job whose hosts others serve. The snapshot has been read.
    pub async fn of(config: &Config, snapshot: &Snapshot, env: &str) -> Option<Self> {
        (of_folders(config, env).await).or_else(|| Self::served_by(snapshot, env))
    }

    fn served_by(snapshot: &Snapshot, env: &str) -> Option<Self> {
        Some(Self {
            commit: snapshot.git().served_commit(env)?,
            is_dirty: false,
        })
    }
}

pub struct TreeWatch {
    env: String,
    of_folders: Shared<BoxFuture<'static, Option<TreeVersion>>>,
    snapshot: OnceLock<Arc<Snapshot>>,
}

impl TreeWatch {
    pub fn start(store: &Store, config: &Arc<Config>, job: &JobSpec) -> Self {
        let named = job.call.named.get("saltenv");
        let named = named.map(|it| it.shown().to_string());
        let env = (named.or_else(|| config.settings.saltenv.clone())).unwrap_or("base".into());
        let (store, config, jid, own) = (
            store.clone(),
            Arc::clone(config),
            job.jid.clone(),
            env.clone(),
        );
        let asking = AbortOnDropHandle::new(tokio::spawn(async move {
            let version = of_folders(&config, &own).await?;
            store.note_tree(jid, version.clone()).await;
            Some(version)
        }));
        Self {
            env,
            of_folders: asking.map(|it| it.ok().flatten()).boxed().shared(),
            snapshot: OnceLock::new(),
        }
    }

    /// For a collection, since the tree may have moved on.
    pub fn known(version: Option<TreeVersion>) -> Self {
        Self {
            env: String::new(),
            of_folders: std::future::ready(version).boxed().shared(),
            snapshot: OnceLock::new(),
        }
    }

    /// It knows which commit `gitfs_remotes` gave.
    pub fn follow(&self, snapshot: &Arc<Snapshot>) {
        let _ = self.snapshot.set(Arc::clone(snapshot));
    }

    pub async fn version(&self) -> Option<TreeVersion> {
        let of_folders = self.of_folders.clone().await;
        of_folders.or_else(|| TreeVersion::served_by(self.snapshot.get()?, &self.env))
    }
}

/// The commit is that of the environment's first folder that is in a repository.
async fn of_folders(config: &Config, env: &str) -> Option<TreeVersion> {
    if let Some(submitted) = &config.submitted {
        let (commit, is_dirty) = submitted.summary().versions.get(env)?.clone();
        return Some(TreeVersion { commit, is_dirty });
    }
    let folders_in = |roots| {
        let all = expand_roots(roots);
        let named = |env: &str| all.iter().find(|(name, _)| name == env);
        let found = named(env).or_else(|| named(ANY_ENV));
        found.map(|it| it.1.clone()).unwrap_or_default()
    };
    if !(config.settings.fileserver_backend.iter()).any(|it| it == "roots") {
        return None;
    }
    let (mut version, mut asked) = (None::<TreeVersion>, HashSet::<PathBuf>::new());
    for roots in [&config.file_roots, &config.pillar_roots] {
        for folder in folders_in(roots) {
            if asked.insert(folder.clone())
                && let Some(found) = of_folder(&folder).await
            {
                version.get_or_insert_with(|| found.clone()).is_dirty |= found.is_dirty;
            }
        }
        version.as_ref()?;
    }
    version
}

async fn of_folder(folder: &Path) -> Option<TreeVersion> {
    let folder = folder.canonicalize().ok()?;
    let repository = (folder.ancestors()).find_map(|it| it.join(".git").metadata().ok())?;
    let mut git = Command::new("git");
    // A hook that runs us has set the variables of its own repository.
    git.env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    // A repository's settings can name commands, so they must not run with more than its owner's
    // rights. Git itself refuses a third user's.
    match (rustix::process::geteuid().as_raw(), repository.uid()) {
        (0, owner @ 1..) => git.uid(owner).gid(repository.gid()),
        (1.., 0) => git.args(["-c", "safe.directory=*"]),
        _ => git.envs(std::env::var_os("HOME").map(|home| ("HOME", home))),
    };
    git.args(["-c", "core.fsmonitor=false", "--no-optional-locks"])
        .args(["status", "--porcelain=v2", "--branch", "--no-ahead-behind"])
        .args(["--untracked-files=normal", "."])
        .current_dir(&folder)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let cause = match tokio::time::timeout(GIT_PATIENCE, git.output()).await {
        Ok(Ok(output)) if output.status.success() => {
            let text = String::from_utf8_lossy(&output.stdout);
            let commit = (text.lines()).find_map(|line| line.strip_prefix("# branch.oid "))?;
            return (commit != "(initial)").then(|| TreeVersion {
                commit: commit.to_owned(),
                is_dirty: text.lines().any(|line| !line.starts_with('#')),
            });
        }
        Ok(Ok(output)) => String::from_utf8_lossy(&output.stderr).into_owned(),
        Ok(Err(error)) => error.to_string(),
        Err(late) => late.to_string(),
    };
    log::info!("git gives no commit for {}: {cause}", folder.display());
    None
}
