//! Rolls a version out to the roster's hosts, a tenth at a time, and prints what changes.
//!
//! Usage: `cargo run --example deploy -- CONFIG_DIR TARGET VERSION`

use std::process::ExitCode;

use rsalt_ssh::{Controller, Event, Job, StateOutcome};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let words = Vec::from_iter(std::env::args().skip(1));
    let [site, target, version] = &words[..] else {
        return Err("usage: deploy CONFIG_DIR TARGET VERSION".into());
    };
    let controller = Controller::builder().config_dir(site).open().await?;
    let job = Job::new(target.as_str(), "state.apply")
        .pillar(json!({"version": version}))
        .batch_percent(10.0)
        .max_failures(2);
    let mut run = controller.start(job).await?;

    let canceller = run.canceller();
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            canceller.cancel();
        }
    });
    while let Some(event) = run.next().await {
        match event {
            // `{:?}` escapes what a host could put in its text.
            Event::StateDone {
                host,
                state,
                outcome,
                ..
            } if outcome != StateOutcome::Ok => {
                println!("{host}: {:?} {}", state.id, outcome.as_str());
            }
            Event::HostNotConnected { host, message, .. } => println!("{host}: {message:?}"),
            _ => {}
        }
    }
    let summary = run.finish().await;
    println!("Job {} ran on {} hosts", summary.jid, summary.hosts.len());
    Ok(ExitCode::from(u8::from(!summary.is_ok())))
}
