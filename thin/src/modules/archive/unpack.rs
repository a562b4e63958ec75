//! Writes an archive's members below a folder, and nowhere else.

use std::path::{Path, PathBuf};

use super::read::{Archive, Kind, Member, relative};
use crate::host::accounts::Accounts;
use crate::host::fs::{Batch, NewFile, Perms, path};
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
    /// Adds the members to `batch`, below the resolved path `root`, and returns their names.
    pub fn stage(
        &self,
        host: &Host,
        archive: &Archive,
        root: &Path,
        batch: &mut Batch,
    ) -> Result<Vec<String>> {
        let accounts = host.fact::<Accounts>()?;
        let mut names = Vec::new();
        archive.each(&mut |member, content| {
            let slash = if self.mark_folders && member.kind == Kind::Folder {
                "/"
            } else {
                ""
            };
            let name = path::show(&member.name) + slash;
            let Some(path) = self
                .place(root, &member.name, batch)?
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
                Kind::Folder => batch.folder(&path, perms, member.mtime)?,
                Kind::Symlink(target) => batch.symlink(&path, target, perms)?,
                Kind::HardLink(original) => match self.place(root, original, batch)? {
                    None => bail!("The archive's member '{name}' links to nothing"),
                    Some(original) if original == path => {}
                    Some(original) => batch.hard_link(&path, &original)?,
                },
                Kind::File => {
                    let file = NewFile {
                        bytes: content,
                        has_holes: member.is_sparse,
                        mtime: member.mtime,
                    };
                    batch.file(&path, file, perms)?;
                }
            }
            names.push(name);
            Ok(())
        })?;
        Ok(names)
    }

    /// The path for a member, with the links above it resolved and found to stay inside `root`.
    fn place(&self, root: &Path, name: &Path, batch: &Batch) -> Result<Option<PathBuf>> {
        let Some(wanted) = relative(name, self.strip)?.map(|relative| root.join(relative)) else {
            return Ok(None);
        };
        let folder = batch.resolve(wanted.parent().unwrap_or(root));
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
}
