//! The routes of the fleet, its changes and its metrics, and who may see what of them.

mod metrics;

use std::collections::HashSet;
use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, RawQuery, State};
use axum::routing::get;
use rsalt_value::{Args, Dict, List, Value, dict};

use super::Server;
use super::access::{Reach, User};
use super::exchange::{self, Data, Problem, Result};
use crate::jobs::arguments::Arguments;
use crate::jobs::history::note_interrupted;
use crate::library::history::{self, HistoryQuery, Inquiry, change_entry, job_entry};
use crate::model::{Host, Work};
use crate::roster::{Target, TargetKind};

const LONGEST_PAGE: usize = 1000;
const STATES_IN_A_LIST: usize = 5;

type Shared = State<Arc<Server>>;
type Name = Result<Path<String>, PathRejection>;

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/fleet", get(fleet))
        .route("/fleet/{id}", get(one_host))
        .route("/fleet/{id}/timeline", get(timeline))
        .route("/changes", get(changes))
        .route("/changes/{id}", get(one_change))
        .route("/metrics", get(metrics::serve))
}

async fn fleet(State(server): Shared, user: User, query: RawQuery) -> Result<Data> {
    let arguments = bind("/fleet", "host status sort offset limit", query)?;
    let answer = |asked: &Inquiry| {
        let glob = match asked.arguments.text("host").unwrap_or_default() {
            glob if glob.contains(['*', '?', '[']) => glob,
            part => format!("*{part}*"),
        };
        let (offset, limit) = (asked.offset()?, asked.limit(100, LONGEST_PAGE)?);
        let mut hosts = asked.fleet(&Target::new(TargetKind::Glob, glob))?;
        let counts = history::counts(&hosts);
        asked.pick_and_sort(&mut hosts)?;
        let page = hosts.iter().skip(offset).take(limit);
        let page = page.map(|host| host.entry(asked.store, STATES_IN_A_LIST));
        let page: Vec<_> = page.collect::<Result<_, _>>()?;
        Ok(
            dict! {"counts" => counts, "total" => hosts.len(), "offset" => offset.min(hosts.len()), "hosts" => page},
        )
    };
    server.inquire(user, arguments, answer).await.map(data)
}

async fn one_host(State(server): Shared, user: User, id: Name) -> Result<Data> {
    let target = only_host(id)?;
    let answer = move |asked: &Inquiry| {
        let host = asked.fleet(&target)?.pop();
        let host = host.ok_or_else(|| Problem::not_found("such host that you may see"))?;
        Ok(host.entry(asked.store, usize::MAX)?)
    };
    let none = Arguments::unchecked(&[]);
    server.inquire(user, none, answer).await.map(data)
}

async fn timeline(State(server): Shared, user: User, id: Name, query: RawQuery) -> Result<Data> {
    let parameters = "since until path state user before limit";
    let arguments = bind("a timeline", parameters, query)?;
    let Path(id) = id.map_err(Problem::invalid)?;
    let answer = move |asked: &Inquiry| {
        let page = asked.changes(&exactly(&id), LONGEST_PAGE)?;
        let entries = List::new();
        for of_job in (page.changes).chunk_by(|one, other| one.job == other.job) {
            let changes = Vec::from_iter(of_job.iter().rev().map(change_entry));
            let (time, job) = (changes[0].get("time"), job_entry(&of_job[0]));
            entries.push(dict! {"time" => time, "job" => job, "changes" => changes});
        }
        Ok(dict! {"host" => id, "entries" => entries, "next" => page.next})
    };
    server.inquire(user, arguments, answer).await.map(data)
}

async fn changes(State(server): Shared, user: User, query: RawQuery) -> Result<Data> {
    let parameters = "host since until path state user jid before limit";
    let arguments = bind("/changes", parameters, query)?;
    let answer = |asked: &Inquiry| {
        let glob = asked.arguments.text("host").unwrap_or_else(|| "*".into());
        let page = asked.changes(&Target::new(TargetKind::Glob, glob), LONGEST_PAGE)?;
        let entries = page.changes.iter().map(|change| {
            let entry = change_entry(change);
            entry.insert("job", job_entry(change));
            entry
        });
        Ok(dict! {"changes" => Vec::from_iter(entries), "next" => page.next})
    };
    server.inquire(user, arguments, answer).await.map(data)
}

