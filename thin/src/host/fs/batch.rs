//! Many new files that take their places only when all of them are whole.
//!
//! A draft waits in a hidden folder, in the deepest folder above its place that exists. So it is on
//! the right file system, and inherits the group, ACL and label that it would in its place. A new
//! tree arrives by one rename.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use super::guard::check_removable;
use super::path::{location, realpath};
use super::replica::{Attributes, Replicator, pass_on_the_same};
use super::staging::{hidden_name, make_private, swap_in};
use super::{
    At, CHUNK, Entry, Mode, Perms, copy_attributes, lstat, make_dirs, move_path, open, remove, walk,
};

/// In a hidden folder: the drafts, a tool's output, and what a draft has replaced.
const DRAFTS: &str = "new";
const SCRATCH: &str = "scratch";
const SPARE: &str = "old";
const HOLE: usize = 4096;

/// The paths that its methods take are those of [`Batch::resolve`].
pub struct Batch {
    hidden_name: String,
    /// Hears of each hidden folder before it is made.
    announce: Announce,
    /// They count as absent, and go when the batch is committed.
    replaced: BTreeSet<PathBuf>,
    /// The folders that have a hidden folder of this batch.
    homes: BTreeSet<PathBuf>,
    /// They get their modes and times last, since a mode may forbid writing.
    folders: Vec<(PathBuf, Perms, Option<i64>)>,
    replicator: Replicator,
}

type Announce = Box<dyn Fn(&Path)>;

impl std::fmt::Debug for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Batch").field(&self.homes).finish()
    }
}

impl Batch {
    /// Batches that exist at the same time must differ in their `key`.
    pub(in crate::host) fn new(key: &str, announce: Announce) -> Self {
        Self {
            announce,
            hidden_name: hidden_name(key.as_bytes()),
            replaced: BTreeSet::new(),
            homes: BTreeSet::new(),
            folders: Vec::new(),
            replicator: Replicator::default(),
        }
    }

    /// Removes what a killed batch of the same key left in `folder`.
    pub fn sweep(&self, folder: &Path) -> io::Result<()> {
        remove(folder.join(&self.hidden_name)).map(drop)
    }

    /// Plans to remove what is at `path`, and tells whether there is anything.
    pub fn discard(&mut self, path: &Path) -> io::Result<bool> {
        let path = location(path);
        if self.discarded_part(&path).is_some() || lstat(&path)?.is_none() {
            return Ok(false);
        }
        check_removable(&path)?;
        Ok(self.replaced.insert(path))
    }

