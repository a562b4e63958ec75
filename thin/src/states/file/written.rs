//! The paths that a state writes, as far as its declaration tells, for `clean` to keep.

use std::path::PathBuf;

use crate::define::Declared;
use crate::host::fs::path;
use crate::modules::file::args::expand_home;
use crate::modules::pkg::repositories;
use crate::prelude::*;

/// In every family but `file`, these name what the state writes if they hold a path.
const PATH_ARGUMENTS: [&str; 7] = [
    "bin_env", "config", "creates", "file", "home", "signedby", "target",
];

pub fn written_by(state: &Declared, host: &Host) -> Result<Vec<PathBuf>> {
    let mut paths = vec![state.name.clone()];
    for key in PATH_ARGUMENTS.iter().filter(|_| state.family != "file") {
        let given = state.low.get(key).into_iter();
        let values = given.flat_map(|value| {
            value
                .as_list()
                .map(|list| list.iter().collect())
                .unwrap_or_else(|| vec![value.clone()])
        });
        paths.extend(values.map(|value| value.to_string()));
    }
    paths.extend(implied(state, host)?);
    let normal = paths
        .iter()
        .map(|path| PathBuf::from(path::normpath(&expand_home(path))));
    Ok(normal.filter(|path| path.is_absolute()).collect())
}

/// The files that a family chooses for itself.
fn implied(state: &Declared, host: &Host) -> Result<Vec<String>> {
    let name = &state.name;
    let text = |key: &str| {
        state
            .low
            .get(key)
            .filter(Value::is_truthy)
            .map(|value| value.to_string())
    };
    let in_home = |user: &str, default: &str| {
        let home = expand_home(&format!("~{user}"));
        let config = text("config").unwrap_or_else(|| default.to_owned());
        path::join(&home, &config.replace("%h", &home).replace("%u", user))
    };
    let apache = |folder: &str, endings: &[&str]| {
        let stem = name.trim_end_matches(".conf");
        endings
            .iter()
            .map(|ending| format!("/etc/apache2/{folder}-enabled/{stem}.{ending}"))
            .collect()
    };
    Ok(match (&*state.family, &*state.function, text("user")) {
        ("pkgrepo", "managed", _) => {
            let name = match (text("ppa"), text("copr")) {
                (Some(ppa), _) => format!("ppa:{}", ppa.trim_start_matches("ppa:")),
                (_, Some(copr)) => format!("copr:{}", copr.trim_start_matches("copr:")),
                _ => name.clone(),
            };
            // A source that is configured already stays in the file that has it.
            let found = repositories::of(host)?.get(&name).ok().flatten();
            let file = found
                .and_then(|repository| repository.get("file"))
                .map(|file| file.to_string());
            let key = name
                .split([' ', '[', ']'])
                .find_map(|word| word.strip_prefix("signed-by="));
            let by_id = ["/etc/yum.repos.d", "/etc/zypp/repos.d"]
                .map(|folder| format!("{folder}/{name}.repo"));
            file.into_iter()
                .chain(key.map(str::to_owned))
                .chain(by_id)
                .collect()
        }
        ("ssh_auth", _, Some(user)) => vec![in_home(&user, ".ssh/authorized_keys")],
        ("ssh_known_hosts", _, Some(user)) => vec![in_home(&user, ".ssh/known_hosts")],
        ("ssh_known_hosts", _, None) => vec!["/etc/ssh/ssh_known_hosts".to_owned()],
        ("sysctl", ..) if text("config").is_none() => {
            vec![crate::modules::sysctl::default_config()?.to_owned()]
        }
        ("kmod", ..) => vec!["/etc/modules-load.d/salt_managed.conf".to_owned()],
        ("cron", _, user) => {
            let user = user.as_deref().unwrap_or("root");
            ["/var/spool/cron", "/var/spool/cron/crontabs"]
                .map(|folder| path::join(folder, user))
                .into()
        }
        ("apache_site", ..) => apache("sites", &["conf"]),
        ("apache_conf", ..) => apache("conf", &["conf"]),
        ("apache_module", ..) => apache("mods", &["conf", "load"]),
        _ => Vec::new(),
    })
}
