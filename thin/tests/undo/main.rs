//! The journal and `state.undo`, through `salt-call --local` in a temporary folder. They need
//! neither root nor SSH.

#![allow(clippy::disallowed_methods, reason = "a test sets its own files up")]

mod answers;
mod generate;
mod properties;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

/// States act only below `host/`, which `@` stands for in their text.
struct Site {
    folder: tempfile::TempDir,
    program: PathBuf,
    /// Another user to be, for a test that runs as root.
    user: Option<u32>,
}

struct Answer {
    code: i32,
    value: Value,
}

impl Answer {
    /// Each item in its order, as `ID.function: comment`.
    fn items(&self) -> Vec<String> {
        let all = self
            .value
            .as_object()
            .unwrap_or_else(|| panic!("{}", self.value));
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|(_, item)| item["__run_num__"].as_i64());
        let line = |(key, item): (&String, &Value)| {
            let function = key.rsplit("_|-").next().unwrap();
            let [id, comment] = ["__id__", "comment"].map(|it| item[it].as_str().unwrap());
            format!("{id}.{function}: {comment}")
        };
        all.into_iter().map(line).collect()
    }
}

fn salt_call() -> PathBuf {
    match std::env::var_os("RSALT_BIN_DIR") {
        Some(folder) => Path::new(&folder).join("salt-call"),
        None => env!("CARGO_BIN_EXE_salt-call").into(),
    }
}

impl Site {
    fn new(setup: &str) -> Self {
        Self::of(salt_call(), None, setup)
    }

    fn of(program: PathBuf, user: Option<u32>, setup: &str) -> Self {
        let site = Self {
            folder: tempfile::tempdir().unwrap(),
            program,
            user,
        };
        let settings = json!({
            "id": "web1",
            "state_dir": site.path("state"),
            "file_roots": {"base": [site.path("salt")]},
            "pillar_roots": {},
        });
        std::fs::write(site.path("minion"), settings.to_string()).unwrap();
        std::os::unix::fs::chown(site.folder.path(), user, user).unwrap();
        let mut folders = site.command("mkdir");
        assert!(folders.args(["salt", "host"]).status().unwrap().success());
        site.sh(setup);
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn root(&self) -> String {
        self.path("host").to_str().unwrap().to_owned()
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command.current_dir(self.folder.path());
        command
    }

    /// Runs a script in `host/`.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = self.command("sh");
        let output = shell
            .args(["-ec", script])
            .current_dir(self.root())
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn start(&self, words: &[&str]) -> Child {
        let mut command = self.command(&self.program);
        command.args(["--local", "--out=json", "--retcode-passthrough", "-c", "."]);
        command
            .args(words)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    fn call(&self, words: &[&str]) -> Answer {
        let output = self.start(words).wait_with_output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout).replace(&self.root(), "@");
        Answer {
            code: output.status.code().unwrap(),
            value: serde_json::from_str::<Value>(&text).unwrap()["local"].take(),
        }
    }

    fn declare(&self, sls: &str) {
        let text = format!("#!yaml\n{}", sls.replace('@', &self.root()));
        std::fs::write(self.path("salt/case.sls"), text).unwrap();
    }

    /// Returns the jid.
    #[track_caller]
    fn apply(&self, sls: &str) -> String {
        self.declare(sls);
        let answer = self.call(&["state.apply", "case"]);
        assert_eq!(answer.code, 0, "{:#}", answer.value);
        self.last_jid().unwrap()
    }

    fn undo(&self, jid: &str, more: &[&str]) -> Answer {
        self.call(&[&["state.undo", jid][..], more].concat())
    }

    /// Oldest first.
    fn journals(&self) -> Vec<PathBuf> {
        let entries = self.path("state/undo-1").read_dir().into_iter().flatten();
        let mut paths = Vec::from_iter(entries.map(|it| it.unwrap().path()));
        paths.sort();
        paths
    }

    fn last_jid(&self) -> Option<String> {
        let last = self.journals().pop()?;
        Some(last.file_name()?.to_str()?.split_once('@')?.0.to_owned())
    }

    /// All that is below `host/`. Only the times of folders are left out.
    fn snapshot(&self) -> BTreeMap<PathBuf, String> {
        let (mut all, mut queue) = (BTreeMap::new(), vec![self.path("host")]);
        while let Some(path) = queue.pop() {
            let meta = path.symlink_metadata().unwrap();
            let mut text = format!("{:o} {}:{}", meta.mode(), meta.uid(), meta.gid());
            if meta.is_dir() {
                queue.extend(path.read_dir().unwrap().map(|it| it.unwrap().path()));
            } else if meta.is_symlink() {
                text += &format!(" -> {}", path.read_link().unwrap().display());
            } else if meta.is_file() {
                let content = std::fs::read(&path).unwrap();
                text += &format!(
                    " {}.{} {}",
                    meta.mtime(),
                    meta.mtime_nsec(),
                    content.escape_ascii()
                );
            }
            let mut note = [0; 64];
            if let Ok(length) = rustix::fs::lgetxattr(&path, "user.note", &mut note[..]) {
                text += &format!(" note={}", note[..length].escape_ascii());
            }
            all.insert(path, text);
        }
        all
    }
}

impl Drop for Site {
    /// A closed folder would stay behind for a user who is not root.
    fn drop(&mut self) {
        let _ = self.command("chmod").args(["-R", "u+rwX", "host"]).status();
    }
}
