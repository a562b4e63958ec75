//! Keeps the secrets among a mount's options off command lines: ours, and that of the helper
//! which `mount` runs.

use std::path::Path;

use tempfile::NamedTempFile;

use super::fstab::{self, FstabEntry};
use crate::host::process::Command;
use crate::prelude::*;

const SECRET_KEYS: [&str; 6] = ["password", "pass", "password2", "pass2", "passwd", "secret"];

pub struct MountCall<'a> {
    pub name: &'a str,
    pub device: Option<&'a str>,
    pub fstype: Option<&'a str>,
    pub opts: &'a [String],
    pub user: Option<&'a str>,
}

/// A command, and the private files that it reads.
pub struct Prepared {
    pub command: Command,
    pub files: Vec<NamedTempFile>,
}

/// SMB also takes a password as `user=NAME%PASSWORD`.
fn is_secret(option: &str) -> bool {
    option.split_once('=').is_some_and(|(key, value)| {
        SECRET_KEYS.contains(&key) || (matches!(key, "user" | "username") && value.contains('%'))
    })
}

fn has_helper(host: &Host, fstype: &str) -> bool {
    let helper = format!("mount.{fstype}");
    Path::new("/sbin").join(&helper).exists() || host.which(helper).is_some()
}

impl MountCall<'_> {
    pub fn prepare(&self, host: &Changer) -> Result<Prepared> {
        let mut command = host.command("mount").runas(self.user);
        if !self.opts.iter().any(|option| is_secret(option)) {
            let (command, files) = (self.in_the_open(command, self.opts), Vec::new());
            return Ok(Prepared { command, files });
        }
        let (mut entry, mut files) = (self.entry()?, Vec::new());
        let mut private = |content: &str| {
            let file = host.private_file(content.as_bytes(), self.user)?;
            let path = file.path().display().to_string();
            files.push(file);
            Ok::<_, Error>(path)
        };
        let helper = Some(entry.fstype.as_str()).filter(|fstype| has_helper(host, fstype));
        let mut opts = Vec::new();
        for option in &entry.opts {
            match (helper, option.split_once('=').filter(|_| is_secret(option))) {
                (Some("cifs" | "smb3"), Some(("password" | "pass", password))) => {
                    command = command.env("PASSWD", password);
                }
                (Some("cifs" | "smb3"), Some((key @ ("user" | "username"), login))) => {
                    let (user, password) = login.split_once('%').unwrap_or_default();
                    command = command.env("PASSWD", password);
                    opts.push(format!("{key}={user}"));
                }
                (Some("ceph"), Some(("secret", secret))) => {
                    opts.push(format!("secretfile={}", private(secret)?));
                }
                _ => opts.push(option.clone()),
            }
        }
        if !opts.iter().any(|option| is_secret(option)) {
            let request = MountCall {
                device: Some(&entry.device),
                fstype: Some(&entry.fstype),
                ..*self
            };
            let command = request.in_the_open(command, &opts);
            return Ok(Prepared { command, files });
        }
        // With no helper, the options go from a table of this one entry straight to the kernel.
        let remounts = opts.extract_if(.., |option| option == "remount").count() > 0;
        entry.opts = opts;
        let command = command
            .args(["-T", &private(&entry.line())?])
            .args(remounts.then_some("-oremount"))
            .args(["--", &entry.name]);
        Ok(Prepared { command, files })
    }

    fn in_the_open(&self, command: Command, opts: &[String]) -> Command {
        let options = (!opts.is_empty()).then(|| ["-o".to_owned(), opts.join(",")]);
        command
            .args(options.into_iter().flatten())
            .args(self.fstype.into_iter().flat_map(|fstype| ["-t", fstype]))
            .arg("--")
            .args(self.device)
            .arg(self.name)
    }

    /// With no device, the options are added to those that the fstab has for the path.
    fn entry(&self) -> Result<FstabEntry> {
        let (device, fstype, mut opts) = match self.device {
            Some(share) if share.starts_with("//") => (share.into(), "cifs".into(), Vec::new()),
            Some(device) => (device.into(), "auto".into(), Vec::new()),
            None => {
                let mut entries = fstab::entries("/etc/fstab")?.into_iter();
                match entries.find(|entry| entry.name == fstab::place(self.name)) {
                    Some(entry) => (entry.device, entry.fstype, entry.opts),
                    None => bail!("{} is not in /etc/fstab: give its device", self.name),
                }
            }
        };
        opts.extend_from_slice(self.opts);
        Ok(FstabEntry {
            device,
            name: self.name.to_owned(),
            fstype: self.fstype.map_or(fstype, str::to_owned),
            opts,
            dump: "0".into(),
            pass: "0".into(),
        })
    }
}
