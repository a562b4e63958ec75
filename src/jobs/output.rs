//! The output of running commands in the store: only each host's latest, since its result has all.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;
use rsalt_wire::{Jid, Printed};

use super::Store;
use super::store::{NewEvent, Result};
use crate::model::Record;

/// For each host of a job.
const MOST_WEIGHT: usize = 256 << 10;
const EVENT_WEIGHT: usize = 200;

#[derive(Default)]
pub(super) struct KeptOutput(Mutex<HashMap<String, Tail>>);

#[derive(Default)]
struct Tail {
    /// The number and the weight of each event, oldest first.
    events: VecDeque<(i64, usize)>,
    weight: usize,
    next_line: u64,
}

impl KeptOutput {
    /// What an earlier controller stored. A host repeats its latest lines to a new one.
    pub fn of(store: &Store, jid: &Jid) -> Result<Self> {
        let mut tails = HashMap::<String, Tail>::new();
        for (number, host, printed) in batches(store.output(jid, None)?) {
            let tail = tails.entry(host).or_default();
            let weight = printed.weight() + EVENT_WEIGHT;
            tail.events.push_back((number, weight));
            tail.weight += weight;
            tail.next_line = printed.next();
        }
        Ok(Self(Mutex::new(tails)))
    }

    /// It waits for the commit, so that a flood cannot fill the store's queue.
    pub async fn add(
        &self,
        store: &Store,
        host: &str,
        printed: &Printed,
        event: impl FnOnce(Record) -> NewEvent,
    ) {
        let weight = printed.weight() + EVENT_WEIGHT;
        let (printed, outdated) = {
            let mut tails = self.0.lock();
            let tail = tails.entry(host.to_owned()).or_default();
            let Some(printed) = printed.clone().after(&mut tail.next_line) else {
                return;
            };
            (
                printed,
                tail.oldest_beyond(MOST_WEIGHT.saturating_sub(weight)),
            )
        };
        let (count, host) = (outdated.len(), host.to_owned());
        let record = Record::Output {
            host: host.clone(),
            printed,
        };
        // The result will tell of a store that cannot be written.
        if let Ok(number) = store.add_output(event(record), outdated).await
            && let Some(tail) = self.0.lock().get_mut(&host)
        {
            tail.weight -= tail.events.drain(..count).map(|it| it.1).sum::<usize>();
            tail.events.push_back((number, weight));
            tail.weight += weight;
        }
    }
}

impl Tail {
    fn oldest_beyond(&self, room: usize) -> Vec<i64> {
        let mut left = self.weight;
        let beyond = self.events.iter().take_while(|(_, weight)| {
            let is_beyond = left > room;
            left -= weight;
            is_beyond
        });
        beyond.map(|(number, _)| *number).collect()
    }
}

/// What is kept of a host's lines from the number `next` on, as one batch.
pub fn output_after(store: &Store, jid: &Jid, host: &str, mut next: u64) -> Result<Printed> {
    let mut all = Printed::default();
    for (_, _, printed) in batches(store.output(jid, Some(host))?) {
        if let Some(news) = printed.after(&mut next) {
            all.skipped = all.skipped.saturating_add(news.skipped);
            all.lines.extend(news.lines);
        }
    }
    all.first = next.saturating_sub(all.lines.len() as u64);
    Ok(all)
}

fn batches(events: Vec<(i64, Record)>) -> impl Iterator<Item = (i64, String, Printed)> {
    (events.into_iter()).filter_map(|(number, record)| match record {
        Record::Output { host, printed } => Some((number, host, printed)),
        _ => None,
    })
}
