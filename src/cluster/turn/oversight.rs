//! Keeps a run's orders valid, tells its workers when it stops, and ends the turns that no worker will.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::messages::{Course, End, Signal, TurnLetter};
use super::{OpenRun, PARTING, abandoned, untouched};
use crate::cluster::link::{had_outage_within, note_outage};
use crate::jobs::cluster::{LastWord, OfferedTurn, Reach, TurnState, Which};
use crate::model::{Cause, Fault};

/// For how many leases a signal holds. It must outlast a change of lead.
const LEASES_VALID: u32 = 3;
const SHORTEST_VALID: Duration = Duration::from_secs(10);
/// How long workers have to say how their hosts stood when the run was abandoned.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub(super) struct Overseer {
    run: Arc<OpenRun>,
    course: Course,
    signalled: Option<Instant>,
    abandoned_at: Option<Instant>,
    /// Whether any turn may be marked as started, after which no other worker gets it.
    may_strand: bool,
}

impl Overseer {
    pub fn new(run: Arc<OpenRun>, course: Course, may_strand: bool) -> Self {
        Self {
            run,
            course,
            signalled: None,
            abandoned_at: None,
            may_strand,
        }
    }

    /// Until the run is gone. One that `gives_up` does not wait for the store without end.
    pub async fn oversee(&mut self, gives_up: bool) -> Option<Infallible> {
        let run = Arc::clone(&self.run);
        let (control, poll) = (&run.control, run.link.poll());
        loop {
            let began = Instant::now();
            tokio::select! {
                () = control.stopped(), if self.course < Course::Stopped => {}
                () = control.abandoned(), if self.course < Course::Abandoned => {}
                () = sleep(poll) => {}
            }
            let out_of_patience = async {
                let _ = timeout(run.patience, control.abandoned()).await;
                sleep(PARTING).await;
            };
            tokio::select! {
                looked = self.look(began + poll) => looked?,
                () = out_of_patience, if gives_up => return None,
            }
        }
    }

    pub async fn signal(&mut self) -> Option<()> {
        let (run, store) = (&*self.run, &*self.run.link.store);
        let course = self.course.max(Course::of(&run.control));
        let valid = (run.link.lease * LEASES_VALID).max(SHORTEST_VALID);
        if course == self.course && self.signalled.is_some_and(|it| it.elapsed() < valid / 4) {
            return Some(());
        }
        self.signalled = Some(Instant::now());
        let now = run.call(|| store.now()).await?;
        let until = now.as_second().saturating_add_unsigned(valid.as_secs());
        let sealed = (run.link.seal(&[&run.id], &Signal { course, until })).ok()?;
        (run.call(|| store.set_signal(run.fence.as_ref(), &run.id, &sealed))).await?;
        self.course = course;
        Some(())
    }

    async fn look(&mut self, due: Instant) -> Option<()> {
        self.signal().await?;
        if self.course == Course::Abandoned {
            self.abandoned_at.get_or_insert_with(Instant::now);
        }
        let (run, store) = (&*self.run, &*self.run.link.store);
        let workers = run.call(|| store.workers()).await?;
        if due.elapsed() > run.link.lease / 2 {
            note_outage();
        }
        let may_give_up = !had_outage_within(run.patience);
        // Just after an outage, no worker has been heard yet.
        let has_deserted = !had_outage_within(run.link.lease)
            && run.zones.update(&workers, run.patience, may_give_up);
        if has_deserted || self.course > Course::Going {
            let open = run.call(|| store.turns(&run.id, Which::Open)).await?;
            for reach in [Reach::Waiting, Reach::Lapsed, Reach::Running] {
                self.end(&open, reach, |turn| self.end_of(turn, reach))
                    .await?;
            }
        }
        if self.may_strand && may_give_up {
            let stranded = Which::Stranded(run.patience);
            let stranded = run.call(|| store.turns(&run.id, stranded)).await?;
            let message = "the worker that ran the command fell silent";
            let lost = |_: &_| Some(End::unanswered(Fault::new(Cause::LinkLost, message)));
            self.end(&stranded, Reach::Lapsed, lost).await?;
        }
        Some(())
    }

    /// How the turn is to end, provided that it is still within `reach`.
    fn end_of(&self, turn: &OfferedTurn, reach: Reach) -> Option<End> {
        let lack = || self.run.zones.lack(turn.zone.as_deref());
        let starts_none = self.course > Course::Going && !self.run.only_collects();
        match (reach, turn.state) {
            (Reach::Waiting, TurnState::Waiting) if starts_none => Some(untouched()),
            (Reach::Waiting, TurnState::Waiting) => lack().map(End::unsent),
            (Reach::Lapsed, TurnState::Lapsed) => lack().map(|mut fault| {
                // What follows the message must not read as part of a hint.
                fault.message = fault.message.replace("\nhint: ", ": ");
                End::unanswered(fault)
            }),
            (Reach::Running, _) => (self.abandoned_at)
                .filter(|then| then.elapsed() > LAST_WORDS)
                .map(|_| abandoned()),
            _ => None,
        }
    }

    async fn end(
        &self,
        turns: &[OfferedTurn],
        reach: Reach,
        end_of: impl Fn(&OfferedTurn) -> Option<End>,
    ) -> Option<()> {
        let (run, store) = (&*self.run, &*self.run.link.store);
        let last_word = |turn: &OfferedTurn| {
            let letter = TurnLetter {
                end: Some(end_of(turn)?),
                ..TurnLetter::default()
            };
            Some(LastWord {
                host: turn.host.clone(),
                sealed: run.link.seal(&[&run.id, &turn.host], &letter).ok()?,
            })
        };
        let words = Vec::from_iter(turns.iter().filter_map(last_word));
        if !words.is_empty() {
            (run.call(|| store.end_turns(run.fence.as_ref(), &run.id, &words, reach))).await?;
        }
        Some(())
    }
}
