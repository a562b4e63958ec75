//! salt-api's commands: a list of mappings, each with a `client`.

use std::sync::Arc;

use rsalt_value::{Dict, Value, dict};
use rsalt_wire::Jid;

use super::access::User;
use super::exchange::{Problem, Result};
use super::order;
use super::{MAX_COMMANDS, Server};
use crate::model::{HostReturn, JobSpec};

pub const CLIENTS: [&str; 6] = [
    "local",
    "local_async",
    "local_batch",
    "runner",
    "runner_async",
    "ssh",
];

/// One mapping, or a list of them.
pub fn commands(body: Value) -> Result<Vec<Dict>> {
    let items = body.as_list().map_or(vec![body.clone()], |it| it.to_vec());
    if items.len() > MAX_COMMANDS {
        return Err(Problem::invalid(format!(
            "a request takes at most {MAX_COMMANDS} commands"
        )));
    }
    let command = |item: &Value| item.as_dict().map(order::without_nulls);
    let commands: Option<_> = items.iter().map(command).collect();
    commands.ok_or_else(|| Problem::invalid("Lowstates must be a list of mappings"))
}

impl Server {
    pub(super) fn check_client(&self, client: &str) -> Result<()> {
        if self.clients.iter().any(|enabled| enabled == client) {
            Ok(())
        } else if CLIENTS.contains(&client) {
            Err(Problem::invalid(format!(
                "Client disabled: '{client}'. Add to 'netapi_enable_clients' master config option to enable."
            )))
        } else {
            Err(Problem::invalid(format!(
                "Invalid client specified: '{client}'"
            )))
        }
    }

    /// A client takes a refusal to mean that nothing ran, so all are checked before the first runs.
    pub(super) async fn carry_out_all(
        self: &Arc<Self>,
        commands: Vec<(User, Dict)>,
    ) -> Result<Vec<Value>> {
        let mut roster = None;
        for (user, command) in commands.iter().skip(1) {
            let client = order::required(command, "client")?;
            self.check_client(&client)?;
            if !client.starts_with("runner") {
                let (user, job) = (user.clone(), order::job(command)?);
                let check =
                    move |server: &Self| server.prepare(&user, job, &mut roster).map(|_| roster);
                roster = self.blocking(check).await?;
            }
        }
        let mut results = Vec::new();
        for (user, command) in &commands {
            let result = self.carry_out(user, command).await;
            results.push(result.map_err(|Problem(status, why)| match results.len() {
                0 => Problem(status, why),
                done => Problem(
                    status,
                    format!("{why}. The {done} before it were carried out"),
                ),
            })?);
        }
        Ok(results)
    }

    pub(super) async fn carry_out(self: &Arc<Self>, user: &User, command: &Dict) -> Result<Value> {
        let client = order::required(command, "client")?;
        self.check_client(&client)?;
        let is_full = order::flag(command, "full_return")?;
        if client.starts_with("runner") {
            return self.use_runner(user, command, is_full).await;
        }
        let Some(started) = self.submit(user, order::job(command)?).await? else {
            return Ok(Dict::new().into());
        };
        if client == "local_async" {
            return Ok(started.to_dict().into());
        }
        let (job, results) = self.results(started.jid).await?;
        let results = results.into_iter();
        let shape = |(id, done): Returned| match client.as_str() {
            "ssh" => (id, as_ssh_gives(&job, done)),
            _ => (id, as_a_minion_gives(&job, done, is_full)),
        };
        Ok(match client.as_str() {
            "local_batch" => (results.map(shape))
                .map(|entry| Dict::from_iter([entry]))
                .collect(),
            _ => Dict::from_iter(results.map(shape)).into(),
        })
    }

    /// Waits for the job.
    pub(super) async fn results(self: &Arc<Self>, jid: Jid) -> Result<(JobSpec, Vec<Returned>)> {
        self.ended(&jid).await;
        self.blocking(move |Self { store, .. }| {
            let hosts = store.hosts(&jid)?.into_iter();
            let results = hosts.map(|host| Ok((host.id.clone(), store.result(&host)?)));
            Ok((store.job(&jid)?, results.collect::<Result<_>>()?))
        })
        .await
    }
}

/// A host's id, and its result if that was stored.
type Returned = (String, Option<HostReturn>);

fn as_a_minion_gives(job: &JobSpec, done: Option<HostReturn>, is_full: bool) -> Value {
    match done.filter(HostReturn::has_answered) {
        None => false.into(),
        Some(done) if !is_full => done.value,
        Some(done) => {
            let full =
                dict! {"ret" => done.value, "retcode" => done.retcode, "jid" => job.jid.as_str()};
            full.extend(done.outputter.map(|format| ("out", format)));
            full.into()
        }
    }
}

fn as_ssh_gives(job: &JobSpec, done: Option<HostReturn>) -> Value {
    match done {
        Some(done) if done.has_answered() && job.call.is_raw() => done.value,
        Some(done) if done.has_answered() => Value::from(dict! {
            "jid" => job.jid.as_str(),
            "return" => done.value,
            "retcode" => done.retcode,
            "id" => done.host,
            "fun" => &job.call.function,
            "fun_args" => job.call.public_arguments(),
        }),
        _ => dict! {"stdout" => "", "stderr" => done.map(|it| it.value), "retcode" => 255}.into(),
    }
}
