//! Functions for trying out a connection, arguments and outputters.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "test",
    &[
        ARG,
        ARG.named("arg_clean"),
        ARG_REPR,
        ARG_TYPE,
        CROSS_TEST,
        ECHO,
        EXCEPTION,
        FALSE,
        FIB,
        GET_OPTS,
        KWARG,
        OUTPUTTER,
        PING,
        PROVIDER,
        RAND_SLEEP,
        RANDOM_HASH,
        RANDOM_HASH.named("rand_str"),
        RETCODE,
        SLEEP,
        TRUE,
        TRY,
        VERSION,
        VERSIONS_INFORMATION,
        VERSIONS_REPORT,
        VERSIONS_REPORT.named("versions"),
    ],
);

/// Returns True, to show that the host answers.
#[function(read_only)]
pub fn ping() -> Result<bool> {
    Ok(true)
}

/// Returns its argument.
#[function(read_only)]
pub fn echo(text: Value) -> Result<Value> {
    Ok(text)
}

/// Returns its argument, for trying out an outputter.
#[function(read_only)]
pub fn outputter(data: Value) -> Result<Value> {
    Ok(data)
}

/// Returns True.
#[function(read_only)]
pub fn r#true() -> Result<bool> {
    Ok(true)
}

/// Returns False.
#[function(read_only)]
pub fn r#false() -> Result<bool> {
    Ok(false)
}

/// Returns its arguments as they were parsed.
#[function(read_only)]
pub fn arg(#[arg(rest)] args: Vec<Value>, #[arg(extra)] kwargs: Dict) -> Result<Dict> {
    Ok(dict! {"args" => args, "kwargs" => kwargs})
}

/// Returns its named arguments as they were parsed.
#[function(read_only)]
pub fn kwarg(#[arg(extra)] kwargs: Dict) -> Result<Dict> {
    Ok(kwargs)
}

/// Returns the Python type of each argument.
#[function(read_only)]
pub fn arg_type(#[arg(rest)] args: Vec<Value>, #[arg(extra)] kwargs: Dict) -> Result<Dict> {
    let class = |value: &Value| format!("<class '{}'>", value.type_name());
    let kwargs: Dict = kwargs
        .iter()
        .map(|(name, value)| (name, class(&value)))
        .collect();
    Ok(dict! {"args" => args.iter().map(class).collect::<List>(), "kwargs" => kwargs})
}

/// Returns its arguments as Python would print them.
#[function(read_only)]
pub fn arg_repr(#[arg(rest)] args: Vec<Value>, #[arg(extra)] kwargs: Dict) -> Result<Dict> {
    Ok(dict! {"args" => Value::tuple(args).repr(), "kwargs" => Value::from(kwargs).repr()})
}

/// Waits for a number of seconds.
#[function(read_only)]
pub fn sleep(length: Duration) -> Result<bool> {
    std::thread::sleep(length);
    Ok(true)
}

/// Waits for a random number of seconds, up to `max`.
#[function(read_only)]
pub fn rand_sleep(#[arg(default = 60)] max: u64) -> Result<bool> {
    sleep(Duration::from_secs(random_up_to(max)))
}

/// Returns the SHA-256 of a random number.
#[function(read_only, unsupported(hash_type))]
pub fn random_hash(#[arg(default = "9999999999")] size: u64) -> Result<String> {
    Ok(hex::encode(Sha256::digest(random_up_to(size).to_string())))
}

/// Good enough to spread hosts over time, and not for secrets.
pub fn random_up_to(most: u64) -> u64 {
    RandomState::new().hash_one(()) % most.saturating_add(1)
}

/// Returns True, with an exit code.
#[function(read_only)]
pub fn retcode(#[arg(default = 42)] code: i32) -> Result<Return> {
    Ok(Return::new(true, code))
}

/// Fails with a message.
#[function(read_only)]
pub fn exception(#[arg(default = "Test Exception")] message: String) -> Result<()> {
    Err(Error::new(message))
}

