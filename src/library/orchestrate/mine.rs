//! The mine in an orchestration: the runner `mine.get`, and `mine.update` as a step's function.

use rsalt_value::{Args, Value};

use super::call::{HostEnd, HostEnds, Views};
use super::children::text;
use super::host_arguments::HostStep;
use crate::jobs::arguments::{Arguments, BadArgument};
use crate::library::upkeep::{self, Done, UpkeepError};
use crate::library::{Controller, Job, Refusal, manage};
use crate::model::{Event, Host, Outcome, Work, arguments_of};
use crate::output::answer_of;
use crate::roster::Target;

pub(super) const UPDATE: &str = "mine.update";

/// A minion sends its answers to the master. Here the controller fetches them. It blocks.
pub(super) fn update(
    controller: &Controller,
    step: &HostStep,
    hosts: Vec<Host>,
) -> Result<HostEnds, String> {
    let given = arguments_of(&step.job.work).into_owned();
    let arguments = Arguments::bind(UPDATE, "clear mine_functions", given).map_err(text)?;
    let ids = Vec::from_iter(hosts.iter().map(|host| host.id.clone()));
    let done = upkeep::mine_of(controller, &arguments, hosts).map_err(text)?;
    let end = |id: String| {
        let value = Views::same(done.value.get(&id));
        let end = HostEnd {
            outcome: Outcome::Ok,
            cause: None,
            value,
            is_reused: false,
        };
        (id, end)
    };
    Ok(ids.into_iter().map(end).collect())
}

/// The controller asks as any host would. It blocks.
pub fn get(controller: &Controller, arguments: &Arguments) -> Result<Done, UpkeepError> {
    let (Some(_), Some(name)) = (arguments.text("tgt"), arguments.text("fun")) else {
        return Err(BadArgument("mine.get needs a target and a function".to_owned()).into());
    };
    let (target, host) = (
        manage::target(arguments)?,
        // Any worker can ask.
        Host {
            zone: None,
            ..Host::controller(&controller.config)
        },
    );
    let args = Args::new().arg(target.expression).arg(name);
    let (function, args) = (
        "mine.get".to_owned(),
        args.kwarg("tgt_type", target.kind.as_str()),
    );
    let own = Target::list(std::slice::from_ref(&host.id));
    let mut job = Job::of(own, Work::Call { function, args }).on(vec![host]);
    job.provenance.is_automatic = true;
    let asking = async {
        let mut run = controller
            .for_itself()
            .start(job)
            .await
            .map_err(|it| it.0)?;
        let mut answer = Err(Refusal::job("the mine gave no answer"));
        while let Some(events) = run.next_with_real().await {
            let (Event::HostDone(real), Event::HostDone(shown)) = events else {
                continue;
            };
            let [value, masked]: [Value; 2] =
                [&real, &shown].map(|it| answer_of(&run.job().work, &it.ending));
            answer = match real.ending.outcome() {
                Outcome::Ok if value.repr() == masked.repr() => Ok(value),
                Outcome::Ok => Err(Refusal::job(
                    "the mine's answer holds a secret; ask for it in a host's own states",
                )),
                _ => Err(Refusal::job(masked.get("stderr").unwrap_or(masked))),
            };
        }
        answer
    };
    let value = controller.block_on(asking)??;
    Ok(Done { value, is_ok: true })
}
