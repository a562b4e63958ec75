//! Ways in for `fuzz/`.

use std::io::Write;

use futures_util::FutureExt;

use super::channel::Stream;
use super::options::{ConfigFiles, Directive, Local, Settings};
use super::{Output, Reader, openssh};

/// Reads `text` as an ssh_config and applies it to a host, unless it would run or read more.
pub fn ssh_config(text: &str) {
    let reaches_out = |line: Directive| {
        let words = line.words().unwrap_or_default();
        line.keyword == "include"
            || words
                .iter()
                .any(|word| word.to_lowercase().contains("exec"))
    };
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\0') || text.lines().filter_map(Directive::parse).any(reaches_out) {
        return;
    }
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(text.as_bytes()).expect("room for it");
    let local = Local::current();
    if let Ok(files) = ConfigFiles::load(Some(file.path()), &local) {
        let _ = Settings::resolve("web1", "root", &[], &files, &local).now_or_never();
    }
}

/// A command's output that consists of `pieces`.
pub fn replay(pieces: Vec<Output>) -> Reader {
    let (sender, receiver) = tokio::sync::mpsc::channel(pieces.len() + 1);
    for piece in pieces {
        sender.try_send(piece).expect("room for each piece");
    }
    Reader(Stream::OpenSsh(openssh::Reader::from(receiver)))
}
