//! The settings that have a type. One that is missing here is taken as it was written.

use rsalt_value::Value;

use self::Kind::*;
use super::as_flag;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Switch,
    SwitchNotFormat,
    SwitchOrCount,
    Port,
    Seconds,
    /// With units, such as `10m`.
    Time,
    /// A whole number from 0 up.
    Count,
    /// A whole number from 1 up.
    Positive,
    /// Any number from 0 up.
    Amount,
    Path,
    Name,
    /// The words, as a message lists them.
    OneOf(&'static str),
    Texts,
    Mapping,
    MinionOpts,
    Groups,
    Roots,
}

/// In alphabetical order.
#[rustfmt::skip]
const SETTINGS: &[(&str, Kind)] = &[
    ("allow_undefined", Switch),
    ("bridge", Switch),
    ("bridge_extensions", Texts),
    ("bridge_timeout", Seconds),
    ("cachedir", Path),
    ("cli_summary", Switch),
    ("color", Switch),
    ("default_include", Texts),
    ("default_top", Name),
    ("disabled_requisites", Texts),
    ("drift", Switch),
    ("env_order", Texts),
    ("ext_pillar_first", Switch),
    ("extra_filerefs", Texts),
    ("failhard", Switch),
    ("file_ignore_glob", Texts),
    ("file_ignore_regex", Texts),
    ("file_recv", Switch),
    ("file_recv_max_size", Count),
    ("file_scope", OneOf("job or all")),
    ("file_roots", Roots),
    ("fileserver_backend", Texts),
    ("fileserver_followsymlinks", Switch),
    ("fileserver_ignoresymlinks", Switch),
    ("force_color", Switch),
    ("git_allow_stale", Switch),
    ("git_pillar_includes", Switch),
    ("git_pillar_ssl_verify", Switch),
    ("git_timeout", Seconds),
    ("gitfs_ssl_verify", Switch),
    ("gpg_decrypt_must_succeed", Switch),
    ("gpg_keydir", Path),
    ("ignore_host_keys", Switch),
    ("include", Texts),
    ("jinja_env", Mapping),
    ("jinja_lstrip_blocks", Switch),
    ("jinja_sls_env", Mapping),
    ("jinja_trim_blocks", Switch),
    ("job_cache", Switch),
    ("keep_jobs", Amount),
    ("keep_jobs_seconds", Amount),
    ("known_hosts_file", Path),
    ("list_hosts", Switch),
    ("lock_saltenv", Switch),
    ("mask_pillar", Texts),
    ("mine_functions", Mapping),
    ("no_color", Switch),
    ("no_host_keys", Switch),
    ("no_progress", Switch),
    ("nodegroups", Groups),
    ("output_file_append", Switch),
    ("pillar_includes_override_sls", Switch),
    ("pillar_merge_lists", Switch),
    ("pillar_opts", Switch),
    ("pillar_raise_on_missing", Switch),
    ("pillar_roots", Roots),
    ("pillar_source_merging_strategy", OneOf("smart, recurse, aggregate, overwrite or none")),
    ("pillarenv", Name),
    ("pillarenv_from_saltenv", Switch),
    ("pki_dir", Path),
    ("preview_target", Switch),
    ("rand_thin_dir", Switch),
    ("raw_shell", Switch),
    ("regen_thin", Switch),
    ("renderer_blacklist", Texts),
    ("renderer_whitelist", Texts),
    ("root_dir", Path),
    ("roster", Texts),
    ("roster_defaults", Mapping),
    ("roster_dir", Path),
    ("roster_file", Path),
    ("saltenv", Name),
    ("selected_target_option", OneOf("glob, pcre, list, range, nodegroup, grain, grain_pcre, pillar, pillar_pcre, ipcidr or compound")),
    ("show_jid", Switch),
    ("show_secrets", Switch),
    ("snapshot_max_size", Count),
    ("sops_age_key_file", Path),
    ("ssh_ask_sudo_pass", Switch),
    ("ssh_askpass", Switch),
    ("ssh_async", Switch),
    ("ssh_batch_wait", Seconds),
    ("ssh_config_file", Path),
    ("ssh_failhard", Switch),
    ("ssh_identities_only", Switch),
    ("ssh_keepalive", Switch),
    ("ssh_keepalive_interval", Seconds),
    ("ssh_key_deploy", Switch),
    ("ssh_known_hosts_file", Path),
    ("ssh_list_nodegroups", Mapping),
    ("ssh_max_procs", Positive),
    ("ssh_minion_opts", MinionOpts),
    ("ssh_options", Texts),
    ("ssh_persist", Time),
    ("ssh_persist_max_age", Time),
    ("ssh_port", Port),
    ("ssh_priv", Path),
    ("ssh_reattach_timeout", Seconds),
    ("ssh_run_pre_flight", Switch),
    ("ssh_scan_timeout", Seconds),
    ("ssh_sudo", Switch),
    ("ssh_timeout", Seconds),
    ("ssh_unrecorded", Switch),
    ("ssh_update_roster", Switch),
    ("ssh_use_home_key", Switch),
    ("ssh_wipe", Switch),
    ("state_auto_order", Switch),
    ("state_compress_ids", Switch),
    ("state_output_diff", Switch),
    ("state_output_pct", Switch),
    ("state_output_profile", Switch),
    ("state_queue", SwitchOrCount),
    ("state_tabular", SwitchNotFormat),
    ("state_top", Name),
    ("state_top_saltenv", Name),
    ("state_verbose", Switch),
    ("static", Switch),
    ("strip_colors", Switch),
    ("test", Switch),
    ("timeout", Seconds),
    ("top_file_merging_strategy", OneOf("merge, same or merge_all")),
    ("unmask_pillar", Texts),
    ("verbose", Switch),
];

/// Losing one of these to a slip of the pen changes more hosts, or changes them otherwise. Most of
/// Salt's other settings mean nothing here, so an unknown key is no error.
const GUARDED: [&str; 9] = [
    "failhard",
    "file_roots",
    "pillar_roots",
    "pillarenv",
    "saltenv",
    "ssh_batch",
    "ssh_batch_wait",
    "ssh_failhard",
    "ssh_max_failures",
];

pub(super) fn kind_of(name: &str) -> Option<Kind> {
    SETTINGS.iter().find(|row| row.0 == name).map(|row| row.1)
}

pub fn is_typed(name: &str) -> bool {
    kind_of(name).is_some()
}

/// The setting that an unknown key is a slip for.
pub fn meant_by(key: &str, value: &Value) -> Option<String> {
    let lower = key.to_ascii_lowercase();
    if lower != key && (is_typed(&lower) || lower.starts_with("ssh_")) {
        return Some(lower);
    }
    let is_near = |name: &&str| {
        name.len().abs_diff(lower.chars().count()) <= 1 && strsim::osa_distance(&lower, name) <= 1
    };
    // A short word may be the site's own, unless it holds a switch and means nothing else.
    let is_word = ["best", "dest", "rest", "text"].contains(&key);
    let test = as_flag(value).filter(|_| !is_word).map(|_| "test");
    let meant = GUARDED.into_iter().chain(test).find(is_near)?;
    (meant != key).then(|| meant.to_owned())
}
