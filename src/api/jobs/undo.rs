//! Undoes a stored job for a user.

use std::sync::Arc;

use rsalt_value::{Args, Dict};

use super::Intent;
use super::retry::supply_secrets;
use crate::api::Server;
use crate::api::access::User;
use crate::api::exchange::Result;
use crate::api::order::{self, ROLLOUT, flag, only};
use crate::library::Job;
use crate::library::again::Lookup;
use crate::library::undo::UNDO;
use crate::model::{JobSpec, Work};

const FIELDS: [&str; 6] = ["tgt", "tgt_type", "force", "test", "plan", "hosts"];

impl Server {
    /// The user needs the right to run `state.undo` on each host that is undone.
    pub(in crate::api) async fn undo(
        self: &Arc<Self>,
        user: User,
        mut stored: JobSpec,
        fields: Dict,
    ) -> Result<Dict> {
        let intent = Intent::take(&fields)?;
        let asked = asked_by(&order::without_nulls(&fields))?;
        supply_secrets(&mut stored.inventory, order::inventory(&fields)?)?;
        self.check_reached_alike(&stored, "rsalt-ssh --undo")?;
        let job = self
            .blocking(move |server| {
                match stored.is_orchestration() {
                    true => server.check_may_orchestrate(&user, &stored.call.shown())?,
                    false => server.check_job_reach(&user, &asked, &[])?,
                }
                server.check_target(&user, &asked.target)?;
                let controller = &server.controller;
                let job = controller.undoing(&stored, asked, Lookup::Listed)?;
                if let Some(inventory) = &job.inventory {
                    server.check_inventory(&user, &job, inventory)?;
                }
                server.check_job_reach(&user, &job, job.chosen())?;
                Ok(user.asking_for(job))
            })
            .await?;
        self.preview_or_launch(&intent, job, &[]).await
    }
}

fn asked_by(fields: &Dict) -> Result<Job> {
    only(fields, &[&FIELDS[..], &ROLLOUT[..]].concat(), "a field")?;
    let mut args = Args::new();
    for name in ["force", "test"] {
        if fields.contains_key(name) {
            args = args.kwarg(name, flag(fields, name)?);
        }
    }
    if !fields.contains_key("tgt") {
        fields.extend([("tgt", "*"), ("tgt_type", "glob")]);
    }
    let function = UNDO.to_owned();
    let job = Job::of(order::target(fields)?, Work::Call { function, args });
    order::with_rollout(job, fields)
}
