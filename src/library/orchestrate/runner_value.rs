//! The value of any runner that is no orchestration, for a step or a template. It blocks.

use rsalt_diagnostic::closest;
use rsalt_value::{Args, Dict, Value, dict};

use super::children::text;
use super::host_arguments::call_arguments;
use super::request::Form;
use crate::jobs::Returner;
use crate::jobs::arguments::Arguments;
use crate::jobs::queries::Question;
use crate::library::again::{self, Lookup};
use crate::library::history::Inquiry;
use crate::library::runners::{Action, RUNNERS, Runner};
use crate::library::{Controller, Job, Summary, manage};
use crate::model::{Outcome, operator};
use crate::serve::bridge::bundle::Bundle;
use crate::tree_check::{self, CheckOptions};

pub(super) fn named(name: &str) -> Result<&'static Runner, String> {
    Runner::named(name).ok_or_else(|| {
        let hint = closest(name, RUNNERS.iter().map(|it| it.name));
        let hint = hint.map(|known| format!(" Did you mean '{known}'?"));
        format!(
            "The runner '{name}' is not available.{}",
            hint.unwrap_or_default()
        )
    })
}

/// These tend one machine's copies of what workers are sent.
pub(super) fn check_on_cluster(runner: &Runner) -> Result<(), String> {
    match runner.name {
        name @ ("fileserver.update" | "git_pillar.update" | "bridge.bundle") => Err(format!(
            "{name} does not run on the cluster, where all steps have the tree and the pillar \
             as they were submitted. Run it before the orchestration"
        )),
        _ => Ok(()),
    }
}

/// Whether it does no harm to call it twice.
pub(super) fn only_reads(runner: &Runner) -> bool {
    use Action::{CheckTree, History, ListHeld, Orchestrate, Ping, Query};
    matches!(
        runner.action,
        Query(_) | History(_) | Ping(_) | ListHeld | CheckTree | Orchestrate(Form::Show)
    ) || runner.name == "mine.get"
}

/// `arg` and `kwarg`, and all else by its own name.
pub(super) fn arguments(given: &Dict) -> Result<Args, String> {
    let mut args = call_arguments(given)?;
    let others = given.iter().map(|(name, it)| (name.to_string(), it));
    args.named
        .extend(others.filter(|(name, _)| !["name", "arg", "kwarg"].contains(&name.as_str())));
    Ok(args)
}

/// `saltutil.runner`.
pub(super) fn for_template(controller: &Controller, given: Args) -> Result<Value, String> {
    let all = Dict::from_iter(given.named);
    all.extend(["name", "arg", "kwarg"].into_iter().zip(given.positional));
    let runner = named(&Value::from(all.get("name")).to_string())?;
    match value(controller, runner, arguments(&all)?)? {
        (value, true) => Ok(value),
        (value, false) => Err(format!("the runner {} failed: {value}", runner.name)),
    }
}

