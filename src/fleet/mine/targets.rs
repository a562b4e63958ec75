//! The hosts that a `mine.get` means.

use std::sync::Arc;

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Args, Dict};
use rsalt_wire::MineQuery;

use super::inquiry::Inquiry;
use super::listed;
use crate::model::{Event, Host, Outcome, TargetKind};
use crate::roster::{Facts, Selector, Target};
use crate::serve::grains_cache;

/// A host chooses the target, so by pillar it could spell out other hosts' secrets.
struct GrainsAlone<'a>(&'a Inquiry);

impl Facts for GrainsAlone<'_> {
    fn grains(&self, host: &Host) -> Option<Dict> {
        // A worker's cache misses what the other workers have heard.
        let is_current =
            self.0.services.turns.is_none() || self.0.gave_grains.lock().contains(&host.id);
        grains_cache::load(&self.0.config, &host.id).filter(|_| is_current)
    }

    fn pillar(&self, _: &Host, _: &Dict) -> Result<Dict, String> {
        Err("mine.get cannot target by pillar; use ids, groups or grains".to_owned())
    }
}

/// `warnings` gets the hosts that it may mean, and that are not among them.
pub(super) async fn choose(
    inquiry: &Inquiry,
    query: &MineQuery,
    warnings: &mut Vec<String>,
) -> Result<Vec<Host>, String> {
    let kind = TargetKind::named(&query.target_type).filter(|kind| *kind != TargetKind::Range);
    let kind = kind.ok_or_else(|| format!("mine.get has no tgt_type `{}`", query.target_type))?;
    let (target, config) = (Target::new(kind, &query.target), &*inquiry.config);
    let roster = Arc::clone(&inquiry.services.mine_hosts);
    let all = tokio::task::spawn_blocking(move || roster()).await;
    let (all, facts) = (all.map_err(|it| it.to_string())??, GrainsAlone(inquiry));
    let told = |fault: Diagnostic| fault.message;
    let mut leave_out = |ids: Vec<String>, why: &str| {
        if !ids.is_empty() {
            warnings.push(format!("mine.get leaves out {}, {why}", listed(ids)));
        }
    };
    if target.goes_by_id() {
        let found = target.among(config, all, &facts).map_err(told)?;
        let unlisted = target.unlisted(&found).into_iter().map(str::to_owned);
        leave_out(unlisted.collect(), "which the roster lacks");
        return Ok(found);
    }
    let selector = Selector::new(&target, config, &all).map_err(told)?;
    let unlisted = selector.unknown_names(&all).map_err(told)?.into_iter();
    leave_out(
        unlisted.map(str::to_owned).collect(),
        "which the roster lacks",
    );
    let mut undecided = selector.undecided(&all, &facts).map_err(told)?;
    if !undecided.is_empty() {
        // Their answers go to the cache.
        let mut running = inquiry.start("grains.items", Args::new(), undecided);
        while let Some(event) = running.next().await {
            if let Event::HostDone(result) = event
                && result.ending.outcome() == Outcome::Ok
            {
                inquiry.gave_grains.lock().insert(result.host.clone());
            }
        }
        undecided = selector.undecided(&all, &facts).map_err(told)?;
    }
    leave_out(
        undecided.into_iter().map(|host| host.id).collect(),
        "whose grains the target needs, and which did not give them",
    );
    selector.matching(all, &facts).map_err(told)
}
