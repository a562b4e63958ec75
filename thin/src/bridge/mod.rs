//! The Python bridge: what has no native code runs in a co-process, started when first needed.
//! Its Python side is in `thin/python`.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

mod bundle;
mod callbacks;
mod codec;
mod launch;
mod process;
pub mod state;

use std::sync::atomic::Ordering;

use parking_lot::Mutex;
pub use rsalt_sls::bridge::{Cause, Need, Needs};

pub use self::bundle::remove as remove_cache;
use self::process::Python;
use crate::define::Umask;
use crate::error::ErrorKind;
use crate::prelude::*;

/// The co-processes that wait for work. There is one, unless parallel states or nested calls
/// have needed more.
static IDLE: Mutex<Vec<Python>> = Mutex::new(Vec::new());

pub enum Outcome<T> {
    Done(T),
    /// Python has no such function either, and why.
    Missing(String),
}

/// Ends the co-process, if there is one.
pub fn stop() {
    IDLE.lock().clear();
}

/// Makes the bridge look for modules afresh, as after a package was installed.
pub fn reload(host: &Host) {
    let job = host.job();
    job.bridge_reloads.fetch_add(1, Ordering::Relaxed);
    *job.bridge_failure.lock() = None;
}

/// Starts the bridge, or says why it cannot meet this need and what to do.
pub fn prepare(host: &Host, need: &Need) -> Result<()> {
    let python = take(host, need)?;
    IDLE.lock().push(python);
    Ok(())
}

fn take(host: &Host, need: &Need) -> Result<Python> {
    let refuse = |why: &str| Error::of_kind(ErrorKind::NoBridge, format!("{need}, but {why}"));
    if host.option("bridge").is_some_and(|on| !on.is_truthy()) {
        return Err(refuse("--no-bridge or `bridge: False` forbids that"));
    }
    let job = host.job();
    if let Some(why) = &*job.bridge_failure.lock() {
        return Err(refuse(why));
    }
    let idle = IDLE.lock().pop();
    let python = idle.map_or_else(|| launch::start(host), Ok);
    let python = python.map_err(|error| refuse(job.bridge_failure.lock().insert(error.message)))?;
    match python.no_salt.clone().filter(|_| need.takes_salt()) {
        Some(why) => {
            IDLE.lock().push(python);
            Err(refuse(&why))
        }
        None => Ok(python),
    }
}

/// Has Python do one of the tasks in `tasks.py`. The request may bring its own `grains` and
/// `pillar`.
fn ask(host: &Host, need: &Need, task: &str, request: Dict) -> Result<Outcome<Value>> {
    // Before a co-process is taken, since reading the grains may need one.
    let grains = match request.remove("grains") {
        Some(grains) => grains,
        None if host.link().call().on_controller => host.link().call().grains.clone().into(),
        None => host.grains().into(),
    };
    prepare(host, need)?;
    let pillar = match request.remove("pillar") {
        Some(pillar) => pillar,
        None => host.pillar()?.into(),
    };
    let text = |word: std::ffi::OsString| word.to_string_lossy().into_owned();
    let environ = host
        .environ()
        .into_iter()
        .filter(|it| it.0 != "NOTIFY_SOCKET");
    let environ = Dict::from_iter(environ.map(|(name, value)| (text(name), text(value))));
    let opts = host.opts().shallow_copy();
    opts.extend(
        request
            .remove("opts")
            .iter()
            .filter_map(Value::as_dict)
            .flatten(),
    );
    let large = dict! {
        "opts" => opts,
        "grains" => grains,
        "pillar" => pillar,
        "environ" => environ,
        "reloads" => host.job().bridge_reloads.load(Ordering::Relaxed),
    };
    large.extend(request.remove("lowstate").map(|all| ("lowstate", all)));
    let secrecy = request.remove("secret").or(host.state_argument("no_log"));
    let is_secret = secrecy.is_some_and(|it| it.is_truthy());
    let umask = host
        .state_argument("umask")
        .map(Umask::from_value)
        .transpose()?;
    request.insert("umask", umask.map(|umask| umask.0));
    request.insert("runas", host.runas());

    let mut python = take(host, need)?;
    let reply = python.request(host, task, &request, &large);
    let printed = python.printed();
    let is_secret = is_secret || host.link().call().on_controller;
    let printed = (!printed.is_empty() && !is_secret).then_some(printed);
    // A co-process that has failed is dropped, and the next call starts another.
    let reply = reply.map_err(|error| match &printed {
        Some(printed) => Error::new(format!("{error}. It printed: {printed}")),
        None => error,
    })?;
    IDLE.lock().push(python);
    if let Some(printed) = printed {
        host.warn(format!("{} printed: {printed}", need.subject));
    }
    match (reply.get_str("error"), reply.get_str("missing")) {
        (Some(error), _) => Err(Error::new(error)),
        (_, Some(reason)) => Ok(Outcome::Missing(reason)),
        _ => Ok(Outcome::Done(reply.get("value").unwrap_or_default())),
    }
}