/// Returns a Fibonacci number, and the seconds that it took to compute.
#[function(read_only)]
pub fn fib(num: u32) -> Result<List> {
    let start = Instant::now();
    let (mut before, mut number) = (1_i128, 0_i128);
    for _ in 0..num {
        let Some(next) = number.checked_add(before) else {
            bail!("Fibonacci number {num} does not fit in 128 bits");
        };
        (before, number) = (number, next);
    }
    Ok(list![number, start.elapsed().as_secs_f64()])
}

/// Calls another function.
#[function(changing)]
pub fn cross_test(host: &Host, func: String, args: Vec<Value>) -> Result<Value> {
    host.call(&func, args.into())
}

/// Calls another function, and returns None if it fails.
#[function(changing)]
pub fn r#try(
    host: &Host,
    module: String,
    return_try_exception: bool,
    #[arg(extra)] kwargs: Dict,
) -> Result<Value> {
    let result = host.call(&module, crate::define::named(&kwargs));
    Ok(result.unwrap_or_else(|error| return_try_exception.then_some(error.message).into()))
}

/// Returns the settings that templates see as `opts`.
#[function(read_only)]
pub fn get_opts(host: &Host) -> Result<Dict> {
    Ok(host.opts().clone())
}

/// Returns the version of Salt that this program follows.
#[function(read_only)]
pub fn version(host: &Host) -> Result<Option<String>> {
    Ok(host.grain_text("saltversion"))
}

/// Returns the versions of this program and of the system.
#[function(read_only)]
pub fn versions_information(host: &Host) -> Result<Dict> {
    let grain = |name| host.grain_text(name);
    Ok(dict! {
        "Salt Version" => dict! {
            "Salt" => grain("saltversion"),
            "rsalt-ssh" => env!("CARGO_PKG_VERSION"),
        },
        "System Versions" => dict! {
            "dist" => grain("osfinger"),
            "machine" => grain("cpuarch"),
            "release" => grain("kernelrelease"),
            "system" => grain("kernel"),
        },
    })
}

/// Returns `test.versions_information` as text.
#[function(read_only)]
pub fn versions_report(host: &Host) -> Result<String> {
    let mut lines = Vec::new();
    for (title, section) in versions_information(host)? {
        lines.push(format!("{title}:"));
        let entries = section.as_dict().map(Dict::entries).unwrap_or_default();
        lines.extend(
            entries
                .iter()
                .map(|(name, value)| format!("{:>14}: {value}", name.to_string())),
        );
    }
    Ok(lines.join("\n"))
}

/// The name of the Salt module that would stand behind `service`, `pkg` and the like on this host.
#[function(read_only)]
pub fn provider(host: &Host, module: String) -> Result<String> {
    let family = host.grain_text("os_family").unwrap_or_default();
    let prefix = format!("{module}.");
    let exists = || {
        host.dispatch()
            .function_names()
            .iter()
            .any(|name| name.starts_with(&prefix))
    };
    let name = match (module.as_str(), family.as_str()) {
        ("service", _) if crate::modules::init::systemd::is_booted() => "systemd_service",
        ("service", _) if crate::modules::init::is_offline(host) => "systemd_service",
        ("service", "Debian") => "debian_service",
        ("service", "RedHat" | "Suse") => "rh_service",
        ("service", "Alpine" | "Gentoo") => "gentoo_service",
        ("service", _) => "linux_service",
        ("pkg", "Debian") => "aptpkg",
        ("pkg", "RedHat") => "yumpkg",
        ("pkg", "Suse") => "zypperpkg",
        ("pkg", "Arch") => "pacmanpkg",
        ("pkg", "Alpine") => "apkpkg",
        ("pkg", _) => "",
        ("cmd", _) => "cmdmod",
        ("user", _) => "useradd",
        ("group", _) => "groupadd",
        (other, _) if exists() => other,
        _ => "",
    };
    Ok(name.to_owned())
}
