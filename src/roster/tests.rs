//! The cases of `cases.yaml`: files in, hosts or an error out.

use std::os::unix::fs::PermissionsExt;

use rsalt_sls::Context;
use rsalt_value::{Dict, Value};

use super::Roster;
use crate::model::{Host, Identity};

#[test]
fn rosters_give_these_hosts() {
    let mut wrong = Vec::new();
    for (name, case) in rsalt_yaml::load(include_str!("cases.yaml"))
        .unwrap()
        .as_dict()
        .unwrap()
    {
        let (found, expected) = (read(&case), case.get("gives").unwrap().to_string());
        let is_error = expected.starts_with("error: ");
        if found.trim() != expected.trim() && !(is_error && found.starts_with(expected.trim())) {
            wrong.push(format!("== {name}\n{found}\n-- expected:\n{expected}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn read(case: &Value) -> String {
    let folder = tempfile::tempdir().unwrap();
    let site = folder.path().to_str().unwrap();
    for (name, text) in case.get("files").unwrap().as_dict().unwrap() {
        let (path, text) = (
            folder.path().join(name.to_string()),
            text.to_string().replace("$SITE", site),
        );
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, &text).unwrap();
        if text.starts_with("#!/") {
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        }
    }
    let hosts = crate::config::load(Some(folder.path()), &Dict::new())
        .and_then(|config| Roster::new(&config, Context::default()).all());
    let text = hosts.map_or_else(
        |fault| fault.to_string(),
        |hosts| hosts.iter().map(describe).collect(),
    );
    text.replace(&format!("{site}/"), "")
}

/// The id, the address, and whatever else is set.
fn describe(host: &Host) -> String {
    let shown = |dict: &Dict| (!dict.is_empty()).then(|| Value::from(dict.clone()).to_string());
    let joined = |items: &[String]| (!items.is_empty()).then(|| items.join("|"));
    let fields = [
        ("user", host.user.clone()),
        ("port", host.port.map(|port| port.to_string())),
        (
            "passwd",
            host.passwd
                .as_ref()
                .map(|secret| secret.expose().to_owned()),
        ),
        (
            "priv",
            Some(&host.identity)
                .filter(|key| **key != Identity::Default)
                .map(|key| format!("{key:?}")),
        ),
        (
            "timeout",
            host.timeout.map(|timeout| format!("{timeout:?}")),
        ),
        (
            "become",
            host.escalation.map(|method| format!("{method:?}")),
        ),
        (
            "sudo_password",
            host.sudo_password
                .as_ref()
                .map(|secret| secret.expose().to_owned()),
        ),
        ("umask", host.cmd_umask.map(|mask| format!("{mask:o}"))),
        ("options", joined(&host.ssh_options)),
        ("args", joined(&host.ssh_pre_flight_args)),
        ("groups", joined(&host.groups)),
        ("grains", shown(&host.grains)),
        ("opts", shown(&host.minion_opts)),
    ];
    let set = fields
        .into_iter()
        .filter_map(|(name, value)| Some(format!(" {name}={}", value?)));
    format!("{} {}{}\n", host.id, host.host, set.collect::<String>())
}
