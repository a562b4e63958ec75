//! `salt.wait_for_event`: waits for events of other jobs, or for hosts to come back from a reboot.

use std::time::{Duration, Instant};

use rsalt_pattern::glob;
use rsalt_value::{Dict, Value, dict};

use super::call::{Call, Ended, Views};
use super::children::text;
use super::executor::Steps;
use super::host_arguments::typed;
use super::memory::Point;
use crate::config::{as_seconds, as_texts};
use crate::library::{Job, Target};

pub(super) const ARGUMENTS: [&str; 4] = ["id_list", "event_id", "timeout", "node"];
const USUAL_TIMEOUT: Duration = Duration::from_secs(300);
const LOOK_EVERY: Duration = Duration::from_millis(100);
const ASK_EVERY: Duration = Duration::from_secs(2);
/// A connection made just as the host goes down can hang for minutes.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Wait {
    pattern: String,
    ids: Vec<String>,
    /// The field of an event that holds the id.
    field: String,
    timeout: Duration,
}

impl Wait {
    pub fn read(args: &Dict) -> Result<Self, String> {
        let ids = typed(args, "id_list", "a list", as_texts)?;
        Ok(Self {
            pattern: Value::from(args.get("name")).to_string(),
            ids: ids.ok_or("give `id_list`, the hosts or jobs to wait for")?,
            field: args.get_str("event_id").unwrap_or_else(|| "id".to_owned()),
            timeout: typed(args, "timeout", "a number of seconds", as_seconds)?
                .unwrap_or(USUAL_TIMEOUT),
        })
    }

    fn ids_in(&self, data: &Dict) -> Vec<String> {
        let found = data
            .get(&self.field)
            .or_else(|| data.get("data")?.get(&self.field));
        found.and_then(|it| as_texts(&it)).unwrap_or_default()
    }
}

impl Steps<'_> {
    pub fn wait_for_event(&self, call: &Call) -> Result<Ended, String> {
        let (wait, conductor) = (Wait::read(&call.args)?, self.conductor);
        if call.is_dry {
            return Ok(Ended::new(
                None,
                format!("Orchestration would wait for event '{}'", wait.pattern),
            ));
        }
        let point = conductor.memory.next(call, "wait");
        let (result, comment, seen) =
            (conductor.memory).once(&point, || self.watch(call, &wait, &point))?;
        let changes = if seen.is_empty() {
            Dict::new()
        } else {
            dict! {"minions_seen" => seen}
        };
        Ok(Ended::new(Some(result), comment).with_changes(Views::same(changes)))
    }

    /// Whether all came, the comment, and the ids that came.
    fn watch(
        &self,
        call: &Call,
        wait: &Wait,
        point: &Point,
    ) -> Result<(bool, String, Vec<String>), String> {
        let (conductor, memory) = (self.conductor, &self.conductor.memory);
        let (began, mut asked) = (Instant::now(), None::<Instant>);
        let timeout = memory.left_of(point, wait.timeout);
        let first = || conductor.store.last_event_number().map_err(text);
        let mut number = memory.once(&point.and("first event"), first)?;
        let (mut left, mut seen) = (wait.ids.clone(), Vec::new());
        let (result, comment) = loop {
            let page = match conductor.store.events_after(number, None) {
                Err(error)
                    if error.is_outage()
                        && conductor.controller.lead.is_some()
                        && conductor.sleep(LOOK_EVERY) =>
                {
                    continue;
                }
                page => page.map_err(text)?,
            };
            number = page.events.last().map_or(number, |event| event.number);
            let fitting = page
                .events
                .iter()
                .filter(|event| !event.is_unvouched && glob(&wait.pattern, &event.tag()));
            let mut found = Vec::from_iter(fitting.flat_map(|event| wait.ids_in(&event.data())));
            if asked.is_none_or(|last| last.elapsed() >= ASK_EVERY) {
                found.extend(self.rebooted(call, &wait.pattern, &left)?);
                asked = Some(Instant::now());
            }
            seen.extend(left.extract_if(.., |id| found.contains(id)));
            if left.is_empty() {
                break (
                    true,
                    format!(
                        "All events seen in {} seconds.",
                        began.elapsed().as_secs_f64()
                    ),
                );
            } else if began.elapsed() >= timeout && !page.is_full {
                break (false, "Timeout value reached.".to_owned());
            } else if !page.is_full && !conductor.sleep(LOOK_EVERY) {
                break (false, "The orchestration was cancelled.".to_owned());
            }
        };
        Ok((result, comment, seen))
    }

    /// No minion says that it has started. A host counts as having said so once it answers, and
    /// has booted since the orchestration first began.
    fn rebooted(&self, call: &Call, pattern: &str, ids: &[String]) -> Result<Vec<String>, String> {
        let conductor = self.conductor;
        let is_awaited = |id: &&String| glob(pattern, &format!("salt/minion/{id}/start"));
        let awaited = Vec::from_iter(ids.iter().filter(is_awaited));
        if awaited.is_empty() {
            return Ok(Vec::new());
        }
        let mut hosts = conductor
            .controller
            .hosts_in(conductor.asked.inventory.as_ref())
            .map_err(text)?;
        hosts.retain(|host| awaited.contains(&&host.id));
        let job = Job {
            retries: Some(0),
            login_timeout: Some(LOGIN_TIMEOUT),
            ..Job::new(Target::list(&awaited), "status.uptime")
        };
        let controller = conductor.controller.for_itself().unrecorded();
        let ends = conductor.runtime.block_on(async {
            let run = controller.start(job.on(hosts)).await.map_err(text)?;
            Ok::<_, String>(conductor.follow(run, &call.title, false).await)
        });
        let first = conductor
            .store
            .job(conductor.job.spec.family())
            .map_err(text)?;
        let age = jiff::Timestamp::now()
            .duration_since(first.started)
            .as_secs();
        let is_new = |uptime: &Value| {
            uptime
                .get("seconds")
                .and_then(|it| it.as_i64())
                .is_some_and(|it| it <= age)
        };
        Ok(ends?
            .into_iter()
            .filter(|(_, end)| is_new(&end.value.real))
            .map(|it| it.0)
            .collect())
    }
}
