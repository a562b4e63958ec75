//! salt-api's commands: a list of mappings, each with a `client`.

use std::sync::Arc;

use rsalt_value::{Dict, Value, dict};
use rsalt_wire::Jid;

use super::access::User;
use super::exchange::{Problem, Result};
use super::order::{self, Order};
use super::{MAX_COMMANDS, Server};

pub const CLIENTS: [&str; 5] = ["local", "local_async", "local_batch", "runner", "ssh"];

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
        for (user, command) in commands.iter().skip(1) {
            let client = order::required(command, "client")?;
            self.check_client(&client)?;
            if client != "runner" {
                let (user, order) = (user.clone(), Order::of(command)?);
                self.blocking(move |server| server.prepare(&user, order).map(drop))
                    .await?;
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
        if client == "runner" {
            return self.use_runner(user, command, is_full).await;
        }
        let Some(started) = self.submit(user, Order::of(command)?).await? else {
            return Ok(Dict::new().into());
        };
        if client == "local_async" {
            return Ok(started.to_dict().into());
        }
        let results = self.results(started.jid).await?.into_iter();
        let shape = |(id, result): (String, Dict)| match client.as_str() {
            "ssh" => (id, as_ssh_gives(&result)),
            _ => (id, as_a_minion_gives(&result, is_full)),
        };
        Ok(match client.as_str() {
            "local_batch" => (results.map(shape))
                .map(|entry| Dict::from_iter([entry]))
                .collect(),
            _ => Dict::from_iter(results.map(shape)).into(),
        })
    }

    /// Waits for the job, and gives the data of each host's `ret` event.
    pub(super) async fn results(self: &Arc<Self>, jid: Jid) -> Result<Vec<(String, Dict)>> {
        self.ended(&jid).await;
        self.blocking(move |Self { store, .. }| {
            let hosts = store.hosts(&jid)?.into_iter();
            hosts
                .map(|host| Ok((host.id.clone(), store.result(&host)?.unwrap_or_default())))
                .collect()
        })
        .await
    }
}

fn has_answered(result: &Dict) -> bool {
    matches!(result.get_str("outcome").as_deref(), Some("ok" | "failed"))
}

fn as_a_minion_gives(result: &Dict, is_full: bool) -> Value {
    let field = |name| result.get(name).unwrap_or_default();
    match (has_answered(result), is_full) {
        (false, _) => false.into(),
        (true, false) => field("return"),
        (true, true) => {
            let full = dict! {"ret" => field("return"), "retcode" => field("retcode"), "jid" => field("jid")};
            full.extend(result.get("out").map(|format| ("out", format)));
            full.into()
        }
    }
}

fn as_ssh_gives(result: &Dict) -> Value {
    let answer = result.get("return").unwrap_or_default();
    if !has_answered(result) {
        return dict! {"stdout" => "", "stderr" => answer, "retcode" => 255}.into();
    }
    if result.get_str("fun").as_deref() == Some(crate::model::RAW) {
        return answer;
    }
    let fields = ["jid", "return", "retcode", "id", "fun", "fun_args"].into_iter();
    Dict::from_iter(fields.filter_map(|name| Some((name, result.get(name)?)))).into()
}