/// With whether it succeeded.
pub(super) fn value(
    controller: &Controller,
    runner: &Runner,
    args: Args,
) -> Result<(Value, bool), String> {
    let mut controller = controller.clone();
    if controller.lead.is_some() {
        check_on_cluster(runner)?;
    }
    controller.open_store().map_err(text)?;
    let (controller, config) = (&controller, &controller.config);
    let bound = || runner.bind(args.clone()).map_err(text);
    let value = match runner.action {
        Action::Query(query) => {
            let answer = query(&Question {
                store: controller.store().map_err(text)?,
                arguments: &bound()?,
                may_see: &|_| true,
                is_own: &|job| job.is_by(&operator()),
            });
            answer.map_err(text)?.value
        }
        Action::History(query) => {
            let answer = query(&Inquiry {
                controller,
                store: controller.store().map_err(text)?,
                arguments: &bound()?,
                owner: None,
                is_own: &|job| job.is_by(&operator()),
                visible: &|hosts| hosts,
            });
            answer.map_err(text)?
        }
        Action::Ping(listed) => {
            let ping = manage::ping(&bound()?).map_err(text)?;
            let hosts = controller
                .hosts_in(None)
                .and_then(|all| controller.choose(&ping.target, all, &|_| true));
            let ended = finish(&controller.unrecorded(), ping.on(hosts.map_err(text)?))?;
            manage::answer(
                listed,
                ended
                    .hosts
                    .into_iter()
                    .map(|(id, it)| (id, it.outcome == Outcome::Ok)),
            )
        }
        Action::Upkeep(work) => {
            let done = work(controller, &bound()?).map_err(text)?;
            return Ok((done.value, done.is_ok));
        }
        Action::ClusterStatus => {
            bound()?;
            let done = crate::library::cluster_status::status(controller).map_err(text)?;
            return Ok((done.value, done.is_ok));
        }
        Action::Cancel => cancel(controller, &bound()?)?,
        Action::Collect => return collect(controller, &bound()?),
        Action::Flush => {
            let (store, returner) = (
                controller.store().map_err(text)?,
                Returner::new(config).map_err(text)?,
            );
            let sent = controller.block_on(returner.flush(store)).map_err(text)?;
            dict! {"sent" => sent.map_err(text)?}.into()
        }
        Action::ListHeld | Action::CloseHeld => {
            let held = crate::persist::held(config, matches!(runner.action, Action::CloseHeld));
            controller
                .block_on(held)
                .map_err(text)?
                .map_err(text)?
                .into()
        }
        Action::Bundle => Bundle::make_as_set(config).map_err(text)?.into(),
        Action::CheckTree => {
            let options = CheckOptions::from_args(&args).map_err(text)?;
            let report = tree_check::check(config, &options).map_err(text)?;
            return Ok((report.to_value(), report.passed()));
        }
        Action::Orchestrate(Form::Show) => {
            let work = Form::Show.work(args).map_err(text)?;
            return controller.show_orchestration(&work).map_err(text);
        }
        Action::Orchestrate(_) => return Err("only a step can start an orchestration".to_owned()),
        Action::ClusterWorker => {
            return Err("a worker never ends, so it cannot be a step".to_owned());
        }
        Action::FollowEvents | Action::FollowJob => {
            return Err(format!(
                "{} only prints, and has no value. To wait, use salt.wait_for_event",
                runner.name
            ));
        }
    };
    Ok((value, true))
}

fn cancel(controller: &Controller, arguments: &Arguments) -> Result<Value, String> {
    let terminates = arguments.flag("terminate", false).map_err(text)?;
    let store = controller.store().map_err(text)?;
    let job = store.job(&arguments.jid().map_err(text)?).map_err(text)?;
    controller.cancel_stored(job, terminates).map_err(text)?;
    Ok(true.into())
}

fn collect(controller: &Controller, arguments: &Arguments) -> Result<(Value, bool), String> {
    let store = controller.store().map_err(text)?;
    let stored = store.job(&arguments.jid().map_err(text)?).map_err(text)?;
    let ids = again::worth_asking(store, &stored).map_err(text)?;
    let collection = controller.collection_from(&stored, &ids, Lookup::Listed);
    finish(controller, collection.map_err(text)?)?;
    let hosts = store.hosts(&stored.jid).map_err(text)?;
    let verdicts = Dict::from_iter(
        hosts
            .iter()
            .map(|it| (&it.id, it.outcome == Some(Outcome::Ok))),
    );
    let is_ok = verdicts.values().iter().all(Value::is_truthy);
    Ok((verdicts.into(), is_ok))
}

fn finish(controller: &Controller, job: Job) -> Result<Summary, String> {
    let running = async { Ok(controller.start(job).await.map_err(text)?.finish().await) };
    controller.block_on(running).map_err(text)?
}

impl Controller {
    /// For a question to hosts that is worth no record.
    pub(super) fn unrecorded(&self) -> Self {
        Self {
            store: None,
            opens_store: false,
            ..self.clone()
        }
    }
}
