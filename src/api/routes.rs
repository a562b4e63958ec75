//! Every route. `web/openapi.yaml` describes them. One with no `User` is open to all.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use rsalt_value::{Args, Dict, List, Value, dict};
use rsalt_wire::Jid;

use super::access::{User, cookie};
use super::exchange::{self, Body, Data, Peer, Problem, Result};
use super::jobs::Intent;
use super::order;
use super::{Server, events, lowstate};
use crate::library::Refusal;
use crate::library::undo::is_preview;

const JOBS_LISTED: i64 = 1000;

pub type Shared = State<Arc<Server>>;
pub type Name = Result<Path<String>, PathRejection>;

pub fn all(server: Arc<Server>) -> Router {
    Router::new()
        .route("/health", get(async || Data::returning("ok")))
        .merge(super::page::routes())
        .route("/login", post(log_in))
        .route("/token", post(give_token))
        .route("/run", post(run))
        .route("/logout", post(log_out))
        .route("/openapi.json", get(describe))
        .route("/", get(welcome).post(carry_out))
        .route("/minions", get(all_minions).post(submit_to_minions))
        .route("/minions/{id}", get(one_minion))
        .route("/events", get(all_events))
        .route("/jobs", get(list_jobs).post(submit))
        .route("/jobs/{jid}", get(one_job))
        .route("/jobs/{jid}/report", get(report))
        .route("/jobs/{jid}/steps", get(steps))
        .route("/jobs/{jid}/plan", get(plan))
        .route("/jobs/{jid}/apply", post(apply_plan))
        .route("/jobs/{jid}/events", get(job_events))
        .route("/jobs/{jid}/output", get(job_output))
        .route("/jobs/{jid}/cancel", post(cancel))
        .route("/jobs/{jid}/collect", post(collect))
        .route("/jobs/{jid}/retry", post(retry))
        .route("/jobs/{jid}/undo", post(undo))
        .route("/jobs/{jid}/continue", post(go_on))
        .merge(super::views::routes())
        .merge(super::history::routes())
        .fallback(async || Problem::not_found("such route"))
        .layer(middleware::from_fn(exchange::finish))
        .with_state(server)
}

async fn log_in(
    State(server): Shared,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (user, token) = server.log_in(&body.into_mapping()?, peer).await?;
    let reply = Data::returning(vec![server.admit(&user, &token).await?]);
    let cookie = cookie::setting(&token, &headers, peer).map(|it| [(header::SET_COOKIE, it)]);
    Ok(([("x-auth-token", token)], cookie, reply).into_response())
}

/// A login for `/run`, with no cookie and no envelope.
async fn give_token(
    State(server): Shared,
    Extension(peer): Extension<Peer>,
    body: Body,
) -> Result<Data> {
    let (user, token) = server.log_in(&body.into_mapping()?, peer).await?;
    let entry = server.admit(&user, &token).await?;
    entry.insert("name", &user.name);
    Ok(Data(vec![entry].into()))
}

async fn log_out(State(server): Shared, user: User) -> Result<Data> {
    server.log_out(&user).await?;
    Ok(Data::returning("Your token has been cleared"))
}

async fn describe(_: User) -> Result<Data> {
    let document = rsalt_yaml::load(include_str!("web/openapi.yaml"));
    document.map(Data).map_err(Problem::ours)
}

async fn welcome(State(server): Shared, _: User) -> Data {
    Data(dict! {"return" => "Welcome", "clients" => server.clients.clone()}.into())
}

async fn carry_out(
    State(server): Shared,
    user: User,
    headers: HeaderMap,
    body: Body,
) -> Result<Data> {
    let commands = keyed(lowstate::commands(body.0)?, &headers).into_iter();
    let commands = commands.map(|command| (user.clone(), command)).collect();
    server.carry_out_all(commands).await.map(Data::returning)
}

/// Each command has its own credentials, and all are checked before the first runs.
async fn run(
    State(server): Shared,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    body: Body,
) -> Result<Data> {
    let commands = keyed(lowstate::commands(body.0)?, &headers);
    let mut users = Vec::new();
    for command in &commands {
        users.push(match command.get_str("token") {
            Some(token) => server.by_token(token).await?,
            None => server.log_in(command, peer).await?.0,
        });
    }
    let commands = users.into_iter().zip(commands).collect();
    server.carry_out_all(commands).await.map(Data::returning)
}

async fn all_minions(server: Shared, user: User) -> Result<Data> {
    one_minion(server, user, Ok(Path("*".to_owned()))).await
}

async fn one_minion(State(server): Shared, user: User, id: Name) -> Result<Data> {
    let command = dict! {"client" => "local", "tgt" => named(id)?, "fun" => "grains.items"};
    Ok(Data::returning(vec![
        server.carry_out(&user, &command).await?,
    ]))
}

