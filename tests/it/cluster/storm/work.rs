//! The jobs that run all through the faults. Each notes on its host when it begins and ends.

use std::fs::{self, File};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::estate::Estate;

const AFTER_REFUSAL: Duration = Duration::from_millis(500);
pub const SECRET: &str = "heron-quartz-7731";
/// Each submits one job after another.
pub const FLOWS: [Kind; 6] = [
    Kind::Function,
    Kind::Function,
    Kind::State,
    Kind::State,
    Kind::Raw,
    Kind::Raw,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Function,
    State,
    Raw,
}

pub struct Submitted {
    pub jid: String,
    pub kind: Kind,
    pub batch: usize,
    pub began: Instant,
    /// `None` if the submitter was killed.
    pub code: Option<i32>,
    pub ended: Instant,
    pub stdout: String,
    pub stderr: String,
}

pub struct Desk<'a> {
    estate: &'a Estate,
    /// One for each flow.
    submitters: [Mutex<Option<Child>>; FLOWS.len()],
    is_closed: AtomicBool,
}

/// Ends the submitting, also when the test fails.
pub struct Closing<'a>(pub &'a Desk<'a>);

fn command(jid: &str) -> String {
    let note = format!("echo {jid} $(date +%s%N) >>/tmp/runs");
    format!("{note}; sleep 0.4; {note}; echo result-{jid}-$(hostname)")
}

impl<'a> Desk<'a> {
    pub fn new(estate: &'a Estate) -> Self {
        // The file comes after the command, so that it is often asked for over a later link.
        let states = format!(
            "note:\n  cmd.run:\n    - name: {}\n\
             /tmp/app.conf:\n  file.managed:\n    - source: salt://app.conf\n    - template: jinja\n",
            command("{{ pillar.jid }}")
        );
        let site = estate.site.pillar(&format!("password: {SECRET}\n"));
        site.write("salt/work.sls", states);
        site.write("salt/app.conf", "{{ pillar.jid }} {{ pillar.password }}\n");
        Self {
            estate,
            submitters: Default::default(),
            is_closed: AtomicBool::new(false),
        }
    }

    /// Until the desk closes.
    pub fn keep_submitting(&self, flow: usize) -> Vec<Submitted> {
        let numbers = (0..).take_while(|_| !self.is_closed.load(Ordering::Relaxed));
        numbers.map(|number| self.submit(flow, number)).collect()
    }

    pub fn kill_submitter(&self, pick: usize) -> bool {
        let mut submitter = self.submitters[pick % FLOWS.len()].lock();
        submitter.as_mut().is_some_and(|it| it.kill().is_ok())
    }

    fn submit(&self, flow: usize, number: usize) -> Submitted {
        let kind = FLOWS[flow];
        let (jid, batch) = (
            format!("{kind:?}{flow}n{number}n").to_lowercase(),
            2 + number % 3,
        );
        let (work, pillar) = (command(&jid), format!("pillar={{jid: {jid}}}"));
        let (out, err) = (self.output(&jid, "out"), self.output(&jid, "err"));
        let mut submitter = self.estate.command("rsalt-ssh");
        submitter.args(["--cluster", "--out", "events", "--jid", &jid, "*"]);
        if kind == Kind::Raw {
            // It waits that long for each worker that was killed over a command.
            submitter.args(["--reattach-timeout", "10"]);
        }
        submitter.args(["-b", &batch.to_string()]).args(match kind {
            Kind::Function => vec!["cmd.run", &work],
            Kind::State => vec!["state.apply", "work", &pillar, "queue=True"],
            Kind::Raw => vec!["-r", &work],
        });
        submitter.stdin(Stdio::null());
        submitter.stdout(File::create(&out).unwrap());
        submitter.stderr(File::create(&err).unwrap());
        let (began, place) = (Instant::now(), &self.submitters[flow]);
        *place.lock() = Some(submitter.spawn().unwrap());
        let status = loop {
            let mut held = place.lock();
            let child = held.as_mut().unwrap();
            if let Some(status) = child.try_wait().unwrap() {
                *held = None;
                break status;
            }
            if began.elapsed().as_secs() > 180 {
                child.kill().unwrap();
                panic!("{jid} hangs:\n{}", fs::read_to_string(&err).unwrap());
            }
            drop(held);
            std::thread::sleep(Duration::from_millis(20));
        };
        if status.code() == Some(1) {
            std::thread::sleep(AFTER_REFUSAL);
        }
        Submitted {
            code: status.code(),
            ended: Instant::now(),
            stdout: fs::read_to_string(out).unwrap(),
            stderr: fs::read_to_string(err).unwrap(),
            jid,
            kind,
            batch,
            began,
        }
    }

    fn output(&self, jid: &str, stream: &str) -> std::path::PathBuf {
        self.estate.site.path(&format!("{jid}.{stream}"))
    }
}

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.is_closed.store(true, Ordering::Relaxed);
        if std::thread::panicking() {
            for pick in 0..FLOWS.len() {
                self.0.kill_submitter(pick);
            }
        }
    }
}
