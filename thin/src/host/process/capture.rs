//! Feeds a child and collects what it prints, on one thread.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rsalt_wire::{LineCutter, Printed, Progress};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal};

use super::flow::{Flow, Source};
use super::launch::{self, Role};
use super::{Command, Input, Output, lossy};
use crate::error::{Error, Explain, Result};
use crate::host::Host;

/// How long after the command's exit its pipes may take to close, as with `> >(tee log)`.
const LINGER: Duration = Duration::from_millis(100);

/// How often to look for the exit on a kernel that cannot signal it (before 5.3).
const TICK: Duration = Duration::from_millis(2);

/// Sends the controller what the command prints.
struct Watch<'a> {
    command: &'a Command,
    cutter: LineCutter,
}

impl Watch<'_> {
    fn read(&mut self, streams: &mut [&mut Stream; 2]) {
        for (stream, is_stderr) in streams.iter_mut().zip([false, true]) {
            stream.read_some(|bytes| match self.command.is_latin1 && !is_stderr {
                true => {
                    let text = String::from_iter(bytes.iter().copied().map(char::from));
                    self.cutter.take_in(is_stderr, text.as_bytes());
                }
                false => self.cutter.take_in(is_stderr, bytes),
            });
        }
        self.send(LineCutter::take_due);
    }

    fn send(&mut self, take: fn(&mut LineCutter) -> Vec<Printed>) {
        for printed in take(&mut self.cutter) {
            self.command.host.link().progress(Progress::Output(printed));
        }
    }
}

struct Stream {
    pipe: Option<PipeReader>,
    kept: Vec<u8>,
    limit: usize,
    truncated: bool,
}

impl Stream {
    fn open(limit: usize) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        let stream = Self {
            pipe: Some(reader),
            kept: Vec::new(),
            limit,
            truncated: false,
        };
        Ok((stream, writer))
    }

    fn read_some(&mut self, watch: impl FnOnce(&[u8])) {
        let Some(pipe) = &mut self.pipe else { return };
        let mut buffer = [0; 1 << 16];
        match pipe.read(&mut buffer) {
            Err(error) if is_transient(&error) => {}
            Ok(0) | Err(_) => self.pipe = None,
            Ok(count) => {
                let room = self.limit - self.kept.len();
                self.kept.extend_from_slice(&buffer[..count.min(room)]);
                self.truncated |= count > room;
                watch(&buffer[..count]);
            }
        }
    }

    /// A daemon still holds the pipe, and would die of SIGPIPE at its next word if we closed it.
    /// A `cat` takes our place, and ends when the daemon does.
    fn hand_over(&mut self, host: &Host) {
        if let Some(pipe) = self.pipe.take()
            && rustix::io::ioctl_fionbio(&pipe, false).is_ok()
        {
            let drain = host.command("cat").as_self().cwd("/").clean_env(true);
            let _ = drain.stdin_from(OwnedFd::from(pipe).into()).spawn();
        }
    }
}

struct Feed {
    pipe: Option<PipeWriter>,
    bytes: Vec<u8>,
    sent: usize,
    /// Fed by a thread of its own.
    flowing: Option<(Source, PipeWriter)>,
}

impl Feed {
    fn open(input: Input) -> io::Result<(Self, Stdio)> {
        let mut flowing = None;
        let (pipe, bytes, stdio) = match input {
            Input::Flowing(source) => {
                let (reader, writer) = io::pipe()?;
                flowing = Some((source, writer));
                (None, Vec::new(), reader.into())
            }
            Input::Nothing => (None, Vec::new(), Stdio::null()),
            Input::File(file) => (None, Vec::new(), file.into()),
            Input::Bytes(bytes) => {
                let (reader, writer) = io::pipe()?;
                rustix::io::ioctl_fionbio(&writer, true)?;
                (Some(writer), bytes, reader.into())
            }
        };
        Ok((
            Self {
                pipe,
                bytes,
                sent: 0,
                flowing,
            },
            stdio,
        ))
    }

