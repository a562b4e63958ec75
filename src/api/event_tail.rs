//! The latest events of all jobs, read and written out once however many follow them.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_wire::Jid;

use super::exchange::to_json;
use crate::jobs::{Store, StoreError};
use crate::model::JobSpec;

const MOST_BYTES: usize = 2 << 20;

/// An event as a stream carries it.
pub struct SentEvent {
    pub number: i64,
    pub job: Arc<JobSpec>,
    pub text: String,
}

pub struct SentPage {
    pub events: Vec<Arc<SentEvent>>,
    /// If not, there were no more.
    pub is_full: bool,
}

#[derive(Default)]
pub struct EventTail(Mutex<Tail>);

/// All the events after one number, up to another. It starts with neither.
#[derive(Default)]
struct Tail {
    span: Option<(i64, i64)>,
    events: VecDeque<Arc<SentEvent>>,
    bytes: usize,
}

impl SentPage {
    /// Of one job, or of all. It blocks.
    pub fn after(store: &Store, seen: i64, jid: Option<&Jid>) -> Result<Self, StoreError> {
        let page = store.events_after(seen, jid)?;
        let events = page.events.into_iter().map(|event| {
            let (number, tag, data) = (event.number, event.tag(), event.json());
            let quoted = to_json(&tag.as_str().into());
            Arc::new(SentEvent {
                text: format!(
                    "id: {number}\ntag: {tag}\ndata: {{\"tag\": {quoted}, \"data\": {data}}}\n\n"
                ),
                number,
                job: event.job,
            })
        });
        Ok(Self {
            events: events.collect(),
            is_full: page.is_full,
        })
    }
}

impl EventTail {
    /// It asks the store only for what follows the tail, and holds no lock meanwhile.
    pub fn after(&self, store: &Store, seen: i64) -> Result<SentPage, StoreError> {
        let mut events = self.0.lock().after(seen);
        let known = events.last().map_or(seen, |last| last.number);
        let news = SentPage::after(store, known, None)?;
        self.0.lock().add(known, &news.events);
        events.extend(news.events);
        Ok(SentPage { events, ..news })
    }
}

impl Tail {
    fn after(&self, seen: i64) -> Vec<Arc<SentEvent>> {
        if self.span.is_none_or(|(start, _)| seen < start) {
            return Vec::new();
        }
        let first = self.events.partition_point(|event| event.number <= seen);
        self.events.range(first..).cloned().collect()
    }

    /// `news` are the first that follow `known`.
    fn add(&mut self, known: i64, news: &[Arc<SentEvent>]) {
        let Some(last) = news.last() else { return };
        let (mut start, end) = match self.span {
            Some((_, end)) if last.number <= end => return,
            Some((start, end)) if known <= end => (start, end),
            _ => {
                *self = Self::default();
                (known, known)
            }
        };
        for event in news.iter().filter(|event| event.number > end) {
            self.bytes += event.text.len();
            self.events.push_back(Arc::clone(event));
        }
        while self.bytes > MOST_BYTES
            && let Some(oldest) = self.events.pop_front()
        {
            (start, self.bytes) = (oldest.number, self.bytes - oldest.text.len());
        }
        self.span = Some((start, last.number));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CallSpec, Work};

    #[test]
    fn it_gives_only_what_follows_with_no_gap() {
        let job = JobSpec::new(CallSpec::of(&Work::shell("true"), &[]), "ada".into());
        let (job, mut tail) = (Arc::new(job), Tail::default());
        let event = |&number: &i64| {
            let (job, text) = (Arc::clone(&job), " ".repeat(MOST_BYTES / 4));
            Arc::new(SentEvent { number, job, text })
        };
        let mut add = |known, news: &[i64], seen| {
            tail.add(known, &Vec::from_iter(news.iter().map(event)));
            Vec::from_iter(tail.after(seen).iter().map(|it| it.number))
        };
        assert_eq!(add(2, &[4, 5], 3), [4, 5]);
        assert_eq!(add(4, &[5, 6], 2), [4, 5, 6]);
        assert!(add(0, &[1, 2], 1).is_empty());
        assert!(add(6, &[7, 8], 2).is_empty());
        assert_eq!(add(8, &[], 4), [5, 6, 7, 8]);
        assert!(add(9, &[10], 8).is_empty());
        assert_eq!(add(10, &[11], 9), [10, 11]);
    }
}