/// A function as Python has it.
#[derive(serde::Deserialize)]
pub struct Description {
    pub parameters: Vec<String>,
    /// Whether it has `**kwargs`.
    pub takes_all: bool,
    pub doc: String,
}

pub fn describe(host: &Host, need: &Need) -> Result<Outcome<Description>> {
    let request = dict! {"name" => &need.subject};
    Ok(match ask(host, need, "describe", request)? {
        Outcome::Done(found) => Outcome::Done(rsalt_value::from_value(found)?),
        Outcome::Missing(reason) => Outcome::Missing(reason),
    })
}

pub fn call(host: &Host, need: &Need, args: Args) -> Result<Outcome<Return>> {
    // By this, Salt's `cmd` functions know that a shell is to read the command.
    let is_typed = host.shell_by_default() && need.subject.starts_with("cmd.");
    let jid = is_typed.then(|| ("__pub_jid", host.link().call().jid.as_str()));
    let request = dict! {
        "name" => &need.subject,
        "args" => args.positional,
        "kwargs" => Dict::from_iter(args.named),
        "published" => Dict::from_iter(jid),
    };
    Ok(match host.changing(|| ask(host, need, "call", request))? {
        Outcome::Done(done) => {
            let retcode = done.get("retcode").and_then(|code| code.as_i64());
            let retcode = i32::try_from(retcode.unwrap_or(0)).unwrap_or(1);
            Outcome::Done(Return::new(done.get("return").unwrap_or_default(), retcode))
        }
        Outcome::Missing(reason) => Outcome::Missing(reason),
    })
}

/// A task that is no function: `render`, `template`, `ext_pillar`, `sdb`, `tops` or `wrapper`. The
/// request has the `name` of the renderer, engine, driver or module.
pub fn perform(host: &Host, task: &str, request: Dict) -> Result<Value> {
    let name = request.get_str("name").unwrap_or_default();
    let need = host.needs().of_task(task, &name);
    match ask(host, &need, task, request) {
        Ok(Outcome::Done(value)) => Ok(value),
        Ok(Outcome::Missing(reason)) if need.is_guess() => {
            Err(Error::of_kind(ErrorKind::Unknown, reason))
        }
        Ok(Outcome::Missing(reason)) => bail!("{} is not available: {reason}", need.subject),
        Err(error) if error.kind == ErrorKind::NoBridge && need.is_guess() => {
            Err(Error::of_kind(ErrorKind::Unknown, error.message))
        }
        Err(error) => Err(error),
    }
}

pub fn site_grains(host: &Host, core: &Dict) -> Result<Dict> {
    let call = host.link().call();
    let Some(need) = host.needs().of_grains().filter(|_| !call.on_controller) else {
        return Ok(Dict::new());
    };
    let request = dict! {"grains" => core, "pillar" => Dict::new()};
    match ask(host, &need, "grains", request)? {
        Outcome::Done(Value::Dict(grains)) => Ok(grains),
        _ => bail!("{need}, which gave no grains"),
    }
}
