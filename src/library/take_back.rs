//! The undo that `--rollback-all` starts once its rollout has stopped.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use rsalt_value::Args;
use tokio_util::sync::CancellationToken;

use super::undo::{UNDO, undo_of};
use super::{Controller, Job};
use crate::fleet::{TakeBack, TakenBack};
use crate::model::{self, Event, Host, Pace, Rollback, Work};

impl Controller {
    /// `None` unless the job is to be all or nothing.
    pub(super) fn take_back(&self, job: &model::Job, targets: &[Arc<Host>]) -> Option<TakeBack> {
        let safeguards = &job.policy.safeguards;
        if safeguards.rollback != Rollback::All || matches!(job.work, Work::Collect) {
            return None;
        }
        let mut asked = Job::new("*", UNDO);
        if let Some(health) = &safeguards.health {
            asked = (asked.health(&health.command)).health_timeout(health.timeout);
        }
        (asked.caution.rollback, asked.caution.rollback_all) = (Some(false), Some(false));
        asked.pace = Pace::unstoppable(job.policy.rollout.width(targets.len()));
        asked.user = Some(job.spec.user.clone());
        asked.provenance.owner = job.spec.provenance.owner.clone();
        asked.provenance.is_automatic = true;
        asked.provenance.note.clone_from(&job.spec.provenance.note);
        let args = Args::new().arg(job.spec.jid.as_str());
        let args = args.kwarg("partial", true).kwarg("test", false);
        let undo = undo_of(&job.spec, args, asked);

        let mut controller = self.clone();
        // A full store must not keep a bad change on the hosts.
        controller.config = Arc::new(self.config.with("ssh_unrecorded", true));
        let targets = targets.iter().map(|it| (it.id.clone(), Arc::clone(it)));
        let targets = HashMap::<_, _>::from_iter(targets);
        Some(Arc::new(move |ids: Vec<String>, abandon| {
            let hosts = ids.iter().filter_map(|id| targets.get(id));
            let undo = undo.clone().on(hosts.map(|it| Host::clone(it)).collect());
            run(controller.clone(), undo, abandon).boxed()
        }))
    }
}

async fn run(
    controller: Controller,
    mut undo: Job,
    abandon: CancellationToken,
) -> Result<TakenBack, String> {
    if let Some((lead, of)) = controller
        .lead
        .as_ref()
        .zip(undo.provenance.undo_of.as_ref())
    {
        let jid = lead.jid_for(format!("{of}: its undo")).await;
        undo.jid = Some(jid.map_err(|error| error.to_string())?);
    }
    let started = controller.start(undo).await;
    let mut run = started.map_err(|error| error.to_string())?;
    let (canceller, mut hosts, mut is_abandoned) = (run.canceller(), HashMap::new(), false);
    loop {
        tokio::select! {
            () = abandon.cancelled(), if !is_abandoned => {
                is_abandoned = true;
                canceller.abandon();
            }
            event = run.next_exact() => match event {
                Some(Event::HostDone(result)) => drop(hosts.insert(result.host.clone(), result)),
                Some(_) => {}
                None => break,
            },
        }
    }
    let jid = run.jid().to_owned();
    Ok(TakenBack { jid, hosts })
}
