//! Runs a stored job again on the hosts that need it.

use std::sync::Arc;

use rsalt_value::{Args, Dict, Value, dict};

use crate::api::Server;
use crate::api::access::User;
use crate::api::exchange::{Problem, Result};
use crate::api::order::{self, only, typed};
use crate::config::as_texts;
use crate::jobs::{Provenance, StoredHost, StoredJob};
use crate::library::again::{self, Masked, Remainder};
use crate::library::{Job, settings};
use crate::model::{MASK, Outcome};

const FIELDS: [&str; 5] = ["outcomes", "arg", "kwarg", "pillar", "hosts"];

impl Server {
    /// `fields` choose the outcomes, and give the job's secrets again.
    pub(in crate::api) async fn retry(
        self: &Arc<Self>,
        user: User,
        stored: StoredJob,
        fields: Dict,
    ) -> Result<Dict> {
        only(&fields, &FIELDS, "a field")?;
        let wanted = typed(&fields, "outcomes", "a list of outcomes", |names| {
            let names = as_texts(names)?.into_iter();
            names.map(|name| Outcome::named(&name).ok()).collect()
        })?;
        let (job, inventory) = same_again(&stored, &fields)?;
        let (asker, first) = (user.clone(), stored.clone());
        for mut unsettled in self
            .blocking(move |server| server.unsettled_family(&asker, first))
            .await?
        {
            // With the passwords that the store lacks.
            unsettled.provenance.inventory.clone_from(&inventory);
            let collection = self.collect(unsettled).await?;
            self.ended(&collection.jid).await;
        }

        let _alone = self.running.retrying.lock().await;
        let (job, unknown) = self
            .blocking(move |server| {
                let wanted: Option<Vec<Outcome>> = wanted;
                let family = server.idle_family(stored.clone())?;
                let left = Remainder::of(&server.store, &stored, &family, wanted.as_deref())?;
                let ids = Some(&left.to_retry[..]);
                let hosts = server.permitted_hosts(&user, &job, inventory.as_ref(), ids)?;
                let mut job = job.on(hosts).coming_from(Provenance {
                    retry_of: Some(stored.jid),
                    owner: Some(user.owner()),
                    inventory,
                    ..Provenance::default()
                });
                job.user = Some(user.name.clone());
                Ok((job, left.unknown))
            })
            .await?;
        let reply = match job.chosen().is_empty() {
            true => dict! {"jid" => Value::None, "minions" => Vec::<Value>::new()},
            false => self.launch(job).await?.to_dict(),
        };
        reply.insert("left_out", unknown);
        Ok(reply)
    }

    /// The job and its retries, as far as hosts may still hold results of them.
    fn unsettled_family(&self, user: &User, first: StoredJob) -> Result<Vec<StoredJob>> {
        if !user.owns(&first) {
            self.check_could_have_run(user, &first)?;
        }
        let mut unsettled = Vec::new();
        for job in self.idle_family(first)? {
            if self.store.hosts(&job.jid)?.iter().any(StoredHost::is_open) {
                unsettled.push(job);
            }
        }
        Ok(unsettled)
    }

    fn idle_family(&self, first: StoredJob) -> Result<Vec<StoredJob>> {
        let family = again::family(&self.store, first)?;
        match family.iter().find(|job| self.store.is_claimed(&job.jid)) {
            Some(job) => Err(Problem::conflict(format!(
                "job {} is still running",
                job.jid
            ))),
            None => Ok(family),
        }
    }
}

/// The job with its secrets filled in, and its inventory.
fn same_again(stored: &StoredJob, fields: &Dict) -> Result<(Job, Option<Dict>)> {
    let mut work = stored.job().work;
    let spare: Args = again::unmask(&mut work, order::arguments(fields)?, |masked| {
        Err(match masked {
            Masked::Place(place) => missing(&format!("argument {place}")),
            Masked::Name(name) => missing(&format!("`{name}`")),
        })
    })?;
    if !spare.is_empty() {
        return Err(Problem::invalid("a retry takes no new argument"));
    }
    let inventory = unmasked_inventory(stored, order::inventory(fields)?)?;
    let mut job = Job::of(again::target_of(stored), work);
    for (name, value) in &stored.provenance.origin {
        let pace = settings::PACE
            .into_iter()
            .find(|it| name.as_str() == Some(it));
        let pace = pace.ok_or_else(|| {
            Problem::conflict(format!(
                "this job was started with its own `{name}`; run: rsalt-ssh --retry-failed {}",
                stored.jid
            ))
        })?;
        job = job.set(pace, value);
    }
    Ok((job, inventory))
}

fn missing(what: &str) -> Problem {
    Problem::invalid(format!(
        "{what} may be secret, so it was not stored; send it again"
    ))
}

/// `given` may only fill in what is masked, or repeat what is not.
fn unmasked_inventory(stored: &StoredJob, given: Option<Dict>) -> Result<Option<Dict>> {
    let inventory = stored.provenance.inventory.as_ref().map(Dict::deep_copy);
    for (id, keys) in given.iter().flatten() {
        let kept = inventory
            .as_ref()
            .and_then(|all| all.get_dict(&id.to_string()));
        let kept = kept.unwrap_or_default();
        for (key, value) in keys.as_dict().into_iter().flatten() {
            match kept.get_value(&key) {
                Some(old) if old == value || old.as_str() == Some(MASK) => kept.insert(key, value),
                _ => {
                    return Err(Problem::invalid(format!(
                        "a retry cannot change `{key}` of host `{id}`"
                    )));
                }
            };
        }
    }
    for (id, keys) in inventory.iter().flatten() {
        let mut keys = keys.as_dict().into_iter().flatten();
        if let Some((key, _)) = keys.find(|(_, value)| value.as_str() == Some(MASK)) {
            return Err(missing(&format!("in `hosts`, `{key}` of `{id}`")));
        }
    }
    Ok(inventory)
}
