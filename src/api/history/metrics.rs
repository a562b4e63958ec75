//! `/metrics`, in Prometheus's text format, of the hosts and jobs that the reader may see.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use rsalt_value::{Dict, dict};

use crate::api::Server;
use crate::api::access::User;
use crate::api::exchange::{Peer, Result, text_of};
use crate::jobs::Filter;
use crate::jobs::arguments::Arguments;
use crate::jobs::history::{FindingKind, Status};
use crate::jobs::status::Overview;
use crate::library::history::{FleetHost, Inquiry};
use crate::model::JobState;
use crate::roster::{Target, TargetKind};

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const RECENT: Duration = Duration::from_secs(3600);

#[derive(Default)]
struct Exposition {
    text: String,
    name: &'static str,
}

pub async fn serve(
    State(server): State<Arc<Server>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    by_token: Result<User>,
) -> Result<Response> {
    // A scraper cannot log in again when its token ends, so it may send its password each time.
    let user = match basic_credentials(&headers) {
        Some(given) if by_token.is_err() => server.log_in(&given, peer).await?.0,
        _ => by_token?,
    };
    let reader = user.clone();
    let answer = move |asked: &Inquiry| {
        let mut page = Exposition::default();
        page.hosts(&asked.fleet(&Target::new(TargetKind::Glob, "*"))?);
        page.jobs(asked, &reader)?;
        Ok(page.text)
    };
    let text = (server.inquire(user, Arguments::unchecked(&[]), answer)).await?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response())
}

fn basic_credentials(headers: &HeaderMap) -> Option<Dict> {
    let (scheme, encoded) = text_of(headers, "authorization")?.split_once(' ')?;
    let both = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (name, password) = both.split_once(':')?;
    (scheme.eq_ignore_ascii_case("basic"))
        .then(|| dict! {"username" => name, "password" => password, "eauth" => "file"})
}

impl Exposition {
    fn hosts(&mut self, hosts: &[FleetHost]) {
        self.gauge("rsalt_hosts", "Hosts of the roster, by status.");
        for status in Status::ALL {
            let fitting = hosts.iter().filter(|it| it.standing.status() == status);
            self.sample(&[("status", status.as_str())], fitting.count());
        }
        self.gauge("rsalt_host_status", "1 for the status that a host has.");
        for FleetHost { id, standing } in hosts {
            self.sample(&[("host", id), ("status", standing.status().as_str())], 1);
        }
        let checked = hosts.iter().filter_map(|FleetHost { id, standing }| {
            Some((id, standing, standing.check.as_ref()?))
        });
        let help = "When a host's states were last checked or applied.";
        self.gauge("rsalt_host_checked_timestamp_seconds", help);
        for (id, _, check) in checked.clone() {
            self.sample(&[("host", id)], check.seen.time / 1_000_000);
        }
        let help = "A host's states that failed, drifted, are pending or change on every run.";
        self.gauge("rsalt_host_states", help);
        for (id, standing, _) in checked {
            for kind in FindingKind::ALL {
                let labels = [("host", id.as_str()), ("finding", kind.as_str())];
                self.sample(&labels, standing.count(kind));
            }
        }
    }

    fn jobs(&mut self, Inquiry { store, .. }: &Inquiry, reader: &User) -> Result<()> {
        let unended = store.unended_jobs()?.into_iter();
        let running = unended.filter(|job| reader.may_see(job) && store.is_claimed(&job.jid));
        self.gauge("rsalt_jobs_running", "Jobs that are running.");
        self.sample(&[], running.count());
        let filter = Filter {
            since: Timestamp::now().checked_sub(RECENT).ok(),
            ..Filter::default()
        };
        let mut states = Vec::new();
        for job in store.jobs(&filter, &|job| reader.may_see(job))? {
            states.push(Overview::of(store, job)?.state);
        }
        let help = "Jobs that started in the last hour, by state.";
        self.gauge("rsalt_jobs_last_hour", help);
        for (name, state) in JobState::NAMES {
            let fitting = states.iter().filter(|it| **it == state);
            self.sample(&[("state", name)], fitting.count());
        }
        Ok(())
    }

    fn gauge(&mut self, name: &'static str, help: &str) {
        self.name = name;
        self.text += &format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let pairs = Vec::from_iter(labels.iter().map(|(name, text)| {
            let text = text.replace('\\', r"\\").replace('"', "\\\"");
            format!("{name}=\"{}\"", text.replace('\n', r"\n"))
        }));
        self.text += &match pairs.is_empty() {
            true => format!("{} {value}\n", self.name),
            false => format!("{}{{{}}} {value}\n", self.name, pairs.join(",")),
        };
    }
}
