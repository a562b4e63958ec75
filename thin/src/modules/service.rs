//! Services, under systemd, OpenRC or SysV init scripts.

use rsalt_pattern::glob;

use crate::modules::init::{self, Boot, Handling, Service, Verb, systemd};
use crate::prelude::*;

#[rustfmt::skip]
pub static FUNCTIONS: Family<Function> = Family::new("service", &[
    AVAILABLE, DISABLE, DISABLED, ENABLE, ENABLED, FORCE_RELOAD, GET_ALL, GET_DISABLED, GET_ENABLED,
    GET_RUNNING, GET_STATIC, MASK, MASKED, MISSING, OFFLINE, RELOAD, RESTART, SHOW, START, STATUS,
    STOP, SYSTEMCTL_RELOAD, UNMASK,
]);

fn act(host: &Changer, name: &str, handling: &Handling, verb: Verb) -> Result<bool> {
    let service = host.using(Service::new(host, name, handling)?);
    service.act(verb).map(|()| true)
}

/// Starts a service.
#[function(changing)]
pub fn start(host: &Changer, name: String, #[arg(flatten)] handling: Handling) -> Result<bool> {
    act(host, &name, &handling, Verb::Start)
}

/// Stops a service.
#[function(changing)]
pub fn stop(host: &Changer, name: String, #[arg(flatten)] handling: Handling) -> Result<bool> {
    act(host, &name, &handling, Verb::Stop)
}

/// Restarts a service.
#[function(changing)]
pub fn restart(host: &Changer, name: String, #[arg(flatten)] handling: Handling) -> Result<bool> {
    act(host, &name, &handling, Verb::Restart)
}

/// Tells a service to read its configuration again.
#[function(changing)]
pub fn reload(host: &Changer, name: String, #[arg(flatten)] handling: Handling) -> Result<bool> {
    act(host, &name, &handling, Verb::Reload)
}

/// Reloads a service, or restarts one that cannot reload.
#[function(changing)]
pub fn force_reload(
    host: &Changer,
    name: String,
    #[arg(flatten)] handling: Handling,
) -> Result<bool> {
    act(host, &name, &handling, Verb::ForceReload)
}

/// Makes a service start at boot.
#[function(changing, kwargs)]
pub fn enable(host: &Changer, name: String, #[arg(flatten)] handling: Handling) -> Result<bool> {
    let service = host.using(Service::new(host, &name, &handling)?);
    service.set_boot(true).map(|()| true)
}

/// Stops a service from starting at boot.
#[function(changing, kwargs)]
pub fn disable(host: &Changer, name: String, #[arg(flatten)] handling: Handling) -> Result<bool> {
    let service = host.using(Service::new(host, &name, &handling)?);
    service.set_boot(false).map(|()| true)
}

/// Whether a service is running. A pattern gives a dictionary.
#[function(read_only)]
pub fn status(host: &Host, name: String, sig: Option<String>) -> Result<Value> {
    let handling = Handling {
        sig,
        ..Handling::default()
    };
    if !name.contains(['*', '?', '[']) {
        return Ok(Service::new(host, &name, &handling)?.is_running()?.into());
    }
    let statuses = Dict::new();
    // A template has no status of its own.
    for found in get_all(host)?
        .iter()
        .filter(|it| glob(&name, it) && !it.ends_with('@') && !it.starts_with('-'))
    {
        statuses.insert(
            found.as_str(),
            Service::new(host, found, &handling)?.is_running()?,
        );
    }
    Ok(statuses.into())
}

/// Whether a service starts at boot.
#[function(read_only, kwargs, unsupported(root, runlevels))]
pub fn enabled(host: &Host, name: String) -> Result<bool> {
    Ok(Service::new(host, &name, &Handling::default())?.boot()? != Boot::Disabled)
}

/// The opposite of `service.enabled`.
#[function(read_only)]
pub fn disabled(host: &Host, name: String) -> Result<bool> {
    Ok(!enabled(host, name)?)
}

/// Whether there is such a service.
#[function(read_only)]
pub fn available(host: &Host, name: String) -> Result<bool> {
    Ok(Service::new(host, &name, &Handling::default())?
        .status()?
        .exists)
}

/// The opposite of `service.available`.
#[function(read_only)]
pub fn missing(host: &Host, name: String) -> Result<bool> {
    Ok(!available(host, name)?)
}

/// Every service.
#[function(read_only)]
pub fn get_all(host: &Host) -> Result<Vec<String>> {
    init::detect(host).all(host)
}

/// The services that start at boot.
#[function(read_only)]
pub fn get_enabled(host: &Host) -> Result<Vec<String>> {
    init::detect(host).with_boot(host, Boot::Enabled)
}

/// The services that could start at boot, and do not.
#[function(read_only)]
pub fn get_disabled(host: &Host) -> Result<Vec<String>> {
    init::detect(host).with_boot(host, Boot::Disabled)
}

/// The services that are running.
#[function(read_only)]
pub fn get_running(host: &Host) -> Result<Vec<String>> {
    init::detect(host).running(host)
}

/// Whether systemd is installed but no init system runs, as in a chroot.
#[function(read_only)]
pub fn offline(host: &Host) -> Result<bool> {
    Ok(init::is_offline(host))
}

/// systemd: the units that cannot be enabled or disabled.
#[function(read_only)]
pub fn get_static(host: &Host) -> Result<Vec<String>> {
    systemd::static_units(host)
}

/// systemd: forbids a service to start; with `runtime`, until the next boot.
#[function(changing)]
pub fn mask(host: &Changer, name: String, runtime: bool) -> Result<bool> {
    systemd::set_masked(host, &name, runtime, true).map(|()| true)
}

/// systemd: lifts a mask.
#[function(changing)]
pub fn unmask(host: &Changer, name: String, runtime: bool) -> Result<bool> {
    systemd::set_masked(host, &name, runtime, false).map(|()| true)
}

/// systemd: whether a service is masked.
#[function(read_only)]
pub fn masked(name: String, runtime: bool) -> Result<bool> {
    Ok(systemd::is_masked(&name, runtime))
}

/// systemd: reads the unit files again.
#[function(changing)]
pub fn systemctl_reload(host: &Changer) -> Result<bool> {
    systemd::reload_units(host).map(|()| true)
}

/// systemd: every property of a unit.
#[function(read_only)]
pub fn show(host: &Host, name: String) -> Result<Dict> {
    let shown = Dict::new();
    for (key, text) in systemd::properties(host, &name, &[])? {
        let value: Value = if text.starts_with('{') {
            let fields = Dict::new();
            for (field, value) in text
                .trim_matches(['{', '}'])
                .split(" ; ")
                .filter_map(|it| it.split_once('='))
            {
                fields.insert(field.trim(), value.trim());
            }
            fields.into()
        } else if ["Before", "After", "Wants"].contains(&key.as_str()) {
            text.split_whitespace().collect::<Vec<_>>().into()
        } else {
            text.into()
        };
        shown.insert(key, value);
    }
    Ok(shown)
}
