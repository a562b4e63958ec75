//! `os`, `osrelease` and their kin, from the release files.
//!
//! Formulas key their maps on these values, so Salt's oddities are kept: where a distribution has
//! no code name, for one, `oscodename` is its full title.

use std::collections::HashMap;

use rsalt_value::{Dict, Value};

use crate::host::probe;

/// `os` by the first ten letters of the name, without "Linux" and spaces.
#[rustfmt::skip]
const NAMES: &[(&str, &[&str])] = &[
    ("ALT", &["alt"]), ("Alinux", &["alibabaclo"]), ("AlmaLinux", &["almalinux", "almalinuxk"]),
    ("Amazon", &["amazonami"]), ("Arch", &["arch"]), ("Arch ARM", &["archarm"]),
    ("AstraLinuxCE", &["astra(orel"]), ("AstraLinuxSE", &["astra(smol"]),
    ("CloudLinux", &["cloudserve", "cloudlinux"]), ("Debian", &["debian"]), ("Fedora", &["fedoraremi", "pidora"]),
    ("Gentoo", &["gentoobase"]), ("KDE neon", &["neon"]), ("Manjaro", &["manjaro", "manjarolin"]),
    ("Mint", &["linuxmint"]), ("NILinuxRT", &["nilrt"]), ("OEL", &["enterprise", "oracleserv"]),
    ("Pop", &["pop", "pop!_os"]), ("RES", &["slesexpand"]), ("RedHat", &["redhatente"]), ("SUSE", &["sles"]),
    ("ScientificLinux", &["scientific"]), ("Univention", &["univention"]), ("VMware Photon OS", &["photon"]),
    ("Void", &["void"]),
];

/// `os_family` by `os`. Any other `os` is a family of its own.
#[rustfmt::skip]
const FAMILIES: &[(&str, &[&str])] = &[
    ("Debian", &[
        "antiX", "AstraLinuxCE", "AstraLinuxSE", "Cumulus", "Deepin", "Devuan", "elementary", "elementary OS", "GCEL",
        "IDMS", "Kali", "KDE neon", "Linaro", "Mendel", "Mint", "OSMC", "Parrot OS", "Pop", "Raspbian", "Trisquel",
        "TurnKey", "Ubuntu", "Univention",
    ]),
    ("RedHat", &[
        "Alinux", "AlmaLinux", "ALT", "AlterOS", "Amazon", "CentOS", "CentOS Stream", "Chapeau", "CloudLinux",
        "FedBerry", "Fedora", "GoOSe", "Korora", "OEL", "openEuler", "OVS", "RED OS", "RES", "Rocky", "Sangoma",
        "ScientificLinux", "Virtuozzo", "VMware Photon OS", "XCP", "XCP-ng", "XenServer",
    ]),
    ("Suse", &[
        "alfaLinux", "alfaLinux Rise", "openSUSE", "openSUSE Leap", "openSUSE Tumbleweed", "SLED", "SLES_SAP", "SUSE",
        "SUSE Enterprise Server",
    ]),
    ("Arch", &["Antergos", "Arch ARM", "EndeavourOS", "Manjaro", "Manjaro ARM"]),
    ("Gentoo", &["Funtoo"]),
];

