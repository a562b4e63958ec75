//! `virtual` and `virtual_subtype`.

use rsalt_value::{Dict, dict};

use crate::host::probe;

/// A text to look for, then `virtual` and `virtual_subtype`. An empty one is left as it was.
type Sign = (&'static str, &'static str, &'static str);

/// In the output of `virt-what` or `systemd-detect-virt`.
#[rustfmt::skip]
const DETECTED: &[Sign] = &[
    ("lxc", "container", "LXC"), ("docker", "container", "Docker"), ("podman", "container", "Podman"),
    ("systemd-nspawn", "systemd-nspawn", ""), ("amazon", "Nitro", "Amazon EC2"), ("nutanix", "kvm", "Nutanix AHV"),
    ("ibm_power-lpar_shared", "LPAR", "shared"), ("ibm_power-lpar_dedicated", "LPAR", "dedicated"),
    ("kvm", "kvm", ""), ("qemu", "qemu", ""), ("xen", "xen", ""), ("oracle", "oracle", ""), ("bochs", "bochs", ""),
    ("uml", "uml", ""), ("vmware", "VMware", ""), ("microsoft", "VirtualPC", ""), ("hyperv", "HyperV", ""),
    ("parallels", "Parallels", ""),
];

/// In the firmware's names, if neither program knew.
#[rustfmt::skip]
const FIRMWARE: &[Sign] = &[
    ("VMware", "VMware", ""), ("Virtual Machine", "VirtualPC", ""), ("Parallels", "Parallels", ""),
    ("Amazon EC2", "kvm", ""), ("QEMU", "kvm", ""), ("Bochs", "kvm", ""), ("SeaBIOS", "kvm", ""),
];

/// In the firmware's names, whatever the programs said.
#[rustfmt::skip]
const PRODUCTS: &[Sign] = &[
    ("VirtualBox", "VirtualBox", ""), ("RHEV Hypervisor", "kvm", "rhev"), ("oVirt", "kvm", "ovirt"),
    ("Google", "gce", ""), ("BHYVE", "bhyve", ""), ("Nutanix", "kvm", "Nutanix AHV"),
];

/// In the cgroups and the environment of process 1.
#[rustfmt::skip]
const CONTAINERS: &[Sign] = &[
    ("container=lxc", "container", "LXC"), (":/lxc/", "container", "LXC"), (":/kubepods/", "", "kubernetes"),
    (":/libpod_parent/", "", "libpod"), (":/docker/", "container", "Docker"), (":/docker-ce/", "container", "Docker"),
    (":/system.slice/docker", "container", "Docker"),
];

#[derive(Default)]
struct Evidence {
    detected: String,
    firmware: String,
    product: String,
    init: String,
    /// A kind that a file or folder of its own shows.
    marked: Option<Sign>,
}

pub(super) fn grains() -> Dict {
    let read = |paths: &[&str]| {
        paths
            .iter()
            .filter_map(probe::read)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let product = read(&["/sys/class/dmi/id/product_name"]);
    let detected =
        probe::output("virt-what", &[]).or_else(|| probe::output("systemd-detect-virt", &[]));
    let marked = match () {
        () if probe::exists("/proc/vz/version") => Some(("openvzhn", "")),
        () if probe::exists("/proc/vz/veinfo") => Some(("openvzve", "")),
        () if read(&["/proc/xen/capabilities"]).contains("control_d") => Some(("xen", "Xen Dom0")),
        () if product == "HVM domU" => Some(("xen", "Xen HVM DomU")),
        () if probe::exists("/sys/bus/xen/drivers/xenconsole") => Some(("xen", "Xen PV DomU")),
        () if detected.is_none() && probe::exists("/.dockerenv") => Some(("container", "Docker")),
        () => None,
    };
    judge(&Evidence {
        detected: detected.unwrap_or_default(),
        firmware: read(&[
            "/sys/class/dmi/id/sys_vendor",
            "/sys/class/dmi/id/bios_vendor",
        ]) + "\n"
            + &product,
        product,
        init: read(&["/proc/1/cgroup", "/proc/1/environ"]),
        marked: marked.map(|(kind, subtype)| ("", kind, subtype)),
    })
}

fn judge(evidence: &Evidence) -> Dict {
    let find =
        |signs: &[Sign], text: &str| signs.iter().copied().find(|(sign, ..)| text.contains(sign));
    let weakest_first = [
        find(DETECTED, &evidence.detected).or_else(|| find(FIRMWARE, &evidence.firmware)),
        evidence.marked,
        find(PRODUCTS, &evidence.firmware),
        find(CONTAINERS, &evidence.init),
    ];
    let (mut kind, mut subtype) = ("", String::new());
    for (_, new_kind, new_subtype) in weakest_first.into_iter().flatten() {
        kind = if new_kind.is_empty() { kind } else { new_kind };
        subtype = if new_subtype.is_empty() {
            subtype
        } else {
            new_subtype.to_owned()
        };
    }
    if matches!(kind, "kvm" | "qemu") && evidence.firmware.contains("Amazon EC2") {
        (kind, subtype) = ("Nitro", format!("Amazon EC2 ({})", evidence.product));
    }
    match (kind, subtype.is_empty()) {
        ("", true) => dict! { "virtual" => "physical" },
        (_, true) => dict! { "virtual" => kind },
        (_, false) => {
            dict! { "virtual" => if kind.is_empty() { "virtual" } else { kind }, "virtual_subtype" => subtype }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_evidence_outweighs_earlier() {
        for (detected, firmware, init, expected) in [
            ("", "Dell Inc.", "", "['physical']"),
            ("", "QEMU", "", "['kvm']"),
            ("oracle", "VirtualBox", "", "['VirtualBox']"),
            ("kvm", "Amazon EC2", "", "['Nitro', 'Amazon EC2 (t3.nano)']"),
            ("kvm", "", "container=lxc", "['container', 'LXC']"),
            ("", "", "1:cpu:/kubepods/x", "['virtual', 'kubernetes']"),
        ] {
            let [detected, firmware, init, product] =
                [detected, firmware, init, "t3.nano"].map(String::from);
            let grains = judge(&Evidence {
                detected,
                firmware,
                product,
                init,
                ..Evidence::default()
            });
            assert_eq!(rsalt_value::Value::from(grains.values()).repr(), expected);
        }
    }
}
