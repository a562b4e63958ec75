//! State runs that are asked for now, after a dry run, and made later.

use std::fs::TryLockError::WouldBlock;
use std::path::PathBuf;

use rsalt_tree::Digest;
use rsalt_wire::Question;
use serde::{Deserialize, Serialize};

use crate::define::named;
use crate::host::fs::{self, Mode, Perms};
use crate::host::{scratch, state_dir};
use crate::prelude::*;

/// In the state folder, with a folder for each roster id. The number is the format's version.
const FOLDER: &str = "requests-1";

#[derive(Serialize, Deserialize)]
struct Request {
    name: String,
    /// Those of `state.apply`.
    arguments: Dict,
    /// What `check_request` gives, with the secrets that its job knew of masked.
    shown: Value,
}

/// Makes a dry run of `state.apply`, and keeps its arguments for `state.run_request`.
#[function(changing, outputter = "highstate", ignores(test))]
pub fn request(
    host: &Host,
    mods: Option<Value>,
    #[arg(default = "default")] name: String,
    #[arg(extra)] kwargs: Dict,
) -> Result<Return> {
    let arguments = kwargs.shallow_copy();
    arguments.extend(mods.clone().map(|mods| ("mods", mods)));
    // An older one must not run in the place of one that does not compile.
    let path = file(host, &name);
    scratch::remove(&path)?;
    let dry = host.call_with_retcode("state.test", named(&arguments))?;
    if dry.value.as_dict().is_none() {
        return Ok(dry);
    }
    kwargs.insert("test", true);
    let shown = Value::from(dict! {"test_run" => &dry.value, "mods" => mods, "kwargs" => kwargs});
    let shown = match host.link().controller() {
        Some(controller) => controller.without_secrets(&shown),
        None => shown,
    };
    let frame = rsalt_wire::encode(&Request {
        name,
        arguments,
        shown,
    })?;
    host.link().persistent_dir()?;
    scratch::make_dirs(folder(host), Perms::KEEP)?;
    scratch::write(path, &frame, Perms::KEEP.with_mode(Some(Mode::PRIVATE)))?;
    Ok(dry)
}

/// Returns the requests by name, each with its arguments and its dry run; or else the named one.
#[function(read_only)]
pub fn check_request(host: &Host, name: Option<String>) -> Result<Value> {
    let all = Dict::from_iter(stored(host)?.into_iter().map(|it| (it.name, it.shown)));
    let Some(name) = name else {
        return Ok(all.into());
    };
    all.get(&name).ok_or_else(|| Error::new(none_named(&name)))
}

/// Drops all requests, or the named one. Returns False if only others are there.
#[function(changing)]
pub fn clear_request(host: &Host, name: Option<String>) -> Result<bool> {
    let Some(name) = name else {
        scratch::remove(folder(host))?;
        return Ok(true);
    };
    Ok(scratch::remove(file(host, &name))? || stored(host)?.is_empty())
}

/// Runs a request, with these arguments over its own. It is dropped once a real run succeeds.
#[function(changing, outputter = "highstate")]
pub fn run_request(
    host: &Host,
    #[arg(default = "default")] name: String,
    #[arg(alias = "Test", alias = "TEST")] test: Option<bool>,
    #[arg(extra)] kwargs: Dict,
) -> Result<Return> {
    let is_dry = test.unwrap_or_else(|| host.option("test").is_some_and(|it| it.is_truthy()));
    // With `queue`, a second job would wait for the first, and then run the request again.
    let claim = fs::open(file(host, &name)).ok().filter(|_| !is_dry);
    if (claim.as_ref()).is_some_and(|file| matches!(file.try_lock(), Err(WouldBlock))) {
        bail!("Another job is running the request '{name}'");
    }
    let Some(request) = stored(host)?.into_iter().find(|it| it.name == name) else {
        host.warn(format!("{}, so nothing ran", none_named(&name)));
        return Ok(Dict::new().into());
    };
    let arguments = request.arguments;
    if let Some(controller) = host.link().controller() {
        controller.ask(Question::RunRequest(arguments.clone()))?;
    }
    arguments.update(&kwargs);
    arguments.extend(test.map(|test| ("test", test)));
    let ran = host.call_with_retcode("state.apply", named(&arguments))?;
    if ran.retcode == 0 && !is_dry {
        scratch::remove(file(host, &name))?;
    }
    Ok(ran)
}

fn none_named(name: &str) -> String {
    format!("There is no request named '{name}'")
}

fn folder(host: &Host) -> PathBuf {
    let all = host.link().call().state_dir.join(FOLDER);
    all.join(Digest::of(host.id().as_bytes()).to_string())
}

fn file(host: &Host, name: &str) -> PathBuf {
    folder(host).join(format!("{}.request", Digest::of(name.as_bytes())))
}

/// In order of name. None while the state folder is not ours: another user could have filled it.
fn stored(host: &Host) -> Result<Vec<Request>> {
    let mut requests = Vec::<Request>::new();
    if !state_dir::is_private(&host.link().call().state_dir) {
        return Ok(requests);
    }
    for fs::Entry { path, .. } in fs::walk(folder(host), Some(1))? {
        if path.extension().is_some_and(|ending| ending == "request") {
            let read = rsalt_wire::read_frame(&mut fs::read(&path)?.as_slice());
            requests.push(
                read.explain(|| format!("{} is damaged; run state.clear_request", path.display()))?,
            );
        }
    }
    requests.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(requests)
}
