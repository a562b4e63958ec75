//! `cluster.worker`: this process takes the cluster's work until it is told to stop.

use rsalt_diagnostic::Diagnostic;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::Call;
use crate::cli::exit::{self, Failure};
use crate::cli::run;
use crate::cluster::parcel::Parcels;
use crate::cluster::{Link, Worker, await_store};
use crate::jobs::arguments::{Arguments, BadArgument};
use crate::jobs::open_store;
use crate::library::cluster::leads;
use crate::model::{Config, zone_name};
use crate::output::StatusLine;
use crate::seal::ClusterKey;

const MOST_HOSTS: i64 = 65_536;

pub fn work(call: Call) -> Result<u8, Failure> {
    let config = call.site.controller.config.clone();
    let zones = zones(&call.arguments)?;
    let max_hosts = max_hosts(&call.arguments, &config)?;
    let name = call.arguments.text("name");
    let name = name.unwrap_or_else(|| default_name(&zones));
    let key = ClusterKey::required(&config).map_err(Diagnostic::error)?;
    let runtime = run::runtime(max_hosts)?;
    let store = runtime.block_on(await_store(|| std::future::ready(open_store(&config))))?;
    let cluster = store.cluster().ok_or_else(|| {
        Diagnostic::error(
            "a worker needs the store that the cluster shares: set `job_store: postgres://...` in the master config",
        )
    })?;
    let ready = format!(
        "Worker {name} is ready for up to {max_hosts} hosts at once, of {}no zone",
        String::from_iter(zones.iter().map(|zone| format!("{zone} or ")))
    );
    let ended = runtime.block_on(async {
        let parcels = Parcels::new(cluster.clone(), key.clone(), config.clone());
        let link = Link {
            store: cluster,
            key,
            lease: config.settings.cluster_lease,
        };
        let worker = Worker {
            leads: leads(config.clone(), link.clone(), parcels.clone()),
            name,
            zones,
            max_hosts,
            store,
            link,
            parcels,
        };
        let draining = obey_signals().map_err(Diagnostic::error)?;
        let enrolling = worker.enrol(draining.clone());
        if let Some(enrolled) = draining.run_until_cancelled(enrolling).await.transpose()? {
            StatusLine::say(&ready);
            enrolled.work().await;
        }
        Ok(exit::OK)
    });
    runtime.shutdown_background();
    ended
}

/// It outlasts a restart, and tells apart the workers that one machine runs for several zones.
fn default_name(zones: &[String]) -> String {
    let machine = rustix::system::uname();
    let machine = machine.nodename().to_string_lossy();
    match zones {
        [] => machine.into(),
        _ => format!("{machine}/{}", zones.join(",")),
    }
}

fn zones(arguments: &Arguments) -> Result<Vec<String>, BadArgument> {
    let checked =
        |zone: &String| zone_name(zone).map_err(|why| BadArgument(format!("zone={zone:?}: {why}")));
    let mut zones = arguments.texts("zone");
    zones.retain(|zone| !zone.is_empty());
    let mut zones = zones.iter().map(checked).collect::<Result<Vec<_>, _>>()?;
    zones.sort();
    zones.dedup();
    Ok(zones)
}

fn max_hosts(arguments: &Arguments, config: &Config) -> Result<usize, BadArgument> {
    match arguments.number("max_hosts")? {
        Some(count @ 1..=MOST_HOSTS) => Ok(count as usize),
        Some(count) => Err(BadArgument(format!(
            "max_hosts must be from 1 to {MOST_HOSTS}, not {count}"
        ))),
        None => Ok(match config.settings.ssh_max_procs {
            Some(count) => count.get().min(MOST_HOSTS as usize),
            None => crate::fleet::capacity_of_machine(),
        }),
    }
}

/// The first signal cancels the token, and a second ends the process.
fn obey_signals() -> std::io::Result<CancellationToken> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let draining = CancellationToken::new();
    let told = draining.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if told.is_cancelled() {
                std::process::exit(exit::INTERRUPTED.into());
            }
            told.cancel();
            StatusLine::say(
                "Stopping: other workers take over, and raw commands run to their end. \
                 A second signal stops at once.",
            );
        }
    });
    Ok(draining)
}