    fn write_some(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        match pipe.write(&self.bytes[self.sent..]) {
            Ok(count) => self.sent += count,
            Err(error) if is_transient(&error) => {}
            Err(_) => self.sent = self.bytes.len(),
        }
        if self.sent == self.bytes.len() {
            self.pipe = None;
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn start(command: &Command, role: Role, stdio: [Stdio; 3]) -> Result<Child> {
    let [stdin, stdout, stderr] = stdio;
    let mut prepared = launch::prepare(command, role)?;
    let child = prepared.stdin(stdin).stdout(stdout).stderr(stderr).spawn();
    child.explain(|| {
        let user = command.user.as_ref().map(|user| format!(" as {user}"));
        format!(
            "Unable to run command '{}'{}",
            command.program.display(),
            user.unwrap_or_default()
        )
    })
}

pub fn run(mut command: Command) -> Result<Output<Vec<u8>>> {
    let (mut feed, stdin) = Feed::open(std::mem::replace(&mut command.stdin, Input::Nothing))?;
    let (mut out, out_pipe) = Stream::open(command.output_limit)?;
    let (mut err, err_pipe) = Stream::open(command.output_limit)?;
    let (mut stdout, mut stderr) = (OwnedFd::from(out_pipe), OwnedFd::from(err_pipe));
    if let Some(file) = command.stdout.take() {
        stdout = file.into();
    }
    if command.merge_stderr {
        stderr = stdout.try_clone()?;
    }
    let stdio = [stdin, stdout.into(), stderr.into()];
    let role = match command.timeout.is_some() || feed.flowing.is_some() {
        true => Role::Timed,
        false => Role::Awaited,
    };
    let mut child = start(&command, role, stdio)?;

    let flow = |(source, pipe)| Flow::start(source, pipe, Pid::from_child(&child));
    let flow = feed.flowing.take().map(flow).transpose()?;

    let deadline = command
        .timeout
        .and_then(|timeout| Instant::now().checked_add(timeout));
    let mut watch = Watch {
        command: &command,
        cutter: LineCutter::new(command.streaming),
    };
    let streams = [&mut out, &mut err];
    let (status, timed_out) = wait(&mut child, deadline, &mut feed, streams, &mut watch)?;
    feed.pipe = None;
    let fed = flow.map_or(Ok(()), |flow| flow.stop());
    let linger_until = Instant::now() + LINGER;
    while (out.pipe.is_some() || err.pipe.is_some())
        && let Some(left) = linger_until.checked_duration_since(Instant::now())
    {
        pump(
            &mut feed,
            &mut [&mut out, &mut err],
            &mut watch,
            None,
            Some(left),
        )?;
    }
    // On a busy host the wait may have passed with the last words still in the pipe.
    watch.read(&mut [&mut out, &mut err]);
    watch.read(&mut [&mut out, &mut err]);
    watch.send(LineCutter::finish);
    for stream in [&mut out, &mut err] {
        stream.hand_over(&command.host);
    }
    fed.map_err(|why| {
        Error::new(format!(
            "The command was killed, as its input broke off: {why}"
        ))
    })?;
    Ok(Output {
        pid: child.id(),
        code: status
            .code()
            .or(status.signal().map(|signal| -signal))
            .unwrap_or(1),
        truncated: out.truncated || err.truncated,
        stdout: out.kept,
        stderr: lossy(err.kept),
        timed_out,
    })
}

/// The exit status, and whether we killed the child at the deadline.
fn wait(
    child: &mut Child,
    deadline: Option<Instant>,
    feed: &mut Feed,
    mut streams: [&mut Stream; 2],
    watch: &mut Watch<'_>,
) -> io::Result<(ExitStatus, bool)> {
    let pid = Pid::from_child(child);
    let exit = rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((status, false));
        }
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left == Some(Duration::ZERO) {
            rustix::process::kill_process_group(pid, Signal::KILL)?;
            return Ok((child.wait()?, true));
        }
        pump(
            feed,
            &mut streams,
            watch,
            exit.as_ref(),
            if exit.is_some() { left } else { Some(TICK) },
        )?;
    }
}

/// Waits until a pipe is ready or the child exits, then moves what can be moved.
fn pump(
    feed: &mut Feed,
    streams: &mut [&mut Stream; 2],
    watch: &mut Watch<'_>,
    exit: Option<&OwnedFd>,
    patience: Option<Duration>,
) -> io::Result<()> {
    let readable = streams
        .iter()
        .filter_map(|stream| stream.pipe.as_ref().map(AsFd::as_fd));
    let mut watched: Vec<_> = (readable.chain(exit.map(AsFd::as_fd)))
        .map(|descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN))
        .chain(
            feed.pipe
                .as_ref()
                .map(|pipe| PollFd::new(pipe, PollFlags::OUT)),
        )
        .collect();
    let until_due =
        (watch.cutter.due_at()).map(|due| due.saturating_duration_since(Instant::now()));
    let patience = patience.into_iter().chain(until_due).min();
    let patience = patience.and_then(|patience| Timespec::try_from(patience).ok());
    match poll(&mut watched, patience.as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    feed.write_some();
    watch.read(streams);
    Ok(())
}

pub fn detach(mut command: Command) -> Result<u32> {
    // The input goes through a file, so that it is still there when we are gone.
    let stdin = match std::mem::replace(&mut command.stdin, Input::Nothing) {
        Input::Nothing => Stdio::null(),
        Input::File(file) => file.into(),
        Input::Flowing(_) => {
            return Err(Error::invalid(
                "a command in the background needs all its input first: add --stdin",
            ));
        }
        Input::Bytes(bytes) => {
            let file = tempfile::tempfile()?;
            std::os::unix::fs::FileExt::write_all_at(&file, &bytes, 0)?;
            file.into()
        }
    };
    let stdout = command.stdout.take().map_or_else(Stdio::null, Stdio::from);
    let mut child = start(&command, Role::Background, [stdin, stdout, Stdio::null()])?;
    let pid = child.id();
    // Unreaped, a finished child would still show in the process list for the rest of the job.
    let _ = std::thread::Builder::new().spawn(move || child.wait());
    Ok(pid)
}
