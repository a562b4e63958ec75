//! A search of changes, from its arguments to its entries.

use std::collections::HashSet;

use jiff::Timestamp;
use rsalt_value::{Dict, dict};

use super::{Inquiry, shown_time, state_entry};
use crate::jobs::arguments::BadArgument;
use crate::jobs::history::{ChangeFilter, StoredChange, horizon};
use crate::library::Refusal;
use crate::model::units::parse_duration;
use crate::roster::{Target, TargetKind};

const USUAL_LIMIT: usize = 100;

pub struct ChangePage {
    /// Newest first.
    pub changes: Vec<StoredChange>,
    /// What `before` must be for the page that follows.
    pub next: Option<i64>,
}

impl Inquiry<'_> {
    /// `most` bounds the argument `limit`.
    pub fn changes(&self, target: &Target, most: usize) -> Result<ChangePage, Refusal> {
        let limit = self.limit(USUAL_LIMIT, most)?;
        let before = self.count("before")?;
        let before = before.map(|id| i64::try_from(id).unwrap_or(i64::MAX) - 1);
        let (since, until) = (self.time("since")?, self.time("until")?);
        if until.is_some() && since > until {
            return Err(Refusal::job(
                "since is later than until, so no change can fit",
            ));
        }
        let filter = ChangeFilter {
            oldest: since.max(self.horizon()),
            newest: until.into_iter().chain(before).min(),
            path: self.arguments.text("path"),
            state: self.arguments.text("state"),
            user: self.arguments.text("user"),
            jid: self.jid()?,
            owner: self.owner.clone(),
            hosts: self.ids(target)?,
        };
        let mut changes = self.store.changes(&filter, limit + 1)?;
        let has_more = changes.len() > limit;
        changes.truncate(limit);
        let next = changes.last().filter(|_| has_more).map(|last| last.id);
        Ok(ChangePage { changes, next })
    }

    pub fn change(&self, id: i64) -> Result<Option<StoredChange>, Refusal> {
        let filter = ChangeFilter {
            oldest: Some(id).max(self.horizon()),
            newest: Some(id),
            owner: self.owner.clone(),
            ..ChangeFilter::default()
        };
        Ok(self.store.changes(&filter, 1)?.pop())
    }

    /// A slip in a host's name must not read as "nothing changed there".
    pub(super) fn check_is_known(&self, target: &Target) -> Result<(), Refusal> {
        // Who sees only their own jobs is not told which hosts there are.
        let Some(ids) = self.ids(target)?.filter(|_| self.owner.is_none()) else {
            return Ok(());
        };
        let changed = HashSet::<_>::from_iter(self.store.changed_hosts()?);
        if ids.iter().any(|id| changed.contains(id)) || !self.targeted(target)?.is_empty() {
            return Ok(());
        }
        Err(Refusal::job(format!(
            "no host in the roster or in history fits `{}`; for a list of hosts, add tgt_type=list",
            target.expression
        )))
    }

    /// The job itself may have expired, so only `last` is looked up.
    fn jid(&self) -> Result<Option<String>, Refusal> {
        let given = self.arguments.text("jid");
        Ok(match given.as_deref().filter(|it| *it == "last") {
            Some(_) => Some(
                self.store
                    .named(&self.arguments.jid()?, self.is_own)?
                    .jid
                    .to_string(),
            ),
            None => given,
        })
    }

    /// What is past its time is not shown, though it may not have been dropped yet.
    fn horizon(&self) -> Option<i64> {
        horizon(&self.controller.config).map(Timestamp::as_microsecond)
    }

    /// A target by id also finds the hosts that have left the roster. `None` is all.
    fn ids(&self, target: &Target) -> Result<Option<Vec<String>>, Refusal> {
        match (target.kind, target.expression.as_str()) {
            (TargetKind::Glob, "*") => return Ok(None),
            (TargetKind::Glob, id) if !id.contains(['*', '?', '[']) => {
                return Ok(Some(vec![id.to_owned()]));
            }
            _ => {}
        }
        let by_id = target.by_id(&self.controller.config);
        Ok(Some(match by_id.map_err(Refusal::Job)? {
            Some(is_named) => {
                let all = self.store.changed_hosts()?.into_iter();
                all.filter(|id| is_named(id)).collect()
            }
            None => Vec::from_iter(self.targeted(target)?.into_iter().map(|host| host.id)),
        }))
    }

    /// In microseconds, from an age or a time.
    fn time(&self, name: &str) -> Result<Option<i64>, BadArgument> {
        let Some(text) = self.arguments.text(name) else {
            return Ok(None);
        };
        // A bare number is a slip more often than it is seconds.
        let age = parse_duration(&text).filter(|_| text.ends_with(['s', 'm', 'h', 'd', 'w']));
        let time = match age {
            Some(age) => Some(Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN)),
            None => self.arguments.time(name).map_err(|_| {
                BadArgument(format!(
                    "{name} must be an age such as 90m, 12h, 7d or 2w, or a time such as 2026-03-16T19:00, not `{text}`"
                ))
            })?,
        };
        Ok(time.map(Timestamp::as_microsecond))
    }
}

pub fn change_entry(change: &StoredChange) -> Dict {
    dict! {
        "id" => change.id,
        "time" => shown_time(change.time()),
        "host" => &change.host,
        "state" => state_entry(&change.subject),
        "result" => change.result.as_str(),
        "diff_bytes" => change.diff_bytes,
    }
}

pub fn job_entry(StoredChange { job, tree, .. }: &StoredChange) -> Dict {
    dict! {
        "jid" => &job.jid,
        "kind" => job.kind.as_str(),
        "function" => &job.function,
        "arguments" => &job.arguments,
        "user" => &job.user,
        "person" => job.person(),
        "note" => job.note.as_ref(),
        "commit" => tree.as_ref().map(|tree| &tree.commit),
        "dirty" => tree.as_ref().map(|tree| tree.is_dirty),
        "undo_of" => job.undo_of.as_ref(),
        "orchestration" => job.orchestration.as_ref(),
    }
}
