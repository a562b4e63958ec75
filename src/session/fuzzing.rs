//! A way in for `fuzz/`.

use bytes::Bytes;
use futures_util::FutureExt;
use rsalt_wire::{FromHost, GREETING};

use super::boot::Heard;
use super::inbox::Inbox;
use crate::ssh::{Output, fuzzing::replay};

/// Reads `bytes` as a host's output, in small pieces. The shim's mark is `m`.
pub fn host_output(bytes: &[u8]) {
    let piece = |piece: &[u8]| match piece.strip_prefix(b"2>") {
        Some(rest) => Output::Stderr(Bytes::copy_from_slice(rest)),
        None => Output::Stdout(Bytes::copy_from_slice(piece)),
    };
    let mut inbox = Inbox::new(replay(bytes.chunks(29).map(piece).collect()));
    let (mut heard, mut greeted) = (Heard::default(), false);
    while inbox.fill().now_or_never() == Some(true) {
        while !greeted && let Some(line) = inbox.take_line() {
            match line.strip_prefix("m: ") {
                Some(GREETING) => greeted = true,
                Some(report) => drop(heard.note(report, &mut inbox)),
                None => inbox.keep_stray(line.as_bytes()),
            }
        }
        while greeted && let Ok(Some(frame)) = inbox.take_frame() {
            let _ = rsalt_wire::decode::<FromHost>(&frame);
        }
    }
    assert!(!inbox.last_words().contains(char::is_control));
    let _ = crate::ssh::ConnectError::from_login_output(&inbox.stray);
}
