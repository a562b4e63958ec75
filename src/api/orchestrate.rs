//! Orchestrations through the API. Their other states run on the controller, so they need a right of
//! their own, and all their text must come from the state tree.

use std::sync::Arc;

use rsalt_value::{Args, Dict, Value, dict};

use super::access::User;
use super::exchange::{Problem, Result};
use super::{Server, order};
use crate::config::as_names;
use crate::library::orchestrate::Form;
use crate::library::{Job, Refusal};
use crate::model::{ORCHESTRATE, ORCHESTRATE_UNDO, Work, arguments_of};
use crate::output::orchestration_answer;

const PLAIN_SIGNS: &str = "._-/:@+=";

impl Server {
    /// For the `runner` and `runner_async` clients.
    pub(super) async fn orchestrate(
        self: &Arc<Self>,
        user: &User,
        form: Form,
        args: Args,
        command: &Dict,
    ) -> Result<Value> {
        let work = form.work(args)?;
        if form == Form::Show {
            let user = user.clone();
            return self
                .blocking(move |server| {
                    server.check_may_orchestrate(&user, &work)?;
                    check_is_plain(&work)?;
                    Ok(server.controller.show_orchestration(&work)?.0)
                })
                .await;
        }
        let Args { positional, named } = arguments_of(&work).into_owned();
        let fields = dict! {"tgt" => "*", "fun" => work.function(), "arg" => positional};
        fields.insert("kwarg", Dict::from_iter(named));
        for name in ["idempotency_key", "cluster"] {
            fields.extend(command.get(name).map(|it| (name, it)));
        }
        let started = self.submit(user, order::job(&fields)?).await?;
        let jid = started.ok_or(Refusal::NoHosts)?.jid;
        if command.get_str("client").as_deref() == Some("runner_async") {
            return Ok(dict! {"jid" => jid.as_str(), "tag" => format!("salt/job/{jid}")}.into());
        }
        let (id, done) = self.results(jid).await?.1.pop().unwrap_or_default();
        let (value, is_ok) = done.map_or((Value::None, false), |it| (it.value, it.retcode == 0));
        Ok(orchestration_answer(ORCHESTRATE, &id, value, is_ok).into())
    }

    /// Whoever may run an orchestration may plan, retry, cancel and undo it. It blocks.
    pub(super) fn check_may_orchestrate(&self, user: &User, work: &Work) -> Result<()> {
        let first = arguments_of(work)
            .positional
            .first()
            .cloned()
            .unwrap_or_default();
        match work.function() {
            ORCHESTRATE => {
                let names = as_names(&first).unwrap_or_default();
                let is_allowed = |name: &String| is_plain(name) && user.rules.may_orchestrate(name);
                match !names.is_empty() && names.iter().all(is_allowed) {
                    true => Ok(()),
                    false => Err(Problem::forbidden(format!(
                        "{} may not run this orchestration: that needs the rule '@orchestrate'",
                        user.name
                    ))),
                }
            }
            ORCHESTRATE_UNDO => {
                let jid = first.to_string().parse().map_err(Problem::invalid)?;
                self.check_may_orchestrate(user, &self.store.job(&jid)?.call.shown())
            }
            _ => Err(Problem::forbidden(
                "a request cannot give an orchestration's steps; put them in an SLS file",
            )),
        }
    }
}

/// What a request may say beside the orchestration's name.
pub(super) fn check_request(job: &Job) -> Result<()> {
    let is_new = job.earlier.is_none();
    if is_new && (job.work.function() != ORCHESTRATE || job.target.expression != "*") {
        return Err(Problem::invalid(
            "an orchestration chooses its own hosts, so `tgt` must be '*'",
        ));
    }
    if job.inventory.is_some() {
        return Err(Problem::invalid("an orchestration takes no `hosts`"));
    }
    check_is_plain(&job.work)
}

/// Templates paste the pillar into YAML and into commands, so with spaces, quotes or line ends a
/// request could write a state of its own.
fn check_is_plain(work: &Work) -> Result<()> {
    fn is_all_plain(value: &Value) -> bool {
        match value {
            Value::Dict(all) => all
                .iter()
                .all(|(key, it)| is_all_plain(&key) && is_all_plain(&it)),
            Value::List(items) => items.iter().all(|it| is_all_plain(&it)),
            other => is_plain(&other.to_string()),
        }
    }
    let args = arguments_of(work);
    let mut named = args.named.iter();
    match named.find(|(name, value)| *name != "exclude" && !is_all_plain(value)) {
        Some((name, _)) => Err(Problem::invalid(format!(
            "for an orchestration, each text in `{name}` may have only letters, digits and {PLAIN_SIGNS}"
        ))),
        None => Ok(()),
    }
}

fn is_plain(text: &str) -> bool {
    text.chars()
        .all(|it| it.is_alphanumeric() || PLAIN_SIGNS.contains(it))
}
