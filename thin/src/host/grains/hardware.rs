//! Processors, memory, firmware and disks.

use rsalt_value::{Dict, List, Value, dict};

use crate::host::probe;

pub(super) const FIRMWARE_GRAINS: &[&str] = &[
    "biosversion",
    "biosvendor",
    "biosreleasedate",
    "boardname",
    "productname",
    "manufacturer",
    "serialnumber",
    "uuid",
];

/// The file of each of [`FIRMWARE_GRAINS`].
const FIRMWARE_FILES: &[&str] = &[
    "bios_version",
    "bios_vendor",
    "bios_date",
    "board_name",
    "product_name",
    "sys_vendor",
    "product_serial",
    "product_uuid",
];

pub(super) fn memory() -> Dict {
    let system = rustix::system::sysinfo();
    let mebibytes = |units| Value::Int((i128::from(units) * i128::from(system.mem_unit)) >> 20);
    // A container's limit shows only in the file.
    let text = probe::read("/proc/meminfo").unwrap_or_default();
    let listed = |name| {
        let (_, amount) = probe::fields(&text, ':').find(|(key, _)| *key == name)?;
        Some(Value::Int(
            amount.trim_end_matches(" kB").parse::<i128>().ok()? / 1024,
        ))
    };
    dict! {
        "mem_total" => listed("MemTotal").unwrap_or_else(|| mebibytes(system.totalram)),
        "swap_total" => listed("SwapTotal").unwrap_or_else(|| mebibytes(system.totalswap)),
    }
}

pub(super) fn processors() -> Dict {
    let text = probe::read("/proc/cpuinfo").unwrap_or_default();
    let (mut count, mut model, mut flags) = (0, "Unknown", "");
    for (key, value) in probe::fields(&text, ':') {
        match key {
            "processor" => count += 1,
            "# processors" => count = value.parse().unwrap_or(count),
            "vendor_id" | "model name" | "cpu" | "Processor" => model = value,
            "flags" | "Features" => flags = value,
            _ => {}
        }
    }
    dict! { "num_cpus" => count, "cpu_model" => model, "cpu_flags" => flags.split_whitespace().collect::<Value>() }
}

pub(super) fn firmware() -> Dict {
    let grains = Dict::new();
    let device_tree =
        |name| Some(probe::read(format!("/proc/device-tree/{name}"))?.replace('\0', ""));
    if let Some(model) = device_tree("model") {
        grains.extend(
            ["productname", "manufacturer"]
                .into_iter()
                .zip(model.splitn(2, ',').collect::<Vec<_>>().into_iter().rev()),
        );
    }
    grains.extend(
        device_tree("serial-number")
            .or_else(|| device_tree("system-id"))
            .map(|serial| ("serialnumber", serial)),
    );
    for (&grain, file) in FIRMWARE_GRAINS.iter().zip(FIRMWARE_FILES) {
        let value = probe::read(format!("/sys/class/dmi/id/{file}"));
        grains.extend(value.map(|value| {
            (
                grain,
                if grain == "uuid" {
                    value.to_lowercase()
                } else {
                    value
                },
            )
        }));
    }
    grains
}

pub(super) fn efi() -> Dict {
    let secure_boot =
        std::fs::read("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c");
    dict! {
        "efi" => probe::exists("/sys/firmware/efi/efivars") || probe::exists("/sys/firmware/efi/vars"),
        "efi-secure-boot" => secure_boot.is_ok_and(|bytes| bytes.last() == Some(&1)),
    }
}

pub(super) fn graphics() -> Dict {
    let gpus = graphics_in(&probe::output("lspci", &["-vmm"]).unwrap_or_default());
    dict! { "num_gpus" => gpus.len(), "gpus" => gpus }
}

fn graphics_in(listing: &str) -> Vec<Dict> {
    const CLASSES: [&str; 4] = [
        "3d controller",
        "display controller",
        "processing accelerators",
        "vga compatible controller",
    ];
    const VENDORS: [&str; 7] = [
        "nvidia", "amd", "ati", "intel", "vmware", "matrox", "aspeed",
    ];
    let gpu = |device: &str| {
        let field = |name| {
            probe::fields(device, ':')
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value)
        };
        let maker = field("Vendor")?.to_lowercase();
        let vendor = VENDORS.into_iter().find(|known| {
            maker
                .split(|c: char| !c.is_alphanumeric())
                .any(|word| word == *known)
        });
        let gpu = dict! { "vendor" => vendor.unwrap_or("unknown"), "model" => field("Device")? };
        CLASSES
            .contains(&field("Class")?.to_lowercase().as_str())
            .then_some(gpu)
    };
    listing.split("\n\n").filter_map(gpu).collect()
}

pub(super) fn disks() -> Dict {
    let mut devices = probe::names("/sys/block");
    devices.retain(|name| !probe::exists(&format!("/sys/devices/virtual/block/{name}")));
    let rotating = |flag: &str| -> Value {
        let has_flag = |name: &&String| {
            probe::read(format!("/sys/block/{name}/queue/rotational")).as_deref() == Some(flag)
        };
        devices.iter().filter(has_flag).cloned().collect()
    };
    let grains = dict! {
        "disks" => rotating("1"),
        "ssds" => rotating("0"),
        "fibre_channel_host" => probe::exists("/sys/class/fc_host"),
    };
    if let Some(status) = probe::read("/proc/mdstat") {
        let arrays = probe::fields(&status, ':')
            .map(|(name, _)| name)
            .filter(|name| name.starts_with("md"));
        grains.insert("mdadm", arrays.collect::<std::collections::BTreeSet<_>>());
    }
    grains
}

pub(super) fn logical_volumes() -> Dict {
    let Some(groups) = probe::output("lvm", &["vgs", "-o", "vg_name", "--noheadings"]) else {
        return Dict::new();
    };
    let groups: Dict = groups
        .split_whitespace()
        .map(|name| (name, List::new()))
        .collect();
    let volumes = probe::output(
        "lvm",
        &[
            "lvs",
            "-o",
            "vg_name,lv_name",
            "--noheadings",
            "--separator",
            "/",
        ],
    );
    for (group, volume) in probe::fields(&volumes.unwrap_or_default(), '/') {
        if let Some(list) = groups.get_list(group) {
            list.push(volume);
        }
    }
    dict! { "lvm" => groups }
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_graphics_cards_among_other_devices() {
        let listing = "Slot:\t00:01.0\nClass:\tISA bridge\nVendor:\tIntel Corporation\nDevice:\tPIIX3\n\n\
            Slot:\t01:00.0\nClass:\t3D controller\nVendor:\tNVIDIA Corporation\nDevice:\tTesla T4";
        assert_eq!(
            super::graphics_in(listing),
            [rsalt_value::dict! {"vendor" => "nvidia", "model" => "Tesla T4"}]
        );
    }
}
