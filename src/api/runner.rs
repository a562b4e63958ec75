//! The `runner` client: `jobs.*` and `manage.*`.

use std::sync::Arc;

use rsalt_value::{Args, Dict, Value, dict};

use super::Server;
use super::access::User;
use super::exchange::{Problem, Result};
use super::order::{self, CREDENTIALS};
use crate::jobs::queries::Question;
use crate::library::Refusal;
use crate::library::manage::{self, Listed};
use crate::library::runners::{Action, Runner};
use crate::model::{HostReturn, Outcome};

/// Any other field of a command is a named argument.
const OWN_FIELDS: [&str; 9] = [
    "cluster",
    "idempotency_key",
    "client",
    "fun",
    "arg",
    "kwarg",
    "full_return",
    "timeout",
    "http_response",
];

impl Server {
    pub(super) async fn use_runner(
        self: &Arc<Self>,
        user: &User,
        command: &Dict,
        is_full: bool,
    ) -> Result<Value> {
        let function = order::required(command, "fun")?;
        let mut args = order::arguments(command)?;
        for (name, value) in command.iter().map(|(name, it)| (name.to_string(), it)) {
            if !OWN_FIELDS.contains(&name.as_str()) && !CREDENTIALS.contains(&name.as_str()) {
                args.named.insert(name, value);
            }
        }
        // As a number, a jid that came as `jid=…` has lost its underscores.
        let words = command.get_list("arg").into_iter().flatten();
        let jid = words.filter_map(|word| Some(word.as_str()?.strip_prefix("jid=")?.to_owned()));
        args.named
            .extend(jid.map(|jid| ("jid".to_owned(), jid.into())));
        let value = match Runner::named(&function).map(|it| (it, it.action)) {
            Some((_, Action::Orchestrate(form))) => {
                self.orchestrate(user, form, args, command).await?
            }
            _ if command.get_str("client").as_deref() == Some("runner_async") => {
                return Err(Problem::invalid(
                    "runner_async is for state.orchestrate; use the runner client",
                ));
            }
            Some((runner, Action::Ping(listed))) => {
                args.named
                    .extend(command.get("timeout").map(|it| ("timeout".to_owned(), it)));
                let on_cluster = order::flag(command, "cluster")?;
                self.ping(user, runner, listed, args, on_cluster).await?
            }
            Some((runner, Action::History(query))) => {
                self.ask_history(user, query, runner.bind(args)?).await?
            }
            _ => self.query(user, &function, args).await?,
        };
        if !is_full {
            return Ok(value);
        }
        let function = format!("runner.{function}");
        let user = user.name.as_str();
        Ok(dict! {"fun" => function, "user" => user, "return" => value, "success" => true}.into())
    }

    /// Answers from the jobs that the user may see.
    pub(super) async fn query(
        self: &Arc<Self>,
        user: &User,
        function: &str,
        args: Args,
    ) -> Result<Value> {
        let Some((runner, Action::Query(answer))) =
            Runner::named(function).map(|it| (it, it.action))
        else {
            return Err(Problem::invalid(format!("'{function}' is not available.")));
        };
        let (arguments, user) = (runner.bind(args)?, user.clone());
        self.blocking(move |server| {
            let question = Question {
                store: &server.store,
                arguments: &arguments,
                may_see: &|job| user.may_see(job),
                is_own: &|job| user.owns(job),
            };
            Ok(answer(&question)?.value)
        })
        .await
    }

    async fn ping(
        self: &Arc<Self>,
        user: &User,
        runner: &Runner,
        listed: Listed,
        args: Args,
        on_cluster: bool,
    ) -> Result<Value> {
        let function = runner.name;
        if !user.rules.may_use_runner(function) {
            let name = &user.name;
            return Err(Problem::forbidden(format!("{name} may not run {function}")));
        }
        let mut ping = manage::ping(&runner.bind(args)?)?;
        ping.provenance.on_cluster = on_cluster;
        let user = user.clone();
        let job = self.blocking(move |server| {
            let all = server.controller.hosts_in(None)?;
            let hosts = server.targeted(&user, &ping, all, &|_| true)?;
            Ok(user.asking_for(ping.on(hosts)))
        });
        let job = Some(job.await?).filter(|job| !job.chosen().is_empty());
        let started = self.launch(job.ok_or(Refusal::NoHosts)?).await?;
        let is_up = |done: Option<HostReturn>| done.is_some_and(|it| it.outcome == Outcome::Ok);
        let results = self.results(started.jid).await?.1.into_iter();
        Ok(manage::answer(
            listed,
            results.map(|(id, it)| (id, is_up(it))),
        ))
    }
}
