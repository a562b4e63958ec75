//! Whose our stdin is. After `echo hi |` or `< file` it is this command's alone. In a
//! `while read` loop it is the shell's, and to read it would end the loop.

use std::fs::{self, File, Metadata};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub enum Stdin {
    Ours,
    /// It holds something, which may be meant for another program.
    Shared,
    /// A terminal, `/dev/null`, cron's empty pipe, or one that our caller merely holds open.
    Empty,
}

pub fn stdin() -> Stdin {
    let Some(ours) = open().and_then(|file| file.metadata().ok()) else {
        return Stdin::Empty;
    };
    let is_pipe = ours.file_type().is_fifo();
    // In this order, since a pipe that is ready and then holds nothing has ended.
    let is_ready = is_ready_within(0);
    let has_data = match is_pipe {
        true => rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|len| len > 0),
        false => file_len().is_some_and(|len| len > 0),
    };
    if !has_data && (is_ready || !is_pipe) {
        return Stdin::Empty;
    }
    match (callers_use(&ours), has_data) {
        (Some(Use::None), _) | (Some(Use::Holds), true) => Stdin::Ours,
        (Some(Use::Reads) | None, true) => Stdin::Shared,
        (_, false) => Stdin::Empty,
    }
}

/// What is left to read, if stdin is a plain file.
pub fn file_len() -> Option<u64> {
    let mut file = open()?;
    let len = file.metadata().ok().filter(Metadata::is_file)?.len();
    Some(len.saturating_sub(file.stream_position().ok()?))
}

pub fn is_ready_within(seconds: i64) -> bool {
    let (stdin, tv_sec) = (io::stdin(), seconds);
    let mut watched = [PollFd::new(&stdin, PollFlags::IN)];
    poll(&mut watched, Some(&Timespec { tv_sec, tv_nsec: 0 })) == Ok(1)
}

fn open() -> Option<File> {
    Some(io::stdin().as_fd().try_clone_to_owned().ok()?.into())
}

enum Use {
    None,
    /// As a program does that feeds us, or that only made pipes for all three streams.
    Holds,
    Reads,
}

/// `None` if the system does not tell.
fn callers_use(ours: &Metadata) -> Option<Use> {
    let is_ours = |it: Metadata| (it.dev(), it.ino()) == (ours.dev(), ours.ino());
    let descriptors = fs::read_dir(format!("/proc/{}/fd", caller()?)).ok()?;
    let same = (descriptors.flatten()).filter(|it| fs::metadata(it.path()).is_ok_and(is_ours));
    let numbers = Vec::from_iter(same.map(|it| it.file_name()));
    Some(match numbers.iter().any(|number| number == "0") {
        true => Use::Reads,
        false if numbers.is_empty() => Use::None,
        false => Use::Holds,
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
