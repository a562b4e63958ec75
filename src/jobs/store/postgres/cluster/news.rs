//! Wakes those who poll, when the database says that there is news. One connection listens for all.

use std::collections::HashMap;
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::postgres::PgListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::super::address::Address;
use super::super::{Postgres, runtime};
use crate::jobs::store::cluster::{Mailbox, Topic};

/// After this much silence it connects anew, since a cut link makes no sound either.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const BETWEEN_TRIES: Duration = Duration::from_millis(500);

pub struct News {
    /// By the payload that the SQL functions send.
    watchers: Mutex<HashMap<String, watch::Sender<()>>>,
    listening: Once,
}

impl Default for News {
    fn default() -> Self {
        Self {
            watchers: Mutex::default(),
            listening: Once::new(),
        }
    }
}

impl News {
    pub fn watch(self: &Arc<Self>, store: &Postgres, topic: &Topic) -> watch::Receiver<()> {
        self.listening.call_once(|| {
            let (address, news) = (store.pool.address().clone(), Arc::downgrade(self));
            runtime::spawn(async move {
                while news.strong_count() > 0 {
                    if let Err(error) = listen(&address, &news).await {
                        log::debug!("not listening to the job store: {error}");
                        sleep(BETWEEN_TRIES).await;
                    }
                }
            });
        });
        let payload = match topic {
            Topic::Work => "work".to_owned(),
            Topic::Mail(run, Mailbox::ToLead) => format!("lead {run}"),
            Topic::Mail(run, Mailbox::ToFollowers) => format!("followers {run}"),
        };
        let mut watchers = self.watchers.lock();
        watchers.retain(|_, sender| !sender.is_closed());
        watchers.entry(payload).or_default().subscribe()
    }

    /// Those who watch for this, or all.
    fn wake(&self, payload: Option<&str>) {
        let watchers = self.watchers.lock();
        match payload {
            Some(payload) => watchers
                .get(payload)
                .into_iter()
                .for_each(|it| it.send_replace(())),
            None => watchers.values().for_each(|it| it.send_replace(())),
        }
    }
}

async fn listen(address: &Address, news: &Weak<News>) -> sqlx::Result<()> {
    let pool = super::install::lone_pool(address.route().await?);
    let mut listener = PgListener::connect_with(&pool).await?;
    listener.eager_reconnect(false);
    let began = timeout(LONGEST_SILENCE, listener.listen("rsalt_cluster")).await;
    began.map_err(|_| sqlx::Error::PoolTimedOut)??;
    // Something may have happened while nobody listened.
    let mut heard: Option<sqlx::postgres::PgNotification> = None;
    while let Some(news) = news.upgrade() {
        news.wake(heard.as_ref().map(|it| it.payload()));
        drop(news);
        heard = timeout(LONGEST_SILENCE, listener.try_recv())
            .await
            .unwrap_or(Ok(None))?;
        if heard.is_none() {
            break;
        }
    }
    Ok(())
}
