//! `salt-call --wire`: the process that lives as long as the SSH channel. It runs a job that
//! changes nothing by itself. For any other it starts or finds the worker, and relays.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use rsalt_tree::Digest;
use rsalt_wire::{
    FrameError, FromHost, GREETING, Gone, Jid, JobRequest, RecordPlace, ToHost, read_frame,
};

use super::guard::timer;
use super::prepared_job::PreparedJob;
use super::stdio::{self, Blocking};
use super::{wipe, worker};
use crate::bridge::Needs;
use crate::catalog::{self, Catalog};
use crate::define::Effect;
use crate::host::job_record::{JobRecord, PastRun};
use crate::host::leftovers::{self, Orphan};
use crate::host::state_dir;

/// How long a timer may take to step into the place of a worker that has died.
const TAKEOVER_PATIENCE: Duration = Duration::from_secs(30);

pub fn serve(mark: &str, start_dir: &Path) -> Result<(), FrameError> {
    let thin = env::current_exe().ok();
    env::set_current_dir(start_dir).or_else(|_| env::set_current_dir("/"))?;
    let (input, mut output) = stdio::take()?;
    output.write_all(format!("{mark}: {GREETING}\n").as_bytes())?;

    let mut relay = Relay {
        input,
        output,
        thin,
        for_worker: Vec::new(),
    };
    match read_frame(&mut relay.input)? {
        ToHost::Run(request) if changes_nothing(&request) => relay.run_here(*request),
        ToHost::Run(request) => {
            let (jid, place) = (request.jid.clone(), request.place.clone());
            relay.follow(&jid, &place, request.wipe, Some(*request))
        }
        ToHost::Attach { jid, place, wipe } => relay.follow(&jid, &place, wipe, None),
        ToHost::Confirm { jid, place, wipe } => {
            relay.for_worker = rsalt_wire::encode(&ToHost::Confirm {
                jid: jid.clone(),
                place: place.clone(),
                wipe,
            })?;
            relay.follow(&jid, &place, wipe, None)
        }
        _ => Err(FrameError::Malformed(
            "the first message names no job".to_owned(),
        )),
    }
}

/// Python code may do anything, so it is never run twice.
fn changes_nothing(request: &JobRequest) -> bool {
    let named = request.named.iter().map(|(name, value)| (name, value));
    let needs = Needs::new(&request.modules, &Catalog);
    catalog::effect(&request.function) == Effect::ReadOnly
        && needs.of_wrapper(&request.function).is_none()
        && needs.of_function(&request.function, named).is_none()
}

/// The same for a job and its retries, which may be given their secrets anew.
fn work_digest(request: &JobRequest) -> Digest {
    let named = request.named.iter();
    let named = named.filter(|(name, _)| !["pillar", "queue"].contains(&name.as_str()));
    let mut named = Vec::from_iter(named.map(|(name, value)| format!("{name}={}", value.repr())));
    named.sort();
    let positional = Vec::from_iter(request.positional.iter().map(|value| value.repr()));
    let work = (&request.place.id, &request.function, positional, named);
    Digest::of(format!("{work:?}").as_bytes())
}

fn overlap_refusal(Orphan { jid, process, .. }: &Orphan, id: &str) -> FromHost {
    FromHost::Refused(format!(
        "job {jid} did the same and was killed, but its command still runs as PID {}. \
         Try again when that has ended, or stop it with: rsalt-ssh {id} saltutil.term_job {jid}",
        process.pid
    ))
}

struct Relay {
    input: Blocking,
    output: Blocking,
    thin: Option<PathBuf>,
    /// What was read from the input, and is for the worker too.
    for_worker: Vec<u8>,
}

/// How things stand once the job's record has been looked at.
enum RecordState {
    Owned(JobRecord, Box<PastRun>),
    Running(UnixStream),
}

impl Relay {
    fn run_here(self, request: JobRequest) -> Result<(), FrameError> {
        let job = PreparedJob::new(request, self.thin);
        leftovers::begin(&job.state_dir, &job.info.jid, None);
        job.channel.say(&FromHost::Started {
            pid: std::process::id(),
            recorded: false,
        })?;
        job.channel.attach(self.input, self.output)?;
        // Nobody can collect this job, so it ends with its link.
        let channel = job.channel.clone();
        thread::Builder::new().spawn(move || {
            channel.wait_detached();
            leftovers::end();
            std::process::exit(1);
        })?;
        let reply = job.run();
        job.wipe_if_asked();
        job.channel.say(&FromHost::Reply(reply))?;
        job.channel.wait_delivered();
        Ok(())
    }

