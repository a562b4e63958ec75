//! The grains that a host finds out about itself, with Salt's names and values.
//!
//! Every call pays for the ones that are read at once, so those come from a few small files and
//! system calls. Whatever starts a program, looks up a name or lists devices is deferred until it
//! is first read.

mod distribution;
mod hardware;
mod network;
mod software;
mod virtualization;

use std::path::Path;

use rsalt_value::{Dict, Value, dict};
use sha2::{Digest, Sha256};

use super::probe;

/// The release of Salt whose behaviour we follow. Formulas choose their syntax by it.
const SALT_VERSION: [u32; 2] = [3008, 4];

type Provider = fn() -> Dict;

#[rustfmt::skip]
const DEFERRED: &[(&[&str], Provider)] = &[
    (&["num_cpus", "cpu_model", "cpu_flags"], hardware::processors),
    (hardware::FIRMWARE_GRAINS, hardware::firmware),
    (&["efi", "efi-secure-boot"], hardware::efi),
    (&["num_gpus", "gpus"], hardware::graphics),
    (&["disks", "ssds", "mdadm", "fibre_channel_host"], hardware::disks),
    (&["lvm"], hardware::logical_volumes),
    (&["virtual", "virtual_subtype"], virtualization::grains),
    (&["ipv4", "ipv6", "ip_interfaces", "ip4_interfaces", "ip6_interfaces", "hwaddr_interfaces"], network::addresses),
    (&["ip_gw", "ip4_gw", "ip6_gw"], network::gateways),
    (&["fqdn", "host", "domain"], network::own_name),
    (&["fqdn_ip4", "fqdn_ip6"], network::own_addresses),
    (&["fqdns"], network::reverse_names),
    (&["dns"], network::resolver),
    (&["init"], software::init),
    (&["systemd"], software::systemd),
    (&["selinux", "transactional", "locale_info", "kernelparams"], software::settings),
    (&["username", "groupname"], software::account),
    (&["pythonexecutable", "pythonversion", "pythonpath"], software::python),
];

pub fn core(id: &str) -> Dict {
    let uname = rustix::system::uname();
    let machine = uname.machine().to_string_lossy().into_owned();
    let path = std::env::var("PATH").unwrap_or_default();
    let [.., a, b, c, d] = <[u8; 32]>::from(Sha256::digest(id));
    let grains = dict! {
        "kernel" => uname.sysname().to_string_lossy(),
        "kernelrelease" => uname.release().to_string_lossy(),
        "kernelversion" => uname.version().to_string_lossy(),
        "nodename" => uname.nodename().to_string_lossy(),
        "localhost" => uname.nodename().to_string_lossy(),
        "cpuarch" => machine.as_str(),
        "server_id" => u32::from_be_bytes([a & 0x7f, b, c, d]),
        "master" => "salt",
        "saltversion" => format!("{}.{}", SALT_VERSION[0], SALT_VERSION[1]),
        "saltversioninfo" => SALT_VERSION,
        "shell" => std::env::var("SHELL").unwrap_or_else(|_| "/bin/sh".to_owned()),
        "ps" => "ps -efHww",
        "path" => path.as_str(),
        "systempath" => path.split(':').collect::<Value>(),
        "cwd" => std::env::current_dir().unwrap_or_default().to_string_lossy(),
        "pid" => std::process::id(),
        "uid" => rustix::process::getuid().as_raw(),
        "gid" => rustix::process::getgid().as_raw(),
    };
    let machine_id =
        probe::read("/etc/machine-id").or_else(|| probe::read("/var/lib/dbus/machine-id"));
    grains.extend(machine_id.map(|id| ("machine_id", id)));
    grains.update(&hardware::memory());
    grains.update(&distribution::grains(&|path| {
        probe::read(Path::new("/").join(path))
    }));
    let family = grains.get_str("os_family").unwrap_or_default();
    grains.defer(
        ["osarch"],
        move || dict! { "osarch" => software::package_architecture(&family).unwrap_or(machine) },
    );
    for &(names, provider) in DEFERRED {
        grains.defer(names, provider);
    }
    grains
}
