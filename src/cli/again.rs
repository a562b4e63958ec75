//! Going back to a stored job: collecting its results, and running it again where it failed.

use indexmap::IndexMap;
use rsalt_value::{Args, Value};
use rsalt_wire::Jid;

use super::exit::{self, Failure};
use super::screen::Screen;
use super::site::Site;
use super::{flags, request, run};
use crate::config::as_texts;
use crate::dispatch::{Entry, Order};
use crate::jobs::{Store, StoredHost, StoredJob};
use crate::model::{Config, Job, MASK, Outcome, Rollout, Work};
use crate::output::{StatusLine, hosts, some_of};

/// The order that collects from a job's hosts whose results are not known, if there are any.
pub fn collection(
    site: &Site,
    store: &Store,
    stored: &StoredJob,
) -> Result<Option<Order>, Failure> {
    let open = store
        .hosts(&stored.jid)?
        .into_iter()
        .filter(StoredHost::is_open);
    let ids = Vec::from_iter(open.map(|host| host.id));
    if ids.is_empty() || matches!(stored.job().work, Work::Raw { .. }) {
        return Ok(None);
    }
    let job = request::with_settings(&site.dispatcher.config, stored.job())?;
    Ok(Some(Order {
        job: Job {
            jid: stored.jid.clone(),
            rollout: Rollout::default(),
            ..job
        },
        hosts: site.dispatcher.hosts_of(stored, &ids)?,
        entry: Entry::Collect(stored.clone()),
    }))
}

/// `--retry-failed`. `words` give the job's secret arguments again.
pub fn retry(mut site: Site, jid: &Jid, words: &[String]) -> Result<u8, Failure> {
    let store = site.open_store()?;
    let stored = store.job(jid)?;
    let mut site = site.as_for(&stored)?;
    let config = site.dispatcher.config.clone();
    let screen = Screen::new(&config)?;
    let wanted = wanted_outcomes(&config)?;
    site.meet_the_operator()?;

    let latest = latest_outcomes(&site, &store, stored.clone())?;
    let needs_it = |host: &StoredHost| match (&wanted, host.outcome.unwrap_or(Outcome::NoReturn)) {
        (Some(wanted), outcome) => wanted.contains(&outcome),
        (None, outcome) => outcome != Outcome::Ok && !host.is_open(),
    };
    let ids_where = |picks: &dyn Fn(&StoredHost) -> bool| {
        Vec::from_iter(
            latest
                .values()
                .filter(|host| picks(host))
                .map(|host| host.id.clone()),
        )
    };
    let (ids, unknown) = (
        ids_where(&needs_it),
        ids_where(&|host| host.is_open() && !needs_it(host)),
    );
    if !unknown.is_empty() {
        StatusLine::say(&format!(
            "Left out, since the job may have run or may still run there, {}: {}\n  To run it there all the same: --outcomes no-return",
            hosts(unknown.len()),
            some_of(&unknown, run::NAMES_SHOWN),
        ));
    }
    let least_code = if unknown.is_empty() {
        exit::OK
    } else {
        exit::HOST_TROUBLE
    };
    if ids.is_empty() {
        StatusLine::say(&format!("No host of job {jid} needs it again."));
        return Ok(least_code);
    }
    let work = with_secrets(&site, stored.job().work, request::arguments(&config, words))?;
    let job = Job {
        target: stored.target.clone(),
        target_type: stored.target_type.clone(),
        ..Job::new(work)
    };
    let order = Order {
        job: request::with_settings(&config, job)?,
        hosts: super::found(site.dispatcher.hosts_of(&stored, &ids)?)?,
        entry: Entry::New {
            origin: site.origin(),
            retry_of: Some(jid.clone()),
        },
    };
    Ok(run::run(site.dispatcher, order, screen)?.max(least_code))
}

/// How each host last ended, in the job or in a retry of it, once all that can be is collected.
fn latest_outcomes(
    site: &Site,
    store: &Store,
    first: StoredJob,
) -> Result<IndexMap<String, StoredHost>, Failure> {
    let mut family = vec![first];
    let mut next = 0;
    while let Some(job) = family.get(next) {
        for retry in store.retries_of(&job.jid)? {
            family.push(store.job(&retry)?);
        }
        next += 1;
    }
    family.sort_by_key(|job| job.started);

    let mut latest = IndexMap::new();
    for job in family {
        if let Some(order) = collection(site, store, &job)? {
            StatusLine::say(&format!(
                "Collecting job {} from {}",
                job.jid,
                hosts(order.hosts.len())
            ));
            run::quietly(&site.dispatcher, order)?;
        }
        latest.extend(
            store
                .hosts(&job.jid)?
                .into_iter()
                .map(|host| (host.id.clone(), host)),
        );
    }
    Ok(latest)
}

fn wanted_outcomes(config: &Config) -> Result<Option<Vec<Outcome>>, Failure> {
    let parse = |texts: Vec<String>| {
        let names = texts.iter().flat_map(|text| text.split(','));
        let unknown =
            |error| Failure::Usage(format!("{}: {error}", flags::spelling("retry_outcomes")));
        names
            .map(|name| name.trim().parse().map_err(unknown))
            .collect()
    };
    config
        .get("retry_outcomes")
        .and_then(|value| as_texts(&value))
        .map(parse)
        .transpose()
}

/// Fills each masked argument from the command line, or else from the terminal.
fn with_secrets(site: &Site, mut work: Work, mut given: Args) -> Result<Work, Failure> {
    let ask = |what: String, example: &str| {
        let typed = site
            .dispatcher
            .prompter
            .as_ref()
            .and_then(|terminal| terminal.secret(&format!("{what}: ")));
        let missing = || {
            Failure::Usage(format!(
                "{what} may be secret, so it was not stored. Give it again: --retry-failed JID {example}"
            ))
        };
        let typed = rsalt_sls::args::parse(&[format!("value={}", typed.ok_or_else(missing)?)]);
        Ok::<_, Failure>(typed.named.into_values().next().unwrap_or_default())
    };
    let is_masked = |value: &Value| value.as_str() == Some(MASK);
    let mut spare = std::mem::take(&mut given.positional).into_iter();
    if let Work::Call { args, .. } = &mut work {
        for (place, value) in (1..)
            .zip(&mut args.positional)
            .filter(|(_, value)| is_masked(value))
        {
            *value = spare
                .next()
                .map_or_else(|| ask(format!("The job's argument {place}"), "VALUE"), Ok)?;
        }
        for (name, value) in args.named.iter_mut().filter(|(_, value)| is_masked(value)) {
            let again = given.named.shift_remove(name);
            *value = again.map_or_else(
                || ask(format!("The job's {name}="), &format!("{name}=VALUE")),
                Ok,
            )?;
        }
    }
    if spare.next().is_some() || !given.named.is_empty() {
        return Err(Failure::Usage("--retry-failed runs the same job again, so it takes no target, function or new argument".to_owned()));
    }
    Ok(work)
}
