//! Feeds a running command from a source that may be slow, endless or cut off.

use std::io::{self, PipeWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::process::{Pid, Signal};

/// How long an ended command waits for the source, so that no reply crosses a half-sent answer.
const LAST_ANSWER: Duration = Duration::from_secs(5);

/// While all is well it returns soon, if need be with no bytes.
pub type Source = Box<dyn FnMut() -> Result<Flowed, String> + Send>;

pub enum Flowed {
    Bytes(Vec<u8>),
    End,
}

#[derive(Default)]
pub(super) struct Flow {
    state: Mutex<State>,
    answered: Condvar,
}

#[derive(Default)]
struct State {
    is_asking: bool,
    is_over: bool,
    fault: Option<String>,
}

impl Flow {
    pub fn start(source: Source, pipe: PipeWriter, group: Pid) -> io::Result<Arc<Self>> {
        let flow = Arc::<Self>::default();
        let feeder = Arc::clone(&flow);
        std::thread::Builder::new().spawn(move || feeder.feed(source, pipe, group))?;
        Ok(flow)
    }

    /// Once the command has ended. The error is why it was killed.
    pub fn stop(&self) -> Result<(), String> {
        let mut state = self.state.lock();
        state.is_over = true;
        (self.answered).wait_while_for(&mut state, |state| state.is_asking, LAST_ANSWER);
        state.fault.take().map_or(Ok(()), Err)
    }

    fn feed(&self, mut source: Source, mut pipe: PipeWriter, group: Pid) {
        let mut state = self.state.lock();
        while !state.is_over {
            state.is_asking = true;
            let flowed = MutexGuard::unlocked(&mut state, &mut source);
            state.is_asking = false;
            self.answered.notify_all();
            match flowed {
                Ok(Flowed::Bytes(bytes)) => {
                    // A command may well end without reading.
                    if MutexGuard::unlocked(&mut state, || pipe.write_all(&bytes)).is_err() {
                        return;
                    }
                }
                // It would take a closed pipe for the end of its input.
                Err(why) if !state.is_over => {
                    let _ = rustix::process::kill_process_group(group, Signal::KILL);
                    state.fault = Some(why);
                    return;
                }
                Ok(Flowed::End) | Err(_) => return,
            }
        }
    }
}