async fn submit_to_minions(
    State(server): Shared,
    user: User,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Data)> {
    let mut commands = Vec::new();
    for command in keyed(lowstate::commands(body.0)?, &headers) {
        command.insert("client", "local_async");
        commands.push((user.clone(), command));
    }
    let results = server.carry_out_all(commands).await?;
    let jids = results.iter().filter_map(|started| started.get("jid"));
    let links = List::from_iter(jids.map(|jid| dict! {"href" => format!("/jobs/{jid}")}));
    let reply = dict! {"return" => results, "_links" => dict! {"jobs" => links}};
    Ok((StatusCode::ACCEPTED, Data(reply.into())))
}

async fn submit(
    State(server): Shared,
    user: User,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Data)> {
    server.check_client("local_async")?;
    let fields = keyed(vec![body.into_mapping()?], &headers).remove(0);
    let (intent, job) = (Intent::take(&fields)?, order::job(&fields)?);
    if intent.is_preview {
        return Ok(accepted(server.preview_new(user, job).await?));
    }
    let started = server.submit_to(&user, job, &intent).await?;
    Ok(accepted(started.ok_or(Refusal::NoHosts)?.to_dict()))
}

async fn list_jobs(State(server): Shared, user: User, RawQuery(query): RawQuery) -> Result<Data> {
    let query = exchange::form(&query.unwrap_or_default());
    let count = order::typed(&query, "count", "a number", |it| {
        it.as_str()?.parse::<u32>().ok()
    })?;
    let args = Args::new().arg(count.map_or(JOBS_LISTED, i64::from));
    let newest = server.query(&user, "jobs.list_jobs_filter", args).await?;
    let by_jid = |entry: Value| Some((entry.as_dict()?.remove("JID")?, entry));
    let jobs = Dict::from_iter(newest.to_vec().into_iter().flatten().filter_map(by_jid));
    Ok(Data::returning(vec![jobs]))
}

async fn one_job(State(server): Shared, user: User, jid: Name) -> Result<Data> {
    let info = ask_about(&server, &user, "jobs.list_job", jid).await?;
    let results = info.get("Result").and_then(|it| it.as_dict().cloned());
    let answer = |(id, result): (Value, Value)| (id, result.get("return"));
    let answers = Dict::from_iter(results.into_iter().flatten().map(answer));
    Ok(Data(
        dict! {"info" => vec![info], "return" => vec![answers]}.into(),
    ))
}

async fn report(State(server): Shared, user: User, jid: Name) -> Result<Data> {
    let report = ask_about(&server, &user, "jobs.report", jid).await?;
    if let Some(report) = report.as_dict()
        && let Some(Ok(jid)) = report.get_str("jid").map(Jid::try_from)
    {
        let paused = server.blocking(move |it| Ok(it.paused_at(&jid)?)).await?;
        report.extend(paused.map(|stage| ("Paused", stage)));
    }
    Ok(Data(report))
}

async fn steps(State(server): Shared, user: User, jid: Name) -> Result<Data> {
    let job = server.visible_job(&user, &named(jid)?).await?;
    if !job.is_orchestration() {
        return Err(Problem::not_found("such orchestration"));
    }
    let args = Args::new().kwarg("jid", job.jid.as_str());
    server.query(&user, "jobs.steps", args).await.map(Data)
}

async fn plan(
    State(server): Shared,
    user: User,
    jid: Name,
    RawQuery(query): RawQuery,
) -> Result<Response> {
    let query = exchange::form(&query.unwrap_or_default());
    let job = server.visible_job(&user, &named(jid)?).await?;
    let plan = server.controller.plan(job.jid.as_str()).await?;
    let (kind, text) = match query.get_str("format").as_deref() {
        None | Some("json") => {
            let data = rsalt_value::to_value(&plan).map_err(Problem::ours)?;
            return Ok(Data(data).into_response());
        }
        Some("markdown") => ("text/markdown; charset=utf-8", plan.to_markdown()),
        Some("text") => ("text/plain; charset=utf-8", plan.to_string()),
        Some(_) => return Err(Problem::invalid("`format` must be json, markdown or text")),
    };
    Ok(([(header::CONTENT_TYPE, kind)], text).into_response())
}

async fn apply_plan(
    State(server): Shared,
    user: User,
    jid: Name,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Data)> {
    server.check_client("local_async")?;
    let plan = server.visible_job(&user, &named(jid)?).await?;
    let fields = keyed(vec![body.into_mapping()?], &headers).remove(0);
    let reply = server.apply_plan(user, plan, fields).await?;
    Ok(accepted(reply))
}