fn look_up(table: &[(&'static str, &[&str])], key: &str) -> Option<&'static str> {
    table
        .iter()
        .find(|(_, keys)| keys.contains(&key))
        .map(|(value, _)| *value)
}

/// Gives the text of a file by its path below the root.
type Read<'a> = &'a dyn Fn(&str) -> Option<String>;

struct Release {
    /// The assignments of `os-release` and `lsb-release`.
    settings: HashMap<String, String>,
    /// A line such as `CentOS Linux release 7.9.2009 (Core)`.
    banner: String,
    debian_version: Option<String>,
}

impl Release {
    fn read(read: Read<'_>) -> Self {
        let files = [
            read("etc/os-release").or_else(|| read("usr/lib/os-release")),
            read("etc/lsb-release"),
        ];
        let lines = files
            .iter()
            .flatten()
            .flat_map(|text| probe::fields(text, '='));
        let unquoted = |value: &str| {
            value
                .trim_matches(['"', '\''])
                .replace('\\', "")
                .trim()
                .to_owned()
        };
        Self {
            settings: lines
                .map(|(key, value)| (key.to_owned(), unquoted(value)))
                .collect(),
            banner: read("etc/centos-release")
                .or_else(|| read("etc/redhat-release"))
                .unwrap_or_default(),
            debian_version: read("etc/debian_version"),
        }
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    fn name(&self) -> &str {
        let banner = self.banner.split_once(" release ").map(|(name, _)| name);
        self.get("NAME")
            .or(self.get("DISTRIB_ID"))
            .or(banner)
            .unwrap_or("Linux")
    }

    fn most_exact_version(&self) -> &str {
        let banner = self
            .banner
            .split(' ')
            .find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        let versions = [
            self.debian_version.as_deref(),
            banner,
            self.get("VERSION_ID"),
        ];
        versions
            .into_iter()
            .flatten()
            .max_by_key(|version| version.matches('.').count())
            .unwrap_or_default()
    }

    fn code_name(&self) -> &str {
        let named = self.get("VERSION_CODENAME").or(self.get("UBUNTU_CODENAME"));
        named
            .or(self.get("VERSION").and_then(in_brackets))
            .or(in_brackets(&self.banner))
            .unwrap_or_default()
    }

    /// The vendor and version in a name such as `cpe:/o:opensuse:leap:15.6`.
    fn platform(&self) -> Option<(&str, &str)> {
        let name = self.get("CPE_NAME")?;
        let mut parts = name
            .strip_prefix("cpe:2.3:")
            .or(name.strip_prefix("cpe:/"))?
            .split(':');
        Some((parts.nth(1)?, parts.nth(1)?))
    }
}

fn in_brackets(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.split_once(')')?.0)
}

fn short_name(full_name: &str) -> String {
    let words = full_name.split(' ').enumerate();
    let is_filler = |word: &str| matches!(word.to_lowercase().as_str(), "linux" | "gnu/linux");
    let words: Vec<_> = words
        .filter(|&(index, word)| index == 0 || !is_filler(word))
        .map(|(_, word)| word)
        .collect();
    let key: String = words.concat().to_lowercase().chars().take(10).collect();
    look_up(NAMES, &key).map_or_else(|| words.join(" "), str::to_owned)
}

pub(super) fn grains(read: Read<'_>) -> Dict {
    let release = Release::read(read);
    let (mut os, mut full_name) = (short_name(release.name()), release.name());
    let [mut id, mut version, mut code_name, description] =
        ["ID", "RELEASE", "CODENAME", "DESCRIPTION"]
            .map(|key| release.get(&format!("DISTRIB_{key}")).map(lsb_text));
    if id.is_none() {
        id = release.get("NAME");
        version = release.get("VERSION_ID").or(version);
        code_name = release
            .get("VERSION_CODENAME")
            .or(release.get("PRETTY_NAME"))
            .or(code_name);
        if let Some((vendor @ ("suse" | "opensuse"), exact_version)) = release.platform() {
            os = "SUSE".to_owned();
            full_name = if full_name == "openSUSE Leap" {
                "Leap"
            } else {
                full_name
            };
            version = Some(exact_version)
                .filter(|exact| vendor == "opensuse" && *exact != "*")
                .or(version);
        }
    }
    version = version.filter(|_| !code_name.is_some_and(|title| title.starts_with("CentOS Linux")));
    if matches!(os.as_str(), "Rocky" | "AlmaLinux") {
        code_name = code_name.map(|title| in_brackets(title).unwrap_or(title));
    }
    let lsb = [
        ("id", id),
        ("release", version),
        ("codename", code_name),
        ("description", description),
    ];
    let grains: Dict = lsb
        .iter()
        .filter_map(|&(key, value)| Some((format!("lsb_distrib_{key}"), value?)))
        .collect();

    let mut version = version.unwrap_or_else(|| release.most_exact_version());
    let code_name = code_name.filter(|name| !name.is_empty() && !name.contains("Red Hat"));
    grains.insert(
        "oscodename",
        code_name.unwrap_or_else(|| release.code_name()),
    );
    if let (Some(product), Some(supported)) = (
        release.get("SUSE_SUPPORT_PRODUCT"),
        release.get("SUSE_SUPPORT_PRODUCT_VERSION"),
    ) {
        grains.insert(
            "oscodename",
            release
                .get("SUSE_PRETTY_NAME")
                .unwrap_or(&format!("{product} {supported}")),
        );
        version = supported;
        full_name = if product == "SUSE Linux Micro" {
            "SL-Micro"
        } else {
            full_name
        };
    }
    let family = look_up(FAMILIES, &os).unwrap_or(&os);
    grains.extend([
        ("os", os.as_str()),
        ("os_family", family),
        ("osfullname", full_name),
        ("osrelease", version),
    ]);
    if !version.is_empty() {
        add_version_parts(&grains, &os, full_name, version);
    }
    grains
}

/// Salt reads an `lsb-release` value only up to its first odd character.
fn lsb_text(value: &str) -> &str {
    value
        .split(|c: char| !c.is_alphanumeric() && !" .-_".contains(c))
        .next()
        .unwrap_or(value)
        .trim_end()
}

fn add_version_parts(grains: &Dict, os: &str, full_name: &str, version: &str) {
    let parts: Vec<Value> = version
        .split('.')
        .map(|part| part.parse().map_or(part.into(), Value::Int))
        .collect();
    let major = parts.first().cloned().unwrap_or_default();
    grains.extend(major.as_i64().map(|number| ("osmajorrelease", number)));
    let name = if matches!(os, "Debian" | "Raspbian" | "AlmaLinux") {
        os
    } else {
        full_name
    };
    let number = if matches!(os, "Ubuntu" | "Pop" | "NixOS") {
        version.into()
    } else {
        major
    };
    grains.insert("osfinger", format!("{name}-{number}"));
    grains.insert("osrelease_info", parts);
}

#[cfg(test)]
mod tests {
    use rsalt_value::json;

    #[test]
    fn equal_those_of_salt() {
        let fixtures = rsalt_yaml::load(include_str!("fixtures/releases.yaml")).unwrap();
        let recorded = json::parse(include_str!("fixtures/releases.salt.json")).unwrap();
        for (name, files) in fixtures.as_dict().unwrap() {
            let ours = super::grains(&|path| Some(files.get(path)?.to_string().trim().to_owned()));
            assert_eq!(Some(ours.into()), recorded.get(&name.to_string()), "{name}");
        }
    }

    #[test]
    fn a_host_without_release_files_is_plain_linux() {
        let grains = super::grains(&|_| None);
        assert_eq!(grains.get_str("os_family").unwrap(), "Linux");
        assert_eq!(grains.get_str("osrelease").unwrap(), "");
    }
}
