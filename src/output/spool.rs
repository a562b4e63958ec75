//! Output that waits for a slow reader, such as a pager, so that no host waits for it.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use super::{Sink, StatusLine};

/// Once this many bytes wait in memory, the rest waits on disk.
const IN_MEMORY: usize = 1 << 20;
/// Once this many wait, streamed lines are skipped. A command may print for ever.
const MOST_STREAMED: usize = 8 << 20;

/// While it lives, neither a job's answers nor the messages on stderr block whoever writes them.
pub struct Spool {
    answers: Queue,
    messages: Queue,
    /// The writer of the answers is the last.
    writers: Vec<JoinHandle<io::Result<()>>>,
    _diversion: Diversion,
}

struct Diversion;

/// The way to one writing thread.
#[derive(Clone)]
pub(super) struct Queue {
    lines: mpsc::Sender<Line>,
    backlog: Arc<Backlog>,
}

enum Line {
    InMemory(String),
    OnDisk {
        offset: u64,
        len: usize,
    },
    /// No text: it is dropped once all before it is written.
    Mark(mpsc::Sender<()>),
}

struct Backlog {
    bytes_in_memory: AtomicUsize,
    folder: PathBuf,
    /// It has no name, so no other user can open it and it ends with this process.
    file: OnceLock<io::Result<Mutex<File>>>,
}

impl Spool {
    /// What waits on disk is in `folder`.
    pub fn new(sink: Sink, folder: &Path) -> io::Result<Self> {
        // With `2>&1`, or on a terminal, one queue keeps both in their order.
        let is_shared = sink.is_also_stderr();
        let (answers, writer) = Queue::start(sink, folder)?;
        let (messages, writers) = if is_shared {
            (answers.clone(), vec![writer])
        } else {
            let (messages, of_messages) = Queue::start(Sink::stderr(), folder)?;
            (messages, vec![of_messages, writer])
        };
        StatusLine::divert(Some(messages.clone()));
        Ok(Self {
            answers,
            messages,
            writers,
            _diversion: Diversion,
        })
    }

    /// As [`Sink::line`].
    pub fn line(&self, text: String) {
        self.answers.push(text);
    }

    /// Writes text among the answers or else to stderr, unless its reader is too far behind.
    pub fn offer(&self, text: String, is_answer: bool) -> bool {
        let queue = if is_answer {
            &self.answers
        } else {
            &self.messages
        };
        let waiting = &queue.backlog.bytes_in_memory;
        let has_room = waiting.load(Ordering::Relaxed) < MOST_STREAMED;
        if has_room {
            waiting.fetch_add(text.len(), Ordering::Relaxed);
            let _ = queue.lines.send(Line::InMemory(text));
        }
        has_room
    }

    /// A function that blocks until the answers so far are written.
    pub fn written(&self) -> impl FnOnce() + Send + use<> {
        let (mark, reached) = mpsc::channel();
        let _ = self.answers.lines.send(Line::Mark(mark));
        move || reached.recv().unwrap_or_default()
    }

    /// Waits until all is written, and then is as [`Sink::close`].
    pub fn close(self) -> io::Result<()> {
        drop((self.answers, self.messages, self._diversion));
        let ended = Vec::from_iter(self.writers.into_iter().map(JoinHandle::join)).pop();
        let lost = || Err(io::Error::other("its writer failed"));
        ended.and_then(Result::ok).unwrap_or_else(lost)
    }
}

impl Drop for Diversion {
    fn drop(&mut self) {
        StatusLine::divert(None);
    }
}

impl Queue {
    fn start(mut sink: Sink, folder: &Path) -> io::Result<(Self, JoinHandle<io::Result<()>>)> {
        let (lines, waiting) = mpsc::channel();
        let backlog = Arc::new(Backlog {
            bytes_in_memory: AtomicUsize::new(0),
            folder: folder.to_owned(),
            file: OnceLock::new(),
        });
        let source = Arc::clone(&backlog);
        let writer = thread::Builder::new().spawn(move || {
            for line in waiting {
                sink.line(source.take(line)?);
            }
            sink.close()
        })?;
        Ok((Self { lines, backlog }, writer))
    }

    pub(super) fn push(&self, text: String) {
        // A writer that has failed says so when the spool is closed.
        let _ = self.lines.send(self.backlog.keep(text));
    }
}

impl Backlog {
    /// What the disk will not take stays in memory.
    fn keep(&self, text: String) -> Line {
        let is_behind = self.bytes_in_memory.load(Ordering::Relaxed) > IN_MEMORY;
        let stored = is_behind.then(|| self.store(&text)).flatten();
        stored.unwrap_or_else(|| {
            self.bytes_in_memory
                .fetch_add(text.len(), Ordering::Relaxed);
            Line::InMemory(text)
        })
    }

    fn store(&self, text: &str) -> Option<Line> {
        let mut file = self.file().as_ref().ok()?.lock();
        let (offset, len) = (file.stream_position().ok()?, text.len());
        file.write_all(text.as_bytes()).ok()?;
        Some(Line::OnDisk { offset, len })
    }

    fn take(&self, line: Line) -> io::Result<String> {
        match line {
            Line::InMemory(text) => {
                self.bytes_in_memory
                    .fetch_sub(text.len(), Ordering::Relaxed);
                Ok(text)
            }
            Line::Mark(reached) => {
                drop(reached);
                Ok(String::new())
            }
            Line::OnDisk { offset, len } => {
                let file = self.file().as_ref().map_err(io::Error::kind)?;
                let mut bytes = vec![0; len];
                file.lock().read_exact_at(&mut bytes, offset)?;
                String::from_utf8(bytes).map_err(io::Error::other)
            }
        }
    }

    fn file(&self) -> &io::Result<Mutex<File>> {
        self.file
            .get_or_init(|| tempfile::tempfile_in(&self.folder).map(Mutex::new))
    }
}
