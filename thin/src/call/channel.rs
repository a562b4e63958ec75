//! The job's side of the wire. What the job says goes into a log, and each controller that
//! attaches is sent that log from its start. So a dead or slow link never stalls the work, and
//! a new link misses nothing.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rsalt_value::Value;
use rsalt_wire::{Answer, FrameError, FromHost, Progress, Question, ToHost, read_frame};

use super::cache::{Download, FileCache};
use super::latest_output::LatestOutput;
use crate::host::link::LinkError;

/// How long a question waits while no controller is attached.
const DETACHED_PATIENCE: Duration = Duration::from_secs(600);

/// How long the news of states that changed nothing waits for more of its kind. Each write wakes
/// four processes, which takes longer than such a state.
const LINGER: Duration = Duration::from_millis(5);

pub struct ControllerChannel {
    state: Mutex<ChannelState>,
    changed: Condvar,
    /// Tells of each change but that news.
    hurried: Condvar,
    cache: FileCache,
}

#[derive(Default)]
struct ChannelState {
    /// Frames in order. A question leaves once it is answered; its place is its id.
    log: Vec<Option<Arc<[u8]>>>,
    answers: HashMap<u64, Result<Answer, String>>,
    progress_count: u64,
    output: LatestOutput,
    /// The stretch of the log that is to be sent without lingering.
    due: usize,
    attached: usize,
    /// The longest stretch of the log that one controller has been sent.
    delivered: usize,
    acknowledged: bool,
    confirmed: bool,
    last_heard: Option<Instant>,
    /// How long a question waits with no word from a controller, attached or not.
    longest_silence: Option<Duration>,
    /// No controller came back in time, so later questions do not wait again.
    forsaken: bool,
}

