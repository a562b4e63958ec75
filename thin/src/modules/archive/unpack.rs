//! Writes an archive's members below a folder, and nowhere else.

use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use super::read::{Archive, Kind, Member, relative};
use crate::host::accounts::Accounts;
use crate::host::fs::{self, At, Perms, path};
use crate::prelude::*;

#[derive(Default)]
pub struct Unpacking {
    /// How many leading parts of each name to drop.
    pub strip: usize,
    /// Leave modes to the umask.
    pub without_modes: bool,
    /// Make all files the current user's, even if that is root.
    pub without_owners: bool,
    /// The names of members to pass over.
    pub excluded: Vec<String>,
    /// Report folders with a last slash.
    pub mark_folders: bool,
}

impl Unpacking {
    /// Returns the names of the members.
    pub fn run(&self, host: &Host, archive: &Archive, target: &Path) -> Result<Vec<String>> {
        fs::make_dirs(target, Perms::KEEP)?;
        let root = path::realpath(target);
        let accounts = host.fact::<Accounts>()?;
        let (mut names, mut folders) = (Vec::new(), Vec::new());
        archive.each(&mut |member, content| {
            let slash = if self.mark_folders && member.kind == Kind::Folder {
                "/"
            } else {
                ""
            };
            let name = path::show(&member.name) + slash;
            let Some(path) = self
                .place(&root, &member.name)?
                .filter(|_| !self.excluded.contains(&name))
            else {
                names.extend((self.strip == 0 && member.name == Path::new(".")).then_some(name));
                return Ok(());
            };
            let perms = self.perms(member, &accounts);
            match &member.kind {
                Kind::Special => host.warn(format!(
                    "The archive's device or pipe '{name}' was not unpacked"
                )),
                Kind::Folder => {
                    // Closed until its content is in, since its own mode may forbid writing.
                    fs::make_dirs(path.parent().unwrap_or(&root), Perms::KEEP)?;
                    fs::make_dirs(
                        &path,
                        Perms::KEEP.with_mode(perms.mode.map(|_| fs::Mode::new(0o700))),
                    )?;
                    folders.push((path, perms, member.mtime));
                }
                _ => self.write(&root, &path, member, content, perms)?,
            }
            names.push(name);
            Ok(())
        })?;
        for (path, perms, mtime) in folders
            .into_iter()
            .rev()
            .filter(|(path, ..)| !path.is_symlink())
        {
            perms.apply(&path)?;
            set_time(&path, mtime)?;
        }
        rustix::fs::syncfs(fs::open(&root)?).at("write", &root)?;
        Ok(names)
    }

    /// The path for a member, with the links above it resolved and found to stay inside `root`.
    fn place(&self, root: &Path, name: &Path) -> Result<Option<PathBuf>> {
        let Some(wanted) = relative(name, self.strip)?.map(|relative| root.join(relative)) else {
            return Ok(None);
        };
        let folder = path::realpath(wanted.parent().unwrap_or(root));
        if !folder.starts_with(root) {
            bail!(
                "The archive's member '{}' would leave the target directory through a link",
                name.display()
            );
        }
        Ok(Some(folder.join(wanted.file_name().unwrap_or_default())))
    }

    fn perms(&self, member: &Member, accounts: &Accounts) -> Perms {
        let perms = Perms::KEEP.with_mode(member.mode.filter(|_| !self.without_modes));
        match &member.owner {
            Some([(user, uid), (group, gid)])
                if !self.without_owners && rustix::process::geteuid().is_root() =>
            {
                Perms {
                    uid: Some(
                        accounts
                            .users
                            .iter()
                            .find(|known| known.name == *user)
                            .map_or(*uid, |known| known.uid),
                    ),
                    gid: Some(
                        accounts
                            .groups
                            .iter()
                            .find(|known| known.name == *group)
                            .map_or(*gid, |known| known.gid),
                    ),
                    ..perms
                }
            }
            _ => perms,
        }
    }

    fn write(
        &self,
        root: &Path,
        path: &Path,
        member: &Member,
        content: &mut dyn Read,
        perms: Perms,
    ) -> Result<()> {
        fs::make_dirs(path.parent().unwrap_or(root), Perms::KEEP)?;
        let existing = fs::lstat(path)?;
        if existing
            .as_ref()
            .is_some_and(|meta| !meta.is_file() && !meta.is_symlink())
        {
            bail!(
                "Could not unpack {}: a directory or device is in the way",
                path.display()
            );
        }
        match &member.kind {
            Kind::Symlink(target) => {
                fs::symlink(target, path)?;
                Ok(perms.apply(path)?)
            }
            Kind::HardLink(original) => {
                let Some(original) = self.place(root, original)? else {
                    bail!(
                        "The archive's member '{}' links to nothing",
                        member.name.display()
                    );
                };
                if original != path {
                    fs::remove(path)?;
                    std::fs::hard_link(original, path).at("make the link", path)?;
                }
                Ok(())
            }
            _ => {
                fs::replace_unsynced(path, content, perms)?;
                set_time(path, member.mtime)
            }
        }
    }
}

fn set_time(path: &Path, seconds: Option<i64>) -> Result<()> {
    let Some(time) = seconds.map(|tv_sec| Timespec { tv_sec, tv_nsec: 0 }) else {
        return Ok(());
    };
    let times = Timestamps {
        last_access: time,
        last_modification: time,
    };
    Ok(
        rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)
            .at("set the times of", path)?,
    )
}
