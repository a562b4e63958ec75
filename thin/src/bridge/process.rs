//! One co-process, and the exchange of messages with it.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use tempfile::TempDir;

use super::{callbacks, codec};
use crate::prelude::*;

const DEFAULT_TIMEOUT: f64 = 3600.0;
/// How often a silent co-process is looked at: a child of its own may keep the socket open.
const PATIENCE: Duration = Duration::from_millis(200);
const MAX_PRINTED: u64 = 2000;

pub struct Python {
    /// Why it has no Salt, and what to do about it.
    pub no_salt: Option<String>,
    child: Child,
    socket: BufReader<UnixStream>,
    /// Its stdout and stderr.
    output: File,
    /// The large parts of requests, as it has them now.
    sent: Dict,
    _folder: TempDir,
}

impl Python {
    pub fn spawn(program: &Path, folder: TempDir) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        let path = folder.path().join("output");
        let sink = File::options().append(true).create(true).open(&path)?;
        let output = File::options().read(true).write(true).open(&path)?;
        let mut command = Command::new(program);
        if let Some(note) = crate::host::leftovers::CommandNote::for_this_job() {
            let write = move || {
                note.write();
                Ok(())
            };
            // SAFETY: `CommandNote::write` neither allocates nor locks.
            unsafe { command.pre_exec(write) };
        }
        let child = command
            .arg("-u")
            .args([&folder.path().join("lib"), folder.path()])
            .env_remove("NOTIFY_SOCKET")
            .stdin(OwnedFd::from(theirs))
            .stdout(sink.try_clone()?)
            .stderr(sink)
            .process_group(0)
            .spawn()?;
        Ok(Self {
            no_salt: None,
            child,
            socket: BufReader::new(ours),
            output,
            sent: Dict::new(),
            _folder: folder,
        })
    }

    /// Of `large`, only the parts that have changed are sent.
    pub fn request(
        &mut self,
        host: &Host,
        task: &str,
        request: &Dict,
        large: &Dict,
    ) -> Result<Dict> {
        let id = |parts: &Dict| parts.get_dict("opts")?.get("id");
        if id(&self.sent) != id(large) {
            // A module may have written one host's secrets into what Python keeps.
            for part in ["grains", "pillar"] {
                self.sent.remove(part);
            }
        }
        let changed = Dict::new();
        for (part, value) in large {
            let known = self.sent.get_value(&part);
            // A run's low state is long and never changes, so it is not compared or copied.
            if part.as_str() == Some("lowstate") {
                if known.and_then(|known| known.identity()) != value.identity() {
                    changed.insert(part, value);
                }
            } else if known.as_ref() != Some(&value) {
                changed.insert(part, value.deep_copy());
            }
        }
        self.sent.update(&changed);
        let message = dict! {"task" => task, "request" => request, "changed" => changed};
        self.exchange(host, &message)
    }

    /// Sends a message, and answers Python's questions until it replies. After an error the
    /// co-process is of no more use.
    pub fn exchange(&mut self, host: &Host, message: &Dict) -> Result<Dict> {
        let seconds = match host.option("bridge_timeout") {
            Some(given) => given
                .as_f64()
                .filter(|seconds| (0.1..=1e9).contains(seconds)),
            None => Some(DEFAULT_TIMEOUT),
        };
        let seconds =
            seconds.ok_or_else(|| Error::new("bridge_timeout must be a number of seconds"))?;
        let limit = Duration::from_secs_f64(seconds);
        self.socket.get_ref().set_write_timeout(Some(limit))?;
        let deadline = Instant::now() + limit;
        let mut line = codec::encode(message)?;
        loop {
            // If this fails, the reading tells why.
            let _ = self.socket.get_ref().write_all(line.as_bytes());
            let Some(reply) = self.read_line(deadline)? else {
                // With its commands: they are what a module usually hangs on.
                let _ =
                    rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
                bail!("Python gave no answer in {seconds} seconds (bridge_timeout), and was ended");
            };
            let reply = codec::decode(&reply).explain(|| "Python's answer cannot be read")?;
            let Some(question) = reply.get_str("ask") else {
                return Ok(reply);
            };
            let args = reply.get("args").and_then(|args| args.to_vec());
            let answer = callbacks::answer(host, &question, &args.unwrap_or_default());
            line = answer
                .and_then(|value| codec::encode(&dict! {"value" => value}))
                .or_else(|error| codec::encode(&dict! {"error" => error.message}))?;
        }
    }

    /// `None` once the deadline has passed.
    fn read_line(&mut self, deadline: Instant) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        while Instant::now() < deadline {
            let room = (rsalt_value::MAX_TEXT - line.len()) as u64;
            match (&mut self.socket).take(room).read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => return Ok(Some(line)),
                Ok(_) if line.len() >= rsalt_value::MAX_TEXT => {
                    bail!(
                        "Python's answer is over {} MiB",
                        rsalt_value::MAX_TEXT >> 20
                    )
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                _ => std::thread::sleep(Duration::from_millis(5)),
            }
            if let Some(status) = self.child.try_wait()? {
                bail!("Python ended without an answer ({status})");
            }
        }
        Ok(None)
    }

    /// The end of what it has printed since this was last asked.
    pub fn printed(&mut self) -> String {
        use std::os::unix::fs::FileExt;
        let length = self.output.metadata().map_or(0, |file| file.len());
        if length == 0 {
            return String::new();
        }
        let mut bytes = vec![0; length.min(MAX_PRINTED) as usize];
        let _ = self
            .output
            .read_exact_at(&mut bytes, length.saturating_sub(MAX_PRINTED));
        let _ = self.output.set_len(0);
        String::from_utf8_lossy(&bytes).trim().to_owned()
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