    fn follow(
        mut self,
        jid: &Jid,
        place: &RecordPlace,
        wipe: bool,
        request: Option<JobRequest>,
    ) -> Result<(), FrameError> {
        let state_dir = state_dir::locate(place.state_dir.as_deref());
        let (record, past) = match look_up(&state_dir, jid, &place.id) {
            Ok(RecordState::Running(worker)) => return Ok(self.relay(worker)?),
            Ok(RecordState::Owned(record, past)) => (record, *past),
            Err(error) => {
                return self.say(&FromHost::Refused(format!(
                    "cannot record the job: {error}"
                )));
            }
        };
        let orphans = leftovers::sweep(&state_dir);
        // A state run must not wait for ever on a job that nobody is left to decide.
        let _ = timer::revive(&state_dir);
        match (past, request) {
            (PastRun::NotStarted, Some(request)) => {
                let work = Some(work_digest(&request));
                if let Some(orphan) = orphans.iter().find(|orphan| orphan.work == work) {
                    return self.say(&overlap_refusal(orphan, &place.id));
                }
                let (ours, theirs) = UnixStream::pair()?;
                match worker::fork() {
                    Ok(worker::ForkSide::Worker) => {
                        let thin = self.thin.take();
                        drop((self, ours));
                        leftovers::begin(&state_dir, jid, work);
                        worker::work(PreparedJob::new(request, thin), &record, theirs)
                    }
                    Ok(worker::ForkSide::Relay) => {
                        drop((record, theirs));
                        Ok(self.relay(ours)?)
                    }
                    Err(error) => self.say(&FromHost::Refused(format!(
                        "cannot start the job's process: {error}"
                    ))),
                }
            }
            (PastRun::NotStarted, None) => {
                // A full disk stops a late request just as well.
                let _ = record.mark_void();
                self.say(&FromHost::Gone(Gone::NeverStarted))
            }
            (PastRun::Gone(gone), _) => {
                let _ = record.remove_socket();
                let orphan = orphans.iter().find(|orphan| orphan.jid == *jid);
                self.say(&FromHost::Gone(match (gone, orphan) {
                    (Gone::Killed, Some(orphan)) => Gone::KilledMidCommand(orphan.process.pid),
                    _ => gone,
                }))
            }
            (PastRun::Replied(reply), _) => {
                // This link may die in silence, and must not keep the next one from the reply.
                record.release()?;
                self.say(&FromHost::Reply(reply))?;
                if let ToHost::Ack = read_frame(&mut self.input)? {
                    record.mark_collected()?;
                    if wipe {
                        wipe::wipe(self.thin.as_deref(), &state_dir);
                    }
                }
                Ok(())
            }
        }
    }

    fn say(&mut self, message: &FromHost) -> Result<(), FrameError> {
        Ok(self.output.write_all(&rsalt_wire::encode(message)?)?)
    }

    fn relay(mut self, mut worker: UnixStream) -> io::Result<()> {
        let mut to_worker = worker.try_clone()?;
        let mut input = io::Cursor::new(self.for_worker).chain(self.input);
        thread::Builder::new().spawn(move || {
            let _ = pump(&mut input, &mut to_worker);
            to_worker.shutdown(Shutdown::Write)
        })?;
        pump(&mut worker, &mut self.output)
    }
}

fn look_up(state_dir: &Path, jid: &Jid, id: &str) -> io::Result<RecordState> {
    let jobs_dir = state_dir::ensure_child(state_dir, "jobs").map_err(io::Error::other)?;
    let record = JobRecord::open(&jobs_dir, jid, id)?;
    let mut forsaken_since = None;
    loop {
        if record.try_own()? {
            let past = record.past()?;
            if !timer::takes_over(state_dir, jid, id, &past) {
                return Ok(RecordState::Owned(record, Box::new(past)));
            }
            if forsaken_since.get_or_insert_with(Instant::now).elapsed() > TAKEOVER_PATIENCE {
                return Err(io::Error::other("the timer of --rollback does not start"));
            }
            record.release()?;
            timer::revive(state_dir)?;
        }
        if let Ok(worker) = record.connect() {
            return Ok(RecordState::Running(worker));
        }
        // The owner is a worker that is just starting or ending, or another relay.
        thread::sleep(Duration::from_millis(5));
    }
}

/// As `io::copy`, whose buffer is too small for files.
fn pump(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    io::copy(&mut io::BufReader::with_capacity(128 << 10, from), to).map(drop)
}
