//! From a request to a result: over the wire for a controller, or by hand at a terminal.

mod by_hand;
mod cache;
mod channel;
mod claims;
mod for_controller;
mod guard;
mod heap;
mod history;
mod latest_output;
mod local;
mod prepared_job;
mod relay;
mod remote;
mod secrets;
mod shorten;
mod stdio;
mod wipe;
mod worker;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use rsalt_value::Args;
use rsalt_wire::Reply;

use crate::catalog::{self, Catalog};
use crate::error::Error;
use crate::host::{Host, Link, leftovers};

/// Templates and nested data recurse, and a login's stack limit can be small.
const STACK_SIZE: usize = 64 << 20;

pub fn main() -> ExitCode {
    heap::tune();
    let words = Vec::from_iter(
        std::env::args_os()
            .skip(1)
            .map(|word| word.to_string_lossy().into_owned()),
    );
    let ended = match Vec::from_iter(words.iter().map(String::as_str)).as_slice() {
        ["--wire", mark, start_dir] => relay::serve(mark, Path::new(start_dir))
            .map(|()| 0)
            .map_err(Error::from),
        ["--for-controller"] => for_controller::serve().map(|()| 0).map_err(Error::from),
        ["--guard"] => guard::timer::stand_by().map(|()| 0),
        _ => by_hand::run(&words),
    };
    ExitCode::from(ended.unwrap_or_else(|error| {
        eprintln!("salt-call: {error}");
        2
    }))
}

fn execute(link: Arc<dyn Link>, function: &str, args: Args) -> Reply {
    let state_dir = link.call().state_dir.clone();
    let caches = wipe::CacheUse::begin(&state_dir);
    let outcome = with_deep_stack(|| {
        let host = Host::new(link, &Catalog).for_own_call(function);
        let called = host.watching_grains(|| catalog::call(&host, function, args));
        let plan = host.job().review.made.lock().take();
        let divergences = std::mem::take(&mut *host.job().divergences.lock());
        // The process ends with the job, and freeing these would only delay the reply.
        std::mem::forget(host.job().templates.clone());
        (called, plan, host.job().journal.summary(), divergences)
    });
    crate::bridge::stop();
    leftovers::end();
    caches.end();
    match outcome {
        Ok(((result, grains), plan, journal, divergences)) => Reply {
            plan: plan.map(Box::new),
            value: result.value,
            retcode: result.retcode,
            details: result.details,
            outputter: result.outputter.map(str::to_owned),
            warnings: Vec::new(),
            grains,
            journal,
            setback: None,
            divergences,
        },
        Err(error) => failure(format!("cannot run {function}: {error}")),
    }
}

fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_SIZE)
            .spawn_scoped(scope, work)
            .map_err(|error| {
                std::io::Error::other(format!(
                    "no thread can be started: {error}. Check `ulimit -v` and `ulimit -u`"
                ))
            })?;
        thread
            .join()
            .map_err(|_| std::io::Error::other("salt-call has a bug, please report it"))
    })
}

fn failure(message: String) -> Reply {
    Reply {
        value: message.into(),
        retcode: 1,
        plan: None,
        details: Vec::new(),
        outputter: None,
        warnings: Vec::new(),
        grains: None,
        journal: None,
        setback: None,
        divergences: Vec::new(),
    }
}