async fn one_change(State(server): Shared, user: User, id: Name) -> Result<Data> {
    let missing = || Problem::not_found("such change that you may see");
    let id = id.ok().and_then(|id| id.parse().ok()).ok_or_else(missing)?;
    let answer = move |asked: &Inquiry| {
        let change = asked.change(id)?.ok_or_else(missing)?;
        let entry = change_entry(&change);
        entry.insert("job", job_entry(&change));
        entry.insert("diff", asked.store.diff(id)?);
        Ok(entry)
    };
    let none = Arguments::unchecked(&[]);
    server.inquire(user, none, answer).await.map(data)
}

impl Server {
    /// For the `runner` client.
    pub(super) async fn ask_history(
        self: &Arc<Self>,
        user: &User,
        query: HistoryQuery,
        arguments: Arguments,
    ) -> Result<Value> {
        self.check_target(user, &crate::library::manage::target(&arguments)?)?;
        let answer = move |asked: &Inquiry| {
            asked.limit(1, LONGEST_PAGE)?;
            Ok(query(asked)?)
        };
        self.inquire(user.clone(), arguments, answer).await
    }

    async fn inquire<T: Send + 'static>(
        self: &Arc<Self>,
        user: User,
        arguments: Arguments,
        answer: impl FnOnce(&Inquiry) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        note_interrupted(&self.store).await;
        self.blocking(move |server| {
            let may_use = |runner| user.rules.may_use_runner(runner);
            let sees_all = |runner| may_use(runner) || may_use("jobs.lookup_jid");
            answer(&Inquiry {
                controller: &server.controller,
                store: &server.store,
                arguments: &arguments,
                owner: (!sees_all("jobs.changes")).then(|| user.owner()),
                is_own: &|job| job.provenance.owner == Some(user.owner()),
                visible: &|hosts| match sees_all("fleet.status") {
                    true => hosts,
                    false => server.checkable_by(&user, hosts),
                },
            })
        })
        .await
    }

    /// A host's standing comes from everybody's jobs, but tells no more than a dry run of its
    /// highstate would.
    fn checkable_by(&self, user: &User, mut hosts: Vec<Host>) -> Vec<Host> {
        let dry = || Args::new().kwarg("test", true);
        let mut rules = HashSet::new();
        for (function, args) in [
            ("state.apply", dry()),
            ("state.highstate", dry()),
            ("state.test", Args::new()),
        ] {
            let function = function.to_owned();
            match user.rules.reach(&Work::Call { function, args }) {
                Reach::Everywhere => return hosts,
                Reach::Within(targets) => rules.extend(targets),
            }
        }
        let (config, records) = (&self.controller.config, self.controller.records());
        // A rule may name a group that only other hosts are in.
        let all = self.controller.hosts_in(None).unwrap_or_default();
        let covered = rules.into_iter().flat_map(|rule| {
            let found =
                Target::new(TargetKind::Compound, rule).among(config, all.clone(), &records);
            found.unwrap_or_default()
        });
        let covered = HashSet::<_>::from_iter(covered.map(|host| host.id));
        hosts.retain(|host| covered.contains(&host.id));
        hosts
    }
}

fn bind(route: &str, parameters: &'static str, RawQuery(query): RawQuery) -> Result<Arguments> {
    let mut args = Args::new();
    for (name, value) in exchange::form(&query.unwrap_or_default()) {
        if value.as_list().is_some() && name.as_str() != Some("status") {
            return Err(Problem::invalid(format!("`{name}` is given twice")));
        }
        let value = value.is_truthy().then_some(value);
        args.named.insert(name.to_string(), value.into());
    }
    Ok(Arguments::bind(route, parameters, args)?)
}

fn only_host(id: Name) -> Result<Target> {
    Ok(exactly(&id.map_err(Problem::invalid)?))
}

/// An id may hold a comma, or what a glob takes for a pattern.
fn exactly(id: &str) -> Target {
    let literal = |letter| match letter {
        '*' | '?' | '[' => format!("[{letter}]"),
        _ => letter.to_string(),
    };
    Target::new(TargetKind::Glob, String::from_iter(id.chars().map(literal)))
}

fn data(answer: Dict) -> Data {
    Data(answer.into())
}
