//! Real Salt, the judge of behaviour. `scripts/setup --salt` installs it.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::json;

use crate::{Host, Ran, Site, paths};

/// Where a host that Salt is recorded on keeps Salt's thin.
pub(crate) const THIN_DIR: &str = "/.salt-thin";

/// A release of Salt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "u32")]
pub enum Salt {
    #[default]
    V3008,
    /// For the modules that 3008 moved out to extensions.
    V3006,
}

impl TryFrom<u32> for Salt {
    type Error = &'static str;

    fn try_from(release: u32) -> Result<Self, Self::Error> {
        match release {
            3008 => Ok(Self::V3008),
            3006 => Ok(Self::V3006),
            _ => Err("`salt` is 3008 or 3006"),
        }
    }
}

impl Salt {
    fn home(self) -> PathBuf {
        paths::test_home().join(match self {
            Self::V3008 => "salt",
            Self::V3006 => "salt3006",
        })
    }

    /// One of its programs, such as `salt-ssh`.
    pub fn program(self, name: &str) -> PathBuf {
        let program = self.home().join("bin").join(name);
        assert!(
            program.exists(),
            "{} is missing: run `scripts/setup --salt`",
            program.display()
        );
        program
    }

    /// Lets a site use the thin archive that Salt has packed before.
    pub(crate) fn share_thin_archive(self, cachedir: &Path) {
        let shared = self.home().join("thin-archive");
        fs::create_dir_all(&shared).expect("make the folder of Salt's thin");
        if !cachedir.join("thin").exists() {
            symlink(shared, cachedir.join("thin")).expect("link Salt's thin");
        }
    }

    /// A folder to lay over a host's root, with Salt's thin unpacked and byte-compiled in
    /// [`THIN_DIR`]. It spares each recording the slowest part of a first run.
    pub(crate) fn unpacked_thin(self) -> PathBuf {
        self.program("salt-ssh");
        let folder = self.home().join("thin-unpacked");
        let lock = File::create(folder.with_extension("lock")).expect("make a lock file");
        lock.lock().expect("lock Salt's thin");
        if !folder.exists() {
            self.unpack_thin(&folder);
        }
        folder
    }

    fn unpack_thin(self, folder: &Path) {
        let host = Host::debian();
        let mut site = Site::new(&[]);
        site.add("web1", &host, json!({"thin_dir": THIN_DIR}));
        // Looking for a function that does not exist makes Salt compile every module.
        site.write(
            "salt/all.sls",
            "a: no_such.state\nb:\n  module.run:\n    - no_such.function: []\n",
        );
        let ran = site.salt(self, &["web1", "state.apply", "all"]);
        assert!(
            ran.stdout.contains("no_such.state"),
            "salt-ssh does not work: {ran}"
        );
        host.sh(&format!("rm -rf {THIN_DIR}/running_data"));
        let partial = folder.with_extension("new");
        fs::remove_dir_all(&partial).ok();
        fs::create_dir(&partial).expect("make the folder of Salt's thin");
        Ran::of(
            Command::new("cp")
                .arg("-a")
                .arg(host.path(THIN_DIR))
                .arg(&partial),
        )
        .ok();
        fs::rename(partial, folder).expect("keep Salt's thin");
    }
}
