//! Whose our stdin is. After `echo hi |` or `< file` it is this command's alone. In a
//! `while read` loop it is the shell's, and to read it would end the loop.

use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub enum Stdin {
    Ours,
    /// It holds something or yet may, which may be meant for another program.
    Shared,
    /// A terminal, `/dev/null`, cron's empty pipe, or a file that our caller is reading.
    Empty,
}

/// A caller that holds the pipe's other end has `patience` to write to it.
pub fn stdin(patience: Duration) -> Stdin {
    let Some(ours) = open().and_then(|file| file.metadata().ok()) else {
        return Stdin::Empty;
    };
    let is_pipe = ours.file_type().is_fifo() || ours.file_type().is_socket();
    let has_data = || match is_pipe {
        true => rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|len| len > 0),
        false => file_len().is_some_and(|len| len > 0),
    };
    // In this order, since a pipe that is ready and then holds nothing has ended.
    if (!is_pipe || is_ready_within(Duration::ZERO)) && !has_data() {
        return Stdin::Empty;
    }
    let is_begun = || file_len().is_some_and(|left| left < ours.len());
    match callers_use(&ours) {
        // The two ends of a socket cannot be told to belong together.
        Some(Use::None) if !ours.file_type().is_socket() => Stdin::Ours,
        Some(Use::None | Use::Writes) => match is_ready_within(patience) {
            true if has_data() => Stdin::Ours,
            true => Stdin::Empty,
            false => Stdin::Shared,
        },
        Some(Use::Reads) | None if is_begun() => Stdin::Empty,
        Some(Use::Reads) | None => Stdin::Shared,
    }
}

/// What is left to read, if stdin is a plain file.
pub fn file_len() -> Option<u64> {
    let mut file = open()?;
    let len = file.metadata().ok().filter(Metadata::is_file)?.len();
    Some(len.saturating_sub(file.stream_position().ok()?))
}

pub fn is_ready_within(time: Duration) -> bool {
    let stdin = io::stdin();
    let mut watched = [PollFd::new(&stdin, PollFlags::IN)];
    poll(&mut watched, Timespec::try_from(time).ok().as_ref()) == Ok(1)
}

fn open() -> Option<File> {
    Some(io::stdin().as_fd().try_clone_to_owned().ok()?.into())
}

enum Use {
    None,
    /// As a program does that feeds us, or that only made pipes for all three streams.
    Writes,
    Reads,
}

/// `None` if the system does not tell.
fn callers_use(ours: &Metadata) -> Option<Use> {
    let is_ours = |it: Metadata| (it.dev(), it.ino()) == (ours.dev(), ours.ino());
    let descriptors = fs::read_dir(format!("/proc/{}/fd", caller()?)).ok()?;
    let same = (descriptors.flatten()).filter(|it| fs::metadata(it.path()).is_ok_and(is_ours));
    let same = Vec::from_iter(same);
    // A descriptor's link has the mode with which it was opened.
    let is_writable = |it: &DirEntry| it.metadata().is_ok_and(|link| link.mode() & 0o200 != 0);
    Some(match same.iter().any(|it| it.file_name() == "0") {
        true => Use::Reads,
        false if same.iter().any(is_writable) => Use::Writes,
        false => Use::None,
    })
}

/// Our parent, or the one above such as `sudo` and `timeout`, whose words end in our whole command.
fn caller() -> Option<u32> {
    let words = std::env::args_os().flat_map(|word| word.into_vec().into_iter().chain([0]));
    let command = Vec::from_iter(words);
    let mut pid = std::os::unix::process::parent_id();
    while (fs::read(format!("/proc/{pid}/cmdline")).ok()?).ends_with(&command) {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        pid = stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
    }
    Some(pid)
}