async fn all_events(State(server): Shared, user: User, headers: HeaderMap) -> Result<Response> {
    events::follow(server, user, None, &headers).await
}

async fn job_events(
    State(server): Shared,
    user: User,
    jid: Name,
    headers: HeaderMap,
) -> Result<Response> {
    let job = server.visible_job(&user, &named(jid)?).await?;
    events::follow(server, user, Some(job.jid), &headers).await
}

async fn job_output(
    State(server): Shared,
    user: User,
    jid: Name,
    RawQuery(query): RawQuery,
) -> Result<Data> {
    let job = server.visible_job(&user, &named(jid)?).await?;
    events::output(
        &server,
        job.jid,
        &exchange::form(&query.unwrap_or_default()),
    )
    .await
}

async fn cancel(
    State(server): Shared,
    user: User,
    jid: Name,
    body: Body,
) -> Result<(StatusCode, Data)> {
    let job = server.visible_job(&user, &named(jid)?).await?;
    let (fields, reply) = (body.into_mapping()?, dict! {"jid" => job.jid.as_str()});
    order::only(&fields, &["terminate"], "a field")?;
    server
        .cancel(&user, job, order::flag(&fields, "terminate")?)
        .await?;
    Ok((StatusCode::ACCEPTED, Data(reply.into())))
}

async fn collect(
    State(server): Shared,
    user: User,
    jid: Name,
    body: Body,
) -> Result<(StatusCode, Data)> {
    let job = server.visible_job(&user, &named(jid)?).await?;
    let started = server.collect_for(&user, job, body.into_mapping()?).await?;
    Ok(accepted(started.to_dict()))
}

async fn retry(
    State(server): Shared,
    user: User,
    jid: Name,
    body: Body,
) -> Result<(StatusCode, Data)> {
    server.check_client("local_async")?;
    let job = server.visible_job(&user, &named(jid)?).await?;
    let fields = body.into_mapping()?;
    // In a task, so that a client that hangs up does not free the next retry too early.
    let retried = tokio::spawn(async move { server.retry(user, job, fields).await });
    let reply = retried.await.map_err(Problem::ours)??;
    Ok(accepted(reply))
}

async fn undo(
    State(server): Shared,
    user: User,
    jid: Name,
    body: Body,
) -> Result<(StatusCode, Data)> {
    server.check_client("local_async")?;
    let job = (server.visible_job_but(&user, &named(jid)?, is_preview)).await?;
    let reply = server.undo(user, job, body.into_mapping()?).await?;
    Ok(accepted(reply))
}

async fn go_on(
    State(server): Shared,
    user: User,
    jid: Name,
    body: Body,
) -> Result<(StatusCode, Data)> {
    let job = server.visible_job(&user, &named(jid)?).await?;
    let (fields, reply) = (body.into_mapping()?, dict! {"jid" => job.jid.as_str()});
    order::only(&fields, &["stage"], "a field")?;
    let number = |it: &Value| it.to_string().parse::<usize>().ok();
    let stage = order::typed(&fields, "stage", "a number", number)?;
    let stage = stage.ok_or_else(|| Problem::invalid("give the `stage` that is to start"))?;
    server.go_on(&user, job, stage).await?;
    Ok((StatusCode::ACCEPTED, Data(reply.into())))
}

async fn ask_about(server: &Arc<Server>, user: &User, function: &str, jid: Name) -> Result<Value> {
    let job = server.visible_job(user, &named(jid)?).await?;
    let args = Args::new().kwarg("jid", job.jid.as_str());
    server.query(user, function, args).await
}

/// A preview starts nothing, so it has no jid.
fn accepted(reply: Dict) -> (StatusCode, Data) {
    match reply.contains_key("jid") {
        true => (StatusCode::ACCEPTED, Data(reply.into())),
        false => (StatusCode::OK, Data(reply.into())),
    }
}

pub fn named(name: Name) -> Result<String> {
    name.map(|Path(name)| name).map_err(Problem::invalid)
}

/// Gives each job the `Idempotency-Key` of the request, with its place after the first.
fn keyed(commands: Vec<Dict>, headers: &HeaderMap) -> Vec<Dict> {
    if let Some(key) = headers.get("idempotency-key") {
        let key = String::from_utf8_lossy(key.as_bytes());
        let is_job = |command: &&Dict| command.get_str("client").as_deref() != Some("runner");
        for (place, command) in commands.iter().filter(is_job).enumerate() {
            let key = if place == 0 {
                key.to_string()
            } else {
                format!("{key}\n{place}")
            };
            command.insert("idempotency_key", key);
        }
    }
    commands
}