impl ControllerChannel {
    pub fn new(cache: FileCache) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            changed: Condvar::new(),
            hurried: Condvar::new(),
            cache,
        })
    }

    pub fn cache(&self) -> &FileCache {
        &self.cache
    }

    pub fn attach(
        self: &Arc<Self>,
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> std::io::Result<()> {
        let open = Arc::new(());
        let is_open = Arc::downgrade(&open);
        let (writer, reader) = (Arc::clone(self), Arc::clone(self));
        thread::Builder::new()
            .spawn(move || writer.send_log(output, || is_open.strong_count() > 0))?;
        self.update(|state| {
            state.attached += 1;
            state.forsaken = false;
        });
        let spawned = thread::Builder::new().spawn(move || {
            reader.receive(input);
            drop(open);
            reader.update(|state| state.attached -= 1);
        });
        spawned
            .map(drop)
            .inspect_err(|_| self.update(|state| state.attached -= 1))
    }

    pub fn say(&self, message: &FromHost) -> Result<(), FrameError> {
        let frame = rsalt_wire::encode(message)?;
        self.update(|state| state.log.push(Some(frame.into())));
        Ok(())
    }

    pub fn progress(&self, progress: Progress) {
        let is_idle = |report: &Value| {
            let has_changes = report.get("changes").is_some_and(|it| it.is_truthy());
            !has_changes && report.get("result").is_some_and(|it| it.is_truthy())
        };
        let may_linger = match progress {
            Progress::Output(printed) => {
                return self.update(|state| state.output.add(printed, state.log.len()));
            }
            Progress::StateStarted(_) => true,
            Progress::StateFinished { ref report, .. } => is_idle(report),
            _ => false,
        };
        let mut state = self.state.lock();
        let number = state.progress_count;
        // One too large to send is left out; the reply has the same report.
        if let Ok(frame) = rsalt_wire::encode(&FromHost::Progress { number, progress }) {
            state.log.push(Some(frame.into()));
            state.progress_count += 1;
        }
        if may_linger {
            self.changed.notify_all();
        } else {
            self.announce(&mut state);
        }
    }

    /// Sends what lingers.
    pub fn hurry(&self) {
        self.announce(&mut self.state.lock());
    }

    pub fn ask(&self, question: Question) -> Result<Answer, LinkError> {
        let mut state = self.state.lock();
        let place = state.log.len();
        let id = place as u64;
        let frame = rsalt_wire::encode(&FromHost::Ask { id, question });
        let frame = frame.map_err(|error| LinkError::Failed(error.to_string()))?;
        state.log.push(Some(frame.into()));
        self.announce(&mut state);

        let (asked, mut give_up_at) = (Instant::now(), None);
        loop {
            if let Some(answer) = state.answers.remove(&id) {
                return answer.map_err(LinkError::Failed);
            }
            give_up_at = (state.attached == 0)
                .then(|| give_up_at.unwrap_or_else(|| Instant::now() + DETACHED_PATIENCE));
            let silent_since = state.last_heard.map_or(asked, |heard| heard.max(asked));
            let silence_ends = (state.longest_silence).and_then(|it| silent_since.checked_add(it));
            let Some(deadline) = give_up_at.into_iter().chain(silence_ends).min() else {
                self.changed.wait(&mut state);
                continue;
            };
            if state.forsaken || Instant::now() >= deadline {
                state.forsaken = true;
                state.log[place] = None;
                let patience = (state
                    .longest_silence
                    .filter(|_| silence_ends == Some(deadline)))
                .unwrap_or(DETACHED_PATIENCE);
                return Err(LinkError::Failed(format!(
                    "this needs the controller, whose link was lost and did not come back in {} minutes",
                    patience.as_secs() / 60
                )));
            }
            self.changed.wait_until(&mut state, deadline);
        }
    }

    /// A link that a firewall has begun to drop looks attached for a quarter of an hour.
    pub fn limit_silence(&self, limit: Duration) {
        self.update(|state| state.longest_silence = Some(limit));
    }

    pub fn is_attached(&self) -> bool {
        self.state.lock().attached > 0
    }

    /// Whether a controller confirms the job within `limit`.
    pub fn wait_confirmed(&self, limit: Duration) -> bool {
        let mut state = self.state.lock();
        (self.changed).wait_while_for(&mut state, |state| !state.confirmed, limit);
        state.confirmed
    }

    /// Waits until a controller has been sent everything, or none is left.
    pub fn wait_delivered(&self) {
        let pending =
            |state: &mut ChannelState| state.attached > 0 && state.delivered < state.log.len();
        self.changed.wait_while(&mut self.state.lock(), pending);
    }

    pub fn wait_detached(&self) {
        self.changed
            .wait_while(&mut self.state.lock(), |state| state.attached > 0);
    }

    /// Whether the reply is acknowledged within `limit`. With `while_attached`, the wait also
    /// ends when the last controller leaves.
    pub fn wait_acknowledged(&self, limit: Duration, while_attached: bool) -> bool {
        let mut state = self.state.lock();
        let waiting = |state: &mut ChannelState| {
            !state.acknowledged && (state.attached > 0 || !while_attached)
        };
        self.changed.wait_while_for(&mut state, waiting, limit);
        state.acknowledged
    }

    fn update(&self, change: impl FnOnce(&mut ChannelState)) {
        let mut state = self.state.lock();
        change(&mut state);
        self.announce(&mut state);
    }

    fn announce(&self, state: &mut ChannelState) {
        state.due = state.log.len();
        self.changed.notify_all();
        self.hurried.notify_all();
    }

    fn send_log(&self, mut output: impl Write, is_open: impl Fn() -> bool) {
        let (mut sent, mut next_line) = (0, 0);
        loop {
            let mut state = self.state.lock();
            state.delivered = state.delivered.max(sent);
            self.changed.notify_all();
            self.changed.wait_while(&mut state, |state| {
                state.log.len() == sent && state.output.next_line() == next_line && is_open()
            });
            let may_linger = |state: &mut ChannelState| {
                state.due <= sent && state.output.next_line() == next_line && is_open()
            };
            self.hurried.wait_while_for(&mut state, may_linger, LINGER);
            let mut frames = Vec::new();
            for batch in state.output.since(next_line) {
                frames.extend(state.log[sent..batch.log_len].iter().flatten().cloned());
                frames.push(Arc::clone(&batch.frame));
                sent = batch.log_len;
            }
            frames.extend(state.log[sent..].iter().flatten().cloned());
            (sent, next_line) = (state.log.len(), state.output.next_line());
            drop(state);
            if !is_open() || output.write_all(&frames.concat()).is_err() {
                return;
            }
        }
    }

    fn receive(&self, input: impl Read) {
        let mut input = BufReader::with_capacity(64 << 10, input);
        let mut download = Download::default();
        while let Ok(message) = read_frame(&mut input) {
            self.state.lock().last_heard = Some(Instant::now());
            match message {
                ToHost::Data { key, bytes, last } => download.take(&self.cache, key, &bytes, last),
                ToHost::Answer { question, answer } => {
                    let answer = download.finish().and(answer);
                    self.update(|state| {
                        let place = usize::try_from(question).ok();
                        let open = place.and_then(|place| state.log.get_mut(place)?.take());
                        if open.is_some() {
                            state.answers.insert(question, answer);
                        }
                    });
                }
                ToHost::Ack => self.update(|state| state.acknowledged = true),
                ToHost::Confirm { .. } => self.update(|state| state.confirmed = true),
                ToHost::Run(_) | ToHost::Attach { .. } => return,
            }
        }
    }
}