    fn discarded_part<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors()
            .filter(|above| self.replaced.contains(*above))
            .last()
    }

    /// `folder` with its links resolved, but for those that are discarded.
    pub fn resolve(&self, folder: &Path) -> PathBuf {
        let mut resolved = realpath(if folder.is_absolute() { "/" } else { "." });
        for part in folder.components() {
            resolved.push(part);
            if self.discarded_part(&resolved).is_none()
                && (resolved.is_symlink() || resolved.ends_with(".."))
            {
                resolved = realpath(&resolved);
            }
        }
        resolved
    }

    /// What is at `path` now, unless it is discarded.
    pub fn existing(&self, path: &Path) -> io::Result<Option<std::fs::Metadata>> {
        match self.discarded_part(path) {
            Some(_) => Ok(None),
            None => lstat(path),
        }
    }

    /// The hidden folder in the deepest existing folder at or above `folder`, and the latter.
    fn hidden_folder<'a>(&mut self, folder: &'a Path) -> io::Result<(PathBuf, &'a Path)> {
        for home in folder.ancestors() {
            let hidden = home.join(&self.hidden_name);
            if self.homes.contains(home) {
                return Ok((hidden, home));
            }
            match self.existing(home)? {
                None => continue,
                Some(meta) if meta.is_dir() => self.sweep(home)?,
                Some(_) => {
                    return Err(io::Error::other("a file is in the way"))
                        .at("make the directory", home);
                }
            }
            (self.announce)(&hidden);
            make_private(&hidden).at("write to", home)?;
            self.homes.insert(home.to_owned());
            make_private(&hidden.join(DRAFTS)).at("write to", home)?;
            return Ok((hidden, home));
        }
        Err(ErrorKind::NotFound).at("write to", folder)
    }

    fn draft_path(&mut self, path: &Path) -> io::Result<PathBuf> {
        let (hidden, home) = self.hidden_folder(path.parent().unwrap_or(path))?;
        let draft = hidden
            .join(DRAFTS)
            .join(path.strip_prefix(home).map_err(io::Error::other)?);
        let mut above = draft
            .ancestors()
            .skip(1)
            .take_while(|above| *above != hidden);
        if above.any(Path::is_symlink) {
            return Err(io::Error::other("it would be written through a link")).at("write", path);
        }
        Ok(draft)
    }

    /// A free path for a file or link that is to be at `path`.
    fn vacant_draft(&mut self, path: &Path) -> io::Result<PathBuf> {
        let draft = self.draft_path(path)?;
        let present = [self.existing(path)?, lstat(&draft)?];
        if present
            .iter()
            .flatten()
            .any(|meta| !meta.is_file() && !meta.is_symlink())
        {
            return Err(io::Error::other("a directory or device is in the way")).at("write", path);
        }
        make_dirs(draft.parent().unwrap_or(&draft), Perms::KEEP)?;
        remove(&draft)?;
        Ok(draft)
    }

    /// Makes `path` and its missing parents, which all get `perms`.
    pub fn make_dirs(&mut self, path: &Path, perms: Perms) -> io::Result<()> {
        if self.existing(path)?.is_some_and(|meta| meta.is_dir()) {
            return Ok(());
        }
        make_dirs(self.draft_path(path)?, perms)
    }

    /// A folder that is new, or that only gets these permissions. A link to one stays as it is.
    pub fn folder(&mut self, path: &Path, perms: Perms, mtime: Option<i64>) -> io::Result<()> {
        match self.existing(path)? {
            Some(meta) if meta.is_dir() => {}
            Some(_) if path.is_dir() => return Ok(()),
            Some(_) => {
                return Err(io::Error::other("a file is in the way"))
                    .at("make the directory", path);
            }
            None => {
                let draft = self.draft_path(path)?;
                if draft.is_symlink() {
                    return Ok(());
                }
                make_dirs(&draft, Perms::KEEP)?;
                perms.with_mode(perms.mode.map(writable)).apply(&draft)?;
            }
        }
        self.folders.push((path.to_owned(), perms, mtime));
        Ok(())
    }

    /// What `perms` leaves open is taken from the file that is replaced, as are its attributes.
    pub fn file(&mut self, path: &Path, content: NewFile, perms: Perms) -> io::Result<()> {
        let draft = self.vacant_draft(path)?;
        let old = self.existing(path)?.filter(|meta| meta.is_file());
        let perms = match &old {
            Some(old) if rustix::process::geteuid().is_root() => perms.or(Perms::of(old)),
            Some(old) => perms.or(Perms::KEEP.with_mode(Some(Mode::of(old)))),
            None => perms,
        };
        let first_mode = if perms.mode.is_some() { 0o600 } else { 0o666 };
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(first_mode)
            .open(&draft);
        file.and_then(|file| fill(&file, content.bytes, content.has_holes))
            .at("write", path)?;
        perms.with_mode(None).apply(&draft)?;
        if old.is_some() {
            copy_attributes(path, &draft)?;
        }
        perms.apply(&draft)?;
        set_time(&draft, content.mtime)
    }

    pub fn symlink(&mut self, path: &Path, target: &Path, owner: Perms) -> io::Result<()> {
        let draft = self.vacant_draft(path)?;
        std::os::unix::fs::symlink(target, &draft).at("make the link", path)?;
        owner.apply(draft)
    }

    pub fn hard_link(&mut self, path: &Path, original: &Path) -> io::Result<()> {
        let drafted = self.draft_path(original)?;
        let original = if lstat(&drafted)?.is_some() {
            &drafted
        } else {
            original
        };
        std::fs::hard_link(original, self.vacant_draft(path)?).at("make the link", path)
    }

    /// An empty folder for a tool to write to, on the file system of `near`.
    pub fn scratch(&mut self, near: &Path) -> io::Result<PathBuf> {
        let scratch = self.hidden_folder(near)?.0.join(SCRATCH);
        make_private(&scratch).at("write to", near)?;
        Ok(scratch)
    }

    /// Makes a file or a new tree of the scratch folder the draft for `path`. With `inherits`, it
    /// gets the label and ACL that it would have had if it had been made there.
    pub fn adopt(&mut self, made: &Entry, path: &Path, inherits: bool) -> io::Result<()> {
        if !made.meta.is_dir() {
            let draft = self.vacant_draft(path)?;
            return self.bring(&made.path, &draft, inherits);
        }
        let mode = Mode::of(&made.meta);
        // Only root may move a folder that it cannot write to.
        Perms::KEEP
            .with_mode(Some(writable(mode)))
            .apply(&made.path)?;
        if self.existing(path)?.is_some() {
            return Err(io::Error::other("a file is in the way")).at("make the directory", path);
        }
        let draft = self.draft_path(path)?;
        make_dirs(draft.parent().unwrap_or(&draft), Perms::KEEP)?;
        self.folders
            .push((path.to_owned(), Perms::KEEP.with_mode(Some(mode)), None));
        self.bring(&made.path, &draft, inherits)
    }

    fn bring(&mut self, made: &Path, draft: &Path, inherits: bool) -> io::Result<()> {
        let [from, to] = [made, draft].map(|path| path.parent().unwrap_or(path));
        if inherits && !pass_on_the_same(from, to) {
            self.replicator.copy(made, draft, Attributes::Inherited)
        } else {
            move_path(made, draft)
        }
    }

    /// Gives all drafts below `root` this owner, and tells whether one had another.
    pub fn hand_over(&mut self, root: &Path, owner: Perms) -> io::Result<bool> {
        let mut has_changed = false;
        for home in &self.homes {
            let drafts = home.join(&self.hidden_name).join(DRAFTS);
            for Entry { path, meta } in walk(&drafts, None)? {
                let place = home.join(path.strip_prefix(&drafts).map_err(io::Error::other)?);
                if place != root
                    && place.starts_with(root)
                    && owner.missing_from(&meta) != Perms::KEEP
                {
                    owner.apply(&path)?;
                    has_changed = true;
                }
            }
        }
        for (_, perms, _) in &mut self.folders {
            *perms = owner.or(*perms);
        }
        Ok(has_changed)
    }

    /// The place of each draft.
    pub(in crate::host) fn drafted(&self) -> io::Result<Vec<PathBuf>> {
        let mut places = Vec::new();
        for home in &self.homes {
            let drafts = home.join(&self.hidden_name).join(DRAFTS);
            for Entry { path, .. } in walk(&drafts, None)? {
                places.push(home.join(path.strip_prefix(&drafts).map_err(io::Error::other)?));
            }
        }
        Ok(places)
    }

    pub(in crate::host) fn discarded(&self) -> impl Iterator<Item = &Path> {
        self.replaced.iter().map(PathBuf::as_path)
    }

    /// Those whose modes and times it sets.
    pub(in crate::host) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.iter().map(|(path, ..)| path.as_path())
    }

    /// Writes the drafts to disk. This is the last step that needs much room.
    pub fn sync(&self) -> io::Result<()> {
        let mut synced = HashSet::new();
        for home in &self.homes {
            let hidden = open(home.join(&self.hidden_name))?;
            if synced.insert(hidden.metadata()?.dev()) {
                rustix::fs::syncfs(hidden).at("write to", home)?;
            }
        }
        Ok(())
    }

    /// Puts every draft in its place. After a failure, some may be there and others not.
    pub(in crate::host) fn commit(&self) -> io::Result<()> {
        let mut unreplaced = self.replaced.clone();
        for home in &self.homes {
            let hidden = home.join(&self.hidden_name);
            merge(
                &hidden.join(DRAFTS),
                home,
                &hidden.join(SPARE),
                &mut unreplaced,
            )?;
        }
        for path in unreplaced {
            remove(path)?;
        }
        self.sync()?;
        self.clear();
        for (path, perms, mtime) in self.folders.iter().rev() {
            if !path.is_symlink() {
                perms.apply(path)?;
                set_time(path, *mtime)?;
            }
        }
        Ok(())
    }

    fn clear(&self) {
        for home in &self.homes {
            // What stays goes with the next batch of this key.
            let _ = self.sweep(home);
        }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.clear();
    }
}

