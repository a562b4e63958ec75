//! Whether systemd-logind ends a login's processes with the login.

use std::fs;
use std::path::PathBuf;

pub fn ends_this_process_at_logout() -> bool {
    let cgroup = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let Some(uid) = login_uid(&cgroup) else {
        return false;
    };
    let settings = config_files().filter_map(|path| fs::read_to_string(path).ok());
    let settings = Vec::from_iter(settings).join("\n");
    let setting = |name: &str| {
        let pairs = settings
            .lines()
            .rev()
            .filter_map(|line| line.split_once('='));
        pairs
            .into_iter()
            .find(|(key, _)| key.trim() == name)
            .map(|(_, value)| value.trim())
    };
    let is_on = matches!(
        setting("KillUserProcesses"),
        Some("yes" | "true" | "on" | "1")
    );
    // root is spared unless the list of spared users says otherwise.
    let spares_root =
        setting("KillExcludeUsers").is_none_or(|users| users.split(' ').any(|user| user == "root"));
    is_on && !(uid == "0" && spares_root)
}

/// The owner of the login session that a cgroup path lies in.
fn login_uid(cgroup: &str) -> Option<&str> {
    let (uid, rest) = cgroup.split_once("/user-")?.1.split_once(".slice")?;
    rest.starts_with("/session-").then_some(uid)
}

/// Later files win.
fn config_files() -> impl Iterator<Item = PathBuf> {
    let dirs = ["/usr/lib", "/run", "/etc"].map(|top| format!("{top}/systemd/logind.conf.d"));
    let entries = dirs.into_iter().flat_map(fs::read_dir).flatten().flatten();
    let mut drop_ins = Vec::from_iter(entries.map(|entry| entry.path()));
    drop_ins.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    [PathBuf::from("/etc/systemd/logind.conf")]
        .into_iter()
        .chain(drop_ins)
}
