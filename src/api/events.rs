//! Server-sent events. Each reader pulls them from the store at its own pace, so none can stall
//! a job or miss an event.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use rsalt_value::Dict;
use rsalt_wire::Jid;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{Instant, sleep, timeout};

use super::access::User;
use super::event_tail::SentPage;
use super::exchange::{Data, Problem, Result, text_of};
use super::{MAX_STREAMS, Server, order};
use crate::jobs::StoreError;
use crate::jobs::output::output_after;
use crate::library::off_thread;
use crate::output::lines_data;

/// Another process's events are seen only by looking.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Lets events gather, so that many readers cost few queries.
const GATHER: Duration = Duration::from_millis(50);
const GATHER_FOR_EACH_READER: Duration = Duration::from_millis(4);
const KEEP_ALIVE: Duration = Duration::from_secs(15);

struct Reader {
    server: Arc<Server>,
    user: User,
    /// `None` for all jobs.
    jid: Option<Jid>,
    seen: i64,
    is_caught_up: bool,
    commits: watch::Receiver<()>,
    _place: OwnedSemaphorePermit,
}

enum Page {
    /// It may be empty, if the events were not for this user.
    Events(String),
    Nothing,
    Ended,
}

/// One job's events from its start to its end, or all jobs' from now on.
pub async fn follow(
    server: Arc<Server>,
    user: User,
    jid: Option<Jid>,
    headers: &HeaderMap,
) -> Result<Response> {
    let place = Arc::clone(&server.streams).try_acquire_owned();
    let place = place.map_err(|_| Problem::too_many(format!("{MAX_STREAMS} streams are open")))?;
    let seen = match text_of(headers, "last-event-id") {
        Some(text) => (text.parse())
            .map_err(|_| Problem::invalid("Last-Event-ID must be the id of an event"))?,
        None if jid.is_some() => 0,
        None => (server.blocking(|server| Ok(server.store.last_event_number()?))).await?,
    };
    let reader = Reader {
        commits: server.store.commits(),
        is_caught_up: false,
        _place: place,
        server,
        user,
        jid,
        seen,
    };
    let opening = stream::once(async { "retry: 400\n\n".to_owned() });
    let texts = opening.chain(stream::unfold(reader, Reader::next));
    let body = Body::from_stream(texts.map(Ok::<_, Infallible>));
    Ok(([(header::CONTENT_TYPE, "text/event-stream")], body).into_response())
}

/// One host's latest lines, for a reader that polls.
pub async fn output(server: &Arc<Server>, jid: Jid, query: &Dict) -> Result<Data> {
    order::only(query, &["host", "after"], "a parameter")?;
    let host = order::required(query, "host")?;
    let after = order::typed(query, "after", "a number", |it| it.as_str()?.parse().ok())?;
    let read = move |server: &Server| {
        Ok(output_after(
            &server.store,
            &jid,
            &host,
            after.unwrap_or(0),
        )?)
    };
    let printed = server.blocking(read).await?;
    let data = lines_data(&printed);
    data.insert("next", printed.next());
    Ok(Data(data.into()))
}

impl Reader {
    async fn next(mut self) -> Option<(String, Self)> {
        let since = Instant::now();
        loop {
            if self.is_caught_up {
                let readers = MAX_STREAMS - self.server.streams.available_permits();
                sleep(GATHER + GATHER_FOR_EACH_READER * readers as u32).await;
            }
            let turn = Arc::clone(&self.server.stream_reads).acquire_owned().await;
            self.commits.mark_unchanged();
            let page;
            (page, self) = off_thread(move || (self.read(), self)).await;
            drop(turn);
            match page.inspect_err(|error| log::error!("{error}")).ok()? {
                Page::Ended => return None,
                Page::Events(text) if !text.is_empty() => return Some((text, self)),
                // It also finds out that a reader has gone.
                _ if since.elapsed() > KEEP_ALIVE => return Some((":\n\n".to_owned(), self)),
                Page::Events(_) => {}
                Page::Nothing => {
                    let _ = timeout(LOOK_EVERY, self.commits.changed()).await;
                }
            }
        }
    }

    fn read(&mut self) -> Result<Page, StoreError> {
        if !self.server.still_admits(&self.user)? {
            return Ok(Page::Ended);
        }
        let store = self.server.store.clone();
        // Asked first: a job stores its last event before it gives up its claim.
        let has_ended = self.jid.as_ref().is_some_and(|jid| !store.is_claimed(jid));
        let page = match &self.jid {
            Some(jid) => SentPage::after(&store, self.seen, Some(jid))?,
            None => self.server.tail.after(&store, self.seen)?,
        };
        self.is_caught_up = !page.is_full && !has_ended;
        match page.events.last() {
            Some(last) => self.seen = last.number,
            None if has_ended => return Ok(Page::Ended),
            None => return Ok(Page::Nothing),
        }
        let visible = page.events.iter().filter(|it| self.user.may_see(&it.job));
        Ok(Page::Events(visible.map(|it| it.text.as_str()).collect()))
    }
}