pub struct NewFile<'a> {
    pub bytes: &'a mut dyn Read,
    /// Runs of zeros take no room.
    pub has_holes: bool,
    pub mtime: Option<i64>,
}

fn writable(mode: Mode) -> Mode {
    Mode::new(mode.bits() | 0o700)
}

pub(super) fn fill(file: &File, content: &mut dyn Read, has_holes: bool) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(CHUNK, file);
    if !has_holes {
        io::copy(content, &mut output)?;
        return output.flush();
    }
    let (mut block, mut skipped) = (Vec::with_capacity(HOLE), 0);
    while content.take(HOLE as u64).read_to_end(&mut block)? > 0 {
        if block == [0; HOLE] {
            skipped += HOLE as i64;
        } else {
            if skipped > 0 {
                output.seek_relative(std::mem::take(&mut skipped))?;
            }
            output.write_all(&block)?;
        }
        block.clear();
    }
    file.set_len(output.seek(io::SeekFrom::Current(skipped))?)
}

fn merge(
    drafts: &Path,
    folder: &Path,
    spare: &Path,
    replaced: &mut BTreeSet<PathBuf>,
) -> io::Result<()> {
    for Entry { path: draft, meta } in walk(drafts, Some(1))? {
        let place = folder.join(draft.file_name().unwrap_or_default());
        if replaced.remove(&place) {
            swap_in(&draft, &place, spare)?;
            remove(spare)?;
        } else if meta.is_dir() && lstat(&place)?.is_some_and(|meta| meta.is_dir()) {
            // Something else has made the folder meanwhile.
            merge(&draft, &place, spare, replaced)?;
        } else {
            match std::fs::rename(&draft, &place) {
                // A file that is a mount point can only be written in place.
                Err(error) if error.kind() == ErrorKind::ResourceBusy && meta.is_file() => {
                    super::replace(&place, &mut open(&draft)?, Perms::of(&meta))?;
                }
                other => other.at("write", &place)?,
            }
        }
    }
    Ok(())
}

fn set_time(path: &Path, seconds: Option<i64>) -> io::Result<()> {
    let Some(time) = seconds.map(|tv_sec| Timespec { tv_sec, tv_nsec: 0 }) else {
        return Ok(());
    };
    let times = Timestamps {
        last_access: time,
        last_modification: time,
    };
    rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW).at("set the times of", path)
}
